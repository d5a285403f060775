//! The tokens of each lock's tools, as one tokenizer counts them.

use std::sync::Arc;

use mcp_roster_policy::{Digest, analysis::ToolCosts};
use sqlx::{AssertSqlSafe, query, query_as};

use super::{BATCH, Result, Store, from_json, listed, to_json};

type Count = (Digest, Arc<ToolCosts>);

impl Store {
    /// Of those of these locks that have been counted.
    pub async fn token_counts(&self, tokenizer: &str, locks: &[Digest]) -> Result<Vec<Count>> {
        let mut counts = Vec::new();
        for batch in locks.chunks(BATCH) {
            let places = listed(batch.len(), |row| format!("${}", row + 2));
            let read = query_as(AssertSqlSafe(format!(
                "SELECT digest, body FROM token_counts WHERE tokenizer = $1 AND digest IN ({places})"
            )));
            let digests = batch.iter().map(Digest::to_string);
            let read = digests.fold(read.bind(tokenizer), |read, digest| read.bind(digest));
            let rows: Vec<(String, String)> = read.fetch_all(&self.pool).await?;
            for (digest, body) in rows {
                counts.extend(digest.parse().ok().zip(Some(from_json(&body)?)));
            }
        }
        Ok(counts)
    }

    /// Another replica may have been quicker.
    pub async fn add_token_counts(&self, tokenizer: &str, counts: &[Count]) -> Result<()> {
        let mut write = self.write().await?;
        for (digest, costs) in counts {
            query("INSERT INTO token_counts (digest, tokenizer, body) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(digest.to_string())
                .bind(tokenizer)
                .bind(to_json(costs))
                .execute(&mut *write.transaction)
                .await?;
        }
        write.commit().await
    }
}
