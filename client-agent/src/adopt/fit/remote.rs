//! Fits a remote entry's address, headers and sign-in to the policy's.

use mcp_roster_policy::{Oauth, Template, UrlSource};

use super::{Fitting, Reader, capture::Pattern};
use crate::{hosts::Target, text::excerpt};

/// The bridge sends these itself.
const OWN_HEADERS: &[&str] = &["accept", "content-type", "mcp-protocol-version"];
/// Keys that say how to sign in, which may narrow the scopes.
const SIGN_IN_KEYS: &[&str] = &["oauth", "auth", "scopes", "oauth_resource"];
/// Keys by which a host gets credentials in a way that the shim has not.
const HELPER_KEYS: &[&str] = &[
    "headersHelper",
    "http_headers_helper",
    "authProviderType",
    "targetAudience",
];

impl Fitting<'_> {
    pub(super) fn remote(&mut self, approved: &UrlSource) {
        self.address(&approved.url.to_string());
        let (entry, identity) = (self.entry, self.identity);
        let named = match &entry.target {
            Target::Remote(remote) => Some(&remote.variable_headers),
            _ => None,
        };
        let written = identity.options.headers.iter().map(|it| (it, self.reader));
        let named = named.into_iter().flatten().map(|it| (it, Reader::Launcher));
        for ((name, value), reader) in Vec::from_iter(written.chain(named)) {
            let mut headers = approved.headers.iter();
            let template = headers.find(|(other, _)| other.eq_ignore_ascii_case(name));
            let fits = template.is_some_and(|(_, it)| self.take(it, value, reader));
            if !fits && !OWN_HEADERS.contains(&name.to_lowercase().as_str()) {
                self.leftovers
                    .push(format!("the header `{}`", excerpt(name)));
            }
        }
        let sign_in = SIGN_IN_KEYS
            .iter()
            .filter(|_| approved.oauth == Oauth::default());
        for key in sign_in.chain(HELPER_KEYS) {
            let value = &entry.body[key];
            let is_idle = value.is_null()
                || value.is_boolean()
                || value.as_object().is_some_and(|it| it.is_empty());
            if !is_idle {
                self.leftovers.push(format!("the setting `{key}`"));
            }
        }
    }

    /// The origins are the same already.
    fn address(&mut self, approved: &str) {
        let identity = self.identity;
        let (_, path, query) = parts(approved);
        let (authority, given_path, given_query) =
            parts(identity.location.as_deref().unwrap_or_default());
        if authority.contains('@') {
            self.leftovers
                .push("the user and password in the URL".to_owned());
        }
        if !self.take_text(path, given_path) {
            self.leftovers.push("the URL's path".to_owned());
        }
        for pair in given_query {
            if !query.iter().any(|approved| self.take_text(approved, pair)) {
                self.leftovers.push(match pair.split_once('=') {
                    Some((name, _)) => format!("the URL's parameter `{}`", excerpt(name)),
                    None => "the URL's query".to_owned(),
                });
            }
        }
    }

    fn take_text(&mut self, approved: &str, given: &str) -> bool {
        let pattern = Template::try_from(approved.to_owned()).map(|it| Pattern::of(&it));
        let captures = pattern.ok().and_then(|pattern| pattern.capture(given));
        captures.map(|it| self.bind_all(it, self.reader)).is_some()
    }
}

/// The authority, the path without a last `/`, and the pairs of the query.
fn parts(url: &str) -> (&str, &str, Vec<&str>) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split('#').next().unwrap_or_default();
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    (authority, path.trim_end_matches('/'), pairs.collect())
}
