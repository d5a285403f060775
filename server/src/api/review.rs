//! The queries of a security review, each at a route of its own.

use axum::{
    extract::State,
    http::{HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use mcp_roster_policy::review::Answer;
use utoipa_axum::routes;

use super::{
    Registry, Routes, Shared,
    conditional::Reader,
    extract::{Bearer, Query},
    problem::{Refusal, Result},
};
use crate::{
    auth::Auditor,
    review::{self, ReviewError, Wish},
    tasks::blocking,
};

macro_rules! queries {
    ($($(#[doc = $doc:tt])* $name:ident at $path:tt;)*) => {
        pub fn routes() -> Routes {
            Routes::new()$(.routes(routes!($name)))*.routes(routes!(report))
        }

        $(
            $(#[doc = $doc])*
            #[utoipa::path(
                get, path = $path, tag = "Review", security(("auditor" = [])), params(Wish),
                responses(
                    (status = 200, description = "The answer", content((Answer = "application/json"), (String = "text/csv"))),
                    (status = 304),
                ),
            )]
            async fn $name(
                _: Bearer<Auditor>,
                State(registry): State<Shared>,
                Query(wish): Query<Wish>,
                reader: Reader,
            ) -> Result<Response> {
                answer(&registry, &review::$name::QUERY, wish, reader).await
            }
        )*
    };
}

queries! {
    /// Outside services that agents can reach
    ///
    /// A row for each service, server and access, with who has it. `status` tells approved ones from those
    /// that were only observed. A server that declares nothing has the service `unknown`.
    reach at "/v1/review/reach";
    /// Who may use it, and who did
    ///
    /// A row for each device and server, given a `server`, `tool`, `package`, `user` or `device`.
    /// Without any of those, a row for each server. A date as `at` asks about that day alone.
    who at "/v1/review/who";
    /// Unapproved servers
    ///
    /// Each that is configured or has run outside a shim, on which machine, and since when.
    shadow at "/v1/review/shadow";
    /// Machines that are out of step
    ///
    /// Those that are behind, refusing policy, silent or off the pin. `totals` says whether the
    /// last revocation has reached them all.
    drift at "/v1/review/drift";
    /// Grants that nobody uses
    ///
    /// The tools that a profile or an exception grants, and that none of its devices has called.
    unused at "/v1/review/unused";
    /// Private data, untrusted content and outbound reach together
    ///
    /// A row for each set of servers that combines all three, with who has it and the fewest to remove.
    trifecta at "/v1/review/trifecta";
    /// Tokens of tool definitions
    ///
    /// What each profile loads, counted from the locks. `findings` is how many loads exceed `max_tokens`.
    budget at "/v1/review/budget";
    /// How permissions changed
    ///
    /// Each change, newest first, with its author and approvers. Given a `server` or an `at`, the first rows
    /// say what was in force.
    history at "/v1/review/history";
}

/// The whole review as one page
///
/// A self-contained HTML file with every query's answer, the revision, and the last place in the audit chain.
/// It takes `profile`, `group`, `user`, `device`, `at`, `since`, `by`, `max_tokens` and `limit`.
#[utoipa::path(
    get, path = "/v1/review/report", tag = "Review", security(("auditor" = [])), params(Wish),
    responses((status = 200, description = "The report", content_type = "text/html", body = String)),
)]
async fn report(
    Bearer(auditor): Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(wish): Query<Wish>,
) -> Result<Response> {
    let (address, person) = (
        registry.public_url.to_string(),
        auditor.actor().person.clone(),
    );
    let page = registry.reviewer.report(wish, address, person).await?;
    let headers = [
        (
            header::CONTENT_SECURITY_POLICY,
            review::report::CONTENT_SECURITY_POLICY,
        ),
        (
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"review.html\"",
        ),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Html(page)).into_response())
}

async fn answer(
    registry: &Registry,
    query: &review::Query,
    mut wish: Wish,
    reader: Reader,
) -> Result<Response> {
    match wish.format.as_deref().map(str::to_lowercase).as_deref() {
        None | Some("" | "json") => {
            let answer = registry.reviewer.ask(query, wish).await?;
            blocking(move || reader.json(&answer)).await
        }
        Some("csv") => {
            // A sheet has no place for a cursor, so it is never cut short unasked.
            wish.limit.get_or_insert(usize::MAX);
            let answer = registry.reviewer.ask(query, wish).await?;
            let sheet =
                blocking(move || reader.file("text/csv; charset=utf-8", answer.csv().into()));
            let mut response = sheet.await;
            let name = format!("attachment; filename=\"{}.csv\"", query.name);
            let name = HeaderValue::try_from(name).map_err(Refusal::internal)?;
            response
                .headers_mut()
                .insert(header::CONTENT_DISPOSITION, name);
            Ok(response)
        }
        Some(_) => Err(Refusal::malformed("query", "`format` is `json` or `csv`")),
    }
}

impl From<ReviewError> for Refusal {
    fn from(error: ReviewError) -> Self {
        match error {
            ReviewError::Malformed(fault) => {
                Self::new(StatusCode::BAD_REQUEST, "malformed-request", fault)
            }
            ReviewError::Store(error) => error.into(),
        }
    }
}
