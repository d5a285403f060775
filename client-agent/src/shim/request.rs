//! A host's request, in the form that both sessions and the gate share, whatever the protocol era.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use mcp_roster_policy::limits;

use crate::{
    clock::Millis,
    error::Error,
    mcp::{Object, Revision, quote},
};

const MOST_HELD: usize = 1_000;

/// Requests that wait, with when each came.
pub type Held = VecDeque<(Request<'static>, Millis)>;

/// The shim's own number for a host's request. Hosts' ids may repeat, or be too large for a server.
pub type Ticket = u64;

#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub ticket: Ticket,
    pub method: Method,
    pub params: Object<'a>,
    /// What a stateless host sent, and will repeat, if the router has made `params` of it.
    pub sent: Option<Object<'a>>,
    pub client: Arc<Client>,
    /// The user has agreed to this very call.
    pub consented: bool,
    /// How often a stateless server has answered it by asking for input.
    pub rounds: u8,
}

/// The requests that need the policy or the server. Any other is answered by the host session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// `initialize` or `server/discover`.
    Hello,
    ListTools,
    CallTool,
    ListPrompts,
    GetPrompt,
    ListResources,
    ListResourceTemplates,
    ReadResource,
    Subscribe,
    Unsubscribe,
    Complete,
}

/// One of the three things that a server offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Tools,
    Prompts,
    Resources,
}

/// The host as it describes itself: in its handshake, or in each stateless request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Client {
    pub revision: Revision,
    /// JSON text.
    pub info: Option<String>,
    pub capabilities: Object<'static>,
}

/// What the host has asked for that outlasts a request, and so must be replayed to a new server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    /// JSON text.
    pub log_level: Option<String>,
    pub subscriptions: BTreeSet<String>,
}

impl<'a> Request<'a> {
    pub fn new(ticket: Ticket, method: Method, params: Object<'a>, client: Arc<Client>) -> Self {
        Self {
            ticket,
            method,
            params,
            sent: None,
            client,
            consented: false,
            rounds: 0,
        }
    }

    pub fn into_owned(self) -> Request<'static> {
        let Self {
            ticket,
            method,
            params,
            sent,
            client,
            consented,
            rounds,
        } = self;
        Request {
            ticket,
            method,
            params: params.into_owned(),
            sent: sent.map(Object::into_owned),
            client,
            consented,
            rounds,
        }
    }
}

impl Method {
    const NAMED: [(&str, Self); 12] = [
        ("tools/call", Self::CallTool),
        ("tools/list", Self::ListTools),
        ("initialize", Self::Hello),
        ("server/discover", Self::Hello),
        ("prompts/list", Self::ListPrompts),
        ("prompts/get", Self::GetPrompt),
        ("resources/list", Self::ListResources),
        ("resources/templates/list", Self::ListResourceTemplates),
        ("resources/read", Self::ReadResource),
        ("resources/subscribe", Self::Subscribe),
        ("resources/unsubscribe", Self::Unsubscribe),
        ("completion/complete", Self::Complete),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMED
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, method)| method)
    }

    pub fn name(self) -> &'static str {
        Self::NAMED
            .into_iter()
            .find(|(_, method)| *method == self)
            .map_or("", |(name, _)| name)
    }

    /// For a list: its topic, and the key of its result.
    pub fn listing(self) -> Option<(Topic, &'static str)> {
        match self {
            Self::ListTools => Some((Topic::Tools, "tools")),
            Self::ListPrompts => Some((Topic::Prompts, "prompts")),
            Self::ListResources => Some((Topic::Resources, "resources")),
            Self::ListResourceTemplates => Some((Topic::Resources, "resourceTemplates")),
            _ => None,
        }
    }

    /// Whether a stateless server may answer it by asking for input.
    pub fn takes_input(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt | Self::ReadResource)
    }

    /// Whether a stateless host may cache the result.
    pub fn is_cacheable(self) -> bool {
        self.listing().is_some() || matches!(self, Self::Hello | Self::ReadResource)
    }
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    /// Its key among a server's capabilities.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
        }
    }

    /// The notification that its list has changed.
    pub fn changed(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
        }
    }

    /// Its key in the filter of `subscriptions/listen`.
    pub fn filter(self) -> &'static str {
        match self {
            Self::Tools => "toolsListChanged",
            Self::Prompts => "promptsListChanged",
            Self::Resources => "resourcesListChanged",
        }
    }
}

impl Client {
    /// Whether it has declared that it takes that request from a server.
    pub fn answers(&self, method: &str) -> bool {
        self.capabilities
            .has(method.split('/').next().unwrap_or_default())
    }

    /// An elicitation capability that names no mode means forms.
    pub fn can_show_forms(&self) -> bool {
        self.capabilities
            .object("elicitation")
            .is_some_and(|modes| modes.has("form") || !modes.has("url"))
    }

    /// A host that opened with no handshake and says nothing of itself.
    pub fn unknown() -> Self {
        Self {
            revision: Revision::HANDSHAKE,
            info: None,
            capabilities: Object::default(),
        }
    }
}

pub fn has_room(held: &Held) -> bool {
    let bytes: usize = held.iter().map(|(request, _)| request.params.size()).sum();
    held.len() < MOST_HELD && bytes <= limits::MESSAGE_BYTES
}

/// The result of a call that Roster answers itself.
pub fn text_result(text: &str) -> Object<'static> {
    let content = format!(r#"[{{"type":"text","text":{}}}]"#, quote(text));
    Object::default().with("content", content)
}

/// A failed result, which a model reads and can act on.
pub fn failed_result(error: &Error) -> Object<'static> {
    text_result(&format!("Roster: {error}")).with("isError", "true")
}

/// Roster's name and version, for when it must speak for a peer that has not.
pub const OWN_INFO: &str = concat!(
    r#"{"name":"roster","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);
