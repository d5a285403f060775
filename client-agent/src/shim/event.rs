//! What the shim is told, and what it asks for.

use std::sync::Arc;

use mcp_roster_policy::{ServerName, report::Fact};

use super::router::Errand;
use crate::{
    error::Result,
    launch::{Program, Setback, Spec},
    mcp::{Frame, Line},
    sync::Grant,
};

/// Numbers one attempt to prepare and run a server, so that late news of an old one is ignored.
pub type Job = u64;

#[derive(Debug)]
pub enum Event<'a> {
    Host(Frame<'a>),
    HostLeft,
    Server(Job, Frame<'a>),
    /// The policy's word on this shim's server. It may be the same as before.
    Policy(Result<Grant>),
    /// The same, as the answer to [`Action::Refresh`].
    Refreshed(Result<Grant>),
    Prepared(Job, Result<Program, Setback>),
    /// The whole process tree is gone. The text says how it ended.
    Exited(Job, String),
    /// The time that the shim asked for has come.
    Tick,
}

#[derive(Debug)]
pub enum Action<'a> {
    ToHost(Line<'a>),
    ToServer(Line<'a>),
    /// Install if need be, then answer with [`Event::Prepared`]. It ends any earlier preparation.
    Prepare(Job, Arc<Spec>),
    AbandonPreparation,
    Start(Job, Program),
    /// Close the server's input, which asks it to exit.
    CloseInput,
    /// TERM the server's tree, then KILL it.
    Stop,
    /// The machine has slept: answer with [`Event::Refreshed`], after a sync if one is due.
    Refresh,
    /// For stderr.
    Log(String),
    /// For stderr and `roster status`: what the shim is now doing.
    Report(String),
    /// For the registry.
    Record(Box<Fact>),
    /// From the router: the actions that follow are for that server, or else its own again.
    For(Option<ServerName>),
    /// From the router: work that is too slow to do between two messages.
    Errand(Box<Errand>),
    Exit,
}

impl Event<'_> {
    pub fn policy(verdict: Result<Grant>, is_refresh: bool) -> Self {
        match is_refresh {
            true => Self::Refreshed(verdict),
            false => Self::Policy(verdict),
        }
    }
}

impl From<Fact> for Action<'_> {
    fn from(fact: Fact) -> Self {
        Self::Record(Box::new(fact))
    }
}

pub type Actions<'a> = Vec<Action<'a>>;
