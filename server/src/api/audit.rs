//! The audit log.

use axum::{extract::State, http::StatusCode, response::Response};
use mcp_roster_policy::{AuditMark, AuditRow};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::{Bearer, Query},
    page::{Page, Paging},
    problem::{Refusal, Result},
};
use crate::{auth::Auditor, store::AuditStart, tasks::blocking};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit))
}

/// Where a log collector goes on from.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Collecting {
    /// Answer the rows after this place, oldest first: 0 to begin with, then the last `next_cursor`.
    after: Option<String>,
}

/// Read the audit log
///
/// Newest first. A page of large changes may hold fewer items than `limit`.
///
/// With `after`, it is oldest first and `next_cursor` is never null: an empty page means that
/// there is nothing new yet. A place that the log no longer holds, as after a restore, gets 409.
#[utoipa::path(
    get, path = "/v1/audit", tag = "History", security(("auditor" = [])), params(Paging, Collecting),
    responses((status = 200, description = "A page", body = inline(Page<AuditRow>)), (status = 304), (status = 409)),
)]
async fn list_audit(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    Query(collecting): Query<Collecting>,
    reader: Reader,
) -> Result<Response> {
    let page = match collecting.after {
        Some(after) => collect(&registry, &after, &paging).await?,
        None => {
            let start = AuditStart::Below(paging.cursor()?.unwrap_or(u64::MAX));
            let rows = registry.store.audit(start, paging.limit()?).await?;
            Page::counting_down(rows, |row| row.id)
        }
    };
    blocking(move || reader.json(&page)).await
}

async fn collect(registry: &Shared, after: &str, paging: &Paging) -> Result<Page<AuditRow>> {
    let after: AuditMark = match paging.cursor()? {
        Some(cursor) => cursor,
        None => after
            .parse()
            .map_err(|fault| Refusal::malformed("query", fault))?,
    };
    let hash = registry.store.audit_hash(after.id()).await?;
    if after.id() > 0 && !hash.is_some_and(|hash| after.fits(&hash)) {
        let detail = format!(
            "the audit log does not hold row {} as you saw it, so the database was restored or \
             altered; read it again from `after=0`",
            after.id()
        );
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            "audit-log-differs",
            detail,
        ));
    }
    let start = AuditStart::Above(after.id());
    let items = registry.store.audit(start, paging.limit()?).await?;
    Ok(Page {
        next_cursor: Some(items.last().map_or(after, AuditMark::of).to_string()),
        items,
    })
}
