//! Shows a rewrite as a diff that is safe to paste into a ticket.
//!
//! Both sides are masked whole and then compared, so the lines around a change are covered too. Masking errs towards hiding.

use std::{collections::HashSet, sync::LazyLock};

use regex::{Captures, Regex};
use similar::TextDiff;

use super::{
    document::{Scalar, Syntax},
    file::Snapshot,
};
use crate::hosts;

const MASK: &str = "****";
const LONGEST_LINE: usize = 2_000;

/// Keys under which any value may be a secret.
const PRIVATE: &[&str] = &[
    "env",
    "environment",
    "headers",
    "http_headers",
    "oauth",
    "auth",
    "set",
];

/// Arguments that a server's or a package's name follows.
const BEFORE_A_NAME: &[&str] = &["run", "hook", "-y", "--yes", "--from", "npx", "uvx"];

macro_rules! pattern {
    ($name:ident, $pattern:expr) => {
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("a fixed pattern"));
    };
}

pattern!(
    LABEL,
    r"(?i)token|secret|pass|pwd|key|credential|auth|bearer|cookie|session_?id|header|dsn|connection|(^|[-_])pat$|^-[Hpkt]$"
);
pattern!(
    REFERENCE,
    r"\$\{((env|input):)?[\w.-]+\}|\{env:\w+\}|\$[A-Z_]+$"
);
pattern!(
    HARMLESS,
    r"^(|true|false|null|Bearer |Basic |[0-9]{1,3}|\.|[.~]?/[\w./ -]*|[A-Za-z]:[\\/][\w.\\/ -]*)$"
);
// A password before a host, a query, the value of `NAME=VALUE`, a default, and what follows a scheme of authorisation.
pattern!(
    IN_TEXT,
    r#"(://)[^/\s]+(@)|(\?|:-|(?i:bearer|basic) )[^\s}]+|((?:^|[\s;])[A-Za-z_]\w*=)(?:"[^"]*"|'[^']*'|[^\s=]\S*)"#
);
pattern!(
    AFTER_FLAG,
    r#"(^|\s)(-[\w-]+)([= ]+)("[^"]*"|'[^']*'|[^\s-]\S*)"#
);
// A flag, a word, a number, a variable's name, or something with a path, a version or several words in it.
pattern!(
    PLAIN_ARGUMENT,
    r"^(-.*|[a-z_-]*|[0-9]{1,5}|[A-Z_]+)$|[/\\.= ]|@latest$"
);
pattern!(WORD, r"[\w+-]{12,}");
pattern!(JSON_COMMENT, r"//[^\r\n]*|(?s:/\*.*?\*/)");
pattern!(TOML_COMMENT, r"#[^\r\n]*");

pub fn masked(syntax: Syntax, before: &Snapshot, after: Option<&str>) -> String {
    let sides = [before.text.as_deref(), after];
    let [old, new] = mask(syntax, sides.map(Option::unwrap_or_default));
    let name = before.path.display().to_string();
    let [from, to] = sides.map(|side| side.map_or("/dev/null", |_| &name));
    let diff = TextDiff::from_lines(&old, &new);
    let diff = diff
        .unified_diff()
        .context_radius(2)
        .missing_newline_hint(false)
        .header(from, to)
        .to_string();
    let lines = diff.lines().map(|line| {
        let cut = line.floor_char_boundary(LONGEST_LINE);
        let more = if cut < line.len() { "..." } else { "" };
        format!("{}{more}\n", line[..cut].replace('\t', "    "))
    });
    lines.collect()
}

