//! The audit log.

use axum::{extract::State, response::Response};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::Reader,
    extract::{Bearer, Query},
    page::{Page, Paging},
    problem::{Refusal, Result},
};
use crate::{auth::Auditor, clock, store::AuditRecord, tasks::blocking};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit))
}

/// One write.
#[derive(Serialize, ToSchema)]
struct AuditRow {
    /// Its place in the log. Ids have no gaps.
    id: u64,
    #[schema(format = DateTime)]
    at: String,
    /// The person who did it.
    actor: String,
    /// The id of the token that they used. It is null on the registry's own command line.
    token_id: Option<String>,
    /// `policy.replace`, `policy.restore`, `server.put`, `server.delete`, `invite.create`,
    /// `device.enroll` or `token.create`.
    action: String,
    /// `policy`, a server's name, or the id of what was made.
    target: String,
    /// The revision that it made.
    revision: Option<u64>,
    /// The parts that changed, as they were. A server that did not exist is null.
    #[schema(value_type = Option<Object>)]
    before: Box<RawValue>,
    /// The same parts, as they became.
    #[schema(value_type = Object)]
    after: Box<RawValue>,
}

/// Read the audit log
///
/// Newest first. A page of large changes may hold fewer items than `limit`.
#[utoipa::path(
    get, path = "/v1/audit", tag = "History", security(("auditor" = [])), params(Paging),
    responses((status = 200, description = "A page", body = inline(Page<AuditRow>)), (status = 304)),
)]
async fn list_audit(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
    reader: Reader,
) -> Result<Response> {
    let before = paging.cursor()?.unwrap_or(u64::MAX);
    let records = registry.store.audit(before, paging.limit()?).await?;
    blocking(move || {
        let items = records.into_iter().map(row).collect::<Result<_>>()?;
        reader.json(&Page::counting_down(items, |item| item.id))
    })
    .await
}

fn row(AuditRecord { id, event }: AuditRecord) -> Result<AuditRow> {
    let json = |text| RawValue::from_string(text).map_err(Refusal::internal);
    Ok(AuditRow {
        id,
        at: clock::rfc3339(event.at),
        actor: event.actor,
        token_id: event.token_id,
        action: event.action,
        target: event.target,
        revision: event.revision,
        before: json(event.before)?,
        after: json(event.after)?,
    })
}
