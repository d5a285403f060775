//! One HTTP request to a [`Remote`](super::Remote), and full control of what comes back.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
};

use serde_json::{Value, json};

use crate::watched::Watched;

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub target: String,
    /// Null if it has no body.
    pub message: Value,
    pub body: String,
    /// Which connection brought it, counted from 0.
    pub connection: usize,
    headers: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Exchange {
    pub request: Request,
    pub(super) socket: Arc<TcpStream>,
    pub(super) closed: Watched<bool>,
}

impl Request {
    pub(super) fn read(input: &mut BufReader<&TcpStream>, connection: usize) -> Option<Self> {
        let mut lines = input
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let headers: BTreeMap<String, String> = lines
            .filter_map(|line| {
                line.split_once(':')
                    .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            })
            .collect();
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap())
        ];
        input.read_exact(&mut body).ok()?;
        let mut words = first.split(' ').map(str::to_owned);
        Some(Self {
            verb: words.next()?,
            target: words.next()?,
            message: serde_json::from_slice(&body).unwrap_or_default(),
            body: String::from_utf8(body).unwrap(),
            connection,
            headers,
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// Its JSON-RPC method, or else its verb.
    pub fn kind(&self) -> &str {
        self.message["method"].as_str().unwrap_or(&self.verb)
    }

    pub fn result(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.message["id"], "result": result})
    }

    /// A tool's result that says `text`.
    pub fn saying(&self, text: &str) -> Value {
        self.result(json!({"content": [{"type": "text", "text": text}]}))
    }
}

impl Exchange {
    pub fn reply(&self, status: u16, headers: &[(&str, &str)], body: impl ToString) {
        let body = body.to_string();
        let headers: String = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let length = body.len();
        self.write(&format!(
            "HTTP/1.1 {status} -\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
        ));
    }

    /// An HTTP error with a JSON-RPC error that has no id.
    pub fn reject(&self, status: u16, code: i64, message: &str) {
        self.reply(
            status,
            &[],
            json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": message}}),
        );
    }

    pub fn open_stream(&self) -> &Self {
        self.write("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\ntransfer-encoding: chunked\r\n\r\n")
    }

    /// Sends `text` on the stream as it is.
    pub fn send(&self, text: &str) -> &Self {
        self.write(&format!("{:x}\r\n{text}\r\n", text.len()))
    }

    pub fn event(&self, message: &Value) -> &Self {
        self.send(&format!("event: message\ndata: {message}\n\n"))
    }

    pub fn end_stream(&self) {
        self.write("0\r\n\r\n");
    }

    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    #[track_caller]
    pub fn wait_for_close(&self) {
        self.closed
            .wait_for("the connection to close", |closed| closed.then_some(()));
    }

    /// The client may have left.
    pub fn write(&self, text: &str) -> &Self {
        let _ = (&*self.socket).write_all(text.as_bytes());
        self
    }
}
