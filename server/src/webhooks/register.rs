//! Adds and removes webhooks, each with its audit row.

use serde_json::json;

use crate::{
    auth::Actor,
    clock,
    store::{Result, Webhook, Write},
};

pub async fn add(write: &mut Write, actor: &Actor, webhook: &Webhook) -> Result<()> {
    write.add_webhook(webhook).await?;
    let after = described(webhook);
    let event = actor.event("webhook.create", &webhook.id, after, webhook.created_at);
    write.audit(event).await
}

/// Answers the webhook, if there was one.
pub async fn remove(write: &mut Write, actor: &Actor, id: &str) -> Result<Option<Webhook>> {
    let removed = write.remove_webhook(id).await?;
    if let Some(webhook) = &removed {
        let mut event = actor.event("webhook.delete", id, "null".to_owned(), clock::now());
        event.before = described(webhook);
        write.audit(event).await?;
    }
    Ok(removed)
}

fn described(webhook: &Webhook) -> String {
    json!({"origin": webhook.origin, "topics": webhook.topics}).to_string()
}
