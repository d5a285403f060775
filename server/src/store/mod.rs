//! All SQL, written once for SQLite and PostgreSQL.
//!
//! Reads are methods of [`Store`]. Changes are methods of [`Write`], which holds the one lock.

mod aftermath;
mod audit;
mod browsing;
mod connect;
mod devices;
mod entries;
mod filing;
mod fleet;
mod history;
mod keys;
mod locks;
mod notifications;
mod origins;
mod people;
mod proposals;
mod registry;
mod reported;
mod requests;
mod revisions;
mod schema;
mod suspension;
mod token_counts;
mod tokens;
mod transfer;
mod webhooks;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, Transaction, error::ErrorKind};
use tokio::{
    sync::{Mutex, Notify, OwnedMutexGuard},
    time::timeout,
};

pub use aftermath::{Aftermath, MOST_LOST_WRITES};
pub use audit::{AuditEvent, AuditFilter, AuditStart};
pub use browsing::{Attribute, AuditLine, LastWord, ServerForm};
pub use connect::Location;
pub use devices::{Membership, NewDevice, Period};
pub use fleet::{Edit, Tenure};
pub use keys::StoredKey;
pub use origins::{AppliedFile, Origin};
pub use people::{DuePerson, Person};
pub use proposals::ProposalRecord;
pub use registry::Head;
pub use reported::{DailyCount, Grain, Heard, Seen, Selection, Sheet};
pub use revisions::{Delta, Form, RevisionRecord};
pub use suspension::{Credential, LostWrite, Suspension};
pub use tokens::{Device, Holder, InviteTerms, TokenRecord};
pub use transfer::{Cell, Overview};
pub use webhooks::Webhook;

use connect::Engine;

const READ_DEADLINE: Duration = Duration::from_secs(5);
const BULK_DEADLINE: Duration = Duration::from_secs(120);
const CLOSE_DEADLINE: Duration = Duration::from_secs(2);
/// Rows in one statement: few round trips, and far below either engine's limit on parameters.
const BATCH: usize = 250;

/// The database.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    engine: Engine,
    /// Writers wait here rather than in the database, where each would hold a connection.
    writers: Arc<Mutex<()>>,
    notified: Arc<Notify>,
    commits: Arc<AtomicU64>,
}

/// A transaction that holds the write lock of every process on this database. Dropping it rolls back.
pub struct Write {
    transaction: Transaction<'static, Any>,
    commits: Arc<AtomicU64>,
    _turn: OwnedMutexGuard<()>,
}

/// Why the database did not do as asked.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Trying again later may work.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// Trying again will not help.
    #[error("the database holds something unexpected: {0}")]
    Unexpected(String),
    /// Nothing will help until an operator has run `recover`.
    #[error("the registry is suspended")]
    Suspended,
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

impl Store {
    /// Waits for the write lock.
    pub async fn write(&self) -> Result<Write> {
        let turn = self.writers.clone().lock_owned().await;
        Ok(Write {
            transaction: self.engine.begin_locked(&self.pool).await?,
            commits: self.commits.clone(),
            _turn: turn,
        })
    }

    /// How many writes this process has committed.
    pub fn commits(&self) -> u64 {
        self.commits.load(Ordering::SeqCst)
    }

    /// Closes the connections, which lets SQLite fold its log into the main file.
    pub async fn close(&self) {
        let _ = timeout(CLOSE_DEADLINE, self.pool.close()).await;
    }
}

impl Write {
    pub async fn commit(self) -> Result<()> {
        let outcome = self.transaction.commit().await;
        // One that seems to have failed may have gone through.
        self.commits.fetch_add(1, Ordering::SeqCst);
        Ok(outcome?)
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{ColumnDecode, Database, Decode, RowNotFound};
        match &error {
            RowNotFound | ColumnDecode { .. } | Decode(_) => Self::Unexpected(error.to_string()),
            Database(cause) if cause.kind() != ErrorKind::Other => {
                Self::Unexpected(error.to_string())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

/// Bounds work whose size follows the policy's. Without it, one connection that has gone silent
/// would hold a lock for good.
pub async fn patiently<T, E: From<StoreError>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    timeout(BULK_DEADLINE, work)
        .await
        .map_err(|_| late(BULK_DEADLINE))?
}

/// Bounds a small read: a database that hangs must look like one that is down.
async fn promptly<T>(read: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(timeout(READ_DEADLINE, read)
        .await
        .map_err(|_| late(READ_DEADLINE))??)
}

/// Bounds a read whose size follows the fleet's.
async fn in_bulk<T>(read: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    patiently(async { Ok(read.await?) }).await
}

fn late(deadline: Duration) -> StoreError {
    StoreError::Unavailable(format!("no answer in {deadline:?}"))
}

/// Both engines' integers are signed. A number beyond them matches no row either way.
fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

fn listed(rows: usize, placeholders: impl Fn(usize) -> String) -> String {
    (0..rows).map(placeholders).collect::<Vec<_>>().join(", ")
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values have only text keys")
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| StoreError::Unexpected(error.to_string()))
}
