//! Logs one line for each request.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};

use super::{extract::Caller, problem::Logged};
use crate::listener::Peer;

/// Logs the route's pattern, never the URL, which holds leases and whatever people paste by mistake.
pub async fn record(mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let peer = request.extensions().get::<Peer>().copied();
    let caller = Caller::default();
    request.extensions_mut().insert(caller.clone());
    let response = next.run(request).await;

    let route = route.as_ref().map(MatchedPath::as_str);
    let is_probe = matches!(route, Some("/healthz" | "/readyz" | "/metrics"));
    let refusal = response.extensions().get::<Logged>();
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                %method,
                route,
                status = response.status().as_u16(),
                ms = started.elapsed().as_millis() as u64,
                peer = peer.map(|peer| tracing::field::display(peer.0)),
                token_id = caller.actor().and_then(|actor| actor.token_id.as_deref()),
                problem = refusal.map(|refusal| refusal.kind),
                cause = refusal.and_then(|refusal| refusal.cause.as_deref()),
                "request"
            )
        };
    }
    if response.status().is_server_error() {
        log!(error);
    } else if !is_probe {
        log!(info);
    }
    response
}