/// A value that is secret on either side is hidden on both, as when it moves from an argument to a variable.
fn mask(syntax: Syntax, sides: [&str; 2]) -> [String; 2] {
    let scalars = sides.map(|text| syntax.scalars(text).unwrap_or_default());
    let secrets: HashSet<&str> = (scalars.iter())
        .flat_map(|side| secrets(side).chain(flagged(side)))
        .collect();
    let comment = match syntax {
        Syntax::Json => &JSON_COMMENT,
        Syntax::Toml => &TOML_COMMENT,
        Syntax::Text => return sides.map(mask_text),
    };
    // A comment is often an old entry, with its token.
    let between = |text| {
        let blank = |found: &Captures<'_>| match &found[0][..1] {
            "#" => "# ...",
            _ => "/* ... */",
        };
        comment.replace_all(text, blank)
    };
    [0, 1].map(|side| {
        let (text, mut shown, mut at) = (sides[side], String::new(), 0);
        for scalar in &scalars[side] {
            shown += &between(&text[at..scalar.range.start]);
            let mut safe = match secrets.contains(scalar.text.as_str()) {
                true => MASK.to_owned(),
                false => mask_text(&scalar.text),
            };
            if scalar
                .keys
                .last()
                .is_some_and(|key| key == "args" || key == "command" || key.ends_with(['l', 'L']))
            {
                let long = secrets.iter().filter(|secret| secret.len() >= 6);
                long.for_each(|secret| safe = safe.replace(secret, MASK));
            }
            match safe == scalar.text {
                true => shown += &text[scalar.range.clone()],
                false => shown += &serde_json::Value::from(safe).to_string(),
            }
            at = scalar.range.end;
        }
        shown + &between(&text[at..])
    })
}

fn secrets(scalars: &[Scalar]) -> impl Iterator<Item = &str> {
    let previous = std::iter::once(None).chain(scalars.iter().map(Some));
    let secret = scalars.iter().zip(previous).filter(|(scalar, previous)| {
        let key = scalar.keys.last().map_or("", String::as_str);
        let flag = previous.filter(|it| it.keys == scalar.keys && it.text.starts_with('-'));
        let is_labelled = LABEL.is_match(key) && !key.ends_with("env_var")
            || flag.is_some_and(|flag| !flag.text.contains('=') && LABEL.is_match(&flag.text));
        let is_private = scalar
            .keys
            .iter()
            .any(|key| PRIVATE.contains(&key.as_str()));
        let literal = REFERENCE.replace_all(&scalar.text, "");
        match is_labelled {
            true => !["", "true", "false", "Bearer "].contains(&literal.as_ref()),
            false if is_private => !HARMLESS.is_match(&literal),
            // A password may stand alone among the arguments, where a word or a number is more likely not one.
            false => {
                let is_item = previous.is_some_and(|it| {
                    it.keys == scalar.keys && !BEFORE_A_NAME.contains(&it.text.as_str())
                });
                is_item && ["args", "command"].contains(&key) && !PLAIN_ARGUMENT.is_match(&literal)
            }
        }
    });
    secret.map(|(scalar, _)| scalar.text.as_str())
}

/// What `roster scan` flags in a command line or an address.
fn flagged(scalars: &[Scalar]) -> impl Iterator<Item = &str> {
    let previous = std::iter::once("").chain(scalars.iter().map(|it| it.text.as_str()));
    scalars.iter().zip(previous).flat_map(|(scalar, previous)| {
        let label = Some(previous).filter(|it| it.starts_with('-') && !it.contains('='));
        let found = hosts::secrets::find(label.unwrap_or_default(), &scalar.text).into_iter();
        found
            .filter(|it| !it.is_placeholder)
            .map(|it| &scalar.text[it.span])
    })
}

/// `text` without whatever in it is shaped like a secret.
pub fn mask_text(text: &str) -> String {
    let text = AFTER_FLAG.replace_all(text, |found: &Captures<'_>| {
        match LABEL.is_match(&found[2]) {
            true => format!("{}{}{}{MASK}", &found[1], &found[2], &found[3]),
            false => found[0].to_owned(),
        }
    });
    let text = IN_TEXT.replace_all(&text, format!("${{1}}${{3}}${{4}}{MASK}${{2}}"));
    let text = WORD.replace_all(&text, |found: &Captures<'_>| {
        let is_random = |part: &str| {
            let has = |test: fn(&char) -> bool| part.chars().filter(test).count();
            let is_a_name = part.len() < 32 && has(char::is_ascii_lowercase) == part.len();
            part.len() >= 20 && !is_a_name || part.len() >= 8 && has(char::is_ascii_digit) >= 2
        };
        match found[0].split(['-', '_']).any(is_random) {
            true => MASK.to_owned(),
            false => found[0].to_owned(),
        }
    });
    text.into_owned()
}
