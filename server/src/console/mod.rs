//! The web console: pages rendered here, with forms and no script.
//!
//! Pages read the store. Every write is a call of the REST API within this process, under the
//! person's own token, so the console can do nothing that the API would refuse.

mod cookies;
mod door;
mod pages;
mod routes;
mod session;
mod view;
mod visit;

pub use door::router;
