//! The official MCP Registry API, read-only: what editors' galleries and allow-lists read.

mod access;
mod query;

use std::collections::HashMap;

use axum::{
    extract::{self, FromRequestParts},
    http::request::Parts,
    response::Response,
    routing::get,
};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

pub use access::{Visitor, open_to_other_origins};
use query::{Search, Wish};

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::Query,
    problem::{Refusal, Result},
};
use crate::catalogue::Row;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_catalogue))
        .routes(routes!(list_catalogue_versions))
        .routes(routes!(get_catalogue_version))
        // Some proxies decode the `%2F` in a name.
        .route(
            "/v0.1/servers/{name}/{rest}/versions",
            get(list_catalogue_versions),
        )
        .route(
            "/v0.1/servers/{name}/{rest}/versions/{version}",
            get(get_catalogue_version),
        )
}

/// A page of the official MCP Registry API.
#[derive(Serialize, ToSchema)]
struct CataloguePage<'a> {
    /// Each has its `server.json` under `server`, and its dates and tool permissions under `_meta`.
    #[schema(value_type = Vec<Object>)]
    servers: Vec<&'a RawValue>,
    #[schema(inline)]
    metadata: Metadata,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    /// How many are on this page.
    count: usize,
    /// Pass it as `cursor` for the next page. The last has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// The name and the version in a path.
struct Named(String, String);

/// List the catalogue
///
/// The approved servers that are not blocked, by name. With no token it answers what the profile
/// in `public_catalog` grants, or 401 if that setting is absent. With one, it answers every server and canary pin.
#[utoipa::path(
    get, path = "/v0.1/servers", tag = "Catalogue", security(("auditor" = []), ()),
    params(Wish),
    responses((status = 200, description = "A page", body = CataloguePage), (status = 304)),
)]
async fn list_catalogue(
    visitor: Visitor,
    Query(wish): Query<Wish>,
    reader: Reader,
) -> Result<Response> {
    let (search, limit) = Search::of(wish)?;
    let catalogue = visitor.catalogue().await?;
    let mut found = search.among(&catalogue.rows);
    let rows = Vec::from_iter(found.by_ref().take(limit));
    let last = rows.last().filter(|_| found.next().is_some());
    reader.json(&page(&rows, last.map(|row| search.cursor_after(row))))
}

/// List a server's versions
///
/// The approved pin, and then any canary pins.
#[utoipa::path(
    get, path = "/v0.1/servers/{name}/versions", tag = "Catalogue", security(("auditor" = []), ()),
    params(("name" = String, Path, description = "Its `registry_name`, or else `local.roster/NAME`")),
    responses((status = 200, description = "All of them", body = CataloguePage), (status = 304), (status = 404)),
)]
async fn list_catalogue_versions(
    visitor: Visitor,
    Named(name, _): Named,
    reader: Reader,
) -> Result<Response> {
    let catalogue = visitor.catalogue().await?;
    let mut rows = Vec::from_iter(catalogue.versions(&name));
    if rows.is_empty() {
        return Err(not_listed("that name"));
    }
    rows.sort_by_key(|row| !row.is_latest);
    reader.json(&page(&rows, None))
}

/// Read one version of a server
///
/// A server that is removed, blocked or not granted is 404.
#[utoipa::path(
    get, path = "/v0.1/servers/{name}/versions/{version}", tag = "Catalogue", security(("auditor" = []), ()),
    params(
        ("name" = String, Path, description = "Its `registry_name`, or else `local.roster/NAME`"),
        ("version" = String, Path, description = "An exact version, or `latest` for the approved pin"),
    ),
    responses(
        (status = 200, description = "Its `server.json` under `server`, and its dates and tool permissions under `_meta`", body = Object),
        (status = 304),
        (status = 404),
    ),
)]
async fn get_catalogue_version(
    visitor: Visitor,
    Named(name, version): Named,
    reader: Reader,
) -> Result<Response> {
    let catalogue = visitor.catalogue().await?;
    let row = catalogue
        .versions(&name)
        .iter()
        .find(|row| row.is(&version));
    reader.json(&row.ok_or_else(|| not_listed("that name and version"))?.json)
}

fn page<'a>(rows: &[&'a Row], next_cursor: Option<String>) -> CataloguePage<'a> {
    CataloguePage {
        servers: rows.iter().map(|row| &*row.json).collect(),
        metadata: Metadata {
            count: rows.len(),
            next_cursor,
        },
    }
}

/// The same for what is blocked or private as for what never existed.
fn not_listed(what: &str) -> Refusal {
    Refusal::not_found(format!(
        "no approved server has {what}; GET /v0.1/servers lists them"
    ))
}

impl FromRequestParts<Shared> for Named {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        let extract::Path(mut path) =
            extract::Path::<HashMap<String, String>>::from_request_parts(parts, registry)
                .await
                .map_err(|rejection| Refusal::malformed("path", rejection.body_text()))?;
        let name = ["name", "rest"].iter().filter_map(|key| path.remove(*key));
        let name = Vec::from_iter(name).join("/");
        Ok(Self(name, path.remove("version").unwrap_or_default()))
    }
}
