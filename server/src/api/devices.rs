//! Enrolled machines.

use axum::{
    Json,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::{NO_STORE, Reader, quoted},
    credentials::{self, Filter, Id, Regrouping, Status, shown},
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    problem::Result,
};
use crate::{
    auth::{self, Admin, Auditor, AuthError, Kind},
    clock,
    publishing::Precondition,
    store::{Holder, Period},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_devices))
        .routes(routes!(get_device, regroup_device, revoke_device))
        .routes(routes!(device_history))
        .routes(routes!(readmit_device))
}

/// An enrolled machine. Its last four fields are its own word.
#[derive(Serialize, ToSchema)]
struct DeviceItem {
    id: String,
    user: Option<String>,
    groups: Vec<String>,
    status: Status,
    /// It rises when the device is regrouped or revoked.
    generation: u64,
    /// Whether its user and groups come from the identity provider.
    sso: bool,
    /// Whether it enrolled with a managed machine's identity.
    managed: bool,
    /// Whether that machine is barred from enrolling again.
    barred: bool,
    /// The id of the invite that it enrolled with.
    invite: Option<String>,
    #[schema(format = DateTime)]
    enrolled_at: String,
    /// When a short-lived device ends.
    #[schema(format = DateTime)]
    expires_at: Option<String>,
    hostname: Option<String>,
    local_user: Option<String>,
    system: Option<String>,
    agent_version: Option<String>,
}

/// A device that was revoked.
#[derive(Serialize, ToSchema)]
struct RevokedDevice {
    #[serde(flatten)]
    #[schema(inline)]
    device: DeviceItem,
    /// The other devices of the same account on the same managed machine.
    also_revoked: Vec<String>,
}

/// One generation of a device.
#[derive(Serialize, ToSchema)]
struct DevicePeriod {
    generation: u64,
    user: Option<String>,
    groups: Vec<String>,
    revoked: bool,
    #[schema(format = DateTime)]
    from: String,
    #[schema(format = DateTime)]
    until: Option<String>,
}

/// List devices
///
/// Newest first.
#[utoipa::path(
    get, path = "/v1/devices", tag = "Devices", security(("auditor" = [])), params(Paging, Filter),
    responses((status = 200, description = "A page", body = inline(Page<DeviceItem>)), (status = 304)),
)]
async fn list_devices(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    Query(filter): Query<Filter>,
    reader: Reader,
) -> Result<Response> {
    reader.json(&credentials::list(&registry, Kind::Device, &paging, &filter, item).await?)
}

/// Read a device
///
/// Its `ETag` is its generation.
#[utoipa::path(
    get, path = "/v1/devices/{id}", tag = "Devices", security(("auditor" = [])),
    params(("id" = String, Path, description = "The device's id")),
    responses((status = 200, description = "The device", body = DeviceItem), (status = 404)),
)]
async fn get_device(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
) -> Result<impl IntoResponse> {
    let found = registry.store.device_holder(&id).await?;
    let device = shown(found.ok_or(AuthError::NoSuch(Kind::Device))?, item)?;
    // Its status changes within a generation, so the tag is good for `If-Match` alone.
    let tag = [(header::ETAG, quoted(device.generation))];
    Ok((NO_STORE, tag, Json(device)))
}

/// Read a device's past users and groups
///
/// Oldest first, on one page. It is kept after a short-lived device is gone.
#[utoipa::path(
    get, path = "/v1/devices/{id}/history", tag = "Devices", security(("auditor" = [])),
    params(("id" = String, Path, description = "The device's id")),
    responses((status = 200, description = "Each generation", body = inline(Page<DevicePeriod>)), (status = 304), (status = 404)),
)]
async fn device_history(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    reader: Reader,
) -> Result<Response> {
    let history = registry.store.history_of(&id).await?;
    if history.is_empty() {
        return Err(AuthError::NoSuch(Kind::Device).into());
    }
    reader.json(&Page {
        items: history.into_iter().map(period).collect(),
        next_cursor: None,
    })
}

