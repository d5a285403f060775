//! Invites.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use mcp_roster_policy::{
    Digest, Invite,
    wire::{InviteRequest, InviteResponse},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::{NO_STORE, Reader},
    credentials::{self, Filter, Id, Regrouping, Status, shown},
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    problem::Result,
    tokens,
};
use crate::{
    auth::{self, Admin, Auditor, Kind, NewInvite},
    clock,
    identity::Keyring,
    publishing::{Desk, Outcome, Precondition},
    store::Holder,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_invites, create_invite))
        .routes(routes!(regroup_invite, revoke_invite))
}

/// An invite, without its secret.
#[derive(Serialize, ToSchema)]
struct InviteItem {
    id: String,
    user: Option<String>,
    groups: Vec<String>,
    status: Status,
    uses: u64,
    used: u64,
    /// For how many seconds each of its devices exists.
    ephemeral: Option<u64>,
    created_by: String,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// List invites
///
/// Newest first.
#[utoipa::path(
    get, path = "/v1/invites", tag = "Devices", security(("auditor" = [])), params(Paging, Filter),
    responses((status = 200, description = "A page", body = inline(Page<InviteItem>)), (status = 304)),
)]
async fn list_invites(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
    reader: Reader,
) -> Result<Response> {
    reader.json(&credentials::list(&registry, Kind::Invite, &paging, &filter, item).await?)
}

/// Make an invite
///
/// An invite is one string that holds the registry's address, the fingerprints of its keys, and a
/// secret. An empty body makes one for a single machine. Under `approvals`, one with groups, or for a
/// user whom a profile or an exception names, is proposed; once that is approved, send the same request again.
#[utoipa::path(
    post, path = "/v1/invites", tag = "Devices", security(("admin" = [])),
    request_body = Option<InviteRequest>,
    responses((status = 200, description = "The invite", body = InviteResponse), (status = 202)),
)]
async fn create_invite(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Object(request): Object<InviteRequest>,
) -> Result<Response> {
    let keyring = registry.issuer.latest().await?;
    auth::check_invite(&request)?;
    let mut desk = Desk::open_for(&admin, &registry.store, &registry.distributor).await?;
    let answer = match desk.hold_invite(admin.actor(), &request).await? {
        Some(proposal) => Outcome::Proposed(proposal.into()).into_response(),
        None => {
            let made = auth::add_invite(&mut desk.write, admin.actor(), request).await?;
            (NO_STORE, Json(hand_over(&registry, &keyring, made))).into_response()
        }
    };
    desk.commit().await?;
    Ok(answer)
}

/// An invite as its holder needs it.
pub(super) fn hand_over(registry: &Shared, keyring: &Keyring, made: NewInvite) -> InviteResponse {
    let invite = Invite::new(
        &registry.public_url.to_string(),
        keyring.key.public().fingerprint(),
        registry.certificates.ca().map(Digest::of),
        &made.secret,
    );
    let mut response = InviteResponse::default();
    response.invite = invite.encode();
    response.expires_at = clock::rfc3339(made.expires_at);
    response.id = made.id;
    response
}

/// Regroup an invite
///
/// Machines that have already enrolled with it keep their groups.
#[utoipa::path(
    patch, path = "/v1/invites/{id}", tag = "Devices", security(("admin" = [])),
    params(("id" = String, Path, description = "The invite's id")), request_body = Regrouping,
    responses(
        (status = 200, description = "The invite", body = InviteItem),
        (status = 202), (status = 404), (status = 409), (status = 412),
    ),
)]
async fn regroup_invite(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    precondition: Precondition,
    Object(to): Object<Regrouping>,
) -> Result<Response> {
    credentials::regroup(
        &registry,
        &admin,
        Kind::Invite,
        &id,
        &precondition,
        to,
        item,
    )
    .await
}

/// Revoke an invite
///
/// Machines that have already enrolled with it go on.
#[utoipa::path(
    delete, path = "/v1/invites/{id}", tag = "Devices", security(("admin" = [])),
    params(("id" = String, Path, description = "The invite's id")),
    responses((status = 200, description = "The invite", body = InviteItem), (status = 404), (status = 412)),
)]
async fn revoke_invite(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    precondition: Precondition,
) -> Result<Json<InviteItem>> {
    let done = tokens::revoke(&registry, admin.actor(), Kind::Invite, &id, &precondition);
    shown(done.await?, item).map(Json)
}

fn item(holder: Holder) -> Option<InviteItem> {
    let status = Status::of(&holder, clock::now());
    let (token, terms) = (holder.token, holder.invite?);
    Some(InviteItem {
        id: token.id,
        user: terms.membership.user,
        groups: terms.membership.groups,
        status,
        uses: terms.uses,
        used: terms.used,
        ephemeral: terms.device_life,
        created_by: token.person,
        created_at: clock::rfc3339(token.created_at),
        expires_at: token.expires_at.map(clock::rfc3339),
    })
}
