//! Whether the policy grants an MCP tool, given the servers that the host has.

use mcp_roster_policy::{
    Capability, Decision, Digest, ServerName, Source, VerifiedPolicy, export::naming,
};
use serde::{Deserialize, Serialize};

use super::{
    decide::Scene,
    dialect::Dialect,
    names,
    payload::{Call, Origin, Owner},
    routed,
};
use crate::{
    clock::{Millis, SECOND},
    error::Error,
    shim::Rules,
    sync::Grant,
    text::excerpt,
};

/// A server in a host's settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Known {
    pub key: String,
    /// What it calls itself, which VS Code prefers to the key.
    #[serde(skip)]
    pub titles: Vec<String>,
    /// Of its command line or address, which may hold a secret.
    pub line: Digest,
    pub runs: Runs,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runs {
    Shim(ServerName),
    /// An approved server outside the shim, at the pin with this digest.
    Approved(ServerName, Digest),
    Connector(ServerName),
    /// It judges for itself.
    Router,
    InDevelopment,
    Refused {
        why: String,
        holds_in_audit: bool,
    },
}

#[derive(Default)]
pub struct Ruling {
    /// The tool as `server/tool`.
    pub names: Vec<String>,
    /// The tool's own input is under `arguments`, in a call of `router --discover`.
    pub is_wrapped: bool,
    pub objection: Option<Objection>,
    pub question: Option<String>,
    /// None for a request that is not a call of a server's tool.
    pub target: Option<Target>,
}

/// Whose call it is, for reports.
pub struct Target {
    /// The policy's name for the server, or else the host's key after a word for its verdict.
    pub server: String,
    pub tool: String,
    /// A shim or the router will see the call, and report it, unless the hook denies it.
    pub is_relayed: bool,
}

pub struct Objection {
    pub error: Error,
    pub holds_in_audit: bool,
    pub is_of_arguments: bool,
}

/// None for a tool of the host's own.
pub fn judge(call: &Call, policy: &VerifiedPolicy, scene: &Scene<'_>) -> Option<Ruling> {
    let (unnamed, dialect) = (Origin::default(), scene.dialect);
    let (origin, live) = match &call.owner {
        Owner::Host => return None,
        Owner::Server(origin) => (origin, &[][..]),
        Owner::Either(keys) => (&unnamed, &keys[..]),
    };
    let connectors = connectors(policy, dialect, scene.now);
    let known = || scene.known.iter().chain(&connectors);
    let claimants: Vec<(&Known, &str)> = known()
        .filter_map(|server| Some((server, server.claim(call, origin, dialect)?)))
        .collect();
    let stranger = live.iter().find(|key| {
        names::could_be_of(dialect, key, &call.tool) && known().all(|server| server.key != **key)
    });
    if claimants.is_empty() && stranger.is_none() && matches!(call.owner, Owner::Either(_)) {
        return None;
    }
    if claimants.is_empty() || stranger.is_some() {
        let key = stranger.or(origin.key.as_ref());
        return Some(Ruling {
            target: Some(Target {
                server: format!("unapproved:{}", key.map_or("", String::as_str)),
                tool: origin.tool.as_ref().unwrap_or(&call.tool).clone(),
                is_relayed: false,
            }),
            ..Ruling::refusing(unknown(call, key), false)
        });
    }

    // One name can fit several servers, and any of them may get the call. A shim refuses for itself,
    // so its no gives way to another's yes. Any other no stands.
    let (mut whole, mut shims_objection, mut is_granted) = (Ruling::default(), None, false);
    let is_alone = claimants
        .iter()
        .all(|(server, _)| server.runs == Runs::Router);
    for (server, key) in claimants {
        let mut ruling = server.judge(key, call, origin, scene);
        if server.runs == Runs::Router {
            ruling.names = routed::targets(dialect, key, call, origin, policy);
            // Where another server may get the call, guards must see all of its input.
            whole.is_wrapped = is_alone && routed::is_wrapped(dialect, key, call, origin);
        }
        // In doubt a call is left to the shim, so that it is never counted twice.
        let target = server.target(&ruling, call, origin);
        let is_likelier = ruling.objection.is_none() && (!is_granted || target.is_relayed);
        if !origin.is_for_resources && (whole.target.is_none() || is_likelier) {
            whole.target = Some(target);
        }
        whole.names.extend(ruling.names);
        whole.question = whole.question.or(ruling.question);
        match (ruling.objection, &server.runs) {
            (None, _) => is_granted = true,
            (objection, Runs::Shim(_)) => shims_objection = objection,
            (Some(new), _) if new.holds_in_audit => whole.objection = Some(new),
            (new, _) => whole.objection = whole.objection.or(new),
        }
    }
    whole.objection = whole.objection.or(shims_objection.filter(|_| !is_granted));
    // The narrower event will say which of them it is.
    whole.objection.take_if(|_| call.comes_again);
    Some(whole)
}

