//! One conversation with one process of a server, as a host that only wants the list of tools.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{Read, Seek, SeekFrom},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use mcp_roster_platform::tree::{Stopper, Waiter};
use mcp_roster_policy::limits;
use serde_json::{Value, json};
use url::Url;

use super::{
    PATIENCE,
    offer::{self, Sighting, Tools},
    stage::Stage,
};
use crate::{
    error::{Error, Result},
    launch::last_words,
    mcp::{Frame, Frames, Revision, code, meta},
    text::excerpt,
};

/// How long a server whose list can change gets to change it. Some add tools once they have met the client.
const SETTLING: Duration = Duration::from_millis(250);
const MOST_LISTINGS: usize = 5;
/// Leaves room for the documents that wrap a definition.
const DEEPEST: usize = limits::NESTING - 16;
const KEPT_LOG: u64 = 64 * 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Era {
    Handshake,
    Stateless,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Client {
    Bare,
    Capable,
}

pub struct Session<'a> {
    stage: &'a Stage,
    era: Era,
    client: Client,
    began: Instant,
    outgoing: Sender<Value>,
    incoming: Receiver<Result<Value>>,
    stopper: Stopper,
    waiter: Option<Waiter>,
    last_id: u64,
    list_changed: bool,
}

impl<'a> Session<'a> {
    pub fn start(stage: &'a Stage, era: Era, client: Client) -> Result<Self> {
        let tree = stage.spawn()?;
        let (outgoing, unsent) = mpsc::channel::<Value>();
        let (received, incoming) = mpsc::sync_channel(1);
        let (input, output) = (tree.input, tree.output);
        // A server that reads nothing must not hold up the deadline.
        thread::spawn(move || {
            unsent
                .iter()
                .try_for_each(|message| input.write_all(format!("{message}\n").as_bytes()))
        });
        thread::spawn(move || {
            let mut frames = Frames::new(output, limits::MESSAGE_BYTES);
            while let Ok(Some(frame)) = frames.next() {
                if let Some(message) = read(frame)
                    && received.send(message).is_err()
                {
                    break;
                }
            }
        });
        Ok(Self {
            stage,
            era,
            client,
            began: Instant::now(),
            outgoing,
            incoming,
            stopper: tree.stopper,
            waiter: Some(tree.waiter),
            last_id: 0,
            list_changed: false,
        })
    }

    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// The server's answer to `initialize` or `server/discover`.
    pub fn open(&mut self, patience: Duration) -> Result<Value> {
        if self.era == Era::Stateless {
            let answer = self.request("server/discover", json!({}), patience)?;
            let offered = answer["supportedVersions"].as_array();
            return match offered.is_some_and(|all| all.contains(&Revision::STATELESS.name().into()))
            {
                true => Ok(answer),
                false => Err(Error::failure(
                    "it speaks no revision of MCP that Roster does",
                )),
            };
        }
        let params = json!({
            "protocolVersion": Revision::HANDSHAKE.name(),
            "capabilities": self.capabilities(),
            "clientInfo": own_info(),
        });
        let answer = self.request("initialize", params, patience)?;
        self.send(json!({"method": "notifications/initialized"}));
        Ok(answer)
    }

    /// Lists the tools until the list stops changing.
    pub fn list(mut self, opening: Value) -> Result<Sighting> {
        let can_change =
            self.era == Era::Handshake && opening["capabilities"]["tools"]["listChanged"] == true;
        let mut tools = Tools::new();
        for _ in 0..MOST_LISTINGS {
            self.list_changed = false;
            match self.pages() {
                Ok(listed) => offer::merge(&mut tools, &listed),
                // A server of prompts or resources alone.
                Err(_)
                    if opening["capabilities"].get("tools").is_none() && self.waiter.is_some() => {}
                Err(error) => return Err(error),
            }
            let settled = Instant::now() + SETTLING;
            while can_change && !self.list_changed && matches!(self.receive(settled), Ok(Some(_))) {
            }
            if !self.list_changed {
                break;
            }
        }
        let instructions = opening["instructions"].as_str().map(str::to_owned);
        Ok(Sighting {
            instructions,
            tools,
        })
    }

    fn pages(&mut self) -> Result<Tools> {
        let (mut tools, mut cursors, mut params) = (BTreeMap::new(), HashSet::new(), json!({}));
        loop {
            let mut page = self.request("tools/list", params, PATIENCE)?;
            let Some(Value::Array(listed)) = page.get_mut("tools").map(Value::take) else {
                return Err(Error::failure("its answer to `tools/list` has no `tools`"));
            };
            for mut tool in listed {
                tool.sort_all_objects();
                let name = tool["name"].as_str().map(str::to_owned);
                let name =
                    name.ok_or_else(|| Error::failure("it lists a tool that has no name"))?;
                let shown = excerpt(&self.stage.secrets.hide(&name));
                if depth(&tool) > DEEPEST {
                    return Err(too_deep());
                }
                if tools
                    .insert(name, vec![tool.clone()])
                    .is_some_and(|other| other != [tool])
                {
                    return Err(Error::failure(format_args!(
                        "it lists two different tools named `{shown}`"
                    )));
                }
            }
            if tools.len() > limits::TOOLS {
                return Err(Error::failure(format_args!(
                    "it lists more than the limit of {} tools",
                    limits::TOOLS
                )));
            }
            let Some(cursor) = page["nextCursor"].as_str() else {
                return Ok(tools);
            };
            match cursors.insert(cursor.to_owned()) && cursors.len() <= limits::TOOLS {
                true => params = json!({"cursor": cursor}),
                // Some servers end their list with an empty cursor.
                false if cursor.is_empty() => return Ok(tools),
                false => return Err(Error::failure("its list of tools never ends")),
            }
        }
    }

