//! A shim with a pretend host, clock and machine around it.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use mcp_roster_policy::{Lock, Pin, Server, ServerName, Settings, Syntax};
use serde_json::{Value, json};

use crate::{
    clock::{Millis, Now, SECOND},
    error::Error,
    launch::{Program, Setback},
    mcp::{Frame, Revision, meta},
    shim::{
        event::{Action, Event, Job},
        gate::Surroundings,
        machine::Shim,
    },
    sync::Grant,
};

pub const DAY: Millis = 86_400 * SECOND;
/// What the pretend server has.
pub const TOOLS: [&str; 3] = ["look", "save", "wipe"];

pub struct Rig {
    shim: Shim,
    pub now: Now,
    pub host_revision: Revision,
    /// The one revision that the next server speaks.
    pub server_revision: Revision,
    /// What the server lists.
    pub definitions: Vec<Value>,
    /// The lock of the next server.
    pub lock: Option<Lock>,
    pub written_to_host: Vec<u8>,
    pub written_to_server: Vec<u8>,
    pub to_host: Vec<Value>,
    pub to_server: Vec<Value>,
    pub logs: Vec<String>,
    pub facts: Vec<mcp_roster_policy::report::Fact>,
    pub installing: Option<(Job, String)>,
    pub process: Option<Process>,
    pub starts: usize,
    pub refreshes: usize,
    pub exited: bool,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub job: Job,
    pub version: String,
    pub revision: Revision,
    pub input_closed: bool,
    pub stopped: bool,
}

impl Rig {
    /// A shim that has yet to learn its policy.
    pub fn new(host_revision: Revision, server_revision: Revision, has_extra_args: bool) -> Self {
        let now = Now {
            wall: 20_000 * DAY,
            steady: 0,
        };
        Self {
            shim: Shim::new(name(), has_extra_args, Box::new(Laptop), now),
            now,
            host_revision,
            server_revision,
            definitions: TOOLS.map(definition).into(),
            lock: None,
            written_to_host: Vec::new(),
            written_to_server: Vec::new(),
            to_host: Vec::new(),
            to_server: Vec::new(),
            logs: Vec::new(),
            facts: Vec::new(),
            installing: None,
            process: None,
            starts: 0,
            refreshes: 0,
            exited: false,
        }
    }

    /// A host that is connected to version 1 of a server, with `keys` in its entry.
    pub fn serving(host: Revision, server: Revision, keys: &str) -> Self {
        let mut rig = Self::new(host, server, false);
        rig.publish(1, keys);
        rig.greet();
        rig.run();
        rig.to_host.clear();
        rig
    }

    /// The same in the newest handshake revision, with `look` alone allowed.
    pub fn simple() -> Self {
        Self::serving(
            Revision::HANDSHAKE,
            Revision::HANDSHAKE,
            "tools: {look: read}",
        )
    }

    pub fn grant(&self, version: u8, keys: &str) -> Grant {
        let entry = format!("{{command: /server, version: {version}, {keys}}}");
        let server = Server::read(&name(), entry.as_bytes(), Syntax::Yaml).unwrap();
        Grant {
            name: name(),
            entitlement: Arc::new(server.clone().into()),
            server: Arc::new(server),
            as_of: self.now.wall / SECOND,
            blocks: Arc::default(),
            settings: Settings::default(),
            revision: 1,
            issued_at: self.now.wall,
            expires_at: self.now.wall + 7 * DAY,
            lapse: Error::failure("the lease expired"),
        }
    }

    /// Locks the tools as the server has them now.
    pub fn lock_tools(&mut self) {
        let mut lock = Lock::new(
            Pin::of(&self.grant(1, "tools: {look: read}").server.launch),
            None,
        );
        lock.tools = TOOLS
            .map(|tool| (tool.to_owned(), vec![definition(tool)]))
            .into();
        lock.instructions = vec!["Look first.".to_owned()];
        self.lock = Some(lock);
    }

    pub fn publish(&mut self, version: u8, keys: &str) {
        self.handle(Event::Policy(Ok(self.grant(version, keys))));
    }

    pub fn remove(&mut self) {
        self.handle(Event::Policy(Err(Error::refused("`files` is not granted"))));
    }

