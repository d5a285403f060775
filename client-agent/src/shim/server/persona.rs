//! How the host is presented to a server: with only the capabilities that can be honoured.

use crate::{
    mcp::{Object, Revision, meta, quote},
    shim::request::{Client, OWN_INFO},
};

#[derive(Clone, Copy)]
pub struct Persona<'a> {
    pub client: &'a Client,
    pub may_sample: bool,
}

impl Persona<'_> {
    /// The `params` of `initialize`.
    pub fn handshake(self) -> Object<'static> {
        let revision = self.client.revision.min(Revision::HANDSHAKE);
        Object::default()
            .with("protocolVersion", quote(revision.name()))
            .with("capabilities", self.capabilities())
            .with("clientInfo", self.info())
    }

    /// Makes the `_meta` of a request right for a server that speaks `revision`.
    pub fn stamp(self, params: &mut Object<'_>, revision: Revision, log_level: Option<&str>) {
        // Left in, these keys would switch a server that speaks both eras into the other.
        if !revision.is_stateless()
            && !params.get("_meta").is_some_and(|details| {
                details.contains("modelcontextprotocol") || details.contains('\\')
            })
        {
            return;
        }
        params.edit("_meta", |details| {
            for key in [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES] {
                details.remove(key);
            }
            if !revision.is_stateless() {
                return details.remove(meta::LOG_LEVEL);
            }
            details.set(meta::VERSION, quote(revision.name()));
            details.set(meta::CLIENT_INFO, self.info());
            details.set(meta::CAPABILITIES, self.capabilities());
            if let Some(level) = log_level.filter(|_| !self.client.revision.is_stateless()) {
                details.set(meta::LOG_LEVEL, level.to_owned());
            }
        });
    }

    fn info(self) -> String {
        self.client
            .info
            .clone()
            .unwrap_or_else(|| OWN_INFO.to_owned())
    }

    fn capabilities(self) -> String {
        let mut capabilities = self.client.capabilities.clone();
        // The methods of tasks are refused, so a server must not answer with one.
        capabilities.remove("tasks");
        capabilities.edit("extensions", |extensions| {
            extensions.remove("io.modelcontextprotocol/tasks")
        });
        if !self.may_sample {
            capabilities.remove("sampling");
        }
        // A stateless host never says that its roots have changed.
        if self.client.revision.is_stateless() && capabilities.has("roots") {
            capabilities.set("roots", "{}");
        }
        capabilities.to_string()
    }
}
