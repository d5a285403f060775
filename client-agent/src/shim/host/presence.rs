//! The host's leaving: its open requests get a moment, and then an error.

use super::HostSession;
use crate::{
    clock::Millis,
    mcp::{RpcError, code},
    shim::event::Actions,
};

/// How long open requests get once the host has closed its side. With the waits of a stop, it
/// fits in the 2 s that hosts allow.
const FAREWELL: Millis = 900;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Here,
    Leaving {
        until: Millis,
    },
    Gone,
}

impl Presence {
    pub fn leave(&mut self, now: Millis) {
        if *self == Self::Here {
            let until = now + FAREWELL;
            *self = Self::Leaving { until };
        }
    }

    /// True once, when the host has gone and its servers should follow.
    pub fn ends(&mut self, host: &mut HostSession, now: Millis, out: &mut Actions<'_>) -> bool {
        let ends = matches!(*self, Self::Leaving { until } if now >= until || host.is_idle());
        if ends {
            *self = Self::Gone;
            let why = "the host closed the connection before the answer came";
            host.fail_all(&RpcError::new(code::INTERNAL, why), out);
        }
        ends
    }

    pub fn deadline(self) -> Millis {
        match self {
            Self::Leaving { until } => until,
            _ => Millis::MAX,
        }
    }
}
