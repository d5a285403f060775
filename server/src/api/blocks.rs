//! Blocks, which stop a package, an image or an address everywhere.

use std::sync::Arc;

use axum::{Json, extract::State, response::Response};
use mcp_roster_policy::{
    Block, Blocks,
    wire::{BlockOutcome, BlockRecord, BlockRequest, Published, StoppedPin},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::Reader,
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    policy::publish,
    problem::{Refusal, Result},
};
use crate::{
    auth::{Auditor, Publisher},
    clock,
    publishing::{Edit, Outcome, Precondition},
    tasks::blocking,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_blocks, add_block))
        .routes(routes!(lift_block))
}

// A misspelt `dry_run` must not block for real.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Rehearsal {
    /// Change nothing, and answer what the block would stop.
    dry_run: Option<bool>,
}

/// List the blocks
///
/// Those in force, in the order of their ids.
#[utoipa::path(
    get, path = "/v1/blocks", tag = "Policy", security(("auditor" = [])), params(Paging),
    responses((status = 200, description = "A page", body = inline(Page<BlockRecord>)), (status = 304)),
)]
async fn list_blocks(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let (after, limit) = (paging.cursor::<String>()?, paging.limit()?);
    let after = after.unwrap_or_default().replace('\0', "");
    let found = registry.store.blocks(&after, limit + 1).await?;
    let last = found.get(limit).and(found.get(limit - 1));
    let next_cursor = last.map(|(block, _)| block.id());
    let items = found.into_iter().take(limit).map(|(block, made)| {
        let mut record = BlockRecord::from(&block);
        (record.revision, record.author) = (made.revision, made.author);
        record.created_at = clock::rfc3339(made.created_at);
        record
    });
    let items = items.collect();
    reader.json(&Page { items, next_cursor })
}

/// Block a package, an image or an address
///
/// It applies at once, in audit mode too, and neither a published policy nor a rollback lifts it.
/// Blocking the same thing again replaces the reason. The answer lists the pins that it stops.
#[utoipa::path(
    post, path = "/v1/blocks", tag = "Policy", security(("publisher" = [])), params(Rehearsal),
    request_body = BlockRequest,
    responses((status = 200, description = "It is in force, unless this was a dry run", body = BlockOutcome)),
)]
async fn add_block(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Query(Rehearsal { dry_run }): Query<Rehearsal>,
    Object(request): Object<BlockRequest>,
) -> Result<Json<BlockOutcome>> {
    let block = Block::try_from(&request).map_err(|fault| Refusal::invalid("the block", fault))?;
    let mut outcome = BlockOutcome::default();
    (outcome.id, outcome.blocked) = (block.id(), block.to_string());
    outcome.dry_run = dry_run.unwrap_or(false);
    let mut published = None;
    if !outcome.dry_run {
        let edit = Edit::AddBlock(block.clone());
        let answer = publish(registry.clone(), publisher, edit, Precondition::default()).await?;
        let Outcome::Published(revision) = answer else {
            return Err(Refusal::internal("a block was held for approval"));
        };
        published = Some(revision);
    }
    let current = registry.distributor.latest().await?;
    outcome.revision = published.unwrap_or(current.head.revision);
    let locked = registry.distributor.press.locked(&current).await?;
    Ok(Json(
        blocking(move || {
            let unlocked = current.policy.may_hide(&block).into_iter();
            outcome.unlocked = unlocked.map(ToString::to_string).collect();
            let contents = |digest| locked.get(&digest).map(Arc::as_ref);
            let hits = current.policy.hits(&Blocks::from_iter([block]), contents);
            outcome.stops = Vec::from_iter(hits.into_iter().map(|(server, version, hit)| {
                let mut pin = StoppedPin::default();
                (pin.server, pin.version, pin.found) = (server.to_string(), version, hit.found);
                pin
            }));
            outcome
        })
        .await,
    ))
}

/// Lift a block
///
/// Lifting it again succeeds and makes no revision. An id that never was is 404.
#[utoipa::path(
    delete, path = "/v1/blocks/{id}", tag = "Policy", security(("publisher" = [])),
    params(("id" = String, Path, description = "The block's id")),
    responses((status = 200, description = "It is lifted", body = Published), (status = 202), (status = 404), (status = 412)),
)]
async fn lift_block(
    Bearer(publisher): Bearer<Publisher>,
    State(registry): State<Shared>,
    Path(id): Path<String>,
    precondition: Precondition,
) -> Result<Outcome> {
    if id.len() > 64 || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Refusal::malformed("path", "this is not a block's id"));
    }
    publish(registry, publisher, Edit::RemoveBlock(id), precondition).await
}
