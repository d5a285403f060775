//! Splits a byte stream into messages, one a line, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use super::{Incoming, Message, Unreadable, code, parse};

/// What a pipe holds, so one read empties it.
const READ_SIZE: usize = 64 * 1024;
/// A line buffer larger than this is given back after use.
const KEPT: usize = 1024 * 1024;

pub struct Frames<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    limit: usize,
}

#[derive(Debug)]
pub enum Frame<'a> {
    /// A line without its ending. It is not blank.
    Line(&'a [u8]),
    /// A line over the limit, which was skipped.
    TooLong(Unreadable),
}

impl<'a> Frame<'a> {
    pub fn parse(self) -> Incoming<'a> {
        match self {
            Self::Line(line) => parse(line),
            Self::TooLong(unreadable) => Incoming::One(Message::Unreadable(unreadable)),
        }
    }
}

impl<R: Read> Frames<R> {
    pub fn new(input: R, limit: usize) -> Self {
        Self {
            input: BufReader::with_capacity(READ_SIZE, input),
            line: Vec::new(),
            limit,
        }
    }

    /// The next frame, or none at the end of the stream.
    pub fn next(&mut self) -> io::Result<Option<Frame<'_>>> {
        loop {
            self.line.clear();
            self.line.shrink_to(KEPT);
            // Two more, for the line ending.
            if (&mut self.input)
                .take(self.limit as u64 + 2)
                .read_until(b'\n', &mut self.line)?
                == 0
            {
                return Ok(None);
            }
            let length = self.line.trim_ascii_end().len();
            let cut_short = self.line.len() == self.limit + 2 && !self.line.ends_with(b"\n");
            if length > self.limit || cut_short {
                return self
                    .skip_rest()
                    .map(|unreadable| Some(Frame::TooLong(unreadable)));
            }
            if length > 0 {
                return Ok(Some(Frame::Line(&self.line[..length])));
            }
        }
    }

    /// Looks for the id on the way, since some SDKs write it last.
    fn skip_rest(&mut self) -> io::Result<Unreadable> {
        let mut rest = RestOfLine {
            input: &mut self.input,
            ended: self.line.ends_with(b"\n"),
        };
        let searched = BufReader::new(self.line.chain((&mut rest).take(3 * self.limit as u64)));
        let why = format!("it is longer than the limit of {} MiB", self.limit >> 20);
        let unreadable = Unreadable::salvage(searched, code::INVALID_REQUEST, why);
        io::copy(&mut rest, &mut io::sink())?;
        Ok(unreadable)
    }
}

struct RestOfLine<'a, R> {
    input: &'a mut BufReader<R>,
    ended: bool,
}

impl<R: Read> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let available = self.input.fill_buf()?;
        let available = &available[..available.len().min(buffer.len())];
        let newline = memchr::memchr(b'\n', available);
        let length = newline.map_or(available.len(), |end| end + 1);
        buffer[..length].copy_from_slice(&available[..length]);
        self.input.consume(length);
        self.ended = newline.is_some();
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct OneByteAtATime<'a>(&'a [u8]);

    impl Read for OneByteAtATime<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            (&mut self.0).take(1).read(buffer)
        }
    }

    fn frames(input: impl Read, limit: usize) -> Vec<String> {
        let (mut frames, mut seen) = (Frames::new(input, limit), Vec::new());
        while let Some(frame) = frames.next().unwrap() {
            seen.push(match frame {
                Frame::Line(line) => String::from_utf8(line.to_vec()).unwrap(),
                Frame::TooLong(unreadable) => {
                    format!("too long: {:?}", unreadable.id.as_ref().map(|id| id.json()))
                }
            });
        }
        seen
    }

    #[test]
    fn lines_are_split_as_bytes_however_they_arrive() {
        let text = "é漢🙂\r\n\n  \r\none\ntwo";
        assert_eq!(
            frames(OneByteAtATime(text.as_bytes()), 99),
            ["é漢🙂", "one", "two"]
        );
        assert_eq!(frames(text.as_bytes(), 99), ["é漢🙂", "one", "two"]);
    }

    #[test]
    fn a_line_over_the_limit_is_skipped_and_its_id_found_even_at_the_end() {
        let text = format!(
            "{0}\r\n{0}x\n{{\"result\":\"{0}{0}\",\"id\":7}}\n{0}  x\nnext\n",
            "x".repeat(30)
        );
        assert_eq!(
            frames(text.as_bytes(), 30),
            [
                &"x".repeat(30),
                "too long: None",
                "too long: Some(\"7\")",
                "too long: None",
                "next"
            ]
        );
    }
}
