//! The fuzz targets for what remote servers send.

use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};

use super::{
    events::{Bookmark, Events},
    mirror,
    oauth::Challenge,
};

/// The events are the same however the bytes arrive.
pub fn event_stream(input: &[u8]) {
    let split = |size| {
        let mut events = Events::new(99, Bookmark::default());
        let fed = input.chunks(size).try_for_each(|piece| events.feed(piece));
        let seen = Vec::from_iter(std::iter::from_fn(|| events.take()));
        (fed, seen, events.bookmark().clone())
    };
    let whole = split(usize::MAX);
    assert!([1, 7].into_iter().all(|size| split(size) == whole));
}

/// Two lines: a challenge or a tool's schema, then a call's arguments.
pub fn remote_headers(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (first, arguments) = text.split_once('\n').unwrap_or((&text, "{}"));
    if let Ok(value) = HeaderValue::from_bytes(first.as_bytes()) {
        let challenge = Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, value)]));
        assert!(first.to_lowercase().contains("bearer") || challenge == Challenge::default());
    }
    mirror::standard_headers(first, first, Some(arguments));
    let schema = serde_json::from_str(first).unwrap_or_default();
    for parameter in mirror::parameters(&schema).unwrap_or_default() {
        let header = parameter.header(arguments);
        assert!(header.is_none_or(|(_, value)| value.to_str().is_ok()));
    }
}
