//! The registry's own row.

use sqlx::{query, query_as, query_scalar};

use super::{Result, RevisionRecord, Store, Write, promptly};

/// How far the database has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Head {
    pub epoch: u64,
    pub revision: u64,
    /// How many keys there have been.
    pub keys: u64,
    /// Since when leases are suspended.
    pub suspended_ms: Option<u64>,
}

impl Store {
    /// Cheap enough to poll.
    pub async fn head(&self) -> Result<Head> {
        let read = query_as(
            "SELECT epoch, revision, (SELECT COUNT(*) FROM keys), since_ms
             FROM registry LEFT JOIN suspension ON TRUE",
        );
        let (epoch, revision, keys, since_ms): (i64, i64, i64, Option<i64>) =
            promptly(read.fetch_one(&self.pool)).await?;
        Ok(Head {
            epoch: epoch.cast_unsigned(),
            revision: revision.cast_unsigned(),
            keys: keys.cast_unsigned(),
            suspended_ms: since_ms.map(i64::cast_unsigned),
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
}
