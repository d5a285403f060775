//! Proposals. Their numbers are given under the write lock, so they have no gaps.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    Digest,
    wire::{Proposal, ProposalStatus},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, Write, from_json, promptly, signed, to_json};
use crate::{auth::Actor, tasks::blocking};

/// How far a proposal has come.
#[derive(Serialize, Deserialize)]
pub struct ProposalRecord {
    /// Without its steps.
    pub proposal: Proposal,
    pub author: Actor,
    pub approvers: Vec<Actor>,
    /// The user who would gain by it, and so may not approve it.
    pub beneficiary: Option<String>,
    /// The request for an exception that it grants.
    pub request: Option<u64>,
}

impl Store {
    /// A proposal, with its content.
    pub async fn proposal<Content>(&self, id: u64) -> Result<Option<(ProposalRecord, Content)>>
    where
        Content: DeserializeOwned + Send + 'static,
    {
        let read = query_as("SELECT state, content FROM proposals WHERE id = $1").bind(signed(id));
        let row: Option<(String, String)> = read.fetch_optional(&self.pool).await?;
        let parse =
            |(state, content): (String, String)| Ok((from_json(&state)?, from_json(&content)?));
        blocking(move || row.map(parse).transpose()).await
    }

    /// Up to `limit` proposals below `before`, newest first.
    pub async fn proposals(
        &self,
        status: Option<ProposalStatus>,
        before: u64,
        limit: usize,
    ) -> Result<Vec<ProposalRecord>> {
        let read = query_scalar(
            "SELECT state FROM proposals WHERE id < $1 AND $2 IN ('', status) ORDER BY id DESC LIMIT $3",
        )
        .bind(signed(before))
        .bind(status.map(|status| status.to_string()).unwrap_or_default())
        .bind(signed(limit as u64));
        let rows: Vec<String> = promptly(read.fetch_all(&self.pool)).await?;
        rows.iter().map(|state| from_json(state)).collect()
    }
}

impl Write {
    /// The proposal with that fingerprint that is not yet closed.
    pub async fn open_proposal(&mut self, fingerprint: Digest) -> Result<Option<ProposalRecord>> {
        let state: Option<String> = query_scalar(
            "SELECT state FROM proposals WHERE status IN ('pending', 'approved') AND fingerprint = $1",
        )
        .bind(fingerprint.to_string())
        .fetch_optional(&mut *self.transaction)
        .await?;
        state.as_deref().map(from_json).transpose()
    }

    /// Every proposal that is not yet closed, with what it depends on.
    pub async fn open_proposals(&mut self) -> Result<Vec<(ProposalRecord, BTreeSet<String>)>> {
        let rows: Vec<(String, String)> = query_as(
            "SELECT state, depends_on FROM proposals WHERE status IN ('pending', 'approved') ORDER BY id",
        )
        .fetch_all(&mut *self.transaction)
        .await?;
        let read = |(state, topics): &(String, String)| Ok((from_json(state)?, from_json(topics)?));
        rows.iter().map(read).collect()
    }

    /// Stores a new proposal, and gives `record` its number.
    pub async fn add_proposal(
        &mut self,
        record: &mut ProposalRecord,
        fingerprint: Digest,
        depends_on: &BTreeSet<String>,
        content: &str,
    ) -> Result<()> {
        let id: i64 = query_scalar("SELECT COALESCE(MAX(id), 0) + 1 FROM proposals")
            .fetch_one(&mut *self.transaction)
            .await?;
        record.proposal.id = id.cast_unsigned();
        query(
            "INSERT INTO proposals (id, status, fingerprint, depends_on, state, content)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(id)
        .bind(record.proposal.status.to_string())
        .bind(fingerprint.to_string())
        .bind(to_json(depends_on))
        .bind(to_json(record))
        .bind(content)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn update_proposal(&mut self, record: &ProposalRecord) -> Result<()> {
        query("UPDATE proposals SET status = $1, state = $2 WHERE id = $3")
            .bind(record.proposal.status.to_string())
            .bind(to_json(record))
            .bind(signed(record.proposal.id))
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }
}