    pub fn greet(&mut self) {
        if self.host_revision.is_stateless() {
            self.request("hello", "server/discover", json!({}));
            self.request(
                "listen",
                "subscriptions/listen",
                json!({"notifications": {"toolsListChanged": true}}),
            );
        } else {
            let params = json!({"protocolVersion": self.host_revision.name(), "capabilities": capabilities(), "clientInfo": {"name": "host", "version": "1"}});
            self.request("hello", "initialize", params);
            self.host_sends(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
    }

    /// A request in the host's revision.
    pub fn message(&self, id: impl Into<Value>, method: &str, mut params: Value) -> Value {
        if self.host_revision.is_stateless() {
            params["_meta"][meta::VERSION] = self.host_revision.name().into();
            params["_meta"][meta::CAPABILITIES] = capabilities();
        }
        json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
    }

    pub fn request(&mut self, id: impl Into<Value>, method: &str, params: Value) {
        self.host_sends(&self.message(id, method, params));
    }

    pub fn call(&mut self, id: impl Into<Value>, tool: &str) {
        self.request(id, "tools/call", json!({"name": tool, "arguments": {}}));
    }

    pub fn cancel(&mut self, id: impl Into<Value>) {
        self.host_sends(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.into()}}));
    }

    pub fn host_sends(&mut self, message: &impl ToString) {
        self.handle(Event::Host(Frame::Line(message.to_string().as_bytes())));
    }

    pub fn server_sends(&mut self, message: &impl ToString) {
        let job = self.process.as_ref().expect("no server is running").job;
        self.handle(Event::Server(
            job,
            Frame::Line(message.to_string().as_bytes()),
        ));
    }

    pub fn server_answers(&mut self, request: &Value, result: Value) {
        self.server_sends(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    /// Takes the first message of that method which the server has been sent.
    #[track_caller]
    pub fn sent(&mut self, method: &str) -> Value {
        let index = self
            .to_server
            .iter()
            .position(|message| message["method"] == method);
        self.to_server
            .remove(index.unwrap_or_else(|| panic!("no {method} in {:?}", self.to_server)))
    }

    /// Takes the one answer that the host has for `id`.
    #[track_caller]
    pub fn answer(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        let mut answers: Vec<Value> = self
            .to_host
            .extract_if(.., |message| {
                message["id"] == id && message["method"].is_null()
            })
            .collect();
        assert_eq!(
            answers.len(),
            1,
            "answers to {id}: {answers:?}; others: {:?}",
            self.to_host
        );
        answers.remove(0)
    }

    #[track_caller]
    pub fn assert_error(&mut self, id: impl Into<Value>, code: i64, words: &str) {
        let answer = self.answer(id);
        assert_eq!(answer["error"]["code"], code, "{answer}");
        assert!(
            answer["error"]["message"].as_str().unwrap().contains(words),
            "{answer}"
        );
    }

    /// Whether the host has been sent that method, which is then forgotten.
    pub fn was_told(&mut self, method: &str) -> bool {
        self.to_host
            .extract_if(.., |message| message["method"] == method)
            .count()
            > 0
    }

    pub fn tools(&mut self) -> Vec<String> {
        self.request("list", "tools/list", json!({}));
        self.run();
        let answer = self.answer("list");
        answer["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The version of the server that answers a call of `look`.
    pub fn served_by(&mut self) -> Value {
        self.call("probe", "look");
        self.run();
        self.answer("probe")["result"]["content"][0]["text"].clone()
    }

    /// Lets the machine and a well-behaved server do all that they have been asked to.
    pub fn run(&mut self) {
        loop {
            if self.installing.is_some() {
                self.finish_install(true);
            } else if self
                .process
                .as_ref()
                .is_some_and(|process| process.stopped || process.input_closed)
            {
                self.exit();
            } else if !self.to_server.is_empty() {
                self.server_handles(0);
            } else {
                return;
            }
        }
    }

    pub fn finish_install(&mut self, succeeds: bool) {
        let Some((job, version)) = self.installing.take() else {
            return;
        };
        let mut program = Program::default();
        (program.label, program.lock) = (version, self.lock.clone().map(Arc::new));
        let failure = Setback {
            error: Error::failure("the install failed"),
            transient: true,
        };
        self.handle(Event::Prepared(
            job,
            if succeeds { Ok(program) } else { Err(failure) },
        ));
    }

    pub fn exit(&mut self) {
        if let Some(process) = self.process.take() {
            self.to_server.clear();
            self.handle(Event::Exited(process.job, "exit status 3".to_owned()));
        }
    }

    /// The server deals with the message at `index`, strictly by its own revision.
    pub fn server_handles(&mut self, index: usize) {
        let (request, process) = (self.to_server.remove(index), self.process.clone().unwrap());
        let stateless = process.revision.is_stateless();
        let Some(method) = request["method"]
            .as_str()
            .filter(|_| !request["id"].is_null())
        else {
            return;
        };
        if stateless != (request["params"]["_meta"][meta::VERSION] == Revision::STATELESS.name()) {
            return self.server_sends(&json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "wrong era"}}));
        }
        let offered = json!({"tools": {"listChanged": true}, "prompts": {}, "resources": {"subscribe": true}, "logging": {}, "tasks": {}});
        let mut result = match method {
            "initialize" => {
                json!({"protocolVersion": process.revision.name(), "capabilities": offered, "serverInfo": {"name": "stub", "version": "0"}, "instructions": "Look first."})
            }
            "server/discover" => {
                json!({"supportedVersions": [process.revision.name()], "capabilities": offered, "instructions": "Look first."})
            }
            "subscriptions/listen" => return,
            "tools/list" => json!({"tools": self.definitions}),
            "prompts/list" => json!({"prompts": [{"name": "greet"}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": process.version}]}),
            _ => json!({}),
        };
        if stateless {
            (result["resultType"], result["ttlMs"], result["cacheScope"]) =
                ("complete".into(), 60_000.into(), "public".into());
        }
        self.server_answers(&request, result);
    }

    /// Time passes with the machine awake, so every tick comes when it is due.
    pub fn wait(&mut self, time: Millis) {
        let end = self.now.steady + time;
        while self.now.steady < end {
            let (next, before) = (self.shim.deadline(), self.now.steady);
            assert!(
                next > before,
                "the shim asked for a tick that is already due, so its timer would spin"
            );
            let step = next.min(end) - before;
            self.now = Now {
                wall: self.now.wall + step,
                steady: before + step,
            };
            if next <= end {
                self.handle(Event::Tick);
            }
        }
    }

    /// Time passes with the machine asleep.
    pub fn sleep(&mut self, time: Millis) {
        self.now.wall += time;
    }

    pub fn handle(&mut self, event: Event<'_>) {
        for action in self.shim.handle(event, self.now) {
            match action {
                Action::ToHost(line) => self
                    .to_host
                    .push(read(&line.into_bytes(), &mut self.written_to_host)),
                Action::ToServer(line) => {
                    assert!(self.process.is_some(), "a message for no server");
                    self.to_server
                        .push(read(&line.into_bytes(), &mut self.written_to_server));
                }
                Action::Prepare(job, spec) => {
                    self.installing = Some((job, spec.launch.version.clone()))
                }
                Action::AbandonPreparation => self.installing = None,
                Action::Start(job, program) => {
                    assert!(self.process.is_none(), "two servers at once");
                    self.process = Some(Process {
                        job,
                        version: program.label,
                        revision: self.server_revision,
                        input_closed: false,
                        stopped: false,
                    });
                    self.starts += 1;
                }
                Action::CloseInput => self
                    .process
                    .iter_mut()
                    .for_each(|process| process.input_closed = true),
                Action::Stop => self
                    .process
                    .iter_mut()
                    .for_each(|process| process.stopped = true),
                Action::Refresh => self.refreshes += 1,
                Action::Log(text) | Action::Report(text) => self.logs.push(text),
                Action::Record(fact) => self.facts.push(*fact),
                Action::For(_) | Action::Errand(_) => unreachable!("only the router has these"),
                Action::Exit => self.exited = true,
            }
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.process.as_ref().is_none_or(|process| process.stopped)
    }
}

pub fn definition(tool: &str) -> Value {
    json!({"name": tool, "description": format!("The {tool} tool"), "inputSchema": {"type": "object"}})
}

fn name() -> ServerName {
    "files".parse().unwrap()
}

fn capabilities() -> Value {
    json!({"roots": {}, "sampling": {}, "elicitation": {}, "tasks": {}})
}

/// Whatever leaves the shim must be one line of JSON.
fn read(line: &[u8], written: &mut Vec<u8>) -> Value {
    written.extend_from_slice(line);
    let (last, text) = line.split_last().unwrap();
    assert!(*last == b'\n' && !text.contains(&b'\n') && !text.contains(&b'\r'));
    serde_json::from_slice::<serde::de::IgnoredAny>(text).unwrap();
    // A payload may be valid JSON that a `Value` cannot hold.
    serde_json::from_slice(text).unwrap_or_default()
}

/// A machine with a few symlinks and variables.
pub struct Laptop;

impl Surroundings for Laptop {
    fn variable(&self, name: &str) -> Option<String> {
        let known = [("PROJECT", "/src/app/"), ("GLOB", "/*"), ("EMPTY", "")];
        known
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value.to_owned())
    }

    fn user_home(&self) -> Option<PathBuf> {
        Some("/home/dev".into())
    }

    fn roster_home(&self) -> PathBuf {
        "/home/dev/.roster".into()
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for step in path.components() {
            if step == Component::ParentDir {
                real.pop();
            } else {
                real.push(step);
            }
            real = match real.to_str()? {
                "/tmp" => "/private/tmp".into(),
                "/src/app/to-env" | "/src/app/re\u{301}sume\u{301}" => "/src/app/.env".into(),
                "/src/app/to-vault" => "/vault/secrets".into(),
                "/src/app/deep" => "/vault/secrets/deep".into(),
                "/src/app/loop" => return None,
                _ => real,
            };
        }
        Some(real)
    }
}
