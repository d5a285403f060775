//! What happens around every request. It is one layer, since axum copies each inner layer for every request.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::Method,
    middleware::Next,
    response::Response,
};

use super::{
    Shared,
    extract::Caller,
    forwarded,
    metrics::{self, LongPoll},
    problem::Logged,
    refused_writes::{self, Ration},
    request_log,
};
use crate::listener::Peer;

/// What is kept of a request while its handler runs.
pub struct Call {
    pub started: Instant,
    pub method: Method,
    route: Option<MatchedPath>,
    pub peer: Option<Peer>,
    pub caller: Caller,
}

/// Names the request's sender, and then audits, logs and counts its answer.
pub async fn surround(
    State((registry, ration)): State<(Shared, Arc<Ration>)>,
    mut request: Request,
    next: Next,
) -> Response {
    forwarded::resolve(&mut request, &registry.trusted_proxies);
    let call = Call::begin(&mut request);
    let long_poll = LongPoll::open(&call, request.uri());
    let write = refused_writes::target(&call, request.uri());
    let response = next.run(request).await;

    let (status, refusal) = (response.status(), response.extensions().get::<Logged>());
    if let Some((target, refusal)) = write.zip(refusal) {
        let record = refused_writes::record(&registry, &ration, &call, &target, status, refusal);
        // Boxed, or every long poll would hold room for a query.
        Box::pin(record).await;
    }
    request_log::record(&call, status, refusal);
    metrics::count(&call, status, long_poll);
    response
}

impl Call {
    /// The route's pattern, if one matched.
    pub fn route(&self) -> Option<&str> {
        self.route.as_ref().map(MatchedPath::as_str)
    }

    fn begin(request: &mut Request) -> Self {
        let caller = Caller::unknown(request.extensions_mut().remove());
        request.extensions_mut().insert(caller.clone());
        Self {
            started: Instant::now(),
            method: request.method().clone(),
            route: request.extensions().get().cloned(),
            peer: request.extensions().get().copied(),
            caller,
        }
    }
}
