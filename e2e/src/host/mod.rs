//! An AI tool's side of one MCP connection, in raw JSON-RPC of any revision.

mod sdk;

use std::{
    cell::{Cell, RefCell},
    io::{BufRead, BufReader, Write},
    process::ChildStdin,
    thread,
};

use serde_json::{Value, json};

pub use sdk::Sdk;

use crate::{Finished, Handle, Laptop, Process, watched::Watched};

/// The last revision with a handshake.
pub const HANDSHAKE: &str = "2025-11-25";
pub const STATELESS: &str = "2026-07-28";
pub const REVISIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    HANDSHAKE,
    STATELESS,
];

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

pub struct Host {
    /// The shim, or the official client that runs it.
    pub process: Process,
    /// The answer to `initialize` or `server/discover`.
    pub greeting: Value,
    revision: &'static str,
    capabilities: Value,
    input: RefCell<Option<ChildStdin>>,
    inbox: Watched<Inbox>,
    last_id: Cell<u64>,
    servers_seen: Cell<usize>,
    /// Keeps its `HOME` until the process has gone.
    _laptop: Laptop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

/// Messages that nothing has waited for yet.
#[derive(Default)]
struct Inbox {
    messages: Vec<Value>,
    /// Why no more will come.
    end: Option<String>,
}

impl Host {
    pub(crate) fn new(laptop: Laptop, mut process: Process, revision: &'static str) -> Self {
        let (output, inbox) = (process.take_stdout(), Watched::<Inbox>::default());
        let filling = inbox.clone();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            let stray = lines.find(|line| match serde_json::from_slice::<Value>(line) {
                Ok(message) if message["jsonrpc"] == "2.0" => {
                    filling.update(|inbox| inbox.messages.push(message));
                    false
                }
                _ => true,
            });
            let end = stray.map_or("stdout closed".to_owned(), |line| {
                format!("stdout carried {:?}", String::from_utf8_lossy(&line))
            });
            filling.update(|inbox| inbox.end = Some(end));
        });
        Self {
            input: RefCell::new(Some(process.take_stdin())),
            process,
            greeting: Value::Null,
            revision,
            capabilities: json!({}),
            inbox,
            last_id: Cell::new(0),
            servers_seen: Cell::new(0),
            _laptop: laptop,
        }
    }

    /// The client capabilities to declare.
    pub fn offering(mut self, capabilities: Value) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Opens the connection as its revision does, and listens for changes to the tools.
    #[track_caller]
    pub fn greeted(mut self) -> Self {
        if self.revision == STATELESS {
            self.greeting = self.request("server/discover", json!({})).unwrap();
            let wanted = json!({"notifications": {"toolsListChanged": true}});
            self.send("subscriptions/listen", wanted);
            self.wait_for("notifications/subscriptions/acknowledged");
        } else {
            let hello = json!({
                "protocolVersion": self.revision,
                "capabilities": self.capabilities,
                "clientInfo": {"name": "test-host", "version": "1"},
            });
            self.greeting = self.request("initialize", hello).unwrap();
            self.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        self
    }

    #[track_caller]
    pub fn instructions(&self) -> &str {
        let text = self.greeting["instructions"].as_str();
        text.unwrap_or_else(|| panic!("no instructions in {}", self.greeting))
    }

    /// The names of the listed tools, sorted.
    #[track_caller]
    pub fn tools(&self) -> Vec<String> {
        let listed = self.request("tools/list", json!({})).unwrap();
        let tools = listed["tools"].as_array().unwrap().iter();
        let mut names: Vec<String> = tools
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect();
        names.sort();
        names
    }

    /// Calls a tool, and gives the text of its result, which must not be marked as an error.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Result<String, RpcError> {
        let result = self.answer(self.start_call(tool, arguments))?;
        assert_ne!(result["isError"], true, "{result}");
        Ok(result["content"][0]["text"].as_str().unwrap().to_owned())
    }

    /// Sends a call, and gives the id for [`Host::answer`].
    pub fn start_call(&self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        self.answer(self.send(method, params))
    }

    pub fn send(&self, method: &str, mut params: Value) -> u64 {
        if self.revision == STATELESS {
            let details = &mut params["_meta"];
            details["io.modelcontextprotocol/protocolVersion"] = json!(STATELESS);
            details["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    pub fn write(&self, message: &Value) {
        self.write_bytes(format!("{message}\n").as_bytes());
    }

    pub fn write_bytes(&self, bytes: &[u8]) {
        let mut input = self.input.borrow_mut();
        input.as_mut().unwrap().write_all(bytes).unwrap();
    }

    #[track_caller]
    pub fn answer(&self, id: u64) -> Result<Value, RpcError> {
        let mut answer = self.take(&format!("the answer to request {id}"), |message| {
            message["id"] == id && message["method"].is_null()
        });
        match &answer["error"] {
            Value::Null => Ok(answer["result"].take()),
            error => Err(RpcError {
                code: error["code"].as_i64().unwrap(),
                message: error["message"].as_str().unwrap().to_owned(),
            }),
        }
    }

    /// As [`Host::answer`]. Until it comes, each request from the server gets what `reply` makes of it.
    #[track_caller]
    pub fn answer_while_replying(
        &self,
        id: u64,
        reply: impl Fn(&Value) -> Value,
    ) -> Result<Value, RpcError> {
        loop {
            let message = self.take(&format!("the answer to request {id}"), |message| {
                message["id"] == id || message["method"].is_string() && !message["id"].is_null()
            });
            if message["method"].is_null() {
                self.inbox.update(|inbox| inbox.messages.push(message));
                return self.answer(id);
            }
            self.write(&json!({"jsonrpc": "2.0", "id": message["id"], "result": reply(&message)}));
        }
    }

    /// The next notification or request with this method.
    #[track_caller]
    pub fn wait_for(&self, method: &str) -> Value {
        self.take(method, |message| message["method"] == method)
    }

    #[track_caller]
    pub fn wait_for_tools_changed(&self) {
        self.wait_for(TOOLS_CHANGED);
    }

    /// Lists the tools after each notice of a change, until they are `expected`, which is sorted.
    #[track_caller]
    pub fn wait_for_tools(&self, expected: &[&str]) {
        loop {
            self.wait_for_tools_changed();
            if self.tools() == expected {
                return;
            }
        }
    }

    /// The messages so far that nothing has waited for.
    pub fn unread(&self) -> Vec<Value> {
        self.inbox.read(|inbox| inbox.messages.clone())
    }

    /// The first line of stderr that holds `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        self.process.wait_for_log(text, 0)
    }

    /// The first server that the shim starts, then the second, and so on.
    #[track_caller]
    pub fn next_server(&self) -> Handle {
        let nth = self.servers_seen.replace(self.servers_seen.get() + 1);
        let line = self.process.wait_for_log(" as process ", nth);
        let pid = line.rsplit(' ').next().unwrap().parse().unwrap();
        self.process.descendant(pid)
    }

    pub fn close_input(&self) {
        drop(self.input.take());
    }

    /// Closes the connection, and waits for the shim to exit.
    #[track_caller]
    pub fn leave(self) -> Finished {
        self.close_input();
        self.process.handle().wait_for_exit();
        let end = self
            .inbox
            .wait_for("stdout to close", |inbox| inbox.end.clone());
        assert_eq!(end, "stdout closed");
        self.process.finish()
    }

    #[track_caller]
    fn take(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let taken = self.inbox.wait_for(what, |inbox| {
            match inbox.messages.iter().position(&is_wanted) {
                Some(index) => Some(Ok(inbox.messages.remove(index))),
                None => inbox.end.clone().map(Err),
            }
        });
        match taken {
            Ok(message) => message,
            Err(end) => panic!("{end} before {what}"),
        }
    }
}
