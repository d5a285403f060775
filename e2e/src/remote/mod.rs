//! A remote MCP server on loopback. It behaves well until a test takes a request over.

mod exchange;

use std::{
    collections::{BTreeSet, VecDeque},
    io::BufReader,
    net::{Shutdown, TcpStream},
    sync::Arc,
    thread,
};

use serde_json::{Value, json};
use tokio::{net::TcpSocket, task::JoinHandle};

pub use exchange::{Exchange, Request};

use crate::{STATELESS, http::RUNTIME, watched::Watched};

const CAPABILITIES: &str =
    r#"{"tools": {"listChanged": true}, "resources": {"subscribe": true}, "logging": {}}"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Streamable HTTP with a handshake and session ids.
    Sessions,
    Stateless,
    Sse,
}

pub struct Remote {
    pub origin: String,
    socket: Option<TcpSocket>,
    accepting: Option<JoinHandle<()>>,
    state: Watched<State>,
}

#[derive(Default)]
struct State {
    style: Option<Style>,
    tools: Value,
    /// The kinds of request to take over, once each.
    wanted: Vec<String>,
    taken: VecDeque<Exchange>,
    requests: Vec<Request>,
    sessions: BTreeSet<String>,
    sessions_opened: usize,
    /// On which the server speaks unasked.
    stream: Option<Exchange>,
    sockets: Vec<Arc<TcpStream>>,
}

impl Remote {
    /// It lists `echo`, which answers with its `text`, and `forbidden`.
    pub fn start(style: Style) -> Self {
        let mut remote = Self::down(style);
        remote.come_up();
        remote
    }

    /// One whose port refuses connections.
    pub fn down(style: Style) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let remote = Self {
            origin: format!("http://{}", socket.local_addr().unwrap()),
            socket: Some(socket),
            accepting: None,
            state: Watched::default(),
        };
        remote.become_one_of(style);
        remote.list(json!([tool("echo"), tool("forbidden")]));
        remote
    }

    pub fn come_up(&mut self) {
        let (_context, state) = (RUNTIME.enter(), self.state.clone());
        let listener = self.socket.take().unwrap().listen(256).unwrap();
        self.accepting = Some(RUNTIME.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (socket, state) = (socket.into_std().unwrap(), state.clone());
                thread::spawn(move || converse(socket, &state));
            }
        }));
    }

    /// A policy entry that grants `echo`.
    pub fn entry(&self) -> Value {
        json!({"url": format!("{}/mcp", self.origin), "tools": {"echo": "read"}})
    }

    pub fn become_one_of(&self, style: Style) {
        self.state.update(|state| state.style = Some(style));
    }

    pub fn list(&self, tools: Value) {
        self.state.update(|state| state.tools = tools);
    }

    pub fn forget_sessions(&self) {
        self.state.update(|state| state.sessions.clear());
    }

    /// Leaves the next request of this [kind](Request::kind) to the test, through [`Remote::taken`].
    pub fn take_over(&self, kind: &str) {
        self.state
            .update(|state| state.wanted.push(kind.to_owned()));
    }

    #[track_caller]
    pub fn taken(&self) -> Exchange {
        self.state
            .wait_for("a request to take over", |state| state.taken.pop_front())
    }

    /// The open stream on which the server speaks unasked.
    #[track_caller]
    pub fn stream(&self) -> Exchange {
        self.state
            .wait_for("the server's stream to be opened", |state| {
                state
                    .stream
                    .clone()
                    .filter(|stream| !stream.closed.read(|closed| *closed))
            })
    }

    /// Drops that stream, as a network fault would.
    #[track_caller]
    pub fn cut_stream(&self) {
        let stream = self.stream();
        stream.hang_up();
        stream.wait_for_close();
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.read(|state| state.requests.clone())
    }

    pub fn all(&self, kind: &str) -> Vec<Request> {
        let requests = self.requests().into_iter();
        requests.filter(|request| request.kind() == kind).collect()
    }

    /// The request that is the `nth`, from 0, of its kind.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, nth: usize) -> Request {
        self.state.wait_for(kind, |state| {
            state
                .requests
                .iter()
                .filter(|request| request.kind() == kind)
                .nth(nth)
                .cloned()
        })
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.accepting.iter().for_each(JoinHandle::abort);
        for socket in self.state.read(|state| state.sockets.clone()) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

