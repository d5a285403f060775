//! The open formats of the current revision, built once, since anyone may ask for them.

mod dates;

use std::sync::Arc;

use axum::body::Bytes;
use mcp_roster_policy::{
    Digest,
    export::{
        Options,
        catalogue::{META, Scope},
        server_json::{self, Listing},
    },
};
use serde_json::{json, value::RawValue};
use tokio::sync::Mutex;

use dates::Dates;

use crate::{
    clock,
    distribution::{Distributor, Snapshot},
    store::{Head, Result, Store, StoreError, patiently},
    tasks::blocking,
};

/// Who reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readership {
    /// Anyone, under `public_catalog`.
    Public,
    /// Someone whose token may read the policy.
    Staff,
}

/// The catalogues that were last asked for.
#[derive(Default)]
pub struct Catalogues(Mutex<Kept>);

/// One revision's, for one readership.
pub struct Catalogue {
    head: Head,
    /// In the order of [`Row::key`].
    pub rows: Vec<Row>,
    /// The file for Amazon Q and Kiro, with its digest. Only the public's has it.
    pub q_registry: (Digest, Bytes),
}

/// One version of one server.
pub struct Row {
    pub name: String,
    pub version: String,
    pub is_latest: bool,
    pub updated_at: u64,
    /// The official API's `ServerResponse`.
    pub json: Box<RawValue>,
}

#[derive(Default)]
struct Kept {
    dates: Arc<Dates>,
    catalogues: [Option<Arc<Catalogue>>; 2],
}

/// A block that was made after a backup is lost until an admin has made it again.
pub fn check_recovered(snapshot: &Snapshot) -> Result<()> {
    match snapshot.head.suspended_ms {
        Some(_) => Err(StoreError::Suspended),
        None => Ok(()),
    }
}

impl Catalogues {
    pub async fn of(
        &self,
        snapshot: Arc<Snapshot>,
        readership: Readership,
        (store, distributor): (&Store, &Distributor),
    ) -> Result<Arc<Catalogue>> {
        let head = snapshot.head;
        check_recovered(&snapshot)?;
        let mut kept = self.0.lock().await;
        let known = kept.catalogues[readership as usize].as_ref();
        if let Some(catalogue) = known.filter(|it| it.head == head) {
            return Ok(catalogue.clone());
        }
        let edition = distributor.press.edition(&snapshot).await?.clone();
        let mut dates = match kept.dates.leads_to(head) {
            true => kept.dates.clone(),
            false => Arc::default(),
        };
        let history = patiently(store.revised_after(dates.revision(), head.revision, None)).await?;
        let (dates, catalogue) = blocking(move || {
            Arc::make_mut(&mut dates).advance(head, &history);
            let (policy, directory) = (&snapshot.policy, &edition.directory);
            let (scope, q_registry) = match readership {
                Readership::Staff => (Scope::Whole, String::new()),
                Readership::Public => {
                    let file = ("q-registry".parse())
                        .and_then(|it| policy.export_under(directory, it, &Options::default()));
                    (Scope::Public, file.expect("it has no options").content)
                }
            };
            let listings = server_json::listings(policy, directory, &scope).into_iter();
            let mut rows = Vec::from_iter(listings.map(|listing| Row::new(listing, &dates)));
            rows.sort_by(|one, other| one.key().cmp(&other.key()));
            let catalogue = Catalogue {
                head,
                rows,
                q_registry: (Digest::of(&q_registry), q_registry.into()),
            };
            (dates, Arc::new(catalogue))
        })
        .await;
        kept.dates = dates;
        kept.catalogues[readership as usize] = Some(catalogue.clone());
        Ok(catalogue)
    }
}

impl Catalogue {
    /// Every version of the server `name`.
    pub fn versions(&self, name: &str) -> &[Row] {
        let rows = &self.rows[self.rows.partition_point(|row| *row.name < *name)..];
        &rows[..rows.partition_point(|row| row.name == name)]
    }
}

impl Row {
    fn new(listing: Listing, dates: &Dates) -> Self {
        let (published_at, updated_at) = dates.of(&listing.server);
        let response = json!({"server": listing.detail, "_meta": {
            "io.modelcontextprotocol.registry/official": {
                "status": "active",
                "publishedAt": clock::rfc3339(published_at),
                "updatedAt": clock::rfc3339(updated_at),
                "isLatest": listing.is_latest,
            },
            META: listing.permissions,
        }});
        Self {
            name: listing.name,
            version: listing.version,
            is_latest: listing.is_latest,
            updated_at,
            json: serde_json::value::to_raw_value(&response).expect("it has only text keys"),
        }
    }

    pub fn key(&self) -> (&str, &str) {
        (&self.name, &self.version)
    }

    /// `latest` is the approved pin, whether or not it is the highest.
    pub fn is(&self, version: &str) -> bool {
        match version {
            "latest" => self.is_latest,
            exact => self.version == exact,
        }
    }
}
