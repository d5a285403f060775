//! Which audit rows a webhook hears of, and what it is sent.

use mcp_roster_policy::{AuditRow, Digest};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use utoipa::ToSchema;

use crate::store::Webhook;

/// A publish can hold a whole catalogue, which receivers would refuse.
const LARGEST_DETAILS: usize = 16 << 10;

/// A kind of event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = WebhookTopic)]
pub enum Topic {
    /// A request for access is made or decided.
    Requests,
    /// A proposal is made, approved or closed.
    Proposals,
    /// A new revision is in force.
    Publishes,
}

pub struct Message {
    /// The same on every attempt, so that the receiver can tell a repeat.
    pub id: String,
    pub body: String,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Requests, Self::Proposals, Self::Publishes];

    fn covers(self, row: &AuditRow) -> bool {
        match self {
            Self::Requests => row.action.starts_with("request."),
            Self::Proposals => row.action.starts_with("proposal."),
            Self::Publishes => row.revision.is_some(),
        }
    }
}

impl Message {
    /// What `webhook` is told of `row`, if anything. It hears of its own making, as a first test.
    pub fn of(row: &AuditRow, webhook: &Webhook) -> Option<Self> {
        if row.target != webhook.id && !webhook.topics.iter().any(|topic| topic.covers(row)) {
            return None;
        }
        let details: Option<&RawValue> =
            Some(&*row.after).filter(|after| after.get().len() <= LARGEST_DETAILS);
        let body = json!({
            "type": row.action,
            "timestamp": row.at,
            "text": chat_line(row),
            "data": {
                "audit_id": row.id,
                "actor": row.actor,
                "target": row.target,
                "revision": row.revision,
                "details": details,
            },
        });
        // A restored log uses its ids again, but not its hashes.
        let id = Digest::of(format!("{}{}", webhook.id, row.hash)).to_string();
        Some(Self {
            id: format!("msg_{}", &id[..32]),
            body: body.to_string(),
        })
    }
}

/// Chat services show `text`, and would read `<...>` in it as a mention or a link.
fn chat_line(row: &AuditRow) -> String {
    let revision = row.revision.map(|number| format!(", revision {number}"));
    let line = format!(
        "Roster: {} {} by {}{}",
        row.action,
        row.target,
        row.actor,
        revision.unwrap_or_default()
    );
    maud::html!((line)).into_string()
}
