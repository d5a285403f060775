//! The policy's history.

use axum::{extract::State, response::Response};
use mcp_roster_policy::{Policy, wire::Published};
use serde::Serialize;
use utoipa::{ToSchema, openapi::Ref};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    policy::publish,
    problem::{Refusal, Result},
};
use crate::{
    auth::{Auditor, Publisher},
    clock,
    publishing::{Edit, Outcome, Precondition},
    store::{Origin, RevisionRecord, Store, patiently},
    tasks::blocking,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_revisions))
        .routes(routes!(get_revision))
        .routes(routes!(restore_revision))
}

/// One change to the policy.
#[derive(Serialize, ToSchema)]
struct Revision {
    /// Its number. Numbers have no gaps.
    revision: u64,
    /// The person who published it.
    author: String,
    #[schema(format = DateTime)]
    created_at: String,
    /// What it changed, in words.
    summary: String,
    #[serde(flatten)]
    origin: Origin,
}

/// A revision with the whole policy as it then was.
#[derive(Serialize, ToSchema)]
struct RevisionWithPolicy {
    #[serde(flatten)]
    revision: Revision,
    #[schema(schema_with = policy_schema)]
    policy: Policy,
}

/// List the revisions
///
/// Newest first. Revision 0, the empty policy, is not listed.
#[utoipa::path(
    get, path = "/v1/revisions", tag = "History", security(("auditor" = [])), params(Paging),
    responses((status = 200, description = "A page", body = inline(Page<Revision>)), (status = 304)),
)]
async fn list_revisions(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let before = paging.cursor()?.unwrap_or(u64::MAX);
    let records = registry.store.revisions(before, paging.limit()?).await?;
    let items = with_origins(&registry.store, records).await?;
    reader.json(&Page::counting_down(items, |item| item.revision))
}

/// Read one revision
#[utoipa::path(
    get, path = "/v1/revisions/{n}", tag = "History", security(("auditor" = [])),
    params(("n" = u64, Path, description = "The revision's number")),
    responses(
        (status = 200, description = "The revision", body = RevisionWithPolicy),
        (status = 304),
        (status = 404),
    ),
)]
async fn get_revision(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(number): Path<u64>,
    reader: Reader,
) -> Result<Response> {
    let mut found = find(&registry.store, number).await?;
    found.policy = patiently(registry.store.document(found.policy)).await?;
    blocking(move || reader.json(&found)).await
}

/// Go back to a revision
///
/// Publishes its policy and its locks as a new revision. `If-Match` takes the `ETag` of the current policy.
#[utoipa::path(
    post, path = "/v1/revisions/{n}/restore", tag = "History", security(("publisher" = [])),
    params(("n" = u64, Path, description = "The revision's number")),
    responses((status = 200, description = "It is in force", body = Published), (status = 202), (status = 404), (status = 412)),
)]
async fn restore_revision(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(revision): Path<u64>,
    precondition: Precondition,
) -> Result<Outcome> {
    let policy = find(&registry.store, revision).await?.policy;
    publish(
        registry,
        publisher,
        Edit::Restore { revision, policy },
        precondition,
    )
    .await
}

/// `records` are newest first.
async fn with_origins(store: &Store, records: Vec<RevisionRecord>) -> Result<Vec<Revision>> {
    let [oldest, newest] =
        [records.last(), records.first()].map(|it| it.map_or(0, |it| it.revision));
    let mut origins = store.origins(oldest..=newest).await?;
    let revisions = records.into_iter().map(|record| Revision {
        revision: record.revision,
        author: record.author,
        created_at: clock::rfc3339(record.created_at),
        summary: record.summary,
        origin: origins.remove(&record.revision).unwrap_or_default(),
    });
    Ok(revisions.collect())
}

async fn find(store: &Store, number: u64) -> Result<RevisionWithPolicy> {
    let record = store.revision(number).await?.ok_or_else(|| {
        Refusal::not_found(format!(
            "there is no revision {number}; GET /v1/revisions lists them"
        ))
    })?;
    Ok(RevisionWithPolicy {
        revision: with_origins(store, vec![record]).await?.remove(0),
        policy: store.policy_at(number).await?,
    })
}

fn policy_schema() -> Ref {
    Ref::from_schema_name("Policy")
}
