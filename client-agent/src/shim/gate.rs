//! The gate: what the current policy lets through, in either direction.

use mcp_roster_policy::{Capability, ServerName};

use super::request::{Method, Request, Topic};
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
}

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
    prompts: bool,
    resources: bool,
}

impl Gate {
    pub fn new(name: ServerName, has_extra_args: bool) -> Self {
        Self {
            name,
            has_extra_args,
            verdict: None,
            expiry: (0, 0),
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
        self.verdict = Some(verdict.and_then(|grant| self.permit_extra_args(grant)));
        self.expire(now);
    }

    pub fn has_expired(&self, now: Now) -> bool {
        self.grant().is_some() && (now.wall >= self.expiry.0 || now.steady >= self.expiry.1)
    }

    pub fn expire(&mut self, now: Now) {
        if let Some(grant) = self.grant().filter(|_| self.has_expired(now)) {
            self.verdict = Some(Err(grant.lapse.clone()));
        }
    }

    /// When the lease expires, on the steady clock.
    pub fn deadline(&self, now: Now) -> Option<Millis> {
        self.grant().map(|_| {
            self.expiry
                .1
                .min(now.steady + self.expiry.0.saturating_sub(now.wall))
        })
    }

    pub fn admit<'a>(&self, request: Request<'a>) -> Result<Permit<'a>, Box<Stopped<'a>>> {
        match self.check(&request) {
            Ok(()) => Ok(Permit {
                request,
                may_sample: self.has(Capability::Sampling),
            }),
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
            self.grant()?.server.allows(&tool.text("name")?).then(|| {
                downgrade_tool(&mut tool, host);
                tool.to_string()
            })
        });
        format!("[{}]", granted.collect::<Vec<_>>().join(","))
    }

    pub fn view(&self) -> View {
        self.grant().map_or_else(View::default, |grant| View {
            tools: grant
                .server
                .tools
                .keys()
                .filter(|tool| grant.server.allows(tool))
                .cloned()
                .collect(),
            prompts: self.shows(Topic::Prompts),
            resources: self.shows(Topic::Resources),
        })
    }

    fn check(&self, request: &Request<'_>) -> Result<()> {
        let grant = self.granted()?;
        match request.method {
            Method::Hello | Method::ListTools | Method::Unsubscribe => Ok(()),
            Method::CallTool => {
                let tool = request.params.text("name").ok_or_else(|| {
                    Error::bad_input("the call names no tool").hint("give `name` as a string")
                })?;
                grant.permit_tool(&self.name, &tool)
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
            Topic::Tools => self.tools != other.tools,
            Topic::Prompts => self.prompts != other.prompts,
            Topic::Resources => self.resources != other.resources,
        }
    }
}
