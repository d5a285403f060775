//! The signing keys and CAs, past and present.

use mcp_roster_policy::{Digest, wire::Key};
use sqlx::{Any, Executor, query, query_as, query_scalar};

use super::{Result, Store, Write, from_json, promptly, signed, to_json};

/// A key as the database holds it.
pub struct StoredKey {
    pub purpose: String,
    /// A CA's certificate, or a signing key's fingerprint.
    pub public: String,
    /// The private half, encrypted. It is empty once the key is retired.
    pub sealed: String,
    /// The public half of a signing key that has been through a rotation.
    pub published: Option<Key>,
    pub created_at: u64,
}

impl Store {
    /// Every key, each purpose's oldest first.
    pub async fn keys(&self) -> Result<Vec<StoredKey>> {
        keys(&self.pool).await
    }

    /// Every private CA that a replica has published. `None` stands for having had none.
    pub async fn served_cas(&self) -> Result<Vec<Option<Digest>>> {
        let read = query_scalar("SELECT digest FROM served_cas ORDER BY digest");
        let digests: Vec<String> = promptly(read.fetch_all(&self.pool)).await?;
        Ok(digests.iter().map(|digest| digest.parse().ok()).collect())
    }
}

impl Write {
    /// As [`Store::keys`].
    pub async fn keys(&mut self) -> Result<Vec<StoredKey>> {
        keys(&mut *self.transaction).await
    }

    /// Makes `key` the newest of its purpose, and destroys the private halves of the others.
    pub async fn add_key(&mut self, key: &StoredKey) -> Result<()> {
        query("UPDATE keys SET sealed = '' WHERE purpose = $1")
            .bind(&key.purpose)
            .execute(&mut *self.transaction)
            .await?;
        query(
            "INSERT INTO keys (purpose, serial, public, sealed, published, created_at)
             SELECT $1, COALESCE(MAX(serial), 0) + 1, $2, $3, $4, $5 FROM keys WHERE purpose = $1",
        )
        .bind(&key.purpose)
        .bind(&key.public)
        .bind(&key.sealed)
        .bind(key.published.as_ref().map(to_json))
        .bind(signed(key.created_at))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// Keeps the public half of a signing key, which until now came from the private one.
    pub async fn keep_public_key(&mut self, key: &Key) -> Result<()> {
        query("UPDATE keys SET published = $1 WHERE public = $2")
            .bind(to_json(key))
            .bind(&key.id)
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn add_served_ca(&mut self, digest: Option<Digest>) -> Result<()> {
        query("INSERT INTO served_cas (digest) VALUES ($1) ON CONFLICT DO NOTHING")
            .bind(digest.map(String::from).unwrap_or_default())
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }
}

async fn keys(database: impl Executor<'_, Database = Any>) -> Result<Vec<StoredKey>> {
    let read = query_as(
        "SELECT purpose, public, sealed, published, created_at FROM keys ORDER BY purpose, serial",
    );
    let rows: Vec<(String, String, String, Option<String>, i64)> =
        promptly(read.fetch_all(database)).await?;
    rows.into_iter()
        .map(|(purpose, public, sealed, published, created_at)| {
            Ok(StoredKey {
                purpose,
                public,
                sealed,
                published: published.as_deref().map(from_json).transpose()?,
                created_at: created_at.cast_unsigned(),
            })
        })
        .collect()
}
