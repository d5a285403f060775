//! The policy's profiles, one at a time.

use std::collections::BTreeMap;

use axum::{extract::State, response::Response};
use mcp_roster_policy::{Part, Policy, Profile, ProfileName, limits, wire::Published};
use serde::Serialize;
use utoipa::{ToSchema, openapi::Ref};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Document,
    conditional::Reader,
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    policy::publish,
    problem::{Refusal, Result},
};
use crate::{
    auth::{Auditor, Publisher},
    publishing::{Edit, Outcome, Precondition},
    tasks::blocking,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_profiles)).routes(routes!(
        get_profile,
        put_profile,
        delete_profile
    ))
}

/// A profile with its name.
#[derive(Serialize, ToSchema)]
struct NamedProfile {
    #[schema(value_type = String)]
    name: ProfileName,
    #[schema(schema_with = profile_schema)]
    profile: Profile,
}

/// List the profiles
///
/// In the order of their names.
#[utoipa::path(
    get, path = "/v1/profiles", tag = "Policy", security(("auditor" = [])), params(Paging),
    responses((status = 200, description = "A page", body = inline(Page<NamedProfile>)), (status = 304)),
)]
async fn list_profiles(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let (after, limit) = (paging.cursor()?, paging.limit()?);
    let current = registry.distributor.latest().await?;
    blocking(move || reader.json(&page(&current.policy, after, limit))).await
}

/// Read one profile
///
/// Its `ETag` is the revision that last changed this profile.
#[utoipa::path(
    get, path = "/v1/profiles/{name}", tag = "Policy", security(("auditor" = [])),
    params(("name" = String, Path, description = "The profile's name")),
    responses(
        (status = 200, description = "Its entry", content(
            (ref("#/components/schemas/Profile") = "application/json"),
            (ref("#/components/schemas/Profile") = "application/yaml"),
        )),
        (status = 304),
        (status = 404),
    ),
)]
async fn get_profile(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(name): Path<ProfileName>,
    reader: Reader,
) -> Result<Response> {
    let current = registry.distributor.latest().await?;
    let part = Part::Profile(name.clone());
    let form = registry.store.form(&part, current.head.revision).await?;
    let profiles = current.policy.profiles.as_ref();
    let found = form.zip(profiles.and_then(|profiles| profiles.get(&name)));
    let (form, profile) = found.ok_or_else(|| Refusal::no_such(&part))?;
    reader.document(form.added_in, &as_written(profile))
}

/// Add or replace one profile
///
/// The first profile ends the time in which everyone gets every server. `If-Match` takes the
/// profile's own `ETag`, and `If-None-Match: *` refuses to replace one. A pin that the policy already
/// has keeps its lock.
#[utoipa::path(
    put, path = "/v1/profiles/{name}", tag = "Policy", security(("publisher" = [])),
    params(("name" = String, Path, description = "The profile's name")),
    request_body(content(
        (ref("#/components/schemas/Profile") = "application/json"),
        (ref("#/components/schemas/Profile") = "application/yaml"),
    )),
    responses((status = 200, description = "It is in force", body = Published), (status = 202), (status = 412)),
)]
async fn put_profile(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(name): Path<ProfileName>,
    precondition: Precondition,
    document: Document<{ limits::REQUEST_BYTES }>,
) -> Result<Outcome> {
    let read = move |bytes: &[u8], syntax| {
        Profile::read(&name, bytes, syntax).map(|profile| Edit::PutProfile(name, Box::new(profile)))
    };
    publish(
        registry,
        publisher,
        document.read(read).await?,
        precondition,
    )
    .await
}

/// Remove one profile
///
/// Removing the last leaves `profiles: {}`, so nobody gets any server. Removing one again succeeds and
/// makes no revision. A name that the policy never had is 404.
#[utoipa::path(
    delete, path = "/v1/profiles/{name}", tag = "Policy", security(("publisher" = [])),
    params(("name" = String, Path, description = "The profile's name")),
    responses((status = 200, description = "It is gone", body = Published), (status = 202), (status = 404), (status = 412)),
)]
async fn delete_profile(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(name): Path<ProfileName>,
    precondition: Precondition,
) -> Result<Outcome> {
    publish(registry, publisher, Edit::DeleteProfile(name), precondition).await
}

fn page(policy: &Policy, after: Option<ProfileName>, limit: usize) -> Page<NamedProfile> {
    let none = BTreeMap::new();
    let profiles = policy.profiles.as_ref().unwrap_or(&none);
    Page::of_map(profiles, after, limit, |name, profile| NamedProfile {
        name: name.clone(),
        profile: as_written(profile),
    })
}

/// The profile without its locks' digests, which no document holds.
fn as_written(profile: &Profile) -> Profile {
    let mut profile = profile.clone();
    profile
        .servers
        .values_mut()
        .for_each(|grant| grant.lock = None);
    profile
}

fn profile_schema() -> Ref {
    Ref::from_schema_name("Profile")
}
