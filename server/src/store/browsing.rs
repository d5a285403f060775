//! The small reads that the console's lists and the review's hints need.

use std::collections::HashMap;

use mcp_roster_policy::{Part, Server, ServerName};
use sqlx::{AssertSqlSafe, query_as, query_scalar};

use super::{
    AuditFilter, Result, Store, audit::ADMITTED, entries, from_json, listed, promptly, signed,
};

/// One form of a server's entry, and who gave it that form.
pub struct ServerForm {
    pub server: Server,
    pub added_in: u64,
    pub removed_in: Option<u64>,
    pub author: String,
    pub created_at: u64,
}

/// A row of the audit log without its before and after, which can be very large.
pub struct AuditLine {
    pub id: u64,
    pub at: u64,
    pub actor: String,
    pub action: String,
    pub target: String,
    pub revision: Option<u64>,
    /// That of the revision, or empty.
    pub summary: String,
}

/// When a device last reported, and the revision that it then held.
#[derive(Clone, Copy)]
pub struct LastWord {
    pub at: u64,
    pub revision: Option<u64>,
}

/// What a machine can be asked for by.
#[derive(Clone, Copy)]
pub enum Attribute {
    User,
    Group,
    /// Its id or its host name.
    Name,
}

impl Store {
    /// Each value of `attribute` that any machine has had. They may repeat.
    pub async fn ever_had(&self, attribute: Attribute) -> Result<Vec<String>> {
        let read = query_scalar(match attribute {
            Attribute::User => {
                "SELECT user_name FROM memberships WHERE user_name IS NOT NULL
                 UNION SELECT local_user FROM devices WHERE user_name IS NULL AND local_user IS NOT NULL"
            }
            Attribute::Group => "SELECT DISTINCT group_names FROM memberships",
            Attribute::Name => {
                "SELECT device_id FROM memberships
                 UNION ALL SELECT hostname FROM devices WHERE hostname IS NOT NULL"
            }
        });
        let values: Vec<String> = promptly(read.fetch_all(&self.pool)).await?;
        let Attribute::Group = attribute else {
            return Ok(values);
        };
        let lists = values.iter().map(|list| from_json::<Vec<String>>(list));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    /// How many requests and proposals wait for an answer.
    pub async fn waiting(&self) -> Result<u64> {
        let read = query_scalar::<_, i64>(
            "SELECT (SELECT COUNT(*) FROM requests WHERE status = 'pending')
                  + (SELECT COUNT(*) FROM proposals WHERE status = 'pending')",
        );
        Ok(promptly(read.fetch_one(&self.pool)).await?.cast_unsigned())
    }

    /// Up to `limit` forms that the server got by `revision`, newest first.
    pub async fn server_forms(
        &self,
        name: &ServerName,
        revision: u64,
        limit: usize,
    ) -> Result<Vec<ServerForm>> {
        type Row = (String, i64, Option<i64>, String, i64);
        let part = Part::Server(name.clone());
        let (kind, name) = entries::key(&part);
        let read = query_as(
            "SELECT body, added_in, removed_in, author, created_at
             FROM entries JOIN revisions ON revision = added_in
             WHERE kind = $1 AND name = $2 AND added_in <= $3 ORDER BY added_in DESC LIMIT $4",
        );
        let read = read.bind(kind).bind(name).bind(signed(revision));
        let rows: Vec<Row> =
            promptly(read.bind(signed(limit as u64)).fetch_all(&self.pool)).await?;
        let form = |(body, added_in, removed_in, author, created_at): Row| {
            Ok(ServerForm {
                server: from_json(&body)?,
                added_in: added_in.cast_unsigned(),
                removed_in: removed_in.map(i64::cast_unsigned),
                author,
                created_at: created_at.cast_unsigned(),
            })
        };
        rows.into_iter().map(form).collect()
    }

    /// Up to `limit` rows below an id, newest first, that `filter` admits.
    pub async fn audit_lines(
        &self,
        filter: &AuditFilter,
        below: u64,
        limit: usize,
    ) -> Result<Vec<AuditLine>> {
        type Row = (
            i64,
            i64,
            String,
            String,
            String,
            Option<i64>,
            Option<String>,
        );
        let read = query_as(AssertSqlSafe(format!(
            "SELECT id, audit.created_at, actor, action, target, audit.revision, summary
             FROM audit LEFT JOIN revisions ON revisions.revision = audit.revision
             WHERE id < $1 AND {ADMITTED} ORDER BY id DESC LIMIT $2",
        )));
        let read = read.bind(signed(below)).bind(signed(limit as u64));
        let rows: Vec<Row> = promptly(filter.bind(read).fetch_all(&self.pool)).await?;
        let line = |(id, at, actor, action, target, revision, summary): Row| AuditLine {
            id: id.cast_unsigned(),
            at: at.cast_unsigned(),
            actor,
            action,
            target,
            revision: revision.map(i64::cast_unsigned),
            summary: summary.unwrap_or_default(),
        };
        Ok(rows.into_iter().map(line).collect())
    }

    /// Of those of a page of devices that have reported.
    pub async fn last_words(&self, devices: &[&str]) -> Result<HashMap<String, LastWord>> {
        if devices.is_empty() {
            return Ok(HashMap::new());
        }
        let read = query_as(AssertSqlSafe(format!(
            "SELECT device_id, heard_at,
                    COALESCE((SELECT CASE WHEN epoch > 0 THEN revision END FROM standings
                              WHERE standings.device_id = reporters.device_id
                              ORDER BY began_at DESC LIMIT 1), -1)
             FROM reporters WHERE device_id IN ({})",
            listed(devices.len(), |row| format!("${}", row + 1))
        )));
        let read = devices.iter().fold(read, |read, id| read.bind(*id));
        let rows: Vec<(String, i64, i64)> = promptly(read.fetch_all(&self.pool)).await?;
        let word = |(id, at, revision): (String, i64, i64)| {
            let (at, revision) = (at.cast_unsigned(), revision.try_into().ok());
            (id, LastWord { at, revision })
        };
        Ok(rows.into_iter().map(word).collect())
    }
}

/// The pattern, for `LIKE … ESCAPE '!'`, of any text that holds `words`.
pub(super) fn holding(words: &str) -> String {
    let literal = words
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");
    format!("%{literal}%")
}
