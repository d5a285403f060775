//! The gate: what the current policy lets through, in either direction.

mod arguments;
mod call;
mod consent;
mod definitions;
mod paths;

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::{Capability, Lock, Mode, OnChange, ServerName, report::Fact};

pub use arguments::Rules;
pub use call::Clearance;
use definitions::Definitions;
#[cfg(test)]
pub use paths::PathRule;
pub use paths::{Readings, Surroundings};

use super::{
    event::{Action, Actions},
    request::{Method, Request, Topic},
};
use crate::{
    clock::{Millis, Now},
    error::{Error, Result},
    mcp::{Object, Revision, RpcError, code, downgrade_tool},
    sync::Grant,
    text::excerpt,
};

pub struct Gate {
    name: ServerName,
    has_extra_args: bool,
    /// None until the launch's sync has ended: not knowing is not a refusal.
    verdict: Option<Result<Grant>>,
    /// The last lease's expiry, on the wall clock and on the steady one. Setting the clock back
    /// cannot move the second.
    expiry: (Millis, Millis),
    machine: Box<dyn Surroundings>,
    /// The argument rules of the tools called so far, compiled.
    rules: HashMap<String, Result<Rules, String>>,
    /// For as long as a server with a lock runs.
    definitions: Option<Definitions>,
}

/// A request that the policy grants. [`Gate::clear`] has the last word on it.
pub struct Admitted<'a>(Request<'a>);

/// A request that the gate has passed. Nothing else can be sent to a server.
pub struct Permit<'a> {
    request: Request<'a>,
    may_sample: bool,
}

/// A request that the gate has stopped, with its answer.
pub struct Stopped<'a> {
    pub request: Request<'a>,
    pub refusal: Error,
}

/// What a host can see of the policy. When it changes, the host's lists are stale.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct View {
    tools: Vec<String>,
    /// The tools are those left out, as in audit mode.
    inverted: bool,
    prompts: bool,
    resources: bool,
}

impl Gate {
    pub fn new(name: ServerName, has_extra_args: bool, machine: Box<dyn Surroundings>) -> Self {
        Self {
            name,
            has_extra_args,
            verdict: None,
            expiry: (0, 0),
            machine,
            rules: HashMap::new(),
            definitions: None,
        }
    }

    pub fn name(&self) -> &ServerName {
        &self.name
    }

    pub fn is_decided(&self) -> bool {
        self.verdict.is_some()
    }

    pub fn grant(&self) -> Option<&Grant> {
        self.verdict.as_ref()?.as_ref().ok()
    }

    pub fn refusal(&self) -> Option<&Error> {
        self.verdict.as_ref()?.as_ref().err()
    }

    pub fn update(&mut self, verdict: Result<Grant>, now: Now) {
        if let Ok(grant) = &verdict
            && grant.expires_at != self.expiry.0
        {
            let remaining = grant
                .expires_at
                .saturating_sub(now.wall.max(grant.issued_at));
            self.expiry = (grant.expires_at, now.steady + remaining);
        }
        if verdict.as_ref().ok().map(|grant| &grant.server)
            != self.grant().map(|grant| &grant.server)
        {
            self.rules.clear();
        }
        self.verdict = Some(verdict.and_then(|grant| self.permit_extra_args(grant)));
        self.expire(now);
    }

    /// Whether the lease, or an exception that bears on this server, has run out.
    pub fn has_expired(&self, now: Now) -> bool {
        self.grant()
            .is_some_and(|grant| self.time(now) >= grant.holds_until())
    }

    pub fn expire(&mut self, now: Now) {
        if let Some(grant) = self.grant().filter(|_| self.has_expired(now)) {
            self.verdict = Some(grant.at(self.time(now)));
            self.rules.clear();
        }
    }

    /// When that will be, on the steady clock.
    pub fn deadline(&self, now: Now) -> Option<Millis> {
        self.grant()
            .map(|grant| now.steady + grant.holds_until().saturating_sub(self.time(now)))
    }

    /// The wall clock, or what it would show had it not been set back since the lease came.
    fn time(&self, now: Now) -> Millis {
        let (wall, steady) = self.expiry;
        now.wall.max((wall + now.steady).saturating_sub(steady))
    }

