//! The policy as one document.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use mcp_roster_policy::{
    Policy, limits,
    wire::{Plan, Provenance, Published},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Document,
    conditional::Reader,
    extract::{Bearer, Query},
    problem::Result,
};
use crate::{
    auth::{Auditor, Publisher},
    publishing::{self, Edit, Objection, Outcome, Precondition, Terms},
    store::patiently,
    tasks::blocking,
};

/// Awaits `$work` at a [`publishing::Desk`] and commits, whether or not the client stays for the
/// answer. It is a macro because the future of an async closure cannot be declared `Send`.
///
/// `$staff` is the permit of a person, which is checked again under the lock.
macro_rules! at_desk {
    ($registry:expr, $($staff:ident,)? |$desk:ident| $work:expr) => {{
        let registry = $registry.clone();
        let work = async move {
            let mut $desk =
                crate::publishing::Desk::open(&registry.store, &registry.distributor).await?;
            $($staff.recheck(&mut $desk.write).await?;)?
            let answer = $work.await?;
            $desk.commit().await?;
            crate::api::problem::Result::Ok(answer)
        };
        $registry
            .tasks
            .complete(crate::store::patiently(work))
            .await
    }};
}
pub(super) use at_desk;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_policy, put_policy))
        .routes(routes!(plan_policy))
}

// A misspelt `file` must not undo anybody's edits.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Source {
    /// The body is the policy file. Answer 409 if it would undo edits made since the file was last applied.
    file: Option<bool>,
    /// With `file`, undo them.
    overwrite: Option<bool>,
    /// Who wrote the change. It is recorded beside the token's person.
    author: Option<String>,
    /// The commit that holds the file.
    commit: Option<String>,
}

/// Publishes or proposes `edit`, whether or not the client stays for the answer.
pub async fn publish(
    registry: Shared,
    publisher: Publisher,
    edit: Edit,
    terms: impl Into<Terms>,
) -> Result<Outcome> {
    let (tasks, terms) = (registry.tasks.clone(), terms.into());
    let work = async move {
        let (store, distributor) = (&registry.store, &registry.distributor);
        publishing::publish(store, distributor, &publisher, edit, &terms).await
    };
    Ok(tasks.complete(patiently(work)).await?)
}

impl IntoResponse for Outcome {
    fn into_response(self) -> Response {
        match self {
            Self::Published(revision) => {
                let mut published = Published::default();
                published.revision = revision;
                Json(published).into_response()
            }
            Self::Proposed(proposal) => {
                let place = [(header::LOCATION, format!("/v1/proposals/{}", proposal.id))];
                (StatusCode::ACCEPTED, place, Json(proposal)).into_response()
            }
        }
    }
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
    put, path = "/v1/policy", tag = "Policy", security(("publisher" = [])), params(Source),
    request_body(content(
        (ref("#/components/schemas/Policy") = "application/json"),
        (ref("#/components/schemas/Policy") = "application/yaml"),
    )),
    responses((status = 200, description = "It is in force", body = Published), (status = 202), (status = 409), (status = 412)),
)]
async fn put_policy(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Query(source): Query<Source>,
    precondition: Precondition,
    document: Document<{ limits::POLICY_BYTES }>,
) -> Result<Outcome> {
    let provenance = Provenance::new(source.author.as_deref(), source.commit.as_deref());
    let terms = Terms {
        provenance: provenance.map_err(Objection::invalid("the query"))?,
        is_file: source.file.unwrap_or(false),
        overwrite: source.overwrite.unwrap_or(false),
        ..precondition.into()
    };
    let policy = document.read(Policy::read).await?;
    publish(registry, publisher, Edit::Replace(policy), terms).await
}

/// Plan a policy
///
/// Says in words what publishing this policy file would do, which of that needs a security review,
/// whom it would touch, whether it would wait for approval, and which edits made outside the file it would undo.
/// It changes nothing.
#[utoipa::path(
    post, path = "/v1/policy/plan", tag = "Policy", security(("auditor" = [])),
    request_body(content(
        (ref("#/components/schemas/Policy") = "application/json"),
        (ref("#/components/schemas/Policy") = "application/yaml"),
    )),
    responses((status = 200, description = "The plan", body = Plan)),
)]
async fn plan_policy(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    document: Document<{ limits::POLICY_BYTES }>,
) -> Result<Json<Plan>> {
    let policy = document.read(Policy::read).await?;
    let current = registry.distributor.latest().await?;
    let (mut plan, prospect) =
        patiently(publishing::plan(&registry.store, current, policy)).await?;
    if let Some(prospect) = prospect {
        plan.impact = Some(registry.reviewer.impact(prospect).await?);
    }
    Ok(Json(plan))
}
