//! Addresses: a remote server with its headers and sign-in, and a git repository.

use std::collections::{BTreeMap, HashSet};

use url::Url;

use super::{
    cursor::{Cursor, Fields, all},
    secret,
    server::template,
};
use crate::{Oauth, Template, Transport, UrlSource, is_secure};

/// Headers that frame a request or carry the protocol. Roster sets them itself.
const RESERVED_HEADERS: &[&str] = &[
    "host",
    "connection",
    "content-length",
    "content-type",
    "transfer-encoding",
    "accept",
    "last-event-id",
    "mcp-session-id",
    "mcp-protocol-version",
    "mcp-method",
    "mcp-name",
];

pub fn source(address: &Cursor<'_>, fields: &Fields<'_>) -> Option<UrlSource> {
    let transport = fields.optional("transport", |word| {
        // Most hosts' own settings call it `http`.
        if word.is("http") {
            Some(Transport::StreamableHttp)
        } else {
            word.choice(Transport::WORDS)
        }
    });
    let headers = fields.optional("headers", headers).unwrap_or_default();
    let oauth = fields.optional("oauth", oauth).unwrap_or_default();
    Some(UrlSource {
        url: url(address)?,
        transport: transport.unwrap_or_default(),
        headers,
        oauth,
    })
}

pub fn repository(cursor: &Cursor<'_>) -> Option<String> {
    let text = cursor.word()?.trim_start_matches("git+");
    let acceptable = Url::parse(text).is_ok_and(|url| {
        let reachable = (is_secure(&url) && url.username().is_empty())
            || ["ssh", "file"].contains(&url.scheme());
        reachable && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
    });
    if acceptable && !text.contains("${") && !text.contains(' ') {
        return Some(text.to_owned());
    }
    cursor.refuse(
        "a repository is an https, ssh or file address with no credentials or variables, \
                   such as `https://github.com/example/docs.git`; the commit goes under `version`",
    )
}

fn url(cursor: &Cursor<'_>) -> Option<Template> {
    let text = cursor.word()?;
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if text.starts_with("${") || authority.contains('$') {
        return cursor.refuse("variables are not expanded in a URL's host, since they would let a machine choose where it connects; write the host");
    }
    let origin = Url::parse(&format!("{scheme}://{authority}")).ok();
    if !origin.is_some_and(|url| is_secure(&url)) || authority.contains(['@', '\\']) {
        return cursor.refuse("a server's `url` is an https address (or http on loopback) with no credentials; a token goes under `headers`");
    }
    template(cursor)?;
    Template::try_from(text.to_owned()).ok()
}

fn headers(cursor: &Cursor<'_>) -> Option<BTreeMap<String, Template>> {
    let mut seen = HashSet::new();
    all(cursor.entries("a map from each header's name to its value")?.iter().map(|(name, value)| {
        let lower = name.to_lowercase();
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return value.refuse("a header's name is letters, digits and `-`");
        }
        if RESERVED_HEADERS.contains(&lower.as_str()) || lower.starts_with("mcp-param-") {
            return value.refuse("Roster sets this header itself; remove it");
        }
        if !seen.insert(lower) {
            return value.refuse("duplicate name: headers that differ only in letter case are one header; keep one");
        }
        match value.text()? {
            text if text.contains(char::is_control) => value.refuse("a header's value is one line of text"),
            text if secret::is_literal_for(name, text) => value.refuse(secret::REFUSAL),
            _ => Some(((*name).to_owned(), template(value)?)),
        }
    }))
}

fn oauth(cursor: &Cursor<'_>) -> Option<Oauth> {
    // Signing in needs no settings, so `oauth: true` only says what happens anyway.
    if cursor.is("true") {
        return Some(Oauth::default());
    }
    let fields = cursor.fields(&["client_id", "client_secret", "scopes", "callback_port"])?;
    let client_secret = fields.optional("client_secret", |value| {
        fields.require("client_id", "a secret belongs to a pre-registered client");
        if value.text()?.contains("${") && !value.text()?.contains(":-") {
            template(value)
        } else {
            value.refuse(secret::REFUSAL)
        }
    });
    let scope =
        |item: Cursor<'_>| item.checked(|text| !text.contains([' ', '"', '\\']), "one scope");
    Some(Oauth {
        client_id: fields.optional("client_id", template),
        client_secret,
        scopes: fields
            .optional("scopes", |list| list.list(scope))
            .unwrap_or_default(),
        callback_port: fields.optional("callback_port", Cursor::parsed),
    })
}
