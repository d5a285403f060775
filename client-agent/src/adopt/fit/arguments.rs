//! Lines an entry's arguments up with the policy's.
//!
//! Flags may come in any order, as `--name value` or `--name=value`. A variable never takes a flag
//! for its value, or `--read-only` would be read as a folder.

use mcp_roster_policy::Template;

use super::capture::{Captures, Pattern};
use crate::{adopt::diff::mask_text, hosts::secrets, text::excerpt};

/// Flags of a container engine, each with another spelling of it.
pub const ENGINE_ALIASES: &[(&str, &str)] = &[
    ("--volume", "-v"),
    ("--net", "--network"),
    ("--workdir", "-w"),
    ("--user", "-u"),
    ("--publish", "-p"),
    ("--memory", "-m"),
];

#[derive(Default)]
pub struct Lined {
    pub captures: Captures,
    /// The positions of the entry's arguments that the policy has no place for.
    pub left: Vec<usize>,
}

/// An argument, or one half of `--name=value`.
struct Word<'a> {
    position: usize,
    text: &'a str,
    /// It is the second half.
    is_attached: bool,
    is_taken: bool,
}

pub fn line_up(
    approved: &[Template],
    given: &[String],
    aliases: &[(&'static str, &'static str)],
) -> Lined {
    let usual = |flag: &str| {
        aliases
            .iter()
            .find(|(other, _)| *other == flag)
            .map(|it| it.1)
    };
    let mut words: Vec<Word<'_>> = (given.iter().enumerate()).flat_map(words_of).collect();
    for word in &mut words {
        word.text = usual(word.text).unwrap_or(word.text);
    }
    let mut patterns: Vec<Pattern> = approved.iter().flat_map(patterns_of).collect();
    for pattern in patterns.iter_mut().filter(|it| it.is_literal()) {
        if let Some(flag) = usual(pattern.start()) {
            *pattern = Pattern::literal(flag);
        }
    }
    let (mut captures, mut positional) = (Captures::new(), Vec::new());
    let mut patterns = patterns.iter().peekable();
    while let Some(pattern) = patterns.next() {
        if !is_flag(pattern.start()) {
            positional.push((pattern, false));
            continue;
        }
        // Whether what follows a flag is its value cannot be told, so the two are only taken together.
        let value = patterns.next_if(|next| !is_flag(next.start()));
        match take_flag(&mut words, pattern, value) {
            Some(found) => captures.extend(found),
            None => positional.extend(value.filter(|it| it.is_literal()).map(|it| (it, true))),
        }
    }
    let mut free = words
        .iter_mut()
        .filter(|it| !it.is_taken && !it.is_attached && !is_flag(it.text))
        .peekable();
    for (pattern, follows_flag) in positional {
        if let Some(found) = free.peek().and_then(|word| pattern.capture(word.text)) {
            captures.extend(found);
            free.next()
                .into_iter()
                .for_each(|word| word.is_taken = true);
        } else if !follows_flag {
            // Or another subcommand would be taken for the value that follows the policy's.
            break;
        }
    }
    let mut left = Vec::from_iter(words.iter().filter(|it| !it.is_taken).map(|it| it.position));
    left.dedup();
    Lined { captures, left }
}

/// The arguments at `left`, in words. A flag is named without its value, and what could be a secret by its place.
pub fn named(given: &[String], left: &[usize], noun: &str) -> Vec<String> {
    let name = |position: &usize| {
        let text = given[*position].as_str();
        let flag_before = position
            .checked_sub(1)
            .filter(|&it| is_flag(&given[it]) && !given[it].contains('='));
        if is_flag(text) {
            return Some(format!("the {noun} `{}`", flag_name(text)));
        }
        if flag_before.is_some_and(|flag| left.binary_search(&flag).is_ok()) {
            return None;
        }
        let is_path = text.starts_with(['/', '.', '~']) || text.get(1..3) == Some(":\\");
        let is_word = text.len() <= 12 && text.bytes().all(|it| it.is_ascii_lowercase());
        Some(match flag_before.is_none() && (is_path || is_word) {
            true => format!("the {noun} `{}`", safe(text)),
            false => format!("the server's {noun} number {}", position + 1),
        })
    };
    left.iter().filter_map(name).collect()
}

fn take_flag(words: &mut [Word<'_>], flag: &Pattern, value: Option<&Pattern>) -> Option<Captures> {
    let (at, length, captures) = (0..words.len()).find_map(|at| {
        let word = Some(&words[at]).filter(|it| !it.is_taken && !it.is_attached)?;
        let mut captures = flag.capture(word.text)?;
        let next = words
            .get(at + 1)
            .filter(|it| it.is_attached || !is_flag(it.text));
        match (value, next) {
            (Some(value), Some(next)) if !next.is_taken => {
                captures.extend(value.capture(next.text)?)
            }
            (_, Some(next)) if next.is_attached => return None,
            _ => return Some((at, 1, captures)),
        }
        Some((at, 2, captures))
    })?;
    words[at..at + length]
        .iter_mut()
        .for_each(|word| word.is_taken = true);
    Some(captures)
}

fn words_of((position, text): (usize, &String)) -> Vec<Word<'_>> {
    let word = |text, is_attached| Word {
        position,
        text,
        is_attached,
        is_taken: false,
    };
    match text.split_once('=').filter(|_| is_flag(text)) {
        Some((flag, value)) => vec![word(flag, false), word(value, true)],
        None => vec![word(text, false)],
    }
}

fn patterns_of(template: &Template) -> Vec<Pattern> {
    let pattern = Pattern::of(template);
    match pattern
        .start()
        .split_once('=')
        .filter(|(flag, value)| is_flag(flag) && !is_flag(value))
    {
        Some((flag, _)) => vec![Pattern::literal(flag), pattern.from(flag.len() + 1)],
        None => vec![pattern],
    }
}

fn is_flag(text: &str) -> bool {
    text.starts_with('-') && text.parse::<f64>().is_err()
}

fn flag_name(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let name = text.split(|c| !is_plain(c)).next().unwrap_or_default();
    // `-pVALUE` has its value attached, and `-read-only` has none.
    match name.rfind('-') {
        Some(0) if name.len() > 2 => format!("{}...", &name[..2]),
        _ => safe(name),
    }
}

fn safe(text: &str) -> String {
    excerpt(&mask_text(&secrets::mask(text)))
}
