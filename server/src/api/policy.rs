//! The policy as one document.

use axum::{Json, extract::State, response::Response};
use mcp_roster_policy::{Policy, limits, wire::Published};
use utoipa_axum::routes;

use super::{
    Routes, Shared, body::Document, conditional::Reader, extract::Bearer, problem::Result,
};
use crate::{
    auth::{Auditor, Publisher},
    publishing::{self, Edit, Precondition},
    store::patiently,
    tasks::blocking,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_policy, put_policy))
}

/// Publishes `edit`, whether or not the client stays for the answer.
pub async fn publish(
    registry: Shared,
    publisher: Publisher,
    edit: Edit,
    precondition: Precondition,
) -> Result<Json<Published>> {
    let tasks = registry.tasks.clone();
    let work = async move {
        let (store, distributor) = (&registry.store, &registry.distributor);
        publishing::publish(store, distributor, &publisher, edit, &precondition).await
    };
    let mut published = Published::default();
    published.revision = tasks.complete(patiently(work)).await?;
    Ok(Json(published))
}

/// Read the policy
///
/// The answer is the canonical form with its locks, which can be published again unchanged. It is YAML if
/// `Accept` prefers that. Its `ETag` is the revision. A new registry is at revision 0.
#[utoipa::path(
    get, path = "/v1/policy", tag = "Policy", security(("auditor" = [])),
    responses(
        (status = 200, description = "The policy", content(
            (ref("#/components/schemas/Policy") = "application/json"),
            (ref("#/components/schemas/Policy") = "application/yaml"),
        )),
        (status = 304),
    ),
)]
async fn get_policy(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    reader: Reader,
) -> Result<Response> {
    let current = registry.distributor.latest().await?;
    let revision = current.head.revision;
    if reader.has(&revision.to_string()) || current.policy.named_locks().next().is_none() {
        return blocking(move || reader.document(revision, &current.policy)).await;
    }
    let policy = blocking(move || current.policy.clone()).await;
    let document = patiently(registry.store.document(policy)).await?;
    blocking(move || reader.document(revision, &document)).await
}

/// Publish a policy
///
/// Replaces the whole policy. The body is read as JSON if `Content-Type` names JSON, and otherwise
/// as YAML. A policy that changes nothing makes no revision, so sending one again is safe.
/// Without `locks`, a server whose pin is unchanged keeps its lock.
#[utoipa::path(
    put, path = "/v1/policy", tag = "Policy", security(("publisher" = [])),
    request_body(content(
        (ref("#/components/schemas/Policy") = "application/json"),
        (ref("#/components/schemas/Policy") = "application/yaml"),
    )),
    responses((status = 200, description = "It is in force", body = Published), (status = 412)),
)]
async fn put_policy(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    precondition: Precondition,
    document: Document<{ limits::POLICY_BYTES }>,
) -> Result<Json<Published>> {
    let policy = document.read(Policy::read).await?;
    publish(registry, publisher, Edit::Replace(policy), precondition).await
}
