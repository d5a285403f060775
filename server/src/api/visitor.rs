//! The permit for the two requests that devices make all day, which is recalled from memory when it can be.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use mcp_roster_policy::Digest;

use super::{
    Registry, Shared,
    extract::{Caller, bearer},
    problem::{Refusal, Result},
};
use crate::{
    auth::{self, Permit},
    clock,
    distribution::Acquaintance,
    store::Device,
};

/// Seconds. Changes are followed, so this bounds only memory, and what was done to the database by hand.
const RECALLED_FOR: u64 = 600;

/// A device. A change that another process has made to it within the last poll may be missing.
pub struct Visitor {
    known: Arc<Acquaintance>,
    /// Its token, if it was recalled and not read.
    recalled_by: Option<String>,
}

impl Visitor {
    pub fn device(&self) -> &Device {
        &self.known.device
    }

    pub fn is_recalled(&self) -> bool {
        self.recalled_by.is_some()
    }

    /// Reads it from the database, unless that is where it came from. Answers whether it did.
    pub async fn refresh(&mut self, registry: &Registry) -> Result<bool> {
        let Some(secret) = self.recalled_by.take() else {
            return Ok(false);
        };
        self.known = read(registry, Some(&secret)).await?;
        Ok(true)
    }
}

impl FromRequestParts<Shared> for Visitor {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        let secret = bearer(parts);
        let recalled = match secret {
            Some(secret) => registry.distributor.recall(Digest::of(secret)).await,
            None => None,
        };
        let recalled_by = secret.filter(|_| recalled.is_some()).map(str::to_owned);
        let known = match recalled {
            Some(known) => known,
            // Boxed, or every long poll would hold room for a query.
            None => Box::pin(read(registry, secret)).await?,
        };
        if let Some(caller) = parts.extensions.get::<Caller>() {
            caller.name(&known.actor);
        }
        Ok(Self { known, recalled_by })
    }
}

async fn read(registry: &Registry, secret: Option<&str>) -> Result<Arc<Acquaintance>> {
    let era = registry.distributor.era();
    let checked = auth::authenticate(&registry.store, auth::Device::KIND, secret).await?;
    let (actor, until) = (
        checked.actor(),
        checked.until().min(clock::now() + RECALLED_FOR),
    );
    let device = auth::Device::grant(checked)?.record().clone();
    let known = Arc::new(Acquaintance {
        device,
        actor,
        until,
    });
    let token = Digest::of(secret.unwrap_or_default());
    registry
        .distributor
        .generations
        .acquaintances()
        .keep(era, token, known.clone());
    Ok(known)
}
