//! Puts each refused write into the audit log.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use axum::http::{StatusCode, Uri};
use serde_json::json;

use super::{
    Registry,
    problem::{Logged, SUSPENDED},
    surround::Call,
};
use crate::{
    auth::Actor,
    clock,
    store::{self, AuditEvent, Store},
};

/// Rows a minute for each token, and for all callers without one together. The log is never
/// pruned, so no caller may fill it.
const PER_MINUTE: u32 = 60;
const STRANGER: &str = "(not signed in)";
/// Routes that take a body and change nothing.
const QUESTIONS: [&str; 2] = ["/v1/policy/plan", "/console/approve/preview"];
/// Any device may call it, and the log is never pruned.
const REPORTS: &str = "/v1/reports";
/// Longer than any name or id, and shorter than any token.
const LONGEST_NAME: usize = 32;

/// How many rows each caller has had lately.
#[derive(Default)]
pub struct Ration(Mutex<Rows>);

#[derive(Default)]
struct Rows {
    minute: u64,
    taken: HashMap<Option<String>, u32>,
    /// Refusals that got no row, which the caller's next row counts.
    left_out: HashMap<Option<String>, u64>,
}

/// How the audit log would name the request, if it is a write.
pub fn target(call: &Call, uri: &Uri) -> Option<String> {
    let route = call.route().filter(|_| !call.method.is_safe())?;
    let is_write = !QUESTIONS.contains(&route) && route != REPORTS;
    is_write.then(|| format!("{} {}", call.method, harmless(uri.path())))
}

/// Adds a row, unless the fault was the registry's or the caller has had its share.
pub async fn record(
    registry: &Registry,
    Ration(rows): &Ration,
    call: &Call,
    target: &str,
    status: StatusCode,
    refusal: &Logged,
) {
    if !status.is_client_error() && refusal.kind != SUSPENDED {
        return;
    }
    let (peer, now) = (call.peer.map(|peer| peer.0.ip()), clock::now());
    let actor = call.caller.actor().cloned();
    let actor = actor.unwrap_or_else(|| Actor::named(STRANGER));
    let taken = rows
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take(actor.token_id.clone(), now);
    if let Some(left_out) = taken {
        // The problem's detail is left out, since it may quote the request.
        let after = json!({"status": status.as_u16(), "problem": refusal.kind, "peer": peer, "left_out": left_out});
        let event = actor.event("refused", target, after.to_string(), now);
        let saving = save(registry.store.clone(), event);
        if let Err(error) = registry.tasks.complete(saving).await {
            tracing::error!(%error, "a refused write is missing from the audit log");
        }
    }
}

impl Rows {
    /// If `token` may have another row, how many refusals before it had none.
    fn take(&mut self, token: Option<String>, now: u64) -> Option<u64> {
        if self.minute != now / 60 {
            self.minute = now / 60;
            self.taken.clear();
        }
        let taken = self.taken.entry(token.clone()).or_default();
        if *taken == PER_MINUTE {
            *self.left_out.entry(token).or_default() += 1;
            return None;
        }
        *taken += 1;
        Some(self.left_out.remove(&token).unwrap_or(0))
    }
}

async fn save(store: Store, event: AuditEvent) -> store::Result<()> {
    let mut write = store.write().await?;
    write.audit(event).await?;
    write.commit().await
}

/// `path` without any part that could be a secret pasted by mistake.
fn harmless(path: &str) -> String {
    let is_name = |part: &str| {
        part.len() <= LONGEST_NAME
            && part
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
    };
    let parts = path
        .split('/')
        .map(|part| if is_name(part) { part } else { "*" });
    Vec::from_iter(parts).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_in_the_next_row_and_silences_nobody_else() {
        let mut ration = Rows::default();
        let rows = (0..PER_MINUTE + 7).filter_map(|_| ration.take(None, 60));
        assert_eq!(rows.count(), PER_MINUTE as usize);
        assert_eq!(ration.take(Some("tok_1".into()), 119), Some(0));
        assert_eq!(ration.take(None, 120), Some(7));
        assert_eq!(ration.take(None, 120), Some(0));
    }
}
