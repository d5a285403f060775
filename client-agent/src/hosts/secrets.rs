//! Finds the credentials that people write into their settings, so that nothing repeats one.

use std::ops::Range;

use mcp_roster_policy::{has_credential, is_literal_for};

use super::{Entry, Target, variables};

const MASK: &str = "***";
/// Labels that ask for a secret, beyond those that the policy's reader knows.
const MORE_LABELS: &[&str] = &[
    "auth",
    "bearer",
    "cookie",
    "jwt",
    "sig",
    "signature",
    "keys",
    "secrets",
    "pw",
];
/// A label that ends so is about a secret or names a thing, and holds no secret.
const PLAIN_ENDINGS: &[&str] = &[
    "id", "ids", "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "name", "user",
    "username", "type", "mode", "method", "provider", "header", "limit", "ttl", "timeout", "env",
    "var", "scope", "scopes", "region", "commit", "rev", "sha256",
];
const SCHEMES: &[&str] = &["bearer ", "basic ", "token ", "bot ", "apikey "];

/// A literal that stands where a credential belongs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub span: Range<usize>,
    /// The flag, variable or parameter that it is given for, if any.
    pub label: String,
    /// It is only a stand-in, such as `YOUR_API_KEY`.
    pub is_placeholder: bool,
}

/// `text` with each secret in it replaced.
pub fn mask(text: &str) -> String {
    mask_for("", text)
}

/// The same for the value of a variable, flag or header called `label`.
pub fn mask_for(label: &str, text: &str) -> String {
    let mut masked = text.to_owned();
    for secret in find(label, text)
        .into_iter()
        .rev()
        .filter(|secret| !secret.is_placeholder)
    {
        masked.replace_range(secret.span, MASK);
    }
    masked
}

/// Each argument, with the flag that it may be the value of.
pub fn labelled(args: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let before = [""].into_iter().chain(args.iter().map(String::as_str));
    before.zip(args).map(|(before, arg)| {
        let is_value = before.starts_with('-') && !before.contains('=') && !arg.starts_with("--");
        (if is_value { before } else { "" }, arg.as_str())
    })
}

/// The secrets in `text`, in order and apart. `label` is what the whole is a value of, or empty.
pub fn find(label: &str, text: &str) -> Vec<Secret> {
    let references = variables::find(text);
    // With references blanked out, what is left is literal, and offsets still hold.
    let mut literal = text.to_owned();
    let mut found = Vec::new();
    for reference in &references {
        literal.replace_range(reference.span.clone(), &"\0".repeat(reference.span.len()));
        if let Some(default) = reference.default {
            let start = reference.span.start
                + text[reference.span.clone()]
                    .find(":-")
                    .map_or(0, |at| at + 2);
            let inner = [reference.name, label]
                .into_iter()
                .flat_map(|label| in_literal(label, default));
            found.extend(
                inner.map(|(span, _)| (start + span.start..start + span.end, reference.name)),
            );
        }
    }
    found.extend(in_literal(label, &literal));
    found.sort_by_key(|(span, _)| (span.start, usize::MAX - span.end));
    let mut secrets: Vec<Secret> = Vec::new();
    for (span, label) in found {
        match secrets.last_mut() {
            Some(last) if span.start < last.span.end => {
                last.span.end = last.span.end.max(span.end);
                last.is_placeholder &= is_placeholder(&text[span]);
            }
            _ => secrets.push(Secret {
                is_placeholder: is_placeholder(&text[span.clone()]),
                span,
                label: label.to_owned(),
            }),
        }
    }
    secrets
}

impl Entry {
    /// Where it holds a literal secret: `env.API_KEY`, `args[2]`, `url`.
    pub fn secrets(&self) -> Vec<String> {
        let holds = |label: &str, text: &str| {
            find(label, text)
                .iter()
                .any(|secret| !secret.is_placeholder)
        };
        let mut places = Vec::new();
        let (table, values) = match &self.target {
            Target::Program(program) => {
                places.extend(holds("", &program.command).then(|| "command".to_owned()));
                let args = labelled(&program.args)
                    .enumerate()
                    .filter(|(_, (label, arg))| holds(label, arg));
                places.extend(args.map(|(index, _)| format!("args[{index}]")));
                ("env", &program.env)
            }
            Target::Remote(remote) => {
                places.extend(holds("", &remote.url).then(|| "url".to_owned()));
                ("headers", &remote.headers)
            }
            Target::Elsewhere => ("", &Default::default()),
        };
        let named = values.iter().filter(|(name, value)| holds(name, value));
        places.extend(named.map(|(name, _)| format!("{table}.{}", mask(name))));
        for table in ["oauth", "auth", "settings"] {
            let members = self.body[table].as_object().into_iter().flatten();
            let named = members
                .filter(|(name, value)| value.as_str().is_some_and(|value| holds(name, value)));
            places.extend(named.map(|(name, _)| format!("{table}.{}", mask(name))));
        }
        places
    }
}

type Found<'a> = (Range<usize>, &'a str);

fn in_literal<'a>(label: &'a str, text: &'a str) -> Vec<Found<'a>> {
    let start = after_scheme(text);
    if text.contains("PRIVATE KEY-----") || is_given_for(label, &text[start..]) {
        return vec![(start..text.len(), label)];
    }
    let mut found = pairs(text);
    found.extend(passwords(text));
    found.extend(words(label, text));
    found
}

