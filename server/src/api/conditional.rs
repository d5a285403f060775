//! Entity tags, and the choice between the forms that a client accepts.

use std::{convert::Infallible, fmt::Display};

use axum::{
    body::Bytes,
    extract::FromRequestParts,
    http::{HeaderMap, HeaderName, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use mcp_roster_policy::Digest;
use serde::Serialize;

use super::{
    Shared,
    problem::{Refusal, Result},
};
use crate::publishing::{Precondition, Versions};

/// For answers that hold a secret or a lease.
pub const NO_STORE: [(HeaderName, &str); 1] = [(header::CACHE_CONTROL, "no-store")];

const JSON: &str = "application/json";
const YAML: &str = "application/yaml";
const REVALIDATE: &str = "private, no-cache";

/// What a reader already has, and what it accepts.
pub struct Reader(HeaderMap);

impl Reader {
    /// Whether `If-None-Match` names `tag`.
    pub fn has(&self, tag: &str) -> bool {
        tags(&self.0, header::IF_NONE_MATCH).any(|held| held == tag || held == "*")
    }

    pub fn accepts_gzip(&self) -> bool {
        self.quality(header::ACCEPT_ENCODING, |coding| coding == "gzip") > 0.0
    }

    /// `value` as JSON, tagged by its content.
    pub fn json(&self, value: &impl Serialize) -> Result<Response> {
        let body = serde_json::to_vec(value).map_err(Refusal::internal)?;
        Ok(self.file(JSON, body))
    }

    /// Any body, tagged by its content.
    pub fn file(&self, media_type: &str, body: Vec<u8>) -> Response {
        self.tagged(media_type, Digest::of(&body), body.into())
    }

    /// A body that readers share, and its digest.
    pub fn tagged(&self, media_type: &str, digest: Digest, body: Bytes) -> Response {
        let tag = digest.to_string();
        let headers = [
            (header::ETAG, &*quoted(&tag)),
            (header::CACHE_CONTROL, REVALIDATE),
        ];
        if self.has(&tag) {
            (StatusCode::NOT_MODIFIED, headers).into_response()
        } else {
            (headers, [(header::CONTENT_TYPE, media_type)], body).into_response()
        }
    }

    /// A policy or a part of one, as JSON or YAML, tagged by the revision that last changed it.
    pub fn document(&self, version: u64, value: &impl Serialize) -> Result<Response> {
        let headers = [
            (header::ETAG, &*quoted(version)),
            (header::CACHE_CONTROL, REVALIDATE),
            (header::VARY, "accept"),
        ];
        if self.has(&version.to_string()) {
            return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
        }
        let quality = |syntax| self.quality(header::ACCEPT, |name| name.ends_with(syntax));
        let (media_type, body) = if quality("yaml") > quality("json") {
            (
                YAML,
                serde_saphyr::to_string(value).map_err(Refusal::internal)?,
            )
        } else {
            (
                JSON,
                serde_json::to_string(value).map_err(Refusal::internal)?,
            )
        };
        Ok((headers, [(header::CONTENT_TYPE, media_type)], body).into_response())
    }

    /// The highest `q` that the header `name` gives to a wanted choice.
    fn quality(&self, name: HeaderName, is_wanted: impl Fn(&str) -> bool) -> f32 {
        let quality = |item: &str| {
            let item = item.to_ascii_lowercase();
            let mut parts = item.split(';').map(str::trim);
            parts.next().filter(|choice| is_wanted(choice))?;
            Some(
                parts
                    .find_map(|part| part.strip_prefix("q=")?.parse().ok())
                    .unwrap_or(1.0),
            )
        };
        items(&self.0, name).filter_map(quality).fold(0.0, f32::max)
    }
}

impl FromRequestParts<Shared> for Reader {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        _: &Shared,
    ) -> std::result::Result<Self, Infallible> {
        Ok(Self(parts.headers.clone()))
    }
}

impl FromRequestParts<Shared> for Precondition {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        _: &Shared,
    ) -> std::result::Result<Self, Infallible> {
        Ok(Self {
            one_of: versions(&parts.headers, header::IF_MATCH),
            none_of: versions(&parts.headers, header::IF_NONE_MATCH),
        })
    }
}

/// The value of an `ETag` header.
pub fn quoted(tag: impl Display) -> String {
    format!("\"{tag}\"")
}

/// A header that is present but unreadable matches nothing, so that a bad `If-Match` stops a write.
fn versions(headers: &HeaderMap, name: HeaderName) -> Option<Versions> {
    headers.get(&name)?;
    let tags: Vec<&str> = tags(headers, name).collect();
    Some(if tags == ["*"] {
        Versions::Any
    } else {
        Versions::Listed(tags.iter().filter_map(|tag| tag.parse().ok()).collect())
    })
}

/// Proxies that compress mark a tag as weak, and shells eat its quotes. It names the same revision.
fn tags(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    items(headers, name).map(|tag| tag.trim_start_matches("W/").trim_matches('"'))
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter();
    values
        .flat_map(|value| value.to_str().unwrap_or_default().split(','))
        .map(str::trim)
}
