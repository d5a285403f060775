//! The devices and the revision of any moment.

use std::collections::HashMap;

use sqlx::{query_as, query_scalar};

use super::{Result, Store, StoreError, in_bulk, promptly, signed};

/// Generations of devices, as lines of text. A row costs more to fetch than to find.
pub struct Tenures(String);

/// One generation of one device.
pub struct Tenure<'a> {
    serial: u64,
    pub device: &'a str,
    pub generation: u64,
    pub user: Option<&'a str>,
    /// A JSON array. Most devices share theirs with many, so it is parsed once for each.
    pub groups: &'a str,
    pub revoked: bool,
    pub began_at: u64,
    pub ended_at: Option<u64>,
    /// The machine's own word. A deleted device has neither.
    pub hostname: Option<&'a str>,
    pub local_user: Option<&'a str>,
}

impl Tenures {
    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Tenure<'_>>> {
        let all: Option<Vec<_>> = self.0.split_terminator('\n').map(tenure).collect();
        let mut all = all.ok_or_else(|| StoreError::Unexpected("a device's names".to_owned()))?;
        all.sort_unstable_by_key(|tenure| tenure.serial);
        Ok(all)
    }
}

/// No name is empty or holds a control character.
fn tenure(line: &str) -> Option<Tenure<'_>> {
    let mut fields = line.split('\t');
    let mut next = || fields.next().filter(|field| !field.is_empty());
    Some(Tenure {
        serial: next()?.parse().ok()?,
        device: next()?,
        generation: next()?.parse().ok()?,
        user: next(),
        groups: next()?,
        revoked: next()? != "0",
        began_at: next()?.parse().ok()?,
        ended_at: next()?.parse().ok(),
        hostname: next(),
        local_user: next(),
    })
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

    /// Every generation that held at some time from `since` to `at`.
    pub async fn tenures(&self, since: u64, at: u64) -> Result<Tenures> {
        let read = query_scalar(
            "SELECT COALESCE(string_agg(
                        serial || '\t' || device_id || '\t' || memberships.generation || '\t' ||
                        COALESCE(memberships.user_name, '') || '\t' || memberships.group_names || '\t' ||
                        is_revoked || '\t' || began_at || '\t' || COALESCE(ended_at, -1) || '\t' ||
                        COALESCE(hostname, '') || '\t' || COALESCE(local_user, ''), '\n'), '')
             FROM memberships LEFT JOIN devices ON devices.id = device_id
             WHERE began_at <= $2 AND (ended_at IS NULL OR ended_at > $1)",
        );
        let read = read.bind(signed(since)).bind(signed(at));
        Ok(Tenures(in_bulk(read.fetch_one(&self.pool)).await?))
    }
}

/// What one revision did to one entry. Each body is JSON, and is none where there was no entry.
pub struct Edit {
    pub revision: u64,
    pub published_at: u64,
    pub kind: String,
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Store {
    /// Some of the edits up to `revision` that could take something away, newest first.
    pub async fn edits(&self, revision: u64, offset: usize) -> Result<Vec<Edit>> {
        type Row = (i64, i64, String, String, Option<String>, Option<String>);
        let read = query_as(
            "SELECT edits.revision, created_at, edits.kind, edits.name, earlier.body, later.body
             FROM (SELECT removed_in AS revision, kind, name FROM entries
                   WHERE removed_in <= $1 AND kind IN ('server', 'profile', 'exception')
                   UNION SELECT added_in, kind, name FROM entries
                   WHERE added_in <= $1 AND kind IN ('block', 'profiles', 'profile')
                   ORDER BY 1 DESC, 2, 3 LIMIT 100 OFFSET $2) AS edits
             JOIN revisions ON revisions.revision = edits.revision
             LEFT JOIN entries AS earlier ON earlier.kind = edits.kind AND earlier.name = edits.name
                                         AND earlier.removed_in = edits.revision
             LEFT JOIN entries AS later ON later.kind = edits.kind AND later.name = edits.name
                                       AND later.added_in = edits.revision
             ORDER BY 1 DESC, 3, 4",
        );
        let read = read.bind(signed(revision)).bind(signed(offset as u64));
        let rows: Vec<Row> = in_bulk(read.fetch_all(&self.pool)).await?;
        let edit = |(revision, published_at, kind, name, before, after): Row| Edit {
            revision: revision.cast_unsigned(),
            published_at: published_at.cast_unsigned(),
            kind,
            name,
            before,
            after,
        };
        Ok(rows.into_iter().map(edit).collect())
    }

    /// When each entry of `revision` got its form, by kind and name.
    pub async fn entry_times(&self, revision: u64) -> Result<HashMap<(String, String), u64>> {
        let read = query_as(
            "SELECT kind, name, created_at FROM entries JOIN revisions ON revision = added_in
             WHERE added_in <= $1 AND (removed_in IS NULL OR removed_in > $1)",
        );
        let rows: Vec<(String, String, i64)> =
            in_bulk(read.bind(signed(revision)).fetch_all(&self.pool)).await?;
        Ok(rows
            .into_iter()
            .map(|(kind, name, at)| ((kind, name), at.cast_unsigned()))
            .collect())
    }
}
