//! Exceptions: developers' requests, and what approvers make of them.

use axum::{Extension, Json, extract::State, http::StatusCode, response::Response};
use mcp_roster_policy::{
    Grantee, ServerName, Tools,
    wire::{AccessRequest, ExceptionRecord, ExceptionStatus, lapse_of},
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::Reader,
    extract::{Bearer, Caller, Path, Query},
    page::{Page, Paging},
    policy::at_desk,
    problem::{Refusal, Result},
    proposals::Declination,
};
use crate::{
    auth::{Approver, Auditor, Device, Label},
    clock,
    publishing::{Concession, Objection},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_own_requests, make_request))
        .routes(routes!(list_exceptions, add_exception))
        .routes(routes!(get_exception, revoke_exception))
        .routes(routes!(grant_request))
        .routes(routes!(decline_request))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only those that stand so.
    #[param(inline)]
    status: Option<ExceptionStatus>,
}

/// The terms on which a request is granted.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GrantTerms {
    /// A date, whose end in UTC is meant; a time in RFC 3339 form; or a length of time such as `7d`.
    until: String,
    /// The server's name in the policy. A request for an `entry` needs it.
    #[schema(value_type = Option<String>)]
    server: Option<ServerName>,
    /// `read`, `all` or a list. The default is the tool that was asked for, or else `all`.
    #[schema(value_type = Option<serde_json::Value>)]
    tools: Option<Tools>,
}

/// An exception that nobody asked for. Give either `user` or `device`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewException {
    /// The user that it is for, on all of their devices.
    user: Option<String>,
    /// The id of the device that it is for.
    device: Option<String>,
    /// The server's name in the policy.
    #[schema(value_type = String)]
    server: ServerName,
    /// `read`, `all` or a list. The default is `all`.
    #[schema(value_type = Option<serde_json::Value>)]
    tools: Option<Tools>,
    /// A date, whose end in UTC is meant; a time in RFC 3339 form; or a length of time such as `7d`.
    until: String,
    /// Why it is needed.
    reason: String,
}

/// Ask for an exception
///
/// It is for the device's user, or for the device if it has none. Asking again for what still waits
/// answers the earlier request.
#[utoipa::path(
    post, path = "/v1/requests", tag = "Approvals", security(("device" = [])),
    request_body = AccessRequest,
    responses((status = 200, description = "It waits for an approver", body = ExceptionRecord)),
)]
async fn make_request(
    Bearer(device): Bearer<Device>,
    State(registry): State<Shared>,
    Extension(caller): Extension<Caller>,
    Object(asked): Object<AccessRequest>,
) -> Result<Json<ExceptionRecord>> {
    let actor = caller.actor().cloned();
    let actor = actor.ok_or_else(|| Refusal::internal("a checked token has no actor"))?;
    at_desk!(registry, |desk| desk.ask(&actor, device.record(), asked)).map(Json)
}

/// List one's own requests
///
/// Those of the device and of its user, with their answers, newest first.
#[utoipa::path(
    get, path = "/v1/requests", tag = "Approvals", security(("device" = [])), params(Paging),
    responses((status = 200, description = "A page", body = inline(Page<ExceptionRecord>)), (status = 304)),
)]
async fn list_own_requests(
    Bearer(device): Bearer<Device>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let (before, limit) = (paging.cursor()?.unwrap_or(u64::MAX), paging.limit()?);
    if device.record().revoked {
        return Err(Objection::RevokedDevice.into());
    }
    let found = registry
        .store
        .requests_of(device.record(), before, limit + 1)
        .await?;
    reader.json(&Page::of_surplus(found, limit, |record| record.id))
}

/// List the requests and exceptions
///
/// Newest first.
#[utoipa::path(
    get, path = "/v1/exceptions", tag = "Approvals", security(("auditor" = [])), params(Filter, Paging),
    responses((status = 200, description = "A page", body = inline(Page<ExceptionRecord>)), (status = 304)),
)]
async fn list_exceptions(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(Filter { status }): Query<Filter>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let (before, limit) = (paging.cursor()?.unwrap_or(u64::MAX), paging.limit()?);
    let found = registry.store.requests(status, before, limit + 1).await?;
    reader.json(&Page::of_surplus(found, limit, |record| record.id))
}

/// Read one request or exception
#[utoipa::path(
    get, path = "/v1/exceptions/{id}", tag = "Approvals", security(("auditor" = [])),
    params(("id" = u64, Path, description = "Its number")),
    responses((status = 200, description = "The record", body = ExceptionRecord), (status = 304), (status = 404)),
)]
async fn get_exception(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
    reader: Reader,
) -> Result<Response> {
    let found = registry.store.request(id).await?;
    reader.json(&found.ok_or(Objection::NoRequest(id))?)
}

