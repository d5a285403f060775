//! Who may read the catalogue, and from which origins.

use std::sync::Arc;

use axum::{
    body::{Body, to_bytes},
    extract::{FromRequestParts, Request},
    http::{HeaderName, HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use mcp_roster_policy::limits;
use serde_json::Value;

use crate::{
    api::{
        Shared,
        extract::Bearer,
        problem::{Logged, Refusal, Result},
    },
    auth::Auditor,
    catalogue::{Catalogue, Readership},
    distribution::Snapshot,
};

/// As GitHub asks of a registry for Copilot.
const CORS: [(HeaderName, &str); 3] = [
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, OPTIONS"),
    (
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "Authorization, Content-Type",
    ),
];

/// Leave to read one revision's catalogue.
pub struct Visitor {
    pub readership: Readership,
    pub snapshot: Arc<Snapshot>,
    pub registry: Shared,
}

impl Visitor {
    pub async fn catalogue(self) -> Result<Arc<Catalogue>> {
        let tasks = self.registry.tasks.clone();
        let catalogue = async move {
            let registry = &self.registry;
            let sources = (&registry.store, &*registry.distributor);
            let catalogue = (registry.catalogues).of(self.snapshot, self.readership, sources);
            catalogue.await
        };
        // Or each client that asks and leaves would start a build that nobody keeps.
        Ok(tasks.complete(catalogue).await?)
    }

    /// For a caller with no token, who asks for what is not public.
    pub fn refusal() -> Refusal {
        let detail = "this needs `Authorization: Bearer TOKEN`; only /v0.1 and the plain /v1/export/q-registry \
                      can be read without one, once the policy's setting `public_catalog` names a profile";
        Refusal::new(StatusCode::UNAUTHORIZED, "missing-token", detail)
    }
}

impl FromRequestParts<Shared> for Visitor {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        let snapshot = registry.distributor.latest().await?;
        let credential = parts.headers.get(header::AUTHORIZATION);
        // A client may send its own service's token, and takes a 401 to forbid every server.
        let is_ours = (credential.and_then(|value| value.to_str().ok()))
            .is_some_and(|value| value.contains(" roster_"));
        let readership = match snapshot.policy.public_profile() {
            Some(_) if !is_ours => Readership::Public,
            None if credential.is_none() => return Err(Self::refusal()),
            _ => {
                Bearer::<Auditor>::from_request_parts(parts, registry).await?;
                Readership::Staff
            }
        };
        Ok(Self {
            readership,
            snapshot,
            registry: registry.clone(),
        })
    }
}

/// Answers preflights under `/v0.1`, and lets any page read what is answered there, errors included.
pub async fn open_to_other_origins(request: Request, next: Next) -> Response {
    let Some(rest) = request.uri().path().strip_prefix("/v0.1/") else {
        return next.run(request).await;
    };
    let mut response = if request.method() == Method::OPTIONS {
        StatusCode::NO_CONTENT.into_response()
    } else if rest.starts_with("v0") {
        let detail = "the path has the API's version twice; give the client the registry's address without `/v0.1`";
        Refusal::not_found(detail).into_response()
    } else {
        next.run(request).await
    };
    if response.extensions().get::<Logged>().is_some() {
        response = with_error_key(response).await;
    }
    let headers = CORS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

/// The official API's clients look for the reason under `error`.
async fn with_error_key(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let bytes = to_bytes(body, limits::REQUEST_BYTES)
        .await
        .unwrap_or_default();
    let Ok(mut problem) = serde_json::from_slice::<Value>(&bytes) else {
        return Response::from_parts(head, bytes.into());
    };
    problem["error"] = problem["detail"].clone();
    head.headers.remove(header::CONTENT_LENGTH);
    Response::from_parts(head, Body::from(problem.to_string()))
}
