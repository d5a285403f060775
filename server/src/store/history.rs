//! What each revision replaced, read back from the forms that entries have had.

use std::collections::BTreeMap;

use mcp_roster_policy::analysis::Revised;
use sqlx::query_as;

use super::{Result, RevisionRecord, Store, entries, signed};
use crate::tasks::blocking;

/// The kind, name and body of the entries that one revision ended, and of those that it added.
type Sides = [Vec<(String, String, String)>; 2];

impl Store {
    /// The revisions up to `revision` that may bear on `server`, or on any, oldest first.
    pub async fn revised(
        &self,
        revision: u64,
        server: Option<&str>,
    ) -> Result<Vec<(RevisionRecord, Revised)>> {
        self.revised_after(0, revision, server).await
    }

    /// The same, for those later than `after`.
    pub async fn revised_after(
        &self,
        after: u64,
        revision: u64,
        server: Option<&str>,
    ) -> Result<Vec<(RevisionRecord, Revised)>> {
        let read = query_as(
            "SELECT kind, name, body, added_in, removed_in FROM entries
             WHERE added_in <= $1 AND kind <> $2 AND (kind <> $3 OR $4 = '' OR name = $4)
               AND ($5 = 0 OR added_in > $5 OR removed_in > $5)",
        );
        let read = read
            .bind(signed(revision))
            .bind(entries::GUARDS)
            .bind(entries::SERVER);
        let forms: Vec<(String, String, String, i64, Option<i64>)> = read
            .bind(server.unwrap_or_default())
            .bind(signed(after))
            .fetch_all(&self.pool)
            .await?;
        let count = revision.saturating_sub(after) as usize;
        let records = self.revisions(revision + 1, count).await?;
        blocking(move || {
            let mut sides: BTreeMap<u64, Sides> = BTreeMap::new();
            for (kind, name, body, added_in, removed_in) in forms {
                let row = (kind, name, body);
                if let Some(removed_in) = removed_in {
                    sides.entry(removed_in.cast_unsigned()).or_default()[0].push(row.clone());
                }
                sides.entry(added_in.cast_unsigned()).or_default()[1].push(row);
            }
            let revisions = records.into_iter().rev();
            let revisions =
                revisions.filter_map(|record| Some((sides.remove(&record.revision)?, record)));
            revisions
                .map(|(sides, record)| Ok((record, revised(sides)?)))
                .collect()
        })
        .await
    }
}

fn revised(sides: Sides) -> Result<Revised> {
    let [had, has] = sides
        .each_ref()
        .map(|rows| rows.iter().any(|(kind, ..)| kind == entries::PROFILES));
    let [before, after] = sides;
    Ok(Revised {
        before: entries::assemble(before)?,
        after: entries::assemble(after)?,
        has_profiles: (had != has).then_some(has),
    })
}