fn converse(socket: TcpStream, state: &Watched<State>) {
    socket.set_nonblocking(false).unwrap();
    socket.set_nodelay(true).unwrap();
    let (socket, closed) = (Arc::new(socket), Watched::default());
    let connection = state.update(|state| {
        state.sockets.push(socket.clone());
        state.sockets.len() - 1
    });
    let mut input = BufReader::new(&*socket);
    while let Some(request) = Request::read(&mut input, connection) {
        let (socket, closed) = (socket.clone(), closed.clone());
        state.update(|state| {
            state.receive(Exchange {
                request,
                socket,
                closed,
            })
        });
    }
    closed.update(|closed| *closed = true);
}

impl State {
    fn receive(&mut self, exchange: Exchange) {
        self.requests.push(exchange.request.clone());
        if let Some(index) = self
            .wanted
            .iter()
            .position(|kind| kind == exchange.request.kind())
        {
            self.wanted.remove(index);
            return self.taken.push_back(exchange);
        }
        match self.style.unwrap() {
            Style::Sessions => self.serve_sessions(exchange),
            Style::Stateless => self.serve_stateless(exchange),
            Style::Sse => self.serve_sse(exchange),
        }
    }

    fn serve_sessions(&mut self, exchange: Exchange) {
        let request = &exchange.request;
        match (request.kind(), request.header("mcp-session-id")) {
            ("initialize", None) => {
                let session = self.open_session();
                exchange.reply(200, &[("mcp-session-id", &session)], self.answer(request));
            }
            (_, None) => exchange.reject(400, -32_000, "Bad Request: Server not initialized"),
            (_, Some(session)) if !self.sessions.contains(session) => exchange.reply(404, &[], ""),
            ("GET", _) => self.stream = Some(exchange.open_stream().clone()),
            _ if !is_request(request) => exchange.reply(202, &[], ""),
            _ => exchange
                .open_stream()
                .event(&self.answer(request))
                .end_stream(),
        }
    }

    fn serve_stateless(&mut self, exchange: Exchange) {
        let request = &exchange.request;
        match request.kind() {
            "GET" | "DELETE" => exchange.reply(405, &[], ""),
            _ if request.header("mcp-protocol-version") != Some(STATELESS) => {
                exchange.reject(400, -32_022, "Unsupported protocol version");
            }
            "subscriptions/listen" => {
                let acknowledged =
                    json!({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged"});
                self.stream = Some(exchange.open_stream().event(&acknowledged).clone());
            }
            _ => exchange.reply(200, &[], self.answer(request)),
        }
    }

    fn serve_sse(&mut self, exchange: Exchange) {
        let request = &exchange.request;
        if request.verb == "GET" {
            let endpoint = format!(
                "event: endpoint\ndata: /messages?session={}\n\n",
                self.open_session()
            );
            return self.stream = Some(exchange.open_stream().send(&endpoint).clone());
        }
        match request.target.strip_prefix("/messages?session=") {
            None => exchange.reply(405, &[], ""),
            Some(session) if !self.sessions.contains(session) => exchange.reply(404, &[], ""),
            Some(_) => {
                exchange.reply(202, &[], "Accepted");
                if is_request(request) {
                    self.stream.as_ref().unwrap().event(&self.answer(request));
                }
            }
        }
    }

    fn open_session(&mut self) -> String {
        self.sessions_opened += 1;
        let session = format!("s{}", self.sessions_opened);
        self.sessions.insert(session.clone());
        session
    }

    fn answer(&self, request: &Request) -> Value {
        let params = &request.message["params"];
        let capabilities: Value = serde_json::from_str(CAPABILITIES).unwrap();
        request.result(match request.kind() {
            "initialize" => json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": capabilities,
                "serverInfo": {"name": "remote", "version": "1"},
            }),
            "server/discover" => {
                json!({"supportedVersions": [STATELESS], "capabilities": capabilities})
            }
            "tools/list" => json!({"tools": self.tools}),
            "tools/call" => {
                return request.saying(params["arguments"]["text"].as_str().unwrap_or_default());
            }
            _ => json!({}),
        })
    }
}

fn is_request(request: &Request) -> bool {
    request.message["method"].is_string() && !request.message["id"].is_null()
}
