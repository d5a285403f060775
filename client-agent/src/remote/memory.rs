//! What a server has been told, so that a new session can be told the same.

use std::collections::BTreeSet;

use super::outgoing::Request;
use crate::mcp::{Object, quote};

#[derive(Default)]
pub struct Memory {
    /// The `params` of `initialize`.
    handshake: Object<'static>,
    /// The revision that the server chose, which the shim goes on speaking.
    revision: Option<String>,
    log_level: Option<String>,
    subscriptions: BTreeSet<String>,
}

impl Memory {
    pub fn of_handshake(request: &Request, revision: String) -> Self {
        Self {
            handshake: request
                .params()
                .with("protocolVersion", quote(&revision))
                .into_owned(),
            revision: Some(revision),
            ..Self::default()
        }
    }

    /// Whether `request` sets something that lasts for the session.
    pub fn keeps(request: &Request) -> bool {
        matches!(
            &*request.method,
            "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe"
        )
    }

    pub fn note(&mut self, request: &Request) {
        let params = request.params();
        let uri = params.text("uri").map(String::from);
        match &*request.method {
            "logging/setLevel" => self.log_level = params.text("level").map(Into::into),
            "resources/subscribe" => self.subscriptions.extend(uri),
            "resources/unsubscribe" => self.subscriptions.retain(|kept| Some(kept) != uri.as_ref()),
            _ => {}
        }
    }

    pub fn handshake(&self) -> &Object<'static> {
        &self.handshake
    }

    pub fn revision(&self) -> Option<&str> {
        self.revision.as_deref()
    }

    /// Each request that follows the handshake, as a method and its `params`.
    pub fn replay(&self) -> Vec<(&'static str, Object<'static>)> {
        let one = |method, key, value| (method, Object::default().with(key, quote(value)));
        let level = self
            .log_level
            .iter()
            .map(|level| one("logging/setLevel", "level", level));
        let subscriptions = self
            .subscriptions
            .iter()
            .map(|uri| one("resources/subscribe", "uri", uri));
        level.chain(subscriptions).collect()
    }
}
