//! Remote servers.

pub mod oauth;
