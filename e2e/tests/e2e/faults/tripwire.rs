//! Kills a process at its nth change to a folder, which is where a crash can do harm.

use std::{
    path::Path,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use mcp_roster_e2e::Handle;
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

pub struct Tripwire {
    shared: Arc<Shared>,
    _watcher: RecommendedWatcher,
}

#[derive(Default)]
struct Shared {
    changes: AtomicUsize,
    victim: OnceLock<Handle>,
}

impl Tripwire {
    pub fn set(folder: &Path, nth: usize) -> Self {
        let shared = Arc::new(Shared::default());
        let heard = shared.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if event.is_ok_and(|event| !event.kind.is_access())
                && heard.changes.fetch_add(1, SeqCst) + 1 >= nth
            {
                heard.victim.get().into_iter().for_each(Handle::kill);
            }
        })
        .unwrap();
        watcher.watch(folder, RecursiveMode::Recursive).unwrap();
        Self {
            shared,
            _watcher: watcher,
        }
    }

    pub fn aim_at(&self, victim: &Handle) {
        self.shared.victim.set(victim.clone()).unwrap();
    }

    /// How many it has heard of so far.
    pub fn changes(&self) -> usize {
        self.shared.changes.load(SeqCst)
    }
}
