//! Hears from PostgreSQL when any process commits a write.
//!
//! A notification only cuts short the wait for the next poll, so losing one costs time alone.

use std::time::Duration;

use sqlx::{Executor, postgres::PgListener};
use tokio::time::{sleep, timeout};

use super::{Location, Store, promptly};
use crate::metrics::METRICS;

/// The write lock's statement notifies it.
const CHANNEL: &str = "roster";
const RECONNECT: Duration = Duration::from_secs(1);
/// A connection that died without a word is found out only by using it.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

impl Store {
    /// Listens from now on, if `location` is PostgreSQL.
    pub fn listen(&self, location: &Location) {
        if let Location::Postgres(url) = location {
            tokio::spawn(self.clone().keep_listening(url.to_string()));
        }
    }

    /// Completes once a write may have committed since the last call, or after `longest`.
    pub async fn news(&self, longest: Duration) {
        let _ = timeout(longest, self.notified.notified()).await;
    }

    async fn keep_listening(self, url: String) {
        loop {
            if let Ok(listener) = promptly(subscribe(&url)).await {
                tracing::info!("listening for notifications");
                METRICS.listening.set(1);
                self.relay(listener).await;
                METRICS.listening.set(0);
                tracing::warn!("lost notifications; polling until they are back");
            }
            sleep(RECONNECT).await;
        }
    }

    /// Returns when the connection is lost.
    async fn relay(&self, mut listener: PgListener) {
        loop {
            match timeout(LONGEST_SILENCE, listener.try_recv()).await {
                Ok(Ok(Some(_))) => {
                    METRICS.notifications.inc();
                    self.notified.notify_one();
                }
                Err(_) if promptly(listener.execute("SELECT 1")).await.is_ok() => {}
                _ => return,
            }
        }
    }
}

async fn subscribe(url: &str) -> sqlx::Result<PgListener> {
    let mut listener = PgListener::connect(url).await?;
    listener.eager_reconnect(false);
    listener.listen(CHANNEL).await?;
    Ok(listener)
}
