//! The policy in the forms that other programs read.

use axum::response::Response;
use mcp_roster_policy::export::{Export, Format, Options};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes,
    catalogue::Visitor,
    conditional::Reader,
    extract::{Path, Query},
    problem::{Refusal, Result},
};
use crate::{
    catalogue::{self, Readership},
    tasks::blocking,
};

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
    /// For `allowed-tools`, `q-registry` and `egress`: profiles separated by commas, to list only what someone in them is granted.
    profile: Option<String>,
    /// Answer an `Export`: the file, where it goes, and what it cannot admit.
    #[serde(default)]
    details: bool,
}

/// Export the policy
///
/// The policy as a YAML file without its locks, a host's managed settings, which admit only the shim and the router, the list of tools for a
/// headless run, the registry file of Amazon Q and Kiro, or the hosts for a firewall. The body is the file itself. Read the notes that
/// `details` adds before deploying it. Under `public_catalog`, `q-registry` with no option needs no token.
#[utoipa::path(
    get, path = "/v1/export/{format}", tag = "Policy", security(("auditor" = []), ()),
    params(
        ("format" = String, Path, description = "`policy`, `claude-code`, `copilot`, `copilot-hooks`, `codex`, `gemini`, `allowed-tools`, `q-registry`, `egress` or `egress-squid`"),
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
    visitor: Visitor,
    Path(format): Path<String>,
    Query(wish): Query<Wish>,
    reader: Reader,
) -> Result<Response> {
    if visitor.readership == Readership::Public {
        let options = [&wish.system, &wish.host, &wish.router, &wish.profile];
        if format != "q-registry" || wish.details || options.iter().any(|it| it.is_some()) {
            return Err(Visitor::refusal());
        }
        let (digest, file) = visitor.catalogue().await?.q_registry.clone();
        return Ok(reader.tagged("application/json", digest, file));
    }
    let format = format.parse::<Format>();
    let format = format.map_err(|error| Refusal::not_found(error.to_string()))?;
    if format.heeds_blocks() {
        catalogue::check_recovered(&visitor.snapshot)?;
    }
    let mut options = Options::default();
    (options.system, options.host, options.router) = (wish.system, wish.host, wish.router);
    options.profile = wish.profile;
    let (current, press) = (visitor.snapshot, &visitor.registry.distributor.press);
    let edition = press.edition(&current).await?.clone();
    blocking(move || {
        let export = (current.policy).export_under(&edition.directory, format, &options);
        let export = export.map_err(|error| Refusal::malformed("query", error))?;
        if wish.details {
            reader.json(&export)
        } else {
            Ok(reader.file(&export.media_type, export.content.into()))
        }
    })
    .await
}
