//! Counts requests, and serves the metrics.

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use mcp_roster_policy::Digest;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::NO_STORE,
    problem::{Refusal, Result},
    surround::Call,
};
use crate::metrics::METRICS;

const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
const OTHER: &str = "other";

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_metrics))
}

/// Counts each request under its route's pattern.
pub fn count(call: &Call, status: StatusCode, long_poll: Option<LongPoll>) {
    let method = METHODS.into_iter().find(|known| call.method == *known);
    let (method, route) = (method.unwrap_or(OTHER), call.route().unwrap_or(OTHER));
    let labels = [method, route, status.as_str()];
    METRICS.requests.with_label_values(&labels).inc();
    if long_poll.is_none() {
        let latency = METRICS.latency.with_label_values(&[method, route]);
        latency.observe(call.started.elapsed().as_secs_f64());
    }
}

/// Read this replica's metrics
///
/// They hold counts and times, and no names. If the registry runs with `--metrics-token`, send
/// that as the bearer token.
#[utoipa::path(
    get, path = "/metrics", tag = "Operations",
    responses(
        (status = 200, description = "Prometheus's text format", body = String, content_type = "text/plain"),
        (status = 401, description = "The registry has a metrics token, and it was not sent"),
    ),
)]
async fn get_metrics(State(registry): State<Shared>, headers: HeaderMap) -> Result<Response> {
    // Not a token from the database, whose outage is what these must be able to report.
    let offered = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .map(|(_, token)| Digest::of(token.trim()));
    if registry.metrics_token.is_some() && offered != registry.metrics_token {
        let detail = "this route needs the registry's --metrics-token; send it as `Authorization: Bearer TOKEN`";
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            "missing-token",
            detail,
        ));
    }
    let head = registry.store.head().await;
    METRICS.database_up.set(head.is_ok().into());
    if let Ok(head) = head {
        METRICS.revision.set(head.revision.cast_signed());
        METRICS.suspended.set(head.suspended_ms.is_some().into());
    }
    for (which, expiry) in ["server", "ca"]
        .iter()
        .zip(registry.certificates.expiries())
    {
        if let Some(expiry) = expiry {
            let gauge = METRICS.expiry.with_label_values(&[which]);
            gauge.set(expiry.cast_signed());
        }
    }
    let text = METRICS.render().map_err(Refusal::internal)?;
    let format = [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)];
    Ok((NO_STORE, format, text).into_response())
}

/// Counted for as long as it lives, however the request ends.
pub struct LongPoll;

impl LongPoll {
    /// None unless the request is a sync that would wait.
    pub fn open(call: &Call, uri: &Uri) -> Option<Self> {
        let query = uri.query().filter(|_| call.route() == Some("/v1/sync"))?;
        let wait = query.split('&').find_map(|pair| pair.strip_prefix("wait="));
        (wait? != "0").then(|| {
            METRICS.long_polls.inc();
            Self
        })
    }
}

impl Drop for LongPoll {
    fn drop(&mut self) {
        METRICS.long_polls.dec();
    }
}
