//! Reads what a server asks for in `WWW-Authenticate` (RFC 9110, section 11; RFC 6750; RFC 9728).

use std::collections::BTreeSet;

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde::{Deserialize, Serialize};

pub type Scopes = BTreeSet<String>;

/// The parameters of the `Bearer` challenge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Scopes,
    #[serde(skip)]
    pub insufficient_scope: bool,
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut challenge = Self::default();
        for header in headers.get_all(WWW_AUTHENTICATE) {
            challenge.read(&String::from_utf8_lossy(header.as_bytes()));
        }
        challenge
    }

    /// One header may hold several schemes, each with its own parameters.
    fn read(&mut self, mut rest: &str) {
        let mut is_bearer = false;
        while !rest.is_empty() {
            rest = rest.trim_start_matches([' ', '\t', ',']);
            let (word, after) =
                rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
            let Some(after) = after.trim_start().strip_prefix('=') else {
                is_bearer = word.eq_ignore_ascii_case("bearer");
                rest = after;
                continue;
            };
            let (value, after) = value(after.trim_start());
            rest = after;
            match word.to_ascii_lowercase().as_str() {
                _ if !is_bearer => {}
                "resource_metadata" => self.resource_metadata = Some(value),
                "scope" => self.scopes = scopes(&value),
                "error" => self.insufficient_scope = value == "insufficient_scope",
                _ => {}
            }
        }
    }
}

pub fn scopes(list: &str) -> Scopes {
    list.split_whitespace().map(str::to_owned).collect()
}

pub fn scope_list(scopes: &Scopes) -> String {
    Vec::from_iter(scopes.iter().map(String::as_str)).join(" ")
}

/// The quoted or bare value at the start of `text`, and what follows it.
fn value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (bare, rest) = text.split_at(text.find([',', ' ']).unwrap_or(text.len()));
        return (bare.to_owned(), rest);
    };
    let (mut value, mut chars) = (String::new(), quoted.chars());
    while let Some(c) = chars.next() {
        match c {
            '"' => break,
            '\\' => value.extend(chars.next()),
            _ => value.push(c),
        }
    }
    (value, chars.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(header: &str) -> Challenge {
        let mut challenge = Challenge::default();
        challenge.read(header);
        challenge
    }

    #[test]
    fn only_the_bearer_challenge_counts_however_it_is_written() {
        let expected = Challenge {
            resource_metadata: Some("https://a/b?c=d".to_owned()),
            scopes: scopes("read write"),
            insufficient_scope: true,
        };
        for header in [
            r#"Bearer error="insufficient_scope", scope="read write", resource_metadata="https://a/b?c=d""#,
            r#"Negotiate abc==, bearer ERROR = insufficient_scope,resource_metadata=https://a/b?c=d Scope="write  read", DPoP scope="other""#,
            r#"Bearer scope="read write", error_description="no \", scope=\"admin\"", error=insufficient_scope, resource_metadata="https://a/b?c=d"#,
        ] {
            assert_eq!(read(header), expected, "{header}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_other_scheme_is_taken_for_it(header in "[ \t\u{a0},=\"\\\\aé]{0,12}( scope=a)?") {
            assert_eq!(read(&header), Challenge::default());
        }
    }
}
