//! Keeps each sign-in in a private file, which changes only under a lock that all processes share.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use mcp_roster_platform::lock::FileLock;
use mcp_roster_policy::{Digest, ServerName};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    challenge::{Challenge, Scopes},
    token::{Issuance, Tokens},
};
use crate::{
    error::{Error, Result},
    home::{self, Home},
};

/// Longer than any holder's request may take.
const LOCK_PATIENCE: Duration = Duration::from_secs(45);
const LOCK_PAUSE: Duration = Duration::from_millis(20);

/// The sign-in to one server at one URL. A server that moves starts afresh.
#[derive(Clone)]
pub struct Store(PathBuf);

/// The right to change a [`Store`].
pub struct Held<'a> {
    store: &'a Store,
    _lock: FileLock,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub session: Option<Session>,
    /// What the server asked a shim for since, for the next sign-in to include.
    pub wanted: Option<Challenge>,
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub issuance: Issuance,
    /// What was asked for or granted so far.
    pub scopes: Scopes,
    pub tokens: Tokens,
}

impl Store {
    pub fn of(home: &Home, name: &ServerName, url: &Url) -> Self {
        let file = format!("{}.{name}.json", Digest::of(url.as_str()));
        Self(home.sign_ins().join(file))
    }

    /// Every sign-in under `name`, whichever URL it had at the time.
    pub fn all(home: &Home, name: &ServerName) -> Vec<Self> {
        let ending = format!(".{name}.json");
        let entries = fs::read_dir(home.sign_ins())
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().ends_with(&ending))
            .map(|entry| Self(entry.path()))
            .collect()
    }

    /// Writes are atomic, so reading needs no lock.
    pub fn read(&self) -> Result<Record> {
        home::read_record(&self.0).map(Option::unwrap_or_default)
    }

    pub async fn hold(&self) -> Result<Held<'_>> {
        home::create_dir(self.0.parent().unwrap_or(Path::new(".")))?;
        let path = self.0.with_extension("lock");
        // A thread blocked on the lock could not be cancelled.
        let acquire = async {
            loop {
                match FileLock::try_acquire(&path).map_err(Error::file("lock", &path))? {
                    Some(_lock) => return Ok(Held { store: self, _lock }),
                    None => tokio::time::sleep(LOCK_PAUSE).await,
                }
            }
        };
        let outcome = tokio::time::timeout(LOCK_PATIENCE, acquire).await;
        outcome.unwrap_or_else(|_| {
            let message = format!("another roster process keeps holding {}", path.display());
            Err(Error::failure(message).hint("try again, or end that process if it is suspended"))
        })
    }
}

impl Held<'_> {
    pub fn write(&self, record: &Record) -> Result<()> {
        home::write_record(&self.store.0, record)
    }

    pub fn remove(&self) -> Result<()> {
        fs::remove_file(&self.store.0).map_err(Error::file("remove", &self.store.0))
    }
}