/// Grant an exception that nobody asked for
#[utoipa::path(
    post, path = "/v1/exceptions", tag = "Approvals", security(("approver" = [])),
    request_body = NewException,
    responses(
        (status = 200, description = "It is in force", body = ExceptionRecord),
        (status = 202, description = "Others must approve the `proposal` that it names", body = ExceptionRecord),
    ),
)]
async fn add_exception(
    Bearer(approver): Bearer<Approver>,
    State(registry): State<Shared>,
    Object(new): Object<NewException>,
) -> Result<(StatusCode, Json<ExceptionRecord>)> {
    for (part, text) in [("`user`", &new.user), ("`device`", &new.device)] {
        let label = text.as_deref().map(str::parse::<Label>).transpose();
        label.map_err(Objection::invalid(part))?;
    }
    let grantee = match (new.user, new.device) {
        (Some(user), None) => Grantee::User(user),
        (None, Some(device)) => Grantee::Device(device),
        _ => {
            return Err(Refusal::invalid(
                "the exception",
                "give either `user` or `device`",
            ));
        }
    };
    let concession = concession(Some(new.server), new.tools, &new.until)?;
    at_desk!(registry, approver, |desk| desk.grant_unasked(
        approver.actor(),
        grantee,
        new.reason,
        concession
    ))
    .map(granted)
}

/// Grant a request
///
/// It takes effect in hosts that are running, and lapses on time on machines that are offline.
#[utoipa::path(
    post, path = "/v1/exceptions/{id}/grant", tag = "Approvals", security(("approver" = [])),
    params(("id" = u64, Path, description = "The request's number")),
    request_body = GrantTerms,
    responses(
        (status = 200, description = "It is in force", body = ExceptionRecord),
        (status = 202, description = "Others must approve the `proposal` that it names", body = ExceptionRecord),
        (status = 404),
        (status = 409),
    ),
)]
async fn grant_request(
    Bearer(approver): Bearer<Approver>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
    Object(terms): Object<GrantTerms>,
) -> Result<(StatusCode, Json<ExceptionRecord>)> {
    let concession = concession(terms.server, terms.tools, &terms.until)?;
    at_desk!(registry, approver, |desk| desk.grant(
        approver.actor(),
        id,
        concession
    ))
    .map(granted)
}

/// Decline a request
///
/// The developer sees the reason. Any proposal to grant it is declined too.
#[utoipa::path(
    post, path = "/v1/exceptions/{id}/decline", tag = "Approvals", security(("approver" = [])),
    params(("id" = u64, Path, description = "The request's number")),
    request_body = Declination,
    responses((status = 200, description = "It is declined", body = ExceptionRecord), (status = 404), (status = 409)),
)]
async fn decline_request(
    Bearer(approver): Bearer<Approver>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
    Object(Declination { reason }): Object<Declination>,
) -> Result<Json<ExceptionRecord>> {
    at_desk!(registry, approver, |desk| desk.decline_request(
        approver.actor(),
        id,
        reason
    ))
    .map(Json)
}

/// End an exception early
///
/// It never waits for approval. Ending one that has ended succeeds.
#[utoipa::path(
    delete, path = "/v1/exceptions/{id}", tag = "Approvals", security(("approver" = [])),
    params(("id" = u64, Path, description = "The exception's number")),
    responses((status = 200, description = "It has ended", body = ExceptionRecord), (status = 404), (status = 409)),
)]
async fn revoke_exception(
    Bearer(approver): Bearer<Approver>,
    State(registry): State<Shared>,
    Path(id): Path<u64>,
) -> Result<Json<ExceptionRecord>> {
    at_desk!(registry, approver, |desk| desk.revoke(approver.actor(), id)).map(Json)
}

fn concession(server: Option<ServerName>, tools: Option<Tools>, until: &str) -> Result<Concession> {
    if matches!(&tools, Some(Tools::Listed(tools)) if tools.is_empty()) {
        return Err(Refusal::invalid(
            "`tools`",
            "give `read`, `all`, or at least one tool",
        ));
    }
    let until = lapse_of(until, clock::now()).map_err(Objection::invalid("`until`"))?;
    Ok(Concession {
        server,
        tools,
        until,
    })
}

fn granted(record: ExceptionRecord) -> (StatusCode, Json<ExceptionRecord>) {
    match record.status {
        ExceptionStatus::Proposed => (StatusCode::ACCEPTED, Json(record)),
        _ => (StatusCode::OK, Json(record)),
    }
}
