//! Reads request bodies within their limits, whatever their Content-Type.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::{StatusCode, header},
};
use http_body_util::BodyExt;
use mcp_roster_policy::{Problems, Syntax, limits};
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use tokio::time::timeout;

use super::{
    Shared,
    problem::{Refusal, Result},
};
use crate::tasks::blocking;

/// How long a body may pause.
const SILENCE: Duration = Duration::from_secs(30);

/// A JSON object. An empty body means `{}`.
pub struct Object<T>(pub T);

/// A policy, or a part of one, of at most `LIMIT` bytes.
pub struct Document<const LIMIT: usize> {
    bytes: Vec<u8>,
    syntax: Syntax,
}

impl<const LIMIT: usize> Document<LIMIT> {
    /// Parses and validates it off the threads that serve requests.
    pub async fn read<T: Send + 'static>(
        self,
        read: impl FnOnce(&[u8], Syntax) -> std::result::Result<T, Problems> + Send + 'static,
    ) -> Result<T> {
        Ok(blocking(move || read(&self.bytes, self.syntax)).await?)
    }
}

impl<const LIMIT: usize> FromRequest<Shared> for Document<LIMIT> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &Shared) -> Result<Self> {
        let names_json = request
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok()?.split(';').next())
            .is_some_and(|media_type| media_type.trim().to_ascii_lowercase().ends_with("json"));
        Ok(Self {
            syntax: if names_json {
                Syntax::Json
            } else {
                Syntax::Yaml
            },
            bytes: collect(request.into_body(), LIMIT).await?,
        })
    }
}

impl<T: DeserializeOwned> FromRequest<Shared> for Object<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &Shared) -> Result<Self> {
        let bytes = collect(request.into_body(), limits::REQUEST_BYTES).await?;
        // Windows PowerShell starts its UTF-8 files with a byte order mark.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let json = match bytes.trim_ascii() {
            [] => b"{}",
            [b'{', ..] => bytes,
            // Serde would take an array for the fields in order.
            _ => return Err(Refusal::malformed("body", "it is not a JSON object")),
        };
        serde_json::from_slice(json)
            .map(Self)
            .map_err(|error| match error.classify() {
                Category::Data => Refusal::invalid("the body", error),
                _ => Refusal::malformed("body", error),
            })
    }
}

/// A whole body of at most `limit` bytes.
pub async fn collect(mut body: Body, limit: usize) -> Result<Vec<u8>> {
    let too_large = || Refusal::too_large("the body", limit);
    // The hint is the Content-Length, so the client need not send anything to be refused.
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = timeout(SILENCE, body.frame())
        .await
        .map_err(|_| stalled())?
    {
        let frame = frame.map_err(|error| Refusal::malformed("body", error))?;
        if let Some(data) = frame.data_ref() {
            if bytes.len() + data.len() > limit {
                return Err(too_large());
            }
            bytes.extend_from_slice(data);
        }
    }
    Ok(bytes)
}

fn stalled() -> Refusal {
    let detail = format!("no more of the body came for {SILENCE:?}; send the request again");
    Refusal::new(StatusCode::REQUEST_TIMEOUT, "request-timeout", detail)
}
