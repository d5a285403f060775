//! The devices and the revision of any moment.

use sqlx::{query_as, query_scalar};

use super::{Result, Store, patiently, promptly, signed};

/// One generation of one device.
pub struct Tenure {
    pub device: String,
    pub generation: u64,
    pub user: Option<String>,
    /// A JSON array. Most devices share theirs with many, so it is parsed once for each.
    pub groups: String,
    pub revoked: bool,
    pub began_at: u64,
    pub ended_at: Option<u64>,
    /// The machine's own word. A deleted device has neither.
    pub hostname: Option<String>,
    pub local_user: Option<String>,
}

impl Store {
    /// The newest revision that had been published by `time`.
    pub async fn revision_by(&self, time: u64) -> Result<u64> {
        let read = query_scalar::<_, i64>(
            "SELECT COALESCE(MAX(revision), 0) FROM revisions WHERE created_at <= $1",
        );
        let revision = promptly(read.bind(signed(time)).fetch_one(&self.pool)).await?;
        Ok(revision.cast_unsigned())
    }

    /// Every generation that held at some time from `since` to `at`, oldest first.
    pub async fn tenures(&self, since: u64, at: u64) -> Result<Vec<Tenure>> {
        type Text = Option<String>;
        type Row = (String, i64, Text, String, i64, i64, Option<i64>, Text, Text);
        let read = query_as(
            "SELECT device_id, memberships.generation, memberships.user_name,
                    memberships.group_names, is_revoked, began_at, ended_at, hostname, local_user
             FROM memberships LEFT JOIN devices ON devices.id = device_id
             WHERE began_at <= $2 AND (ended_at IS NULL OR ended_at > $1) ORDER BY serial",
        );
        let read = read.bind(signed(since)).bind(signed(at));
        let rows: Result<Vec<Row>> =
            patiently(async { Ok(read.fetch_all(&self.pool).await?) }).await;
        let tenure = |row: Row| Tenure {
            device: row.0,
            generation: row.1.cast_unsigned(),
            user: row.2,
            groups: row.3,
            revoked: row.4 != 0,
            began_at: row.5.cast_unsigned(),
            ended_at: row.6.map(i64::cast_unsigned),
            hostname: row.7,
            local_user: row.8,
        };
        Ok(rows?.into_iter().map(tenure).collect())
    }
}
