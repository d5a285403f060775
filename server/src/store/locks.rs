//! Locks, each stored once under its digest.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use mcp_roster_policy::{Contents, Digest, Lock, Policy, limits::Size};
use sqlx::{AssertSqlSafe, FromRow, any::AnyRow, query, query_as, query_scalar};

use super::{BATCH, Result, Store, StoreError, Write, from_json, listed, promptly, signed};
use crate::tasks::blocking;

impl Store {
    /// The blob of a lock that any revision has named.
    pub async fn lock(&self, digest: Digest) -> Result<Option<String>> {
        let read =
            query_scalar("SELECT body FROM locks WHERE digest = $1").bind(digest.to_string());
        promptly(read.fetch_optional(&self.pool)).await
    }

    /// `policy` as a document, with the locks that it names spelt out.
    pub async fn document(&self, mut policy: Policy) -> Result<Policy> {
        let rows: Vec<(String, String)> = self.named_locks("digest, body", &policy).await?;
        blocking(move || {
            let bodies: HashMap<_, _> = rows.into_iter().collect();
            policy.spell_out_locks(|digest| match bodies.get(&digest.to_string()) {
                Some(body) => from_json(body),
                None => Err(StoreError::Unexpected(format!("no lock {digest}"))),
            })?;
            Ok(policy)
        })
        .await
    }

    /// The size of each lock that `policy` names and that is already stored.
    pub async fn lock_sizes(&self, policy: &Policy) -> Result<HashMap<Digest, Size>> {
        let rows: Vec<(String, i64, i64)> = self
            .named_locks("digest, byte_count, value_count", policy)
            .await?;
        let sizes = rows.into_iter().filter_map(|(digest, bytes, values)| {
            let (bytes, values) = (bytes.try_into().ok()?, values.try_into().ok()?);
            Some((digest.parse().ok()?, Size { bytes, values }))
        });
        Ok(sizes.collect())
    }

    /// The packages in each of these locks. A batch at a time, since the bodies are large.
    pub async fn lock_contents(&self, digests: &[Digest]) -> Result<Vec<(Digest, Arc<Contents>)>> {
        let mut contents = Vec::new();
        for batch in digests.chunks(BATCH) {
            let locks = self.whole_locks(batch).await?.into_iter();
            let read = locks.map(|(digest, lock)| (digest, Arc::new(Contents::of(&lock))));
            contents.extend(blocking(|| Vec::from_iter(read)).await);
        }
        Ok(contents)
    }

    /// Those of these locks that are stored.
    pub async fn whole_locks(&self, digests: &[Digest]) -> Result<Vec<(Digest, Lock)>> {
        let rows: Vec<(String, String)> = self.locks("digest, body", digests).await?;
        let read = |(digest, body): (String, String)| {
            let digest = digest
                .parse()
                .map_err(|_| StoreError::Unexpected(format!("the lock `{digest}`")))?;
            Ok((digest, from_json(&body)?))
        };
        blocking(move || rows.into_iter().map(read).collect()).await
    }

    async fn named_locks<Row>(&self, columns: &'static str, policy: &Policy) -> Result<Vec<Row>>
    where
        Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let digests = Vec::from_iter(policy.named_locks().collect::<HashSet<_>>());
        self.locks(columns, &digests).await
    }

    async fn locks<Row>(&self, columns: &'static str, digests: &[Digest]) -> Result<Vec<Row>>
    where
        Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let mut rows = Vec::new();
        for batch in digests.chunks(BATCH) {
            let places = listed(batch.len(), |row| format!("${}", row + 1));
            let sql = format!("SELECT {columns} FROM locks WHERE digest IN ({places})");
            let mut select = query_as(AssertSqlSafe(sql));
            for digest in batch {
                select = select.bind(digest.to_string());
            }
            rows.extend(select.fetch_all(&self.pool).await?);
        }
        Ok(rows)
    }
}

impl Write {
    /// Stores a lock that is not stored yet.
    pub async fn add_lock(&mut self, digest: Digest, blob: &[u8]) -> Result<()> {
        let size = Size::of_json(blob);
        query("INSERT INTO locks (digest, byte_count, value_count, body) VALUES ($1, $2, $3, $4)")
            .bind(digest.to_string())
            .bind(signed(size.bytes as u64))
            .bind(signed(size.values as u64))
            .bind(&*String::from_utf8_lossy(blob))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }
}
