//! A change to the policy in force: shown first, and made only if nobody else has published since.

use mcp_roster_policy::{Change, ChangeKind, Policy, limits, wire::Published};
use reqwest::{Method, RequestBuilder, header};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    calls::{self, Written},
    console::{Console, count},
    login, proposal,
};
use crate::{
    error::{Error, Result},
    registry::{self, POLICY_PATIENCE, Registry},
};

/// The policy in force, as a base for one change.
pub struct Base {
    pub registry: Registry,
    pub revision: u64,
    policy: Policy,
}

impl Base {
    pub async fn fetch() -> Result<Self> {
        let registry = login::registry()?;
        let (mut policy, revision) = current(&registry).await?;
        policy.name_locks(&Policy::default());
        Ok(Self {
            registry,
            revision,
            policy,
        })
    }

    /// Sends `request`, which makes `next` the policy.
    pub async fn publish(
        &self,
        next: &Policy,
        request: RequestBuilder,
        console: Console,
    ) -> Result<()> {
        let mut next = next.clone();
        next.name_locks(&self.policy);
        let changes = self.policy.changes_to(&next);
        changes.iter().for_each(|change| console.tell(change));
        if let Some(removed) = mass_removal(&changes, self.policy.servers.len()) {
            console.confirm(format_args!(
                "This removes {} of {} from every machine",
                count(removed, "server"),
                self.policy.servers.len()
            ))?;
        }
        let request = request.header(header::IF_MATCH, format!("\"{}\"", self.revision));
        let written = calls::write(request).await;
        let Published { revision, .. } = match written
            .map_err(|fault| login::explain(&self.registry, fault))?
        {
            Written::Done(published) => published,
            Written::Held(held) => {
                console.print(
                    &json!({"revision": self.revision, "changed": false, "changes": changes, "proposal": held}),
                    proposal::standing(&held),
                );
                return Ok(());
            }
        };
        let changed = revision != self.revision;
        let words = if changed {
            format!("Published revision {revision}.")
        } else {
            format!("Nothing changed; revision {revision} stays in force.")
        };
        console.print(
            &json!({"revision": revision, "changed": changed, "changes": changes}),
            words,
        );
        Ok(())
    }
}

/// The policy in force, with its locks, and its revision.
pub async fn current(registry: &Registry) -> Result<(Policy, u64)> {
    let (policy, etag) = read::<Policy>(registry, "v1/policy").await?;
    // A proxy that compresses the answer marks the tag as weak.
    let revision =
        etag.and_then(|etag| etag.trim_start_matches("W/").trim_matches('"').parse().ok());
    let revision = revision.ok_or_else(|| {
        Error::failure("the registry's answer has no ETag").hint("check that no proxy removes it")
    })?;
    Ok((policy, revision))
}

/// A document as large as a policy, with its ETag.
pub async fn read<T: DeserializeOwned>(
    registry: &Registry,
    route: &str,
) -> Result<(T, Option<String>)> {
    let answer = get(registry, route).await?;
    let document = answer
        .json()
        .map_err(|fault| login::explain(registry, fault))?;
    Ok((document, answer.etag))
}

/// The same, not yet parsed.
pub async fn get(registry: &Registry, route: &str) -> Result<registry::Answer> {
    let request = registry
        .request(Method::GET, route)
        .timeout(POLICY_PATIENCE);
    let answer = registry::exchange(request, 2 * limits::POLICY_BYTES).await;
    answer.map_err(|fault| login::explain(registry, fault))
}

/// How many servers go, if that is enough to suggest the wrong file: ten, or several and most.
fn mass_removal(changes: &[Change], servers: usize) -> Option<usize> {
    let removed = changes
        .iter()
        .filter(|change| change.kind == ChangeKind::Removed && change.server.is_some())
        .count();
    (removed >= 10 || (removed >= 2 && removed * 2 > servers)).then_some(removed)
}
