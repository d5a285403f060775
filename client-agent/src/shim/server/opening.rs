//! Finds out which era a new server speaks, and opens the session in it.
//!
//! The host's own era is tried first, so that nothing is translated unless it must be.

use crate::{
    clock::{Millis, SECOND},
    error::Error,
    mcp::{Object, Outcome, Revision, meta},
    shim::request::Topic,
    text::excerpt,
};

/// Some older servers ignore an unknown method instead of refusing it.
const DISCOVERY_SILENCE: Millis = 5 * SECOND;
/// Long enough for a server that signs in before it answers.
const PATIENCE: Millis = 120 * SECOND;

/// What a server said of itself.
#[derive(Debug)]
pub struct Facts {
    pub revision: Revision,
    pub capabilities: Object<'static>,
    /// JSON text.
    pub info: Option<String>,
    pub instructions: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opener {
    Discover,
    Initialize,
}

pub enum Progress {
    Waiting,
    Try(Opener),
    Ready(Facts),
    Failed(String),
}

pub struct Opening {
    began: Millis,
    tried: Vec<Opener>,
    /// A late answer to `server/discover`. Once `initialize` is on its way, that decides the era.
    discovered: Option<Facts>,
    /// Why `initialize` was refused.
    refusal: Option<String>,
    discovery_refused: bool,
    /// What kept `server/discover` from a remote server, such as the want of a sign-in. If
    /// `initialize` is refused too, this is the cause to report.
    discovery_outage: Option<Error>,
}

impl Opening {
    pub fn new(first: Opener, now: Millis) -> Self {
        Self {
            began: now,
            tried: vec![first],
            discovered: None,
            refusal: None,
            discovery_refused: false,
            discovery_outage: None,
        }
    }

    /// Whether the server has been sent nothing but `server/discover`.
    pub fn is_probing(&self) -> bool {
        self.tried == [Opener::Discover]
    }

    pub fn deadline(&self) -> Millis {
        self.began
            + if self.is_probing() {
                DISCOVERY_SILENCE
            } else {
                PATIENCE
            }
    }

    pub fn tick(&mut self, now: Millis) -> Progress {
        match now >= self.deadline() {
            true if self.is_probing() => self.attempt(Opener::Initialize),
            true => Progress::Failed(format!(
                "did not answer its handshake within {} s",
                PATIENCE / SECOND
            )),
            false => Progress::Waiting,
        }
    }

    pub fn answered(&mut self, opener: Opener, outcome: Outcome<'_>) -> Progress {
        match (opener, outcome) {
            (Opener::Initialize, Ok(result)) => {
                return Facts::from_handshake(&result)
                    .map_or_else(Progress::Failed, Progress::Ready);
            }
            (Opener::Initialize, Err(error)) => match error.as_outage() {
                Some(outage) => return Progress::Failed(format!("is not available: {outage}")),
                None => self.refusal = Some(error.message()),
            },
            (Opener::Discover, outcome) => {
                self.discovery_outage = outcome.as_ref().err().and_then(|error| error.as_outage());
                self.discovered = outcome
                    .ok()
                    .and_then(|result| Facts::from_discovery(&result));
                self.discovery_refused = self.discovered.is_none();
            }
        }
        let shaking_hands = self.tried.contains(&Opener::Initialize) && self.refusal.is_none();
        if shaking_hands {
            return Progress::Waiting;
        }
        match (self.discovered.take(), &self.refusal) {
            (Some(facts), _) => Progress::Ready(facts),
            (None, None) => self.attempt(Opener::Initialize),
            (None, Some(refusal)) if self.discovery_refused => {
                Progress::Failed(match &self.discovery_outage {
                    Some(outage) => format!("is not available: {outage}"),
                    None => format!("refused its handshake: {refusal}"),
                })
            }
            (None, Some(_)) => self.attempt(Opener::Discover),
        }
    }

    fn attempt(&mut self, opener: Opener) -> Progress {
        if self.tried.contains(&opener) {
            return Progress::Waiting;
        }
        self.tried.push(opener);
        Progress::Try(opener)
    }
}

impl Facts {
    /// Whether the capability for `topic` has `feature` switched on.
    pub fn supports(&self, topic: Topic, feature: &str) -> bool {
        self.capabilities
            .object(topic.name())
            .is_some_and(|capability| capability.is_true(feature))
    }

    fn from_handshake(result: &Object<'_>) -> Result<Self, String> {
        let name = result.text("protocolVersion").unwrap_or_default();
        // The first TypeScript SDKs answer with a draft of the first revision.
        let revision =
            Revision::named(&name).or((name == "2024-10-07").then_some(Revision::V2024_11_05));
        let revision = revision
            .ok_or_else(|| format!("speaks the unknown protocol revision `{}`", excerpt(&name)))?;
        Ok(Self::new(
            revision.min(Revision::HANDSHAKE),
            result,
            result.object("serverInfo"),
        ))
    }

    fn from_discovery(result: &Object<'_>) -> Option<Self> {
        let offered: Vec<String> = serde_json::from_str(result.get("supportedVersions")?).ok()?;
        let revision = offered
            .iter()
            .filter_map(|name| Revision::named(name))
            .max()
            .filter(|revision| revision.is_stateless())?;
        let details = result.object("_meta").unwrap_or_default();
        Some(Self::new(
            revision,
            result,
            details.object(meta::SERVER_INFO),
        ))
    }

    fn new(revision: Revision, result: &Object<'_>, info: Option<Object<'_>>) -> Self {
        Self {
            revision,
            capabilities: result
                .object("capabilities")
                .unwrap_or_default()
                .into_owned(),
            info: info
                .filter(|info| info.has("name") && info.has("version"))
                .map(|info| info.to_string()),
            instructions: result.text("instructions").map(Into::into),
        }
    }
}