/// `NAME=value`, `Name: value`, `"name": "value"`, `--name value` and `Bearer value`.
fn pairs(text: &str) -> Vec<Found<'_>> {
    let (mut found, mut done) = (Vec::new(), 0);
    for (at, separator) in text.match_indices(['=', ':', ' ']) {
        let before = text[..at].strip_suffix(['"', '\'']).unwrap_or(&text[..at]);
        let label = before
            .rsplit(|c| !is_word_part(c))
            .next()
            .unwrap_or_default();
        let is_prose =
            separator == " " && !label.starts_with("--") && !label.eq_ignore_ascii_case("bearer");
        if at < done || is_prose || !is_given_for(label, "value") {
            continue;
        }
        let rest = text[at + 1..].trim_start_matches(' ');
        let quote = rest.chars().next().filter(|c| ['"', '\''].contains(c));
        let rest = &rest[usize::from(quote.is_some())..];
        let rest = &rest[after_scheme(rest)..];
        let value = rest
            .split(|c: char| {
                quote.map_or(c.is_whitespace() || "&;\"'".contains(c), |quote| c == quote)
            })
            .next()
            .unwrap_or_default();
        let start = text.len() - rest.len();
        done = start + value.len();
        // `https://auth:8443/` and `example/auth:1.2` have a port and a tag.
        let is_suffix = separator == ":" && before[..before.len() - label.len()].ends_with('/');
        if !is_suffix && !value.starts_with("--") && is_given_for(label, value) {
            found.push((start..done, label));
        } else if value.len() < 256 {
            done = at;
        }
    }
    found
}

/// What stands before the host in a URL: a password, or a name that is itself the credential.
fn passwords(text: &str) -> impl Iterator<Item = Found<'_>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let start = at + 3;
        let authority = text[start..].split(['/', ' ']).next()?;
        let (user, _) = authority.rsplit_once('@')?;
        let offset = match user.split_once(':') {
            Some((name, password)) if !password.is_empty() => name.len() + 1,
            _ if text[..at].ends_with("http") || text[..at].ends_with("https") => 0,
            _ => return None,
        };
        (!user.is_empty() && !user[offset..].contains('\0'))
            .then_some((start + offset..start + user.len(), "password"))
    })
}

/// Words that are credentials by their looks.
fn words<'a>(label: &'a str, text: &'a str) -> Vec<Found<'a>> {
    let (mut found, mut start, mut previous) = (Vec::new(), 0, label);
    let mut in_url = false;
    for piece in text.split_inclusive(|c| !is_word_part(c)) {
        let (word, before) = (piece.trim_end_matches(|c| !is_word_part(c)), &text[..start]);
        in_url = (in_url || before.ends_with("://")) && !before.ends_with(' ');
        let label = if before.ends_with(['=', ':']) || start == 0 {
            previous
        } else {
            ""
        };
        // A host, a commit, a digest and an id look random, and are no secrets.
        let is_name =
            before.ends_with("://") || before.ends_with(['@', '#']) || has_plain_ending(label);
        let is_in_path = in_url && before.ends_with('/');
        let is_in_folder =
            !in_url && before.ends_with(['/', '\\']) && text.starts_with(['/', '~', '.', '\0']);
        if has_credential(word)
            || (!is_name && !is_in_folder && (is_random(word) || (is_in_path && is_uuid(word))))
        {
            found.push((start..start + word.len(), label));
        }
        (start, previous) = (start + piece.len(), word);
    }
    found
}

fn is_given_for(label: &str, value: &str) -> bool {
    let is_reference = value.contains('\0')
        || (value.starts_with('%') && value.ends_with('%'))
        || value.starts_with("$(")
        || value.starts_with("op://");
    if is_reference || label.len() > 128 {
        return false;
    }
    let label = separated(label);
    let is_known = |label: &str| {
        let last = label.rsplit(['_', '-', '.']).next().unwrap_or_default();
        is_literal_for(label, value)
            || (MORE_LABELS.contains(&last) && value.len() >= 8 && is_literal_for("token", value))
    };
    // `API_KEY_PROD` and `TOKEN_2` ask for one too.
    let mut starts = label.match_indices(['_', '-']).map(|(at, _)| &label[..at]);
    is_known(&label)
        || (!has_plain_ending(&label)
            && value.len() >= 8
            && starts.any(|start| is_literal_for(start, value)))
}

fn has_plain_ending(label: &str) -> bool {
    separated(label)
        .rsplit(['_', '-', '.'])
        .next()
        .is_some_and(|last| PLAIN_ENDINGS.contains(&last))
}

/// `accessKey` as `access_key`.
pub fn separated(label: &str) -> String {
    let mut words = String::new();
    let mut after_lower = false;
    for c in label.chars() {
        if after_lower && c.is_ascii_uppercase() {
            words.push('_');
        }
        after_lower = c.is_ascii_lowercase();
        words.push(c.to_ascii_lowercase());
    }
    words
}

fn after_scheme(text: &str) -> usize {
    let has = |scheme: &&&str| {
        text.get(..scheme.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    SCHEMES.iter().find(has).map_or(0, |scheme| scheme.len())
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

fn is_random(word: &str) -> bool {
    word.split(['_', '-', '.']).any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= 20 && (2..run.len()).contains(&digits)
    })
}

fn is_uuid(word: &str) -> bool {
    word.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let mut words = lower.split(['_', '-', ' ', '<', '>', '[', ']', '{', '}']);
    let is_wording = !lower.contains(|c: char| c.is_ascii_digit());
    let is_bracketed = value.starts_with('<') && value.ends_with('>');
    let is_shouted = value
        .split('_')
        .any(|word| ["REDACTED", "PLACEHOLDER", "HERE"].contains(&word));
    (value.ends_with("...") && value.len() <= 12)
        || (is_wording && is_shouted && !value.contains(char::is_lowercase))
        || (is_wording
            && (is_bracketed
                || words.any(|word| {
                    word == "your" || (word.len() >= 3 && word.bytes().all(|byte| byte == b'x'))
                })))
}
