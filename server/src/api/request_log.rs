//! Logs one line for each request that says anything.

use axum::http::StatusCode;

use super::{problem::Logged, surround::Call};

/// Logs the route's pattern, never the URL, which holds leases and whatever people paste by mistake.
pub fn record(call: &Call, status: StatusCode, refusal: Option<&Logged>) {
    let route = call.route();
    let is_routine = match route {
        Some("/healthz" | "/readyz" | "/metrics") => true,
        // Each machine would add one a minute.
        Some("/v1/sync") => status == StatusCode::NOT_MODIFIED,
        // It follows the sync that named it, which has a line.
        Some("/v1/blobs/{sha256}") => status.is_success(),
        _ => false,
    };
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                method = %call.method,
                route,
                status = status.as_u16(),
                ms = call.started.elapsed().as_millis() as u64,
                peer = call.peer.map(|peer| tracing::field::display(peer.0)),
                token_id = call.caller.actor().and_then(|actor| actor.token_id.as_deref()),
                problem = refusal.map(|refusal| refusal.kind),
                cause = refusal.and_then(|refusal| refusal.cause.as_deref()),
                "request"
            )
        };
    }
    if status.is_server_error() {
        log!(error);
    } else if !is_routine {
        log!(info);
    }
}
