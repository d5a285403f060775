//! The answer to `initialize` and `server/discover`.

use crate::{
    mcp::{Object, Revision, meta, quote},
    shim::{
        gate::Gate,
        request::{OWN_INFO, Topic},
        server::Facts,
    },
};

pub const CHANGEABLE: &str = r#"{"listChanged":true}"#;

/// What the shim says of itself, on the server's behalf.
pub struct Greeting<'a> {
    pub gate: &'a Gate,
    /// None if no server has answered yet.
    pub server: Option<&'a Facts>,
    /// Why there are no tools, for the model to pass on.
    pub trouble: Option<String>,
}

impl Greeting<'_> {
    pub fn result(&self, revision: Revision) -> Object<'static> {
        let info = self.server.and_then(|server| server.info.as_deref());
        let trouble = (self.trouble.as_ref()).map(|trouble| format!("Roster: {trouble}"));
        let own = self.server.and_then(|server| server.instructions.as_ref());
        let own = own.filter(|text| self.gate.shows_instructions(text));
        greeting(
            revision,
            info,
            &self.capabilities(),
            trouble.as_ref().or(own),
        )
    }

    /// A handshake cannot be repeated, so every list is declared changeable, and what an unknown
    /// server may turn out to have is declared too.
    fn capabilities(&self) -> Object<'static> {
        let may_have = |capability: &str| {
            self.server
                .is_none_or(|server| server.capabilities.has(capability))
        };
        let offers = |topic: Topic| self.gate.shows(topic) && may_have(topic.name());
        let mut capabilities = Object::default().with("tools", CHANGEABLE);
        if offers(Topic::Prompts) {
            capabilities.set("prompts", CHANGEABLE);
        }
        if offers(Topic::Resources) {
            let subscribable = self
                .server
                .is_none_or(|server| server.supports(Topic::Resources, "subscribe"));
            capabilities.set(
                "resources",
                if subscribable {
                    r#"{"listChanged":true,"subscribe":true}"#
                } else {
                    CHANGEABLE
                },
            );
        }
        if (offers(Topic::Prompts) || offers(Topic::Resources)) && may_have("completions") {
            capabilities.set("completions", "{}");
        }
        if may_have("logging") {
            capabilities.set("logging", "{}");
        }
        capabilities
    }
}

/// `info` is JSON text. Without it, Roster gives its own name.
pub fn greeting(
    revision: Revision,
    info: Option<&str>,
    capabilities: &Object<'_>,
    instructions: Option<&String>,
) -> Object<'static> {
    let info = info.unwrap_or(OWN_INFO).to_owned();
    let mut result = if revision.is_stateless() {
        let details = Object::default().with(meta::SERVER_INFO, info);
        Object::default()
            .with(
                "supportedVersions",
                quote(&Revision::ALL.map(Revision::name)),
            )
            .with("_meta", details.to_string())
    } else {
        Object::default()
            .with("protocolVersion", quote(revision.name()))
            .with("serverInfo", info)
    };
    result.set("capabilities", capabilities.to_string());
    if let Some(instructions) = instructions {
        result.set("instructions", quote(instructions));
    }
    result
}
