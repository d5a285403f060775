//! JSON-RPC messages as they arrive.

use std::{borrow::Cow, fmt, io::Read};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{json, value::RawValue};

use super::{
    Object,
    object::{Text, ambiguous_key, within_limit},
    quote,
};
use crate::{error::Error, text::excerpt};

/// JSON-RPC error codes.
pub mod code {
    pub const PARSE: i64 = -32_700;
    pub const INVALID_REQUEST: i64 = -32_600;
    pub const UNKNOWN_METHOD: i64 = -32_601;
    pub const INVALID_PARAMS: i64 = -32_602;
    pub const INTERNAL: i64 = -32_603;
    pub const UNKNOWN_RESOURCE: i64 = -32_002;
    pub const HEADER_MISMATCH: i64 = -32_020;
    pub const UNSUPPORTED_VERSION: i64 = -32_022;
    /// The bridge's answer to a handshake that the remote server never judged. No host sees it.
    pub const OUTAGE: i64 = 7_503;
}

const LONGEST_BATCH: usize = 1_000;
const ENVELOPE_KEYS: &[&str] = &["jsonrpc", "id", "method", "params", "result", "error"];
/// The keys of `params` and `result` that a decision rests on.
const PARAMS_KEYS: &[&str] = &[
    "name",
    "arguments",
    "_meta",
    "uri",
    "ref",
    "inputResponses",
    "requestState",
];
const RESULT_KEYS: &[&str] = &[
    "content",
    "structuredContent",
    "isError",
    "_meta",
    "resultType",
    "inputRequests",
    "tools",
];

/// A request's id as JSON text, so that a number of any size goes back as it came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id(Box<str>);

/// The `error` of a response, as JSON text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RpcError(pub(super) String);

pub type Outcome<'a> = Result<Object<'a>, RpcError>;

#[derive(Debug)]
pub enum Message<'a> {
    Request {
        id: Id,
        method: Cow<'a, str>,
        params: Object<'a>,
    },
    Notification {
        method: Cow<'a, str>,
        params: Object<'a>,
    },
    Response {
        id: Id,
        outcome: Outcome<'a>,
    },
    Unreadable(Unreadable),
}

/// One line's content.
#[derive(Debug)]
pub enum Incoming<'a> {
    One(Message<'a>),
    Batch(Vec<Message<'a>>),
}

/// Something that is never passed on, with as much as could be made out, so that nobody is left waiting.
#[derive(Debug)]
pub struct Unreadable {
    pub id: Option<Id>,
    pub has_method: bool,
    /// It has a `result` or an `error`.
    pub has_outcome: bool,
    pub code: i64,
    pub why: String,
}

/// Parses one line, without its line ending.
pub fn parse(line: &[u8]) -> Incoming<'_> {
    let Ok(text) = str::from_utf8(line) else {
        return Incoming::One(Message::Unreadable(Unreadable::salvage(
            line,
            code::PARSE,
            "it is not UTF-8".into(),
        )));
    };
    let text = text.trim_start_matches('\u{feff}');
    match text
        .trim_start()
        .starts_with('[')
        .then(|| Object::items(text))
        .flatten()
    {
        Some(items) if items.len() > LONGEST_BATCH => {
            let why = format!("it is a batch of more than {LONGEST_BATCH} messages");
            Incoming::One(Message::Unreadable(Unreadable::salvage(
                line,
                code::INVALID_REQUEST,
                why,
            )))
        }
        Some(items) => Incoming::Batch(items.into_iter().map(message).collect()),
        None => Incoming::One(message(text)),
    }
}

impl Id {
    /// None unless `json` is a string or a number.
    pub fn parse(json: &str) -> Option<Self> {
        match json.as_bytes().first()? {
            // Written afresh, so that two spellings of one string are one id.
            b'"' => serde_json::from_str::<Text<'_>>(json)
                .ok()
                .map(|text| Self(quote(&text.0).into())),
            b'-' | b'0'..=b'9' => Some(Self(json.into())),
            _ => None,
        }
    }

    /// The number in an id that Roster gave out. Some peers return it as a string.
    pub fn number(&self) -> Option<u64> {
        self.0.trim_matches('"').parse().ok()
    }

    pub fn json(&self) -> &str {
        &self.0
    }
}

impl RpcError {
    pub fn new(code: i64, message: impl fmt::Display) -> Self {
        Self(json!({"code": code, "message": format!("Roster: {message}")}).to_string())
    }

    /// A peer's own error.
    pub fn relayed(error: &Object<'_>) -> Self {
        Self(error.to_string())
    }

    pub fn outage(error: &Error) -> Self {
        Self(
            json!({"code": code::OUTAGE, "message": error.message, "data": error.hint}).to_string(),
        )
    }

    /// What [`Self::outage`] was given, cut short.
    pub fn as_outage(&self) -> Option<Error> {
        let error = Object::parse(&self.0)?;
        (error.get("code")?.parse() == Ok(code::OUTAGE)).then(|| Error {
            hint: error.text("data").map(|hint| excerpt(&hint)),
            ..Error::failure(excerpt(&error.text("message").unwrap_or_default()))
        })
    }