/// The digest of what an entry pins.
pub fn pin(grant: &Grant) -> Digest {
    Digest::of(grant.server.launch.to_string())
}

impl Known {
    /// The name under which this server could be the one that the call is for.
    fn claim(&self, call: &Call, origin: &Origin, dialect: Dialect) -> Option<&str> {
        let is_connector = matches!(self.runs, Runs::Connector(_));
        let mut keys = [&self.key].into_iter().chain(&self.titles);
        let key = keys.find(|key| match (&origin.key, &origin.line, &origin.tool) {
            (Some(named), ..) if named == *key => true,
            (Some(_), _, None) if is_connector => names::could_be_of(dialect, key, &call.tool),
            // Cursor may put the scope in front.
            (Some(named), ..) => {
                dialect == Dialect::Cursor && named.strip_prefix("user-") == Some(key)
            }
            (None, Some(line), _) => line == *key || Digest::of(line) == self.line,
            (None, None, Some(_)) => true,
            (None, None, None) => names::could_be_of(dialect, key, &call.tool),
        });
        key.map(String::as_str)
    }

    fn judge(&self, key: &str, call: &Call, origin: &Origin, scene: &Scene<'_>) -> Ruling {
        let name = match &self.runs {
            Runs::Shim(name) | Runs::Approved(name, _) | Runs::Connector(name) => name,
            Runs::Router | Runs::InDevelopment => {
                let lapse = scene.standing.current(scene.now).err();
                return lapse.map_or_else(Ruling::default, |error| Ruling::refusing(error, true));
            }
            Runs::Refused {
                why,
                holds_in_audit,
            } => {
                return Ruling::refusing(self.refusal(call, why), *holds_in_audit);
            }
        };
        let grant = match scene.standing.grant(name, scene.now) {
            Ok(grant) => grant,
            Err(error) => return Ruling::refusing(error, true),
        };
        if matches!(self.runs, Runs::Approved(_, held) if held != pin(&grant)) {
            let why = "the policy has pinned another version since the host started it";
            return Ruling::refusing(self.refusal(call, why), false);
        }
        let is_shim = matches!(self.runs, Runs::Shim(_));
        if origin.is_for_resources {
            if is_shim || grant.server.capabilities.contains(&Capability::Resources) {
                return Ruling::default();
            }
            let why = "the policy does not grant its resources";
            return Ruling::refusing(self.refusal(call, why), false);
        }
        let is_meant = |tool: &&String| match &origin.tool {
            Some(exact) => exact == *tool,
            None => names::is(scene.dialect, key, tool, &call.tool),
        };
        let tools: Vec<&String> = grant.server.tools.keys().filter(is_meant).collect();
        let mut ruling = Ruling::default();
        if tools.is_empty() && !(is_shim && origin.tool.is_none() && call.tool.len() >= names::LONG)
        {
            let unlisted = grant.permit_tool(name, origin.tool.as_ref().unwrap_or(&call.tool));
            ruling.object(unlisted);
        }
        // The shim hides a denied tool, so a name that also fits an allowed one means that one.
        let is_settled = is_shim && tools.iter().any(|tool| grant.server.allows(tool));
        for tool in tools {
            ruling.names.push(format!("{name}/{tool}"));
            if !is_settled {
                ruling.object(grant.permit_tool(name, tool));
            }
            if !is_shim {
                ruling.apply_rules(&grant, tool, call, scene);
            }
        }
        ruling
    }

