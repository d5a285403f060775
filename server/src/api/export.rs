//! The policy in the forms that other programs read.

use axum::{extract::State, response::Response};
use mcp_roster_policy::export::{Export, Format, Options};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::{Bearer, Path, Query},
    problem::{Refusal, Result},
};
use crate::{auth::Auditor, tasks::blocking};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_export))
}

// A misspelt option would otherwise give a file for the wrong machines.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Wish {
    /// For a host's settings: `linux` (the default), `macos` or `windows`.
    system: Option<String>,
    /// For `allowed-tools`: `claude-code` (the default), `codex`, `copilot`, `gemini` or `opencode`.
    host: Option<String>,
    /// For `gemini`: `all` or `discover`, to define the router in place of the servers.
    router: Option<String>,
    /// For `allowed-tools`: profiles separated by commas, to list only what someone in them is granted.
    profile: Option<String>,
    /// Answer an `Export`: the file, where it goes, and what it cannot admit.
    #[serde(default)]
    details: bool,
}

/// Export the policy
///
/// The policy as a YAML file without its locks, a host's managed settings, which admit only the shim and the router, or the list of tools for a
/// headless run. The body is the file itself. Read the notes that `details` adds before deploying it.
#[utoipa::path(
    get, path = "/v1/export/{format}", tag = "Policy", security(("auditor" = [])),
    params(
        ("format" = String, Path, description = "`policy`, `claude-code`, `copilot`, `copilot-hooks`, `codex`, `gemini` or `allowed-tools`"),
        Wish,
    ),
    responses(
        (status = 200, description = "The file, or with `details` an `Export`", content(
            (Export = "application/json"),
            (String = "application/toml"),
            (String = "application/yaml"),
            (String = "text/plain"),
        )),
        (status = 304),
        (status = 404),
    ),
)]
async fn get_export(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Path(format): Path<String>,
    Query(wish): Query<Wish>,
    reader: Reader,
) -> Result<Response> {
    let format = format.parse::<Format>();
    let format = format.map_err(|error| Refusal::not_found(error.to_string()))?;
    let mut options = Options::default();
    (options.system, options.host, options.router) = (wish.system, wish.host, wish.router);
    options.profile = wish.profile;
    let current = registry.distributor.latest().await?;
    blocking(move || {
        let export = current.policy.export(format, &options);
        let export = export.map_err(|error| Refusal::malformed("query", error))?;
        if wish.details {
            reader.json(&export)
        } else {
            Ok(reader.file(&export.media_type, export.content.into()))
        }
    })
    .await
}