    fn request(&mut self, method: &str, mut params: Value, patience: Duration) -> Result<Value> {
        if self.era == Era::Stateless {
            params["_meta"] = json!({
                meta::VERSION: Revision::STATELESS.name(),
                meta::CAPABILITIES: self.capabilities(),
                meta::CLIENT_INFO: own_info(),
            });
        }
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        let deadline = Instant::now() + patience;
        while let Some(mut message) = self.receive(deadline)? {
            if message.get("method").is_some() || message["id"] != self.last_id {
                continue;
            }
            return message.get_mut("result").map(Value::take).ok_or_else(|| {
                let why = self
                    .stage
                    .secrets
                    .hide(message["error"]["message"].as_str().unwrap_or_default());
                Error::failure(format_args!("it refused `{method}`: {}", last_words(&why)))
            });
        }
        let seconds = patience.as_secs();
        Err(Error::failure(format_args!(
            "it did not answer `{method}` within {seconds} s{}",
            self.log()
        )))
    }

    /// The next message, already dealt with if it is the server's own. None at the deadline.
    fn receive(&mut self, deadline: Instant) -> Result<Option<Value>> {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return Ok(None);
        };
        let message = match self.incoming.recv_timeout(left) {
            Ok(message) => message?,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                let exit = self
                    .end()
                    .map(|exit| format!(" with {exit}"))
                    .unwrap_or_default();
                return Err(Error::failure(format_args!(
                    "it ended{exit} before it listed its tools{}",
                    self.log()
                )));
            }
        };
        match (message["method"].as_str(), message.get("id")) {
            (Some("notifications/tools/list_changed"), None) => self.list_changed = true,
            (Some("ping"), Some(id)) => self.send(json!({"id": id, "result": {}})),
            (Some("roots/list"), Some(id)) => {
                let root = Url::from_directory_path(&self.stage.project).ok();
                self.send(json!({"id": id, "result": {"roots": [{"uri": root}]}}));
            }
            (Some(_), Some(id)) => {
                let error = json!({"code": code::UNKNOWN_METHOD, "message": "this client only lists tools"});
                self.send(json!({"id": id, "error": error}));
            }
            _ => {}
        }
        Ok(Some(message))
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        // If the server has gone, the wait for its answer says so.
        let _ = self.outgoing.send(message);
    }

    fn capabilities(&self) -> Value {
        match self.client {
            Client::Bare => json!({}),
            Client::Capable => json!({
                "roots": {"listChanged": true},
                "sampling": {"context": {}, "tools": {}},
                "elicitation": {"form": {}, "url": {}},
                "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}},
            }),
        }
    }

    /// The end of its stderr, to follow a sentence.
    fn log(&self) -> String {
        let mut tail = Vec::new();
        let _ = File::open(self.stage.log()).and_then(|mut file| {
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(KEPT_LOG),
            ))?;
            file.take(KEPT_LOG).read_to_end(&mut tail)
        });
        let log = self.stage.secrets.hide(&String::from_utf8_lossy(&tail));
        match last_words(&gist(&log)) {
            words if words.is_empty() => words,
            words => format!(": {words}"),
        }
    }

    fn end(&mut self) -> Option<impl std::fmt::Display + use<>> {
        self.stopper.stop();
        self.waiter.take()?.wait().ok()
    }
}

/// The next process may need this one's port or files.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

/// None for a line that is not a message, such as a banner.
fn read(frame: Frame<'_>) -> Option<Result<Value>> {
    let Frame::Line(line) = frame else {
        let limit = limits::MESSAGE_BYTES >> 20;
        return Some(Err(Error::failure(format_args!(
            "it sent a message longer than the limit of {limit} MiB"
        ))));
    };
    match serde_json::from_slice::<Value>(line) {
        Ok(message) => message.is_object().then_some(Ok(message)),
        // It would otherwise look like a server that never answers.
        Err(fault)
            if line.starts_with(b"{") && memchr::memmem::find(line, b"\"jsonrpc\"").is_some() =>
        {
            Some(Err(Error::failure(format_args!(
                "it sent a message that is not valid JSON: {fault}"
            ))))
        }
        Err(_) => None,
    }
}

/// The last line that names an error, which in a stack trace is the cause. Else the last few lines.
fn gist(log: &str) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let cause = lines
        .iter()
        .rfind(|line| line.to_lowercase().contains("error:"));
    cause.map_or_else(
        || lines[lines.len().saturating_sub(3)..].join("\n"),
        |line| (*line).to_owned(),
    )
}

fn too_deep() -> Error {
    Error::failure(format_args!(
        "it has a tool that is nested deeper than {DEEPEST} levels"
    ))
}

fn depth(value: &Value) -> usize {
    let deepest = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(members) => members.values().map(depth).max(),
        _ => None,
    };
    1 + deepest.unwrap_or_default()
}

fn own_info() -> Value {
    json!({"name": "roster", "version": env!("CARGO_PKG_VERSION")})
}