    fn target(&self, ruling: &Ruling, call: &Call, origin: &Origin) -> Target {
        let listed = ruling.names.first().and_then(|name| name.split_once('/'));
        let named = origin.tool.as_ref().unwrap_or(&call.tool);
        Target {
            server: match &self.runs {
                Runs::Shim(name) | Runs::Approved(name, _) | Runs::Connector(name) => {
                    name.to_string()
                }
                Runs::Router => listed.map_or_else(
                    || format!("router:{}", self.key),
                    |(server, _)| server.to_owned(),
                ),
                Runs::InDevelopment => format!("development:{}", self.key),
                Runs::Refused { .. } => format!("unapproved:{}", self.key),
            },
            tool: listed.map_or(named.as_str(), |(_, tool)| tool).to_owned(),
            is_relayed: matches!(self.runs, Runs::Shim(_) | Runs::Router),
        }
    }

    fn refusal(&self, call: &Call, why: &str) -> Error {
        Error::refused(format_args!(
            "`{}` is refused for its server, `{}`: {why}",
            excerpt(&call.tool),
            excerpt(&self.key)
        ))
        .hint("`roster scan` says more; once the entry is mended, as by `roster adopt`, start a new session")
    }
}

impl Ruling {
    fn refusing(error: Error, holds_in_audit: bool) -> Self {
        Self {
            objection: Some(Objection {
                error,
                holds_in_audit,
                is_of_arguments: false,
            }),
            ..Self::default()
        }
    }

    fn object(&mut self, verdict: Result<(), Error>) {
        if let (None, Err(error)) = (&self.objection, verdict) {
            self.objection = Self::refusing(error, false).objection;
        }
    }

    /// The argument rules and `ask` of a server that has no shim to apply them.
    fn apply_rules(&mut self, grant: &Grant, tool: &str, call: &Call, scene: &Scene<'_>) {
        let (name, rule) = (&grant.name, &grant.server.tools[tool]);
        if !rule.arguments.is_empty() && self.objection.is_none() {
            let local = matches!(
                grant.server.launch.source,
                Source::Npm(_) | Source::Pypi(_) | Source::Command(_)
            );
            let checked = Rules::new(rule, local, scene.machine)
                .and_then(|rules| rules.check(&call.input.to_string(), scene.machine));
            self.object(checked.map_err(|why| {
                Error::refused(format_args!(
                    "this call of `{tool}` on `{name}` is refused: {why}"
                ))
                .hint(format_args!(
                    "change the call, or ask {} to change the rule",
                    grant.contact()
                ))
            }));
            (self.objection.iter_mut()).for_each(|objection| objection.is_of_arguments = true);
        }
        if rule.decision == Decision::Ask {
            self.question = Some(format!("`{tool}` on `{name}` needs the user's consent"));
        }
    }
}

fn connectors(policy: &VerifiedPolicy, dialect: Dialect, now: Millis) -> Vec<Known> {
    let known = policy
        .connectors(now / SECOND)
        .filter_map(|(name, server)| {
            let Source::Connector(connector) = server.launch.source else {
                return None;
            };
            let of_account = naming::of_claude_account(&connector.name);
            Some(Known {
                titles: Vec::from_iter((dialect == Dialect::ClaudeCode).then_some(of_account)),
                line: Digest::of(&connector.name),
                key: connector.name,
                runs: Runs::Connector(name),
            })
        });
    known.collect()
}

fn unknown(call: &Call, key: Option<&String>) -> Error {
    let server = key.map_or_else(
        || "its server".to_owned(),
        |key| format!("its server, `{}`,", excerpt(key)),
    );
    Error::refused(format_args!(
        "`{}` is refused: {server} is not in your organisation's policy, nor in the host's settings files",
        excerpt(&call.tool)
    ))
    .hint("add a granted server with `roster adopt --add NAME`; for one that the host or your account provides, ask your admin for a `connector` entry")
}
