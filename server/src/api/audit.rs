//! The audit log.

use std::collections::BTreeMap;

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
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
use crate::{
    auth::Auditor,
    review::Trail,
    store::{AuditFilter, AuditStart},
    tasks::blocking,
};

/// The parameters that are not filters.
const OTHERS: [&str; 4] = ["after", "cursor", "limit", "format"];
/// A sheet is made in memory, and is never cut short unasked.
const LONGEST_SHEET: usize = 100_000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit))
}

/// Where a log collector goes on from, and the form of the answer.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Collecting {
    /// Answer the rows after this place, oldest first: 0 to begin with, then the last `next_cursor`.
    after: Option<String>,
    /// `json`, the default, or `csv`. A sheet is newest first, has no `before` or `after`, and without a
    /// `limit` has every row, up to 100,000.
    format: Option<String>,
}

/// Read the audit log
///
/// Newest first. A page of large changes may hold fewer items than `limit`.
///
/// With `after`, it is oldest first and `next_cursor` is never null: an empty page means that
/// there is nothing new yet. A place that the log no longer holds, as after a restore, gets 409.
#[utoipa::path(
    get, path = "/v1/audit", tag = "History", security(("auditor" = [])), params(Paging, Collecting, Trail),
    responses(
        (status = 200, description = "A page", content((inline(Page<AuditRow>) = "application/json"), (String = "text/csv"))),
        (status = 304), (status = 409),
    ),
)]
async fn list_audit(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    Query(collecting): Query<Collecting>,
    Query(trail): Query<Trail>,
    Query(given): Query<BTreeMap<String, String>>,
    reader: Reader,
) -> Result<Response> {
    // A filter that went unheeded would give the answer to another question.
    let is_known = |name: &str| Trail::NAMES.contains(&name) || OTHERS.contains(&name);
    if let Some(name) = given.keys().find(|name| !is_known(name)) {
        let taken = Trail::NAMES.join(", ");
        let fault = format_args!("the audit log takes the filters {taken}, and not `{name}`");
        return Err(Refusal::malformed("query", fault));
    }
    let filter = trail.filter()?;
    match collecting.format.map(|it| it.to_lowercase()).as_deref() {
        None | Some("" | "json") => {}
        Some("csv") if collecting.after.is_none() => {
            return sheet(&registry, &filter, &paging, reader).await;
        }
        Some(_) => {
            let fault = "`format` is `json`, or else `csv` without `after`";
            return Err(Refusal::malformed("query", fault));
        }
    }
    let page = match collecting.after {
        Some(after) => collect(&registry, &filter, &after, &paging).await?,
        None => {
            let start = AuditStart::Below(paging.cursor()?.unwrap_or(u64::MAX));
            let rows = registry
                .store
                .audit_of(&filter, start, paging.limit()?)
                .await?;
            Page::counting_down(rows, |row| row.id)
        }
    };
    blocking(move || reader.json(&page)).await
}

async fn sheet(
    registry: &Shared,
    filter: &AuditFilter,
    paging: &Paging,
    reader: Reader,
) -> Result<Response> {
    let below = paging.cursor()?.unwrap_or(u64::MAX);
    let limit = if paging.has_limit() {
        paging.limit()?
    } else {
        LONGEST_SHEET + 1
    };
    let lines = registry.store.audit_lines(filter, below, limit).await?;
    if lines.len() > LONGEST_SHEET {
        let fault = format_args!(
            "it would have more than {LONGEST_SHEET} rows; narrow it with `since` and `at`"
        );
        return Err(Refusal::invalid("the sheet", fault));
    }
    let sheet =
        blocking(move || reader.file("text/csv; charset=utf-8", Trail::sheet(&lines).into()));
    let name = [(
        header::CONTENT_DISPOSITION,
        "attachment; filename=\"audit.csv\"",
    )];
    Ok((name, sheet.await).into_response())
}

async fn collect(
    registry: &Shared,
    filter: &AuditFilter,
    after: &str,
    paging: &Paging,
) -> Result<Page<AuditRow>> {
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
    let items = registry
        .store
        .audit_of(filter, start, paging.limit()?)
        .await?;
    Ok(Page {
        next_cursor: Some(items.last().map_or(after, AuditMark::of).to_string()),
        items,
    })
}
