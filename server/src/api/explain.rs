//! What the policy in force would decide for someone, and why.

use axum::{extract::State, response::Response};
use mcp_roster_policy::{ServerName, Subject};
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::{Bearer, Query},
    problem::{Refusal, Result},
};
use crate::{auth::Auditor, clock, tasks::blocking};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(explain))
}

/// Explain a decision
///
/// Whether a device with that user and those groups gets a server or a tool, the rule that decides,
/// and the rules that it beats. The dependencies of a server with no lock are known only to machines.
#[utoipa::path(
    get, path = "/v1/explain", tag = "Policy", security(("auditor" = [])),
    params(
        ("server" = String, Query, description = "The server's name"),
        ("tool" = Option<String>, Query, description = "One of its tools"),
        ("user" = Option<String>, Query, description = "The device's user"),
        ("group" = Option<Vec<String>>, Query, description = "One of its groups; repeat it for each"),
        ("device" = Option<String>, Query, description = "Its id, so that its own exceptions count"),
    ),
    responses(
        (status = 200, description = "The decision", content((ref("#/components/schemas/Explanation") = "application/json"))),
        (status = 304),
        (status = 404),
    ),
)]
async fn explain(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(pairs): Query<Vec<(String, String)>>,
    reader: Reader,
) -> Result<Response> {
    let (mut server, mut tool, mut subject) = (None, None, Subject::default());
    for (key, value) in pairs {
        match key.as_str() {
            "server" => server = Some(value),
            "tool" => tool = Some(value),
            "user" => subject.user = Some(value),
            "group" => subject.groups.push(value),
            "device" => subject.device = Some(value),
            _ => {
                return Err(Refusal::malformed(
                    "query",
                    format_args!("unknown key `{key}`"),
                ));
            }
        }
    }
    let server = server.ok_or_else(|| Refusal::malformed("query", "`server` is missing"))?;
    let name: ServerName = server
        .parse()
        .map_err(|error| Refusal::malformed("query", error))?;
    let current = registry.distributor.latest().await?;
    if !current.policy.servers.contains_key(&name) {
        return Err(Refusal::no_such_server(&name));
    }
    let edition = registry.distributor.press.edition(&current).await?.clone();
    blocking(move || {
        let (policy, tool) = (&current.policy, tool.as_deref());
        let mut explanation =
            policy.explain(&edition.directory, &subject, &name, tool, clock::now());
        explanation.revision = current.head.revision;
        reader.json(&explanation)
    })
    .await
}
