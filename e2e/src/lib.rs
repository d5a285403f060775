//! A harness that runs the real `roster-server` and `roster` as an organisation would.
//!
//! ```no_run
//! use mcp_roster_e2e::{Org, stub};
//!
//! let org = Org::allowing("files", stub::entry(&[]));
//! let host = org.laptop().connect("files");
//! org.admin.remove("files");
//! host.wait_for_tools(&[]);
//! ```
//!
//! Every wait is for an event, and panics after [`patience`]. Whatever a value started ends when it
//! is dropped. Processes are followed by pidfd, so the harness is for Linux only.
#![cfg(target_os = "linux")]

mod admin;
mod clock;
mod crowd;
mod disk;
mod enclosure;
mod front;
mod host;
mod http;
mod laptop;
mod mirror;
mod org;
mod postgres;
mod process;
mod provider;
pub mod real;
pub mod remote;
mod stand_in;
pub mod stub;
pub mod tools;
mod watched;

pub use admin::Admin;
pub use clock::{Clock, DAY, HOUR};
pub use crowd::Crowd;
pub use disk::SmallDisk;
pub use front::{Behaviour, Front};
pub use host::{HANDSHAKE, Host, REVISIONS, RpcError, STATELESS, Sdk};
pub use laptop::Laptop;
pub use mirror::NpmMirror;
pub use org::{Org, OrgBuilder};
pub use postgres::Postgres;
pub use process::{Finished, Handle, Process};
pub use provider::Provider;
pub use stand_in::StandIn;
pub use watched::patience;

/// Asserts that a text holds another, and shows both if not.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $part:expr $(,)?) => {
        match (&$text, &$part) {
            (text, part) => {
                let (text, part): (&str, &str) = (text.as_ref(), part.as_ref());
                assert!(text.contains(part), "expected {part:?} in:\n{text}");
            }
        }
    };
}
