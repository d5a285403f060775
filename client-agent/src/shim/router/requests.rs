//! What the router does with each request: answers it, holds it, or hands it to a lane.

use mcp_roster_policy::{ServerName, report::CallDecision};
use serde_json::{Value, json};

use super::{Manner, Router, commands, naming};
use crate::{
    clock::{Millis, SECOND},
    error::{Error, Status},
    mcp::{Object, Revision, RpcError, code, downgrade_tool, quote},
    reports,
    shim::{
        event::{Action, Actions},
        host::{CHANGEABLE, FromHost, greeting},
        request::{Method, Request, has_room},
    },
    text::excerpt,
};

/// How long an answer waits for servers' definitions. Hosts give up on a first list after 10 s.
const PATIENCE: Millis = 7 * SECOND;
/// A shell can wait for an install.
const SHELL_PATIENCE: Millis = 180 * SECOND;
/// How long a server that runs, and says nothing, may hold up the others' tools.
const SILENCE: Millis = 15 * SECOND;
/// Some hosts take no more tools than this.
const MANY_TOOLS: usize = 100;

impl Router {
    pub(super) fn on_request<'a>(&mut self, request: Request<'a>, out: &mut Actions<'a>) {
        let Some(request) = self.route(request, out) else {
            return;
        };
        if has_room(&self.held) {
            return self
                .held
                .push_back((request.into_owned(), self.vigil.now.steady));
        }
        let why = "too many requests are waiting for servers to start; try again once they have";
        let error = RpcError::new(code::INTERNAL, why);
        self.host.answer(request.ticket, Err(error), out);
    }

    /// Offers each waiting request again, in order.
    pub(super) fn release_held(&mut self, out: &mut Actions<'_>) {
        if self.is_ready() && std::mem::take(&mut self.may_stock) && self.wants_all {
            self.stock(None, out);
        }
        self.patience_ends = Millis::MAX;
        for (request, since) in std::mem::take(&mut self.held) {
            if let Some(request) = self.route(request, out) {
                self.held.push_back((request.into_owned(), since));
            }
        }
    }

    /// Whether it is worth waiting longer for the tools of `only`, or of every server.
    pub(super) fn awaits(&mut self, only: Option<&ServerName>, out: &mut Actions<'_>) -> bool {
        let patience = match self.manner {
            Manner::Shell => SHELL_PATIENCE,
            _ => PATIENCE,
        };
        self.stock(only, out);
        let pending = (self.catalogue.within(only)).filter(|(_, shelf)| shelf.is_pending());
        let ends = pending.map(|(name, shelf)| {
            let started = self.started(name).filter(|_| only.is_none());
            let silent = started.map_or(Millis::MAX, |at| at.max(shelf.since) + SILENCE);
            silent.min(shelf.since + patience)
        });
        let until = ends.max().filter(|&until| self.vigil.now.steady < until);
        self.patience_ends = until.into_iter().fold(self.patience_ends, Millis::min);
        until.is_some()
    }

    /// The server and tool that `name` stands for, granted or not.
    pub(super) fn resolve(&self, name: &str) -> Result<(ServerName, String), Error> {
        let (server, rest) = naming::split(name).ok_or_else(|| {
            Error::bad_input(format_args!("there is no tool `{}`", excerpt(name))).hint(match self
                .manner
            {
                Manner::Listed => "a tool is named SERVER__TOOL, as in the list of tools",
                _ => "a tool is named SERVER/TOOL, as a search gives it",
            })
        })?;
        let shelf = self.catalogue.shelves.get(&server);
        let tool = shelf.map_or(rest, |shelf| naming::original(&server, rest, shelf.names()));
        let tool = tool.to_owned();
        Ok((server, tool))
    }

    /// Hands a call to the lane of the tool `name`, with `arguments` in place of its own if given.
    pub(super) fn call<'a>(
        &mut self,
        mut request: Request<'a>,
        name: &str,
        arguments: Option<String>,
        out: &mut Actions<'a>,
    ) {
        let (server, tool) = match self.resolve(name) {
            Ok(target) => target,
            Err(error) => return self.refuse(&request, error, out),
        };
        // A name that a model made up must not cost a lane.
        if !self.catalogue.shelves.contains_key(&server) {
            out.push(reports::call(server.as_str(), &tool, CallDecision::Denied).into());
            return self.refuse(&request, self.absence(&server), out);
        }
        request.sent = (request.client.revision.is_stateless()).then(|| request.params.clone());
        request.params.set("name", quote(&tool));
        if let Some(arguments) = arguments {
            request.params.set("arguments", arguments);
        }
        self.open_lane(&server, out);
        self.in_lane(&server, out, |lane, host, out| {
            lane.on_host_news(host, FromHost::Request(request), out)
        });
    }

    /// Why `server` is not on offer.
    pub(super) fn absence(&self, server: &ServerName) -> Error {
        let standing = self.standing.as_ref();
        let refusal = standing.and_then(|it| it.grant(server, self.vigil.now.wall).err());
        let offered = self.catalogue.shelves.keys().map(ServerName::as_str);
        let refusal = refusal.map(|error| error.or_meant(server.as_str(), offered));
        refusal.unwrap_or_else(|| {
            Error::refused(format_args!(
                "`{server}` is a connector, which only its host provides"
            ))
            .hint("turn it on in the host, and use its tools there")
        })
    }

    pub(super) fn refuse(&mut self, request: &Request<'_>, error: Error, out: &mut Actions<'_>) {
        out.push(Action::Log(error.message.clone()));
        let code = match error.status {
            Status::Failure => code::INTERNAL,
            _ => code::INVALID_PARAMS,
        };
        self.host
            .answer(request.ticket, Err(RpcError::new(code, error)), out);
    }

    fn is_ready(&self) -> bool {
        self.standing.is_some() && !self.vigil.is_waking()
    }

    /// Gives the request back if it must wait.
    fn route<'a>(&mut self, request: Request<'a>, out: &mut Actions<'a>) -> Option<Request<'a>> {
        // It may have been cancelled while it waited.
        self.host.awaiting(request.ticket)?;
        if !self.is_ready() {
            return Some(request);
        }
        let (revision, is_listed) = (request.client.revision, self.manner == Manner::Listed);
        let outcome = match (request.method, request.method.listing()) {
            (Method::Hello, _) => Ok(self.greeting(revision)),
            (_, Some(_)) if request.params.text("cursor").is_some_and(|it| !it.is_empty()) => {
                Err(Error::bad_input("the list has one page").hint("ask without a cursor"))
            }
            (Method::ListTools, _) if is_listed && self.awaits(None, out) => return Some(request),
            (Method::ListTools, _) => {
                self.is_host_current = true;
                let tools = match is_listed {
                    true => self.listed_tools(revision, out),
                    false => self.discovery_tools().to_string(),
                };
                Ok(Object::default().with("tools", tools))
            }
            (Method::CallTool, _) if is_listed => {
                let name = request.params.text("name").unwrap_or_default().into_owned();
                self.call(request, &name, None, out);
                return None;
            }
            (Method::CallTool, _) => return self.discover(request, out),
            (Method::ListPrompts, _) => {
                self.knows_commands = true;
                Ok(commands::list(&self.catalogue.commands))
            }
            (Method::GetPrompt, _) => match &self.catalogue.trouble {
                Some(trouble) => Err(trouble.clone()),
                None => commands::get(&self.catalogue.commands, &request.params),
            },
            (Method::Complete, _) => Ok(Object::default().with("completion", r#"{"values":[]}"#)),
            (_, Some((_, key))) => Ok(Object::default().with(key, "[]")),
            _ => Err(Error::refused("the router serves tools and commands, and no resources")
                .hint("for a server's resources, give it an entry of its own with `roster adopt --add NAME`")),
        };
        match outcome {
            Ok(result) => self.host.answer(request.ticket, Ok(result), out),
            Err(error) => self.refuse(&request, error, out),
        }
        None
    }

    fn greeting(&self, revision: Revision) -> Object<'static> {
        let capabilities = Object::default()
            .with("tools", CHANGEABLE)
            .with("prompts", CHANGEABLE)
            .with("logging", "{}");
        let trouble = (self.catalogue.trouble.as_ref()).map(|trouble| format!("Roster: {trouble}"));
        greeting(revision, None, &capabilities, trouble.as_ref())
    }

    /// The JSON array of every known tool, each under its routed name.
    fn listed_tools(&self, host: Revision, out: &mut Actions<'_>) -> String {
        let mut listed = Vec::new();
        for (server, shelf) in &self.catalogue.shelves {
            let lack = shelf.lack(server);
            out.extend(lack.map(|lack| Action::Log(format!("left out of the list: {lack}"))));
            let owners = naming::owners(server, shelf.names());
            for (tool, definition) in shelf.tools().iter().flat_map(|tools| tools.iter()) {
                let name = naming::routed(server, tool);
                match owners.get(&name) == Some(&tool) {
                    true => listed.push(renamed(definition, name, host)),
                    false => out.push(Action::Log(format!(
                        "left out of the list: `{server}/{}`, since another tool has the name `{name}`; `roster router --discover` offers both",
                        excerpt(tool)
                    ))),
                }
            }
        }
        if listed.len() > MANY_TOOLS {
            out.push(Action::Log(format!(
                "{} tools are more than some hosts take; `roster router --discover` offers them through three",
                listed.len()
            )));
        }
        format!("[{}]", listed.join(","))
    }
}

fn renamed(definition: &Value, name: String, host: Revision) -> String {
    let mut definition = definition.clone();
    definition["name"] = name.into();
    // Clients reject a whole list for one schema that is not an object's.
    match &mut definition["inputSchema"] {
        Value::Object(schema) => drop(schema.insert("type".to_owned(), "object".into())),
        other => *other = json!({"type": "object"}),
    }
    let text = definition.to_string();
    let mut tool = Object::parse(&text).unwrap_or_default();
    downgrade_tool(&mut tool, host);
    tool.to_string()
}
