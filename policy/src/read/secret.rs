//! Recognises literals that look like credentials, by their shape or by their label.

use crate::{Template, invite, template::Part};

pub const REFUSAL: &str = "this looks like a literal secret, and the policy goes to every machine; \
    write a variable such as `${API_TOKEN}` and set it on the machine";

/// How well-known tokens start, and the fewest characters that follow.
const PREFIXES: &[(&str, usize)] = &[
    ("ghp_", 20),
    ("gho_", 20),
    ("ghu_", 20),
    ("ghs_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 16),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("xoxa-", 10),
    ("xapp-", 10),
    ("sk-", 20),
    ("sk_live_", 10),
    ("sk_test_", 10),
    ("rk_live_", 10),
    ("AKIA", 16),
    ("ASIA", 16),
    ("AIza", 30),
    ("ya29.", 20),
    ("npm_", 36),
    ("pypi-AgE", 20),
    ("hf_", 30),
    ("lin_api_", 20),
    ("ntn_", 30),
    ("sntrys_", 20),
    ("SG.", 40),
    ("eyJ", 30),
    ("roster_admin_", 20),
    ("roster_device_", 20),
    (invite::PREFIX, 20),
];

/// The last word of a label that asks for a secret.
const LABELS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "pwd",
    "passphrase",
    "apikey",
    "key",
    "pat",
    "credential",
    "credentials",
    "authorization",
];

/// Words before `key` that make it no secret.
const HARMLESS_KEYS: &[&str] = &[
    "public",
    "project",
    "space",
    "sort",
    "primary",
    "partition",
    "cache",
    "issue",
    "team",
    "routing",
];

/// Whether `text` holds something that is a credential whatever its label.
pub fn has_credential(text: &str) -> bool {
    let is_token_part = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    text.contains("PRIVATE KEY-----")
        || text.split(|c| !is_token_part(c)).any(is_known_token)
        || has_url_secret(text)
        || has_bearer(text)
}

/// Whether `value` is a literal given for a variable or flag whose name asks for a secret.
pub fn is_literal_for(label: &str, value: &str) -> bool {
    is_secret_label(label) && could_be_secret(value)
}

/// Whether a default stands in for a secret: `${API_TOKEN:-abc123}`.
pub fn has_secret_default(template: &Template) -> bool {
    template.parts().iter().any(|part| matches!(part, Part::Variable { name, default: Some(default) } if is_literal_for(name, default)))
}

fn is_known_token(word: &str) -> bool {
    // The `-` of `${VAR:-default}` is not part of the default.
    let word = word.trim_start_matches('-');
    PREFIXES.iter().any(|(prefix, least)| {
        word.strip_prefix(prefix)
            .is_some_and(|rest| rest.len() >= *least && !is_words(rest))
    })
}

/// Tells `sk-learn-model-server-tools` from a key.
fn is_words(text: &str) -> bool {
    let mut words = text.split(['-', '_', '.']);
    words.all(|word| word.len() <= 14 && word.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// A password before a URL's host, or a secret in its query.
fn has_url_secret(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let url = rest.split_whitespace().next().unwrap_or_default();
        let authority = url.split('/').next().unwrap_or_default();
        let password = authority
            .rsplit_once('@')
            .and_then(|(user, _)| user.rsplit_once(':'));
        let query = url.split_once('?').map_or("", |(_, query)| query);
        password.is_some_and(|(_, password)| !password.is_empty() && !password.ends_with('}'))
            || query
                .split('&')
                .filter_map(|pair| pair.split_once('='))
                .any(|(name, value)| is_literal_for(name, value))
    })
}

fn has_bearer(text: &str) -> bool {
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || c == ':')
        .collect();
    words.windows(2).any(|pair| {
        pair[0].eq_ignore_ascii_case("bearer")
            && pair[1].len() >= 12
            && pair[1].contains(|c: char| c.is_ascii_digit())
            && !pair[1].contains("${")
    })
}

fn is_secret_label(label: &str) -> bool {
    if !label
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    {
        return false;
    }
    let label = label.to_lowercase();
    let mut words = label.rsplit(['_', '-', '.']);
    let (last, before) = (
        words.next().unwrap_or_default(),
        words.next().unwrap_or_default(),
    );
    // `PGPASSWORD` and `accessToken` have no separator.
    let glued = ["password", "token", "secret", "apikey"]
        .iter()
        .any(|ending| last.ends_with(ending));
    let harmless = (last == "key" && HARMLESS_KEYS.contains(&before)) || label.starts_with("--no-");
    (LABELS.contains(&last) || glued) && !harmless
}

/// Switches, small numbers, paths and anything with a variable in it are not secrets.
fn could_be_secret(value: &str) -> bool {
    let is_switch = [
        "true", "false", "none", "auto", "required", "optional", "enabled", "disabled",
    ]
    .contains(&value.to_lowercase().as_str());
    let is_path =
        value.starts_with(['/', '~']) || value.starts_with("./") || value.get(1..3) == Some(":\\");
    let is_count = value.len() <= 5 && value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= 4 && !value.contains("${") && !is_switch && !is_path && !is_count
}
