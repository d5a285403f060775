//! Where revisions came from, and what the policy file held when it was last applied.

use std::{collections::HashMap, ops::RangeInclusive};

use mcp_roster_policy::wire::Provenance;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as, query_scalar};
use utoipa::ToSchema;

use super::{Result, Store, Write, from_json, promptly, signed, to_json};

/// What is known of a revision beside who published it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    #[serde(flatten)]
    pub provenance: Provenance,
    /// The proposal that it carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u64>,
    /// Those who approved that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approved_by: Vec<String>,
}

/// The policy file as it was last applied: a revision, with the change of a proposal made to it.
/// Others may have published while the proposal waited, so no revision need be equal to the file.
pub struct AppliedFile {
    pub revision: u64,
    pub proposal: Option<u64>,
}

impl Store {
    /// Of those of `revisions` that have one.
    pub async fn origins(&self, revisions: RangeInclusive<u64>) -> Result<HashMap<u64, Origin>> {
        let read = query_as("SELECT revision, body FROM origins WHERE revision BETWEEN $1 AND $2")
            .bind(signed(*revisions.start()))
            .bind(signed(*revisions.end()));
        let rows: Vec<(i64, String)> = promptly(read.fetch_all(&self.pool)).await?;
        let origins = rows
            .iter()
            .map(|(revision, body)| Ok((revision.cast_unsigned(), from_json(body)?)));
        origins.collect()
    }

    /// Until a file has been applied as one, the last whole document stands for it.
    pub async fn applied_file(&self) -> Result<AppliedFile> {
        let read = query_as("SELECT revision, proposal FROM applied_file");
        let (revision, proposal): (i64, Option<i64>) = match promptly(
            read.fetch_optional(&self.pool),
        )
        .await?
        {
            Some(row) => row,
            None => {
                let last =
                    "SELECT COALESCE(MAX(revision), 0) FROM audit WHERE action = 'policy.replace'";
                (query_scalar(last).fetch_one(&self.pool).await?, None)
            }
        };
        Ok(AppliedFile {
            revision: revision.cast_unsigned(),
            proposal: proposal.map(i64::cast_unsigned),
        })
    }
}

impl Write {
    pub async fn add_origin(&mut self, revision: u64, origin: &Origin) -> Result<()> {
        query("INSERT INTO origins (revision, body) VALUES ($1, $2)")
            .bind(signed(revision))
            .bind(to_json(origin))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn set_applied_file(&mut self, file: AppliedFile) -> Result<()> {
        query("DELETE FROM applied_file")
            .execute(&mut *self.transaction)
            .await?;
        query("INSERT INTO applied_file (revision, proposal) VALUES ($1, $2)")
            .bind(signed(file.revision))
            .bind(file.proposal.map(signed))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }
}
