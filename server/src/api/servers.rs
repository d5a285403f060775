//! The policy's servers, one at a time.

use axum::{extract::State, response::Response};
use mcp_roster_policy::{Part, Policy, Server, ServerName, limits, wire::Published};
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
    Routes::new().routes(routes!(list_servers)).routes(routes!(
        get_server,
        put_server,
        delete_server
    ))
}

/// A server with its name.
#[derive(Serialize, ToSchema)]
struct NamedServer {
    #[schema(schema_with = name_schema)]
    name: ServerName,
    #[schema(schema_with = server_schema)]
    server: Server,
}

/// List the servers
///
/// In the order of their names.
#[utoipa::path(
    get, path = "/v1/servers", tag = "Policy", security(("auditor" = [])), params(Paging),
    responses((status = 200, description = "A page", body = inline(Page<NamedServer>)), (status = 304)),
)]
async fn list_servers(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let (after, limit) = (paging.cursor()?, paging.limit()?);
    let current = registry.distributor.latest().await?;
    blocking(move || reader.json(&page(&current.policy, after, limit))).await
}

/// Read one server
///
/// Its `ETag` is the revision that last changed this entry.
#[utoipa::path(
    get, path = "/v1/servers/{name}", tag = "Policy", security(("auditor" = [])),
    params(("name" = String, Path, description = "The server's name", pattern = "^[a-z0-9][a-z0-9-]{0,31}$")),
    responses(
        (status = 200, description = "Its entry", content(
            (ref("#/components/schemas/Server") = "application/json"),
            (ref("#/components/schemas/Server") = "application/yaml"),
        )),
        (status = 304),
        (status = 404),
    ),
)]
async fn get_server(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(name): Path<ServerName>,
    reader: Reader,
) -> Result<Response> {
    let current = registry.distributor.latest().await?;
    let form = registry
        .store
        .form(&Part::Server(name.clone()), current.head.revision)
        .await?;
    let found = form.zip(current.policy.servers.get(&name));
    let (form, server) = found.ok_or_else(|| Refusal::no_such_server(&name))?;
    reader.document(form.added_in, &as_written(server))
}

/// Add or replace one server
///
/// `If-Match` takes the entry's own `ETag`, so changes to other servers do not get in the way.
/// `If-None-Match: *` refuses to replace one. If its pin is unchanged, it keeps its lock.
#[utoipa::path(
    put, path = "/v1/servers/{name}", tag = "Policy", security(("publisher" = [])),
    params(("name" = String, Path, description = "The server's name", pattern = "^[a-z0-9][a-z0-9-]{0,31}$")),
    request_body(content(
        (ref("#/components/schemas/Server") = "application/json"),
        (ref("#/components/schemas/Server") = "application/yaml"),
    )),
    responses((status = 200, description = "It is in force", body = Published), (status = 202), (status = 412)),
)]
async fn put_server(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(name): Path<ServerName>,
    precondition: Precondition,
    document: Document<{ limits::REQUEST_BYTES }>,
) -> Result<Outcome> {
    let read = move |bytes: &[u8], syntax| {
        Server::read(&name, bytes, syntax).map(|server| Edit::PutServer(name, Box::new(server)))
    };
    publish(
        registry,
        publisher,
        document.read(read).await?,
        precondition,
    )
    .await
}

/// Remove one server
///
/// Its grants and denies in profiles go with it. Removing it again succeeds and makes no revision. A name that the policy never had is 404.
#[utoipa::path(
    delete, path = "/v1/servers/{name}", tag = "Policy", security(("publisher" = [])),
    params(("name" = String, Path, description = "The server's name", pattern = "^[a-z0-9][a-z0-9-]{0,31}$")),
    responses((status = 200, description = "It is gone", body = Published), (status = 404), (status = 412)),
)]
async fn delete_server(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(name): Path<ServerName>,
    precondition: Precondition,
) -> Result<Outcome> {
    publish(registry, publisher, Edit::DeleteServer(name), precondition).await
}

fn page(policy: &Policy, after: Option<ServerName>, limit: usize) -> Page<NamedServer> {
    Page::of_map(&policy.servers, after, limit, |name, server| NamedServer {
        name: name.clone(),
        server: as_written(server),
    })
}

/// The entry without its lock's digest, which no document holds.
fn as_written(server: &Server) -> Server {
    let mut server = server.clone();
    server.launch.lock = None;
    server
}

fn name_schema() -> Ref {
    Ref::from_schema_name("ServerName")
}

fn server_schema() -> Ref {
    Ref::from_schema_name("Server")
}
