//! Text that comes from outside: from files that people saved, and on its way to a terminal.

use std::{fs::File, io::Read, path::Path};

use crate::error::{Error, Result};

/// A file's bytes, or standard input's for `-`, up to one byte past `limit`.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |input: &mut dyn Read| input.take(limit as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read(&mut std::io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.map_err(|error| {
        Error::bad_input(format_args!("cannot read {}: {error}", path.display()))
    })?;
    Ok(bytes)
}

/// A token, an invite or a certificate, without the space around it.
pub fn read_small(path: &Path) -> Result<String> {
    const LIMIT: usize = 4 << 20;
    let bytes = read_bytes(path, LIMIT)?;
    if bytes.len() > LIMIT {
        return Err(Error::bad_input(format_args!(
            "{} is larger than {} MiB",
            path.display(),
            LIMIT >> 20
        )));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned())
}

/// `text` with every control character but the newline spelt out, so that it cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
    }
    safe
}

/// The start of someone else's text, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 200;
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(LONGEST).collect();
    format!(
        "{}{}",
        printable(&start).replace('\n', "\\n"),
        if chars.next().is_some() { "..." } else { "" }
    )
}

/// `text` on one line, with every character that does not show spelt out, for a person to judge.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\\"'".contains(c) {
            shown.push(c)
        } else {
            shown.extend(c.escape_debug())
        }
    }
    shown
}
