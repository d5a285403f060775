//! JSON-RPC messages as they leave.

use std::{borrow::Cow, io::Write};

use super::{Id, Object, Outcome};

/// From this size, a value is written from where it lies instead of being copied.
const LARGE: usize = 32 * 1024;

/// One message with its line ending.
#[derive(Clone, Debug, Default)]
pub struct Line<'a> {
    bytes: Vec<u8>,
    /// Large values, each with its offset in `bytes`.
    inserts: Vec<(usize, &'a str)>,
}

impl<'a> Line<'a> {
    pub fn request(id: u64, method: &str, params: &Object<'a>) -> Self {
        let mut line = Self::open();
        let _ = write!(line.bytes, "\"id\":{id},");
        line.call(method, params)
    }

    pub fn notification(method: &str, params: &Object<'a>) -> Self {
        Self::open().call(method, params)
    }

    /// Without an id, it answers something that had none or whose id could not be read.
    pub fn response(id: Option<&Id>, outcome: &Outcome<'a>) -> Self {
        let mut line = Self::open();
        line.push("\"id\":");
        line.push(id.map_or("null", Id::json));
        match outcome {
            Ok(result) => line.object(",\"result\":", result),
            Err(error) => {
                line.push(",\"error\":");
                line.push(&error.0);
            }
        }
        line.push("}\n");
        line
    }

    pub fn batch(lines: Vec<Line<'_>>) -> Self {
        let items: Vec<Vec<u8>> = lines.into_iter().map(Line::into_bytes).collect();
        let items: Vec<&[u8]> = items.iter().map(|item| item.trim_ascii_end()).collect();
        Self {
            bytes: [b"[", &items.join(&b',')[..], b"]\n"].concat(),
            inserts: Vec::new(),
        }
    }

    /// The message, in the order to write it.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let leading = self.inserts.iter().flat_map(move |&(offset, value)| {
            let own = &self.bytes[std::mem::replace(&mut start, offset)..offset];
            [own, value.as_bytes()]
        });
        leading.chain([&self.bytes[self.inserts.last().map_or(0, |&(offset, _)| offset)..]])
    }

    pub fn into_bytes(self) -> Vec<u8> {
        if self.inserts.is_empty() {
            self.bytes
        } else {
            self.pieces().collect::<Vec<_>>().concat()
        }
    }

    pub fn into_owned(self) -> Line<'static> {
        Line {
            bytes: self.into_bytes(),
            inserts: Vec::new(),
        }
    }

    fn open() -> Self {
        let mut line = Self {
            bytes: Vec::with_capacity(256),
            inserts: Vec::new(),
        };
        line.push("{\"jsonrpc\":\"2.0\",");
        line
    }

    fn call(mut self, method: &str, params: &Object<'a>) -> Self {
        self.push("\"method\":");
        self.string(method);
        if !params.is_empty() {
            self.object(",\"params\":", params);
        }
        self.push("}\n");
        self
    }

    fn object(&mut self, label: &str, object: &Object<'a>) {
        self.push(label);
        self.push("{");
        for (index, (key, value)) in object.members().enumerate() {
            self.push(if index == 0 { "" } else { "," });
            self.string(key);
            self.push(":");
            match value {
                Cow::Borrowed(value) if value.len() >= LARGE => {
                    self.inserts.push((self.bytes.len(), value))
                }
                _ => self.push(value),
            }
        }
        self.push("}");
    }

    fn string(&mut self, text: &str) {
        serde_json::to_writer(&mut self.bytes, text).expect("writing to memory cannot fail");
    }

    fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }
}
