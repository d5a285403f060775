//! People's tokens.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response},
};
use mcp_roster_policy::{Span, wire};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::{NO_STORE, Reader},
    credentials::{self, Filter, Id, Status},
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    problem::Result,
    throttle::Counted,
};
use crate::{
    auth::{self, Actor, Admin, Auditor, Kind, Role},
    clock,
    publishing::Precondition,
    store::Holder,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_tokens, create_token))
        .routes(routes!(revoke_token))
        .routes(routes!(get_session, end_session))
}

/// The token to make.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TokenRequest {
    /// What it is for. It names no person: the token acts as its creator.
    name: String,
    role: Role,
    /// How long it works: a text such as `24h`, or a number of seconds. The default is `90d`.
    #[serde(default, deserialize_with = "wire::span_or_seconds")]
    #[schema(value_type = Option<String>)]
    expires_in: Option<Span>,
}

/// A new token.
#[derive(Serialize, ToSchema)]
struct NewToken {
    id: String,
    /// The secret. It is shown once.
    token: String,
    /// Whom it acts as.
    person: String,
    role: Role,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// A token, without its secret.
#[derive(Serialize, ToSchema)]
struct TokenItem {
    id: String,
    name: Option<String>,
    /// Whom it acts as.
    person: String,
    /// The same for all of one person's tokens: `name:NAME`, or `oidc:ISSUER#SUBJECT`.
    identity: String,
    /// What it may do while it is active. A sign-in's token has all of its person's roles.
    roles: Vec<Role>,
    status: Status,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// List tokens
///
/// Newest first.
#[utoipa::path(
    get, path = "/v1/tokens", tag = "People", security(("auditor" = [])), params(Paging, Filter),
    responses((status = 200, description = "A page", body = inline(Page<TokenItem>)), (status = 304)),
)]
async fn list_tokens(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
    reader: Reader,
) -> Result<Response> {
    let show = |holder| Some(item(&holder));
    reader.json(&credentials::list(&registry, Kind::Admin, &paging, &filter, show).await?)
}

/// Make a token
///
/// It acts as the person who makes it, so it is no second person for an approval.
#[utoipa::path(
    post, path = "/v1/tokens", tag = "People", security(("admin" = [])),
    request_body = TokenRequest,
    responses((status = 200, description = "The token", body = NewToken)),
)]
async fn create_token(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Object(request): Object<TokenRequest>,
) -> Result<impl IntoResponse> {
    let (store, role) = (&registry.store, request.role);
    let made = auth::create_token(store, &admin, request.name, role, request.expires_in).await?;
    let token = NewToken {
        id: made.record.id,
        token: made.secret,
        person: made.record.person,
        role,
        expires_at: made.record.expires_at.map(clock::rfc3339),
    };
    Ok((NO_STORE, Json(token)))
}

/// Revoke a token
///
/// It stops working at once. Tokens and invites that were made with it go on.
#[utoipa::path(
    delete, path = "/v1/tokens/{id}", tag = "People", security(("admin" = [])),
    params(("id" = String, Path, description = "The token's id")),
    responses((status = 200, description = "The token", body = TokenItem), (status = 404), (status = 412)),
)]
async fn revoke_token(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    precondition: Precondition,
) -> Result<Json<TokenItem>> {
    let revoked = revoke(&registry, admin.actor(), Kind::Admin, &id, &precondition).await?;
    Ok(Json(item(&revoked)))
}

/// Read the token that this request carries
#[utoipa::path(
    get, path = "/v1/session", tag = "People", security(("auditor" = [])),
    responses((status = 200, description = "The token", body = TokenItem), (status = 304), (status = 429)),
)]
async fn get_session(Counted(staff): Counted<Auditor>, reader: Reader) -> Result<Response> {
    reader.json(&item(staff.holder()))
}

/// Revoke the token that this request carries
#[utoipa::path(
    delete, path = "/v1/session", tag = "People", security(("auditor" = [])),
    responses((status = 200, description = "The token", body = TokenItem), (status = 412)),
)]
async fn end_session(
    Bearer(staff): Bearer<Auditor>,
    State(registry): State<Shared>,
    precondition: Precondition,
) -> Result<Json<TokenItem>> {
    let id = &staff.holder().token.id;
    let revoked = revoke(&registry, staff.actor(), Kind::Admin, id, &precondition).await?;
    Ok(Json(item(&revoked)))
}

/// Revokes a person's token or an invite.
pub(super) async fn revoke(
    registry: &Shared,
    actor: &Actor,
    kind: Kind,
    id: &str,
    precondition: &Precondition,
) -> Result<Holder> {
    let mut write = registry.store.write().await?;
    let revoked = auth::revoke_token(&mut write, actor, kind, id).await?;
    credentials::require(precondition, &revoked)?;
    write.commit().await?;
    Ok(revoked)
}

fn item(holder: &Holder) -> TokenItem {
    let token = &holder.token;
    TokenItem {
        id: token.id.clone(),
        name: token.name.clone(),
        person: token.person.clone(),
        identity: Actor::from(token).identity.as_str().to_owned(),
        roles: Role::held_by(holder),
        status: Status::of(holder, clock::now()),
        created_at: clock::rfc3339(token.created_at),
        expires_at: token.expires_at.map(clock::rfc3339),
    }
}
