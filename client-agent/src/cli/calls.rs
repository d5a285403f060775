//! Commands' calls to the registry, whose failures say what to do next.

use mcp_roster_policy::{limits, wire::Proposal};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};

use super::login;
use crate::{
    error::Result,
    registry::{self, Answer, Fault, POLICY_PATIENCE, Registry},
};

/// The answer to a write that may need approval.
pub enum Written<T> {
    Done(T),
    Held(Box<Proposal>),
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

/// Sends `request` and reads its JSON answer, which may be as large as a policy.
pub async fn send<T: DeserializeOwned>(registry: &Registry, request: RequestBuilder) -> Result<T> {
    let answer = exchange(request).await.and_then(|answer| answer.json());
    answer.map_err(|fault| login::explain(registry, fault))
}

/// The same, for a write that may be answered with a proposal.
pub async fn write<T: DeserializeOwned>(request: RequestBuilder) -> Result<Written<T>, Fault> {
    let answer = exchange(request).await?;
    match answer.status {
        StatusCode::ACCEPTED => answer.json().map(Written::Held),
        _ => answer.json().map(Written::Done),
    }
}

/// Every item of the list at `route`.
pub async fn list<T: DeserializeOwned>(
    registry: &Registry,
    route: &str,
    filters: &[(&str, &str)],
) -> Result<Vec<T>> {
    let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let request = registry.request(Method::GET, route).query(filters);
        let request = request.query(&[("limit", "1000"), ("cursor", &after)]);
        let page: Page<T> = send(registry, request).await?;
        items.extend(page.items);
        cursor = page.next_cursor;
    }
    Ok(items)
}

async fn exchange(request: RequestBuilder) -> Result<Answer, Fault> {
    registry::exchange(request.timeout(POLICY_PATIENCE), limits::POLICY_BYTES).await
}
