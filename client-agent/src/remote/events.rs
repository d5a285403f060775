//! Splits a stream of server-sent events, in bounded memory.

use std::{collections::VecDeque, mem, time::Duration};

/// Room for a field's name beside a value that is at the limit.
const FIELD_NAME: usize = 16;

pub struct Events {
    limit: usize,
    /// The start of a line whose end has yet to come.
    partial: Vec<u8>,
    after_carriage_return: bool,
    at_start: bool,
    event: Event,
    id: Option<Vec<u8>>,
    complete: VecDeque<Event>,
    bookmark: Bookmark,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub name: Vec<u8>,
    /// Its lines, each ended by a newline.
    pub data: Vec<u8>,
}

/// Where and when to take a stream up again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bookmark {
    pub last_id: Option<Vec<u8>>,
    pub retry: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct TooLong;

impl Events {
    pub fn new(limit: usize, bookmark: Bookmark) -> Self {
        Self {
            limit,
            partial: Vec::new(),
            after_carriage_return: false,
            at_start: true,
            event: Event::default(),
            id: None,
            complete: VecDeque::new(),
            bookmark,
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), TooLong> {
        while !bytes.is_empty() {
            if mem::take(&mut self.after_carriage_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            if self.event.data.len() + self.partial.len() + piece.len() > self.limit + FIELD_NAME {
                return Err(TooLong);
            }
            self.partial.extend_from_slice(piece);
            let Some(end) = end else { break };
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            self.end_line();
        }
        Ok(())
    }

    /// The next complete event that has data.
    pub fn take(&mut self) -> Option<Event> {
        self.complete.pop_front()
    }

    pub fn bookmark(&self) -> &Bookmark {
        &self.bookmark
    }

    fn end_line(&mut self) {
        let mut line = mem::take(&mut self.partial);
        if mem::take(&mut self.at_start) && line.starts_with("\u{feff}".as_bytes()) {
            line.drain(..3);
        }
        if line.is_empty() {
            return self.end_event();
        }
        let colon = memchr::memchr(b':', &line).unwrap_or(line.len());
        let start = (colon + 1 + usize::from(line.get(colon + 1) == Some(&b' '))).min(line.len());
        let field: Vec<u8> = line.drain(..start).take(colon).collect();
        match &field[..] {
            b"data" if self.event.data.is_empty() => {
                line.push(b'\n');
                self.event.data = line;
            }
            b"data" => self.event.data.extend(line.iter().chain(b"\n")),
            b"event" => self.event.name = line,
            b"id" if !line.contains(&0) => self.id = Some(line),
            b"retry" => {
                let millis = str::from_utf8(&line)
                    .ok()
                    .and_then(|text| text.parse().ok());
                self.bookmark.retry = millis.map(Duration::from_millis).or(self.bookmark.retry);
            }
            _ => {}
        }
    }

    /// An id counts only now, or resuming would skip an event that was cut short.
    fn end_event(&mut self) {
        if let Some(id) = self.id.take() {
            self.bookmark.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let event = mem::take(&mut self.event);
        if !event.data.trim_ascii().is_empty() {
            self.complete.push_back(event);
        }
    }
}

impl Event {
    pub fn is_message(&self) -> bool {
        self.name.is_empty() || self.name == b"message"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, step: usize) -> (Vec<(String, String)>, Bookmark) {
        let mut events = Events::new(99, Bookmark::default());
        for piece in text.as_bytes().chunks(step) {
            events.feed(piece).unwrap();
        }
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let seen = std::iter::from_fn(|| events.take())
            .map(|event| (text(event.name), text(event.data)))
            .collect();
        (seen, events.bookmark)
    }

    #[test]
    fn events_are_the_same_however_the_bytes_arrive_and_the_lines_end() {
        let text = "\u{feff}data: é漢\r\ndata:  🙂\r\n\r\n: ping\n\nid: 1\nretry: 50\ndata\n\n\
                    event:endpoint\rdata:/a:b\r\rretry: soon\nid: 2\ndata: cut short\n";
        for step in 1..=text.len() {
            let (events, bookmark) = split(text, step);
            assert_eq!(
                events,
                [("", "é漢\n 🙂\n"), ("endpoint", "/a:b\n")].map(|(a, b)| (a.into(), b.into()))
            );
            assert_eq!(bookmark.last_id.as_deref(), Some(&b"1"[..]));
            assert_eq!(bookmark.retry, Some(Duration::from_millis(50)));
        }
    }

    #[test]
    fn the_limit_holds_for_one_line_and_for_many_but_not_across_events() {
        let feed = |text: String| Events::new(99, Bookmark::default()).feed(text.as_bytes());
        assert_eq!(feed("x".repeat(200)), Err(TooLong));
        assert_eq!(feed("data: x\n".repeat(200)), Err(TooLong));
        assert_eq!(feed("data: x\n\n".repeat(200)), Ok(()));
    }
}
