//! The registry's own row, and its keys.

use sqlx::{query, query_as, query_scalar};

use super::{Result, RevisionRecord, Store, Write, promptly, signed};

/// How far the database has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Head {
    pub epoch: u64,
    pub revision: u64,
}

/// A key as the database holds it.
pub struct StoredKey {
    /// A CA's certificate, or a signing key's fingerprint.
    pub public: String,
    /// The private half, encrypted.
    pub sealed: String,
}

impl Store {
    /// Cheap enough to poll.
    pub async fn head(&self) -> Result<Head> {
        let read = query_as("SELECT epoch, revision FROM registry").fetch_one(&self.pool);
        let (epoch, revision): (i64, i64) = promptly(read).await?;
        Ok(Head {
            epoch: epoch.cast_unsigned(),
            revision: revision.cast_unsigned(),
        })
    }
}

impl Write {
    /// `None` until the registry is founded.
    pub async fn registry_id(&mut self) -> Result<Option<String>> {
        let read = query_scalar("SELECT id FROM registry");
        Ok(read.fetch_optional(&mut *self.transaction).await?)
    }

    /// Founds the registry at epoch 1, with the empty policy as revision 0.
    pub async fn add_registry(&mut self, id: &str, founder: &str, now: u64) -> Result<()> {
        query("INSERT INTO registry (id, epoch, revision) VALUES ($1, 1, 0)")
            .bind(id)
            .execute(&mut *self.transaction)
            .await?;
        let record = RevisionRecord {
            revision: 0,
            author: founder.to_owned(),
            created_at: now,
            summary: "the empty policy".to_owned(),
        };
        self.add_revision(&record, &Default::default()).await
    }

    pub async fn add_key(&mut self, purpose: &str, key: &StoredKey, now: u64) -> Result<()> {
        query(
            "INSERT INTO keys (purpose, serial, public, sealed, created_at)
             SELECT $1, COALESCE(MAX(serial), 0) + 1, $2, $3, $4 FROM keys WHERE purpose = $1",
        )
        .bind(purpose)
        .bind(&key.public)
        .bind(&key.sealed)
        .bind(signed(now))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn newest_key(&mut self, purpose: &str) -> Result<StoredKey> {
        let (public, sealed) = query_as(
            "SELECT public, sealed FROM keys WHERE purpose = $1 ORDER BY serial DESC LIMIT 1",
        )
        .bind(purpose)
        .fetch_one(&mut *self.transaction)
        .await?;
        Ok(StoredKey { public, sealed })
    }
}
