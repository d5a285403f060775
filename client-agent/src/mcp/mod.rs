//! MCP on the wire: framing, envelopes and protocol revisions.
//!
//! A message is parsed two levels deep. What lies below stays the sender's own bytes, and the two
//! levels above it are written afresh, so that the receiver reads exactly what Roster judged.

mod downgrade;
mod framing;
mod line;
mod message;
mod object;
mod revision;
mod strict;

pub use downgrade::{downgrade_result, downgrade_tool};
pub use framing::{Frame, Frames};
pub use line::Line;
pub use message::{Id, Incoming, Message, Outcome, RpcError, Unreadable, code, parse};
pub use object::{Object, quote};
pub use revision::{Revision, meta};
pub use strict::unambiguous_value;
