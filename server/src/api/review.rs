//! The queries of a security review, each at a route of its own.

use axum::{
    extract::State,
    http::{HeaderValue, header},
    response::Response,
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
            Routes::new()$(.routes(routes!($name)))*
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
            ReviewError::Malformed(fault) => Self::malformed("query", fault),
            ReviewError::Store(error) => error.into(),
        }
    }
}
