//! Proposals: changes that wait for other people's approval.

use axum::{Json, extract::State, http::StatusCode, response::Response};
use mcp_roster_policy::wire::{Proposal, ProposalStatus};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::Reader,
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    policy::at_desk,
    problem::{Refusal, Result},
};
use crate::{
    auth::{Approver, Auditor, Publisher},
    publishing::{Content, Objection, impact_of, settled},
    store::patiently,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_proposals))
        .routes(routes!(get_proposal, withdraw_proposal))
        .routes(routes!(approve_proposal))
        .routes(routes!(decline_proposal))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only those that stand so.
    #[param(inline)]
    status: Option<ProposalStatus>,
}

/// An approval of what the approver has read.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// The proposal's `digest`.
    digest: String,
}

/// A refusal.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Declination {
    /// Why, in one line, for the person who asked.
    pub reason: String,
}

/// List the proposals
///
/// Newest first, without their steps.
#[utoipa::path(
    get, path = "/v1/proposals", tag = "Approvals", security(("auditor" = [])), params(Filter, Paging),
    responses((status = 200, description = "A page", body = inline(Page<Proposal>)), (status = 304)),
)]
async fn list_proposals(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(Filter { status }): Query<Filter>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let (before, limit) = (paging.cursor()?.unwrap_or(u64::MAX), paging.limit()?);
    let found = registry.store.proposals(status, before, limit + 1).await?;
    let found = found.into_iter().map(|record| record.proposal).collect();
    reader.json(&Page::of_surplus(found, limit, |proposal| proposal.id))
}

/// Read one proposal
///
/// With the whole change in words, its blast radius, and the `digest` that an approval names.
#[utoipa::path(
    get, path = "/v1/proposals/{id}", tag = "Approvals", security(("auditor" = [])),
    params(("id" = u64, Path, description = "The proposal's number")),
    responses((status = 200, description = "The proposal", body = Proposal), (status = 304), (status = 404)),
)]
async fn get_proposal(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
    reader: Reader,
) -> Result<Response> {
    let found = patiently(registry.store.proposal::<Content>(id)).await?;
    let (mut record, content) = found.ok_or(Objection::NoProposal(id))?;
    record.proposal.steps = content.steps;
    record.proposal.impact =
        impact_of(&registry.reviewer, record.proposal.status, content.act).await?;
    reader.json(&record.proposal)
}

/// Approve a proposal
///
/// The last approval carries it out. Neither its author nor the user whom it is for can give one, and
/// each person counts once, however many tokens they have. Sending an approval again is safe.
#[utoipa::path(
    post, path = "/v1/proposals/{id}/approve", tag = "Approvals", security(("approver" = [])),
    params(("id" = u64, Path, description = "The proposal's number")),
    request_body = Approval,
    responses((status = 200, description = "The approval is recorded", body = Proposal), (status = 404), (status = 409)),
)]
async fn approve_proposal(
    Bearer(approver): Bearer<Approver>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
    Object(Approval { digest }): Object<Approval>,
) -> Result<Json<Proposal>> {
    let proposal = at_desk!(registry, approver, |desk| desk.approve(
        approver.actor(),
        id,
        &digest
    ))?;
    registry.distributor.generations.catch_up().await;
    match proposal.status {
        ProposalStatus::Outdated => Err(settled(&proposal).into()),
        _ => Ok(Json(proposal)),
    }
}

/// Decline a proposal
///
/// One approver is enough. If it would grant a request, that is declined with the same reason.
#[utoipa::path(
    post, path = "/v1/proposals/{id}/decline", tag = "Approvals", security(("approver" = [])),
    params(("id" = u64, Path, description = "The proposal's number")),
    request_body = Declination,
    responses((status = 200, description = "It is closed", body = Proposal), (status = 404), (status = 409)),
)]
async fn decline_proposal(
    Bearer(approver): Bearer<Approver>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
    Object(Declination { reason }): Object<Declination>,
) -> Result<Json<Proposal>> {
    at_desk!(registry, approver, |desk| desk.decline(
        approver.actor(),
        id,
        reason
    ))
    .map(Json)
}

/// Withdraw a proposal
///
/// Only its author can. An approver withdraws their own by declining it.
#[utoipa::path(
    delete, path = "/v1/proposals/{id}", tag = "Approvals", security(("publisher" = [])),
    params(("id" = u64, Path, description = "The proposal's number")),
    responses((status = 200, description = "It is closed", body = Proposal), (status = 404), (status = 409)),
)]
async fn withdraw_proposal(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
) -> Result<Json<Proposal>> {
    at_desk!(registry, publisher, |desk| desk
        .withdraw(publisher.actor(), id))
    .map(Json)
}

impl From<Objection> for Refusal {
    fn from(objection: Objection) -> Self {
        let conflict = |kind, detail: &str| Self::new(StatusCode::CONFLICT, kind, detail);
        let forbidden = |kind, detail: &str| Self::new(StatusCode::FORBIDDEN, kind, detail);
        let too_many =
            |kind, detail: String| Self::new(StatusCode::UNPROCESSABLE_ENTITY, kind, detail);
        match objection {
            Objection::Reverts(edits) => conflict(
                "reverts-edits",
                "nothing was changed, because this would undo edits that were made outside the policy \
                 file; bring them into the file, or overwrite them",
            )
            .with_changes(edits),
            Objection::NoProposal(id) => {
                Self::not_found(format!("there is no proposal {id}; GET /v1/proposals lists them"))
            }
            Objection::NoRequest(id) => Self::not_found(format!(
                "there is no request or exception {id}; GET /v1/exceptions lists them"
            )),
            Objection::Settled(detail) => conflict("already-settled", &detail),
            Objection::OtherContent => conflict(
                "other-content",
                "that is not this proposal's digest, so it is not what you read; read it again",
            ),
            Objection::NotAnotherPerson(how) => forbidden(
                "not-another-person",
                &format!("your approval cannot count, because {how}; ask another approver"),
            ),
            Objection::NotTheAuthor => forbidden(
                "not-the-author",
                "only its author can withdraw a proposal; an approver can decline it",
            ),
            Objection::RevokedDevice => forbidden(
                "revoked-device",
                "an admin has revoked this device, so it can ask for nothing; ask your admin",
            ),
            Objection::TooManyProposals(limit) => too_many(
                "too-many-proposals",
                format!("{limit} proposals are open, which is the limit; decide on some first"),
            ),
            Objection::TooManyRequests(limit) => too_many(
                "too-many-waiting",
                format!("{limit} requests of yours wait, which is the limit; ask an approver to answer them"),
            ),
            Objection::Invalid { part, rule } => Self::invalid(part, rule),
        }
    }
}
