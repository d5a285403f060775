//! Wakes a device's long poll when any process has regrouped or revoked it, and no other device's.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use tokio::{
    sync::{Mutex as AsyncMutex, watch},
    time::Instant,
};

use super::{BELIEVED_FOR, acquaintances::Acquaintances, press::held};
use crate::{
    clock,
    store::{Device, Result, Store},
};

/// Longer than a request takes from reading its device to waiting here.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

pub struct Generations {
    store: Store,
    /// The last change that was read, and when `devices` was last pruned.
    progress: AsyncMutex<(u64, Instant)>,
    devices: Mutex<HashMap<String, Heard>>,
    acquaintances: Mutex<Acquaintances>,
    /// When the last read that worked began, and how many writes this process had committed by then.
    read: Mutex<(Instant, u64)>,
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
            read: Mutex::new((Instant::now(), store.commits())),
            store,
            devices: Mutex::default(),
            acquaintances: Mutex::default(),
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
        if let Err(error) = self.try_catch_up().await {
            tracing::debug!(%error, "could not read the changes to devices");
        }
    }

    pub(super) async fn try_catch_up(&self) -> Result<()> {
        self.read_changes(&mut *self.progress.lock().await).await
    }

    /// Whether changes were read lately, and all that this process made are among them.
    pub async fn is_in_step(&self) -> bool {
        let ((read_at, read), commits) = (*held(&self.read), self.store.commits());
        let catch_up = async {
            let mut progress = self.progress.lock().await;
            // Whoever was first in line has read for all.
            let read = held(&self.read).1;
            read >= commits || self.read_changes(&mut progress).await.is_ok()
        };
        read_at.elapsed() < BELIEVED_FOR && (read >= commits || Box::pin(catch_up).await)
    }

    pub fn acquaintances(&self) -> MutexGuard<'_, Acquaintances> {
        held(&self.acquaintances)
    }

    async fn read_changes(&self, (seen, pruned): &mut (u64, Instant)) -> Result<()> {
        let began = (Instant::now(), self.store.commits());
        let serial = self.store.membership_serial().await?;
        if serial < *seen {
            self.acquaintances().forget_all();
            self.devices().clear();
        } else if serial > *seen {
            for (id, generation) in self.store.generations_after(*seen).await? {
                self.acquaintances().forget(&id);
                let mut devices = self.devices();
                let heard = devices.entry(id).or_default();
                heard.at = Instant::now();
                heard.generation.send_replace(generation);
            }
        }
        (*seen, *held(&self.read)) = (serial, began);
        if pruned.elapsed() > REMEMBERED_FOR {
            *pruned = Instant::now();
            self.acquaintances().prune(clock::now());
            self.devices().retain(|_, heard| {
                heard.generation.receiver_count() > 0 || heard.at.elapsed() < REMEMBERED_FOR
            });
        }
        Ok(())
    }

    fn devices(&self) -> MutexGuard<'_, HashMap<String, Heard>> {
        held(&self.devices)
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