    pub fn with_data(self, data: &serde_json::Value) -> Self {
        Self(
            Object::parse(&self.0)
                .unwrap_or_default()
                .with("data", data.to_string())
                .to_string(),
        )
    }

    /// Its code, and its message whole.
    pub fn parts(&self) -> (Option<i64>, String) {
        let error = Object::parse(&self.0).unwrap_or_default();
        let code = error.get("code").and_then(|code| code.parse().ok());
        (code, error.text("message").unwrap_or_default().into_owned())
    }

    /// The peer's own words, cut short.
    pub fn message(&self) -> String {
        Object::parse(&self.0)
            .and_then(|error| error.text("message").map(|text| excerpt(&text)))
            .unwrap_or_default()
    }
}

impl Unreadable {
    /// Reads what it can of a message that cannot be parsed or kept, without holding it in memory.
    pub fn salvage(input: impl Read, code: i64, why: String) -> Self {
        let mut found = Self {
            id: None,
            has_method: false,
            has_outcome: false,
            code,
            why,
        };
        // An error only ends the search.
        let _ = serde_json::Deserializer::from_reader(input).deserialize_map(Salvage(&mut found));
        found
    }
}

fn message(text: &str) -> Message<'_> {
    let unreadable =
        |code, why| Message::Unreadable(Unreadable::salvage(text.as_bytes(), code, why));
    if memchr::memchr(b'\r', text.as_bytes()).is_some() {
        return unreadable(
            code::INVALID_REQUEST,
            "it holds a bare carriage return, which some parsers take for the end of a line".into(),
        );
    }
    match serde_json::from_str::<Envelope<'_>>(text) {
        Ok(envelope) => envelope
            .into_message()
            .unwrap_or_else(|why| unreadable(code::INVALID_REQUEST, why)),
        Err(error) if error.is_data() => unreadable(
            code::INVALID_REQUEST,
            "it is not shaped like a JSON-RPC message".into(),
        ),
        Err(_) => unreadable(code::PARSE, "it is not valid JSON".into()),
    }
}

#[derive(Default)]
struct Envelope<'a> {
    keys: Vec<Cow<'a, str>>,
    id: Option<&'a RawValue>,
    method: Option<Text<'a>>,
    params: Option<Object<'a>>,
    result: Option<Object<'a>>,
    error: Option<Object<'a>>,
}

impl<'a> Envelope<'a> {
    fn into_message(self) -> Result<Message<'a>, String> {
        let ambiguous = ambiguous_key(self.keys.iter().map(AsRef::as_ref), ENVELOPE_KEYS)
            .or_else(|| self.params.as_ref()?.ambiguous_key(PARAMS_KEYS))
            .or_else(|| self.result.as_ref()?.ambiguous_key(RESULT_KEYS));
        if let Some(key) = ambiguous {
            return Err(format!(
                "the key `{}` repeats, or differs from another only in letter case",
                excerpt(key)
            ));
        }
        let id = self
            .id
            .map(|id| Id::parse(id.get()).ok_or("its id is neither a string nor a number"))
            .transpose()?;
        let has_result = self.keys.iter().any(|key| key == "result");
        let params = self.params.unwrap_or_default();
        match (id, self.method, self.result, self.error) {
            (Some(id), Some(method), None, None) => Ok(Message::Request {
                id,
                method: method.0,
                params,
            }),
            (None, Some(method), None, None) => Ok(Message::Notification {
                method: method.0,
                params,
            }),
            (Some(id), None, None, Some(error)) => Ok(Message::Response {
                id,
                outcome: Err(RpcError(error.to_string())),
            }),
            (Some(id), None, result, None) if has_result => Ok(Message::Response {
                id,
                outcome: Ok(result.unwrap_or_default()),
            }),
            _ => Err("it is not exactly one of a request, a notification and a response".into()),
        }
    }
}

impl<'de> Deserialize<'de> for Envelope<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Envelope::default())
    }
}

impl<'de> Visitor<'de> for Envelope<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Text(key)) = map.next_key()? {
            match key.as_ref() {
                "id" => self.id = Some(map.next_value()?),
                "method" => self.method = Some(map.next_value()?),
                "params" => self.params = map.next_value()?,
                "result" => self.result = map.next_value()?,
                "error" => self.error = map.next_value()?,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
            self.keys.push(key);
            within_limit(self.keys.len())?;
        }
        Ok(self)
    }
}

struct Salvage<'f>(&'f mut Unreadable);

impl<'de> Visitor<'de> for Salvage<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.0.has_method |= key.eq_ignore_ascii_case("method");
            self.0.has_outcome |= key == "result" || key == "error";
            if key == "id" && self.0.id.is_none() {
                self.0.id = Id::parse(map.next_value::<Box<RawValue>>()?.get());
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
