//! Commands' calls to the registry, whose failures say what to do next.

use mcp_roster_policy::limits;
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};

use super::login;
use crate::{
    error::Result,
    registry::{self, Answer, Fault, POLICY_PATIENCE, Registry},
};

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
