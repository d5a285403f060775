//! Webhooks. Each one follows the audit log, so an event exists exactly when its write was committed.

mod courier;
mod endpoint;
mod message;
mod progress;
mod register;

pub use courier::Courier;
pub use endpoint::Endpoint;
pub use message::Topic;
pub use progress::Progress;
pub use register::{add, remove};
