//! Sends each webhook its events, in order. Every replica runs one, and they take turns.

use std::{sync::Arc, time::Duration};

use reqwest::{Client, header::CONTENT_TYPE, redirect};
use tokio::time::sleep;

use super::{Endpoint, Progress, message::Message};
use crate::{
    clock,
    identity::KeyFile,
    logging,
    store::{AuditStart, Result, Store, Webhook},
    tasks::Tasks,
};

const POLL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(10);
const ROWS: usize = 100;

#[derive(Clone)]
pub struct Courier {
    pub store: Store,
    pub key_file: Arc<KeyFile>,
    pub tasks: Tasks,
}

impl Courier {
    /// Runs until the shutdown.
    pub fn start(self) {
        self.tasks.clone().spawn(async move {
            tokio::select! {
                () = self.tasks.stopping() => {}
                () = self.poll() => {}
            }
        });
    }

    async fn poll(&self) {
        loop {
            sleep(POLL).await;
            // A database that is down is logged by whatever needs it more.
            let due = self.store.due_webhooks(clock::millis()).await;
            for webhook in due.unwrap_or_default() {
                let courier = self.clone();
                // Apart, so that a slow receiver holds up no other.
                self.tasks.spawn(async move {
                    if let Err(error) = courier.serve(&webhook).await {
                        tracing::warn!(webhook = webhook.id, %error, "events must wait");
                    }
                });
            }
        }
    }

    /// Works through one page of the log, until an attempt fails or another replica takes over.
    async fn serve(&self, webhook: &Webhook) -> Result<()> {
        let mut progress = webhook.progress.clone();
        let rows = self
            .store
            .audit(AuditStart::Above(progress.position), ROWS)
            .await?;
        for row in &rows {
            let Some(message) = Message::of(row, webhook) else {
                continue;
            };
            let taken = progress.taken(clock::millis());
            if self.tasks.is_stopping() || !self.save(webhook, &progress, &taken).await? {
                return Ok(());
            }
            let outcome = self
                .send(webhook, message)
                .await
                .map_err(|error| logging::causes(&error));
            if let Err(error) = &outcome {
                tracing::warn!(
                    webhook = webhook.id,
                    audit_id = row.id,
                    error,
                    "an event was not delivered"
                );
            }
            progress = taken.after_sending(row.id, outcome, clock::millis());
            if !self.save(webhook, &taken, &progress).await? || progress.position < row.id {
                return Ok(());
            }
        }
        if let Some(last) = rows.last().filter(|last| last.id > progress.position) {
            self.save(webhook, &progress, &progress.past(last.id))
                .await?;
        }
        Ok(())
    }

    async fn save(&self, webhook: &Webhook, from: &Progress, to: &Progress) -> Result<bool> {
        let mut write = self.store.write().await?;
        let moved = write.move_webhook(&webhook.id, from, to).await?;
        write.commit().await?;
        Ok(moved)
    }

    /// The answer's body is never read, so a webhook cannot be used to see inside a network.
    async fn send(&self, webhook: &Webhook, message: Message) -> anyhow::Result<()> {
        let endpoint = Endpoint::open(&webhook.sealed, &webhook.id, &self.key_file)?;
        let now = clock::now();
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(PATIENCE)
            .build()?;
        let request = client
            .post(endpoint.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", &message.id)
            .header("webhook-timestamp", now)
            .header(
                "webhook-signature",
                endpoint.signature(&message.id, now, &message.body),
            )
            .body(message.body);
        let status = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)?
            .status();
        anyhow::ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }
}
