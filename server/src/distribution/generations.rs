//! Wakes a device's long poll when any process has regrouped or revoked it, and no other device's.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Mutex as AsyncMutex, watch},
    time::Instant,
};

use crate::store::{Device, Result, Store};

/// Longer than a request takes from reading its device to waiting here.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

pub struct Generations {
    store: Store,
    /// The last change that was read, and when `devices` was last pruned.
    progress: AsyncMutex<(u64, Instant)>,
    devices: Mutex<HashMap<String, Heard>>,
}

/// The newest generation heard of, or 0.
struct Heard {
    generation: watch::Sender<u64>,
    at: Instant,
}

impl Generations {
    pub async fn new(store: Store) -> Result<Self> {
        Ok(Self {
            progress: AsyncMutex::new((store.membership_serial().await?, Instant::now())),
            store,
            devices: Mutex::default(),
        })
    }

    /// Completes once `device` has a later generation.
    pub async fn superseded(&self, device: &Device) {
        let mut heard = {
            let mut devices = self.devices();
            let heard = devices.entry(device.id.clone()).or_default();
            heard.generation.subscribe()
        };
        // An error means that the database went back, which is news too.
        let _ = heard.wait_for(|heard| *heard > device.generation).await;
    }

    /// Reads what has changed. After a failure, the next call reads it.
    pub async fn catch_up(&self) {
        if let Err(error) = self.read_changes().await {
            tracing::debug!(%error, "could not read the changes to devices");
        }
    }

    async fn read_changes(&self) -> Result<()> {
        let mut progress = self.progress.lock().await;
        let (seen, pruned) = &mut *progress;
        let serial = self.store.membership_serial().await?;
        if serial < *seen {
            self.devices().clear();
        } else if serial > *seen {
            for (id, generation) in self.store.generations_after(*seen).await? {
                let mut devices = self.devices();
                let heard = devices.entry(id).or_default();
                heard.at = Instant::now();
                heard.generation.send_replace(generation);
            }
        }
        *seen = serial;
        if pruned.elapsed() > REMEMBERED_FOR {
            *pruned = Instant::now();
            self.devices().retain(|_, heard| {
                heard.generation.receiver_count() > 0 || heard.at.elapsed() < REMEMBERED_FOR
            });
        }
        Ok(())
    }

    fn devices(&self) -> MutexGuard<'_, HashMap<String, Heard>> {
        self.devices.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for Heard {
    fn default() -> Self {
        Self {
            generation: watch::Sender::new(0),
            at: Instant::now(),
        }
    }
}