    pub fn admit<'a>(&self, request: Request<'a>) -> Result<Admitted<'a>, Box<Stopped<'a>>> {
        match self.check(&request) {
            Ok(()) => Ok(Admitted(request)),
            Err(refusal) => Err(Box::new(Stopped { request, refusal })),
        }
    }

    /// Checks what a server asks of the host, by method.
    pub fn admit_from_server(&self, method: &str) -> Result<(), RpcError> {
        let checked = match method {
            "sampling/createMessage" => self.require(Capability::Sampling),
            "roots/list" | "elicitation/create" => self.granted().map(drop),
            _ => Err(Error::refused(format_args!(
                "`{}` is not a request that a server may make",
                excerpt(method)
            ))),
        };
        checked.map_err(|refusal| RpcError::new(code::UNKNOWN_METHOD, refusal))
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.grant()
            .is_some_and(|grant| grant.server.capabilities.contains(&capability))
    }

    pub fn shows(&self, topic: Topic) -> bool {
        match topic {
            Topic::Tools => self.grant().is_some(),
            Topic::Prompts => self.has(Capability::Prompts),
            Topic::Resources => self.has(Capability::Resources),
        }
    }

    /// The JSON array of those of `tools` that are granted.
    pub fn filter_tools(&self, tools: &[String], host: Revision) -> String {
        let granted = tools.iter().filter_map(|tool| {
            let mut tool =
                Object::parse(tool).filter(|tool| tool.ambiguous_key(&["name"]).is_none())?;
            self.shows_tool(&tool.text("name")?).then(|| {
                downgrade_tool(&mut tool, host);
                tool.to_string()
            })
        });
        format!("[{}]", granted.collect::<Vec<_>>().join(","))
    }

    pub fn view(&self) -> View {
        let Some(grant) = self.grant() else {
            return View::default();
        };
        let inverted = grant.settings.mode == Mode::Audit;
        let tools = grant
            .server
            .tools
            .keys()
            .filter(|tool| self.shows_tool(tool) != inverted)
            .cloned()
            .collect();
        View {
            tools,
            inverted,
            prompts: self.shows(Topic::Prompts),
            resources: self.shows(Topic::Resources),
        }
    }

    /// A new server has started with that lock, or the old one has gone.
    pub fn expect(&mut self, lock: Option<Arc<Lock>>) {
        self.definitions = lock.map(Definitions::new);
    }

    /// Whether there is a lock, and the server's tools have yet to be compared with it.
    pub fn is_unverified(&self) -> bool {
        self.definitions
            .as_ref()
            .is_some_and(|definitions| !definitions.is_fresh())
    }

    /// The server has listed `tools`, or has only said that they changed.
    pub fn observe_tools(&mut self, tools: Option<&[String]>, out: &mut Actions<'_>) {
        match (&mut self.definitions, tools) {
            (Some(definitions), Some(tools)) => definitions.observe(tools),
            (Some(definitions), None) => definitions.outdate(),
            (None, _) => {}
        }
        self.judge_tools(out);
    }

    /// Compares the tools last listed with the lock, under the entry of now, and reports what is new.
    pub fn judge_tools(&mut self, out: &mut Actions<'_>) {
        let (Some(definitions), Some(Ok(grant))) = (&mut self.definitions, &self.verdict) else {
            return;
        };
        // A tool that is not granted is hidden anyway.
        let word = |tool: &str, how: &str| {
            grant
                .exposes(tool)
                .then(|| format!("`{}` {}: {how}", excerpt(tool), fate(grant)))
        };
        for (tool, news) in definitions.judge(&grant.server, word) {
            out.extend([Action::Report(news), drift(grant, Some(tool))]);
        }
    }

    pub fn shows_instructions(&self, instructions: &str) -> bool {
        self.reports_only()
            || self
                .definitions
                .as_ref()
                .is_none_or(|definitions| definitions.accepts_instructions(instructions))
    }

    pub fn judge_instructions(&self, instructions: &str, out: &mut Actions<'_>) {
        if let (Some(definitions), Some(grant)) = (&self.definitions, self.grant())
            && !definitions.accepts_instructions(instructions)
        {
            out.push(Action::Report(format!(
                "the text of the server's instructions {}: it differs from the lock",
                fate(grant)
            )));
            out.push(drift(grant, None));
        }
    }

    fn shows_tool(&self, tool: &str) -> bool {
        let withheld = !self.reports_only()
            && self
                .definitions
                .as_ref()
                .is_some_and(|definitions| definitions.drifted(tool));
        !withheld && self.grant().is_some_and(|grant| grant.exposes(tool))
    }

    fn reports_only(&self) -> bool {
        self.grant()
            .is_some_and(|grant| grant.server.on_change == OnChange::Report)
    }

    fn check(&self, request: &Request<'_>) -> Result<()> {
        let grant = self.granted()?;
        match request.method {
            Method::Hello | Method::ListTools | Method::Unsubscribe => Ok(()),
            Method::CallTool => {
                let tool = request.params.text("name").ok_or_else(|| {
                    Error::bad_input("the call names no tool").hint("give `name` as a string")
                })?;
                if grant.exposes(&tool) {
                    Ok(())
                } else {
                    grant.permit_tool(&self.name, &tool)
                }
            }
            Method::ListPrompts | Method::GetPrompt => self.require(Capability::Prompts),
            Method::ListResources
            | Method::ListResourceTemplates
            | Method::ReadResource
            | Method::Subscribe => self.require(Capability::Resources),
            Method::Complete => {
                let reference = request
                    .params
                    .object("ref")
                    .filter(|reference| reference.ambiguous_key(&["type"]).is_none());
                match reference
                    .as_ref()
                    .and_then(|reference| reference.text("type"))
                    .as_deref()
                {
                    Some("ref/prompt") => self.require(Capability::Prompts),
                    Some("ref/resource") => self.require(Capability::Resources),
                    _ => Err(Error::bad_input(
                        "the completion refers to neither a prompt nor a resource",
                    )),
                }
            }
        }
    }

    fn granted(&self) -> Result<&Grant> {
        match &self.verdict {
            Some(verdict) => verdict.as_ref().map_err(Clone::clone),
            None => Err(Error::failure(format_args!(
                "the policy for `{}` is not known yet",
                self.name
            ))),
        }
    }

    fn require(&self, capability: Capability) -> Result<()> {
        let grant = self.granted()?;
        if self.has(capability) {
            return Ok(());
        }
        Err(Error::refused(format_args!("`{capability}` on `{}` is not granted: it is not among the server's capabilities in your organisation's policy (revision {})", self.name, grant.revision))
            .hint(format_args!("ask {} to list it", grant.contact())))
    }

    fn permit_extra_args(&self, grant: Grant) -> Result<Grant> {
        if self.has_extra_args && !grant.server.extra_args {
            return Err(Error::refused(format_args!("`{}` cannot run with extra arguments: your organisation's policy fixes them (revision {})", self.name, grant.revision))
                .hint(format_args!("remove what follows `--` in this entry, or ask {} to set `extra_args`", grant.contact())));
        }
        Ok(grant)
    }
}

impl<'a> Admitted<'a> {
    pub fn request(&self) -> &Request<'a> {
        &self.0
    }

    pub fn into_request(self) -> Request<'a> {
        self.0
    }
}

impl<'a> Permit<'a> {
    pub fn request(&self) -> &Request<'a> {
        &self.request
    }

    pub fn into_request(self) -> Request<'a> {
        self.request
    }

    pub fn may_sample(&self) -> bool {
        self.may_sample
    }
}

impl View {
    pub fn differs(&self, other: &Self, topic: Topic) -> bool {
        match topic {
            Topic::Tools => (&self.tools, self.inverted) != (&other.tools, other.inverted),
            Topic::Prompts => self.prompts != other.prompts,
            Topic::Resources => self.resources != other.resources,
        }
    }
}

fn drift(grant: &Grant, tool: Option<String>) -> Action<'static> {
    let (server, withheld) = (
        grant.name.clone(),
        grant.server.on_change != OnChange::Report,
    );
    Fact::Drift {
        server,
        tool,
        withheld,
    }
    .into()
}

fn fate(grant: &Grant) -> &'static str {
    if grant.server.on_change == OnChange::Report {
        "is passed on, as `on_change: report` says"
    } else {
        "is withheld"
    }
}
