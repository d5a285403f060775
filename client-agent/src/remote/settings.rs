//! What the bridge is told. It holds secrets, so it travels in a variable and has no `Debug`.

use std::{cell::RefCell, collections::BTreeMap};

use mcp_roster_policy::{ServerName, Template, Transport, UrlSource};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use url::Url;

use super::oauth;
use crate::{
    error::{Error, Result},
    launch::Environment,
    mcp::quote,
};

const VARIABLE: &str = "ROSTER_BRIDGE";
/// Hiding a shorter value would garble ordinary words.
const SHORTEST_SECRET: usize = 6;

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub name: ServerName,
    pub url: Url,
    pub transport: Transport,
    pub oauth: oauth::Settings,
    headers: BTreeMap<String, String>,
    /// What variables put into the URL and the headers.
    secrets: Vec<String>,
}

impl Settings {
    pub fn expand(
        name: &ServerName,
        source: &UrlSource,
        environment: &Environment,
    ) -> Result<Self> {
        let secrets = RefCell::new(Vec::new());
        let expand = |template: &Template| {
            // The text was just made from these values, so only they are of interest here.
            let _ = template.expand(|variable| {
                let value = environment.text(variable);
                secrets.borrow_mut().extend(value.clone());
                value
            });
            Ok(environment.expand(template)?.to_string_lossy().into_owned())
        };
        let headers = source
            .headers
            .iter()
            .map(|(name, value)| Ok((name.clone(), expand(value)?)));
        let settings = Self {
            name: name.clone(),
            url: address(&source.url.to_string(), &expand(&source.url)?)?,
            transport: source.transport,
            oauth: oauth::Settings::expand(&source.oauth, expand)?,
            headers: headers.collect::<Result<_>>()?,
            secrets: secrets.take(),
        };
        settings.header_map()?;
        Ok(settings)
    }

    pub fn of_this_process() -> Result<Self> {
        let text = std::env::var(VARIABLE).unwrap_or_default();
        serde_json::from_str(&text).map_err(|_| {
            Error::bad_input("the bridge was not given its settings")
                .hint("start a remote server with `roster run NAME`")
        })
    }

    /// The name and the value.
    pub fn variable(&self) -> (&'static str, String) {
        (VARIABLE, quote(self))
    }

    /// The only part of the URL that may be shown.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// A header that comes out empty is left out, so that `${TOKEN:-}` makes it optional.
    pub fn header_map(&self) -> Result<HeaderMap> {
        let header = |(name, value): (&String, &String)| {
            let invalid = || {
                Error::failure(format_args!("the header `{name}` is not one line of text once its variables are filled in"))
                    .hint("correct the variable in your host's MCP settings, then restart the server there")
            };
            let mut value = HeaderValue::from_str(value.trim()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
        };
        self.headers
            .iter()
            .filter(|(_, value)| !value.trim().is_empty())
            .map(header)
            .collect()
    }

    /// `text` without the variables' values, which error messages tend to quote.
    pub fn conceal(&self, text: &str) -> String {
        let secrets = self
            .secrets
            .iter()
            .flat_map(|secret| secret.split_whitespace());
        secrets
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .fold(text.to_owned(), |text, secret| {
                text.replace(secret, "[hidden]")
            })
    }
}

/// The `expanded` URL, if it is still where the `written` one is.
fn address(written: &str, expanded: &str) -> Result<Url> {
    let fixed = Url::parse(written.split("${").next().unwrap_or_default());
    match (fixed, Url::parse(expanded)) {
        (Ok(fixed), Ok(url))
            if url.origin() == fixed.origin() && url.path().starts_with(folder(fixed.path())) =>
        {
            Ok(url)
        }
        _ => Err(
            Error::refused(format_args!("a variable's value leads away from {written}")).hint(
                "correct the variable in your host's MCP settings, then restart the server there",
            ),
        ),
    }
}

/// `path` up to its last slash. A value with `..` in it could climb out of that.
fn folder(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_cannot_lead_to_another_origin_or_out_of_the_written_path() {
        for (written, value, stays) in [
            ("https://a.example/mcp/${V}", "team/1?key=2", true),
            ("https://a.example/${V}", "/b.example/", true),
            ("https://a.example?key=${V}", "@b.example", true),
            ("https://a.example/mcp/${V}", "../admin", false),
            ("https://a.example/mcp/${V}", "%2e%2e\\admin", false),
            ("https://a.example${V}", ".b.example", false),
            ("https://a.example${V}", "@b.example", false),
            ("https://a.example${V}", ":8443", false),
        ] {
            let outcome = address(written, &written.replace("${V}", value));
            assert_eq!(outcome.is_ok(), stays, "{written} with {value}");
        }
    }
}