/// Regroup a device
///
/// Its generation rises, and its long poll is answered at once.
#[utoipa::path(
    patch, path = "/v1/devices/{id}", tag = "Devices", security(("admin" = [])),
    params(("id" = String, Path, description = "The device's id")), request_body = Regrouping,
    responses(
        (status = 200, description = "The device", body = DeviceItem),
        (status = 202), (status = 404), (status = 409), (status = 412),
    ),
)]
async fn regroup_device(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    precondition: Precondition,
    Object(to): Object<Regrouping>,
) -> Result<Response> {
    credentials::regroup(
        &registry,
        &admin,
        Kind::Device,
        &id,
        &precondition,
        to,
        item,
    )
    .await
}

/// Revoke a device
///
/// From then on it gets a signed, empty policy. On a managed machine, that account's other devices
/// are revoked too, and it cannot enrol again until it is readmitted.
#[utoipa::path(
    delete, path = "/v1/devices/{id}", tag = "Devices", security(("admin" = [])),
    params(("id" = String, Path, description = "The device's id")),
    responses((status = 200, description = "The device", body = RevokedDevice), (status = 404), (status = 412)),
)]
async fn revoke_device(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    precondition: Precondition,
) -> Result<Json<RevokedDevice>> {
    let mut write = registry.store.write().await?;
    let found = auth::find(&mut write, Kind::Device, &id).await?;
    credentials::require(&precondition, &found)?;
    let device = shown(found, |holder| holder.device)?;
    let also_revoked = auth::revoke_device(&mut write, admin.actor(), device).await?;
    let device = shown(auth::find(&mut write, Kind::Device, &id).await?, item)?;
    write.commit().await?;
    registry.distributor.generations.catch_up().await;
    Ok(Json(RevokedDevice {
        device,
        also_revoked,
    }))
}

/// Let a revoked device's machine enrol again
///
/// The device stays revoked. The machine still needs an invite or a sign-in.
#[utoipa::path(
    post, path = "/v1/devices/{id}/readmit", tag = "Devices", security(("admin" = [])),
    params(("id" = String, Path, description = "The revoked device's id")),
    responses((status = 200, description = "The device", body = DeviceItem), (status = 404), (status = 412)),
)]
async fn readmit_device(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(Id(id)): Path<Id>,
    precondition: Precondition,
) -> Result<Json<DeviceItem>> {
    let mut write = registry.store.write().await?;
    let found = auth::find(&mut write, Kind::Device, &id).await?;
    credentials::require(&precondition, &found)?;
    let device = shown(found, |holder| holder.device)?;
    auth::readmit(&mut write, admin.actor(), &device).await?;
    let device = shown(auth::find(&mut write, Kind::Device, &id).await?, item)?;
    write.commit().await?;
    Ok(Json(device))
}

fn item(holder: Holder) -> Option<DeviceItem> {
    let status = Status::of(&holder, clock::now());
    let (token, device) = (holder.token, holder.device?);
    Some(DeviceItem {
        id: device.id,
        user: device.user,
        groups: device.groups,
        status,
        generation: device.generation,
        sso: token.follows.is_some(),
        managed: device.machine.machine.is_some(),
        barred: device.barred,
        invite: device.invite_id,
        enrolled_at: clock::rfc3339(token.created_at),
        expires_at: device.expires_at.map(clock::rfc3339),
        hostname: device.machine.hostname,
        local_user: device.machine.local_user,
        system: device.machine.system,
        agent_version: device.machine.agent_version,
    })
}

fn period(period: Period) -> DevicePeriod {
    DevicePeriod {
        generation: period.generation,
        user: period.membership.user,
        groups: period.membership.groups,
        revoked: period.revoked,
        from: clock::rfc3339(period.began_at),
        until: period.ended_at.map(clock::rfc3339),
    }
}
