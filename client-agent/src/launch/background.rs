//! Installs in a process of its own, which finishes even if the host kills the shim that asked.
//!
//! That process is given only names. It installs what the verified policy grants under them, and
//! follows the policy meanwhile, so that it stops once that is no longer wanted.

use std::{
    io::{self, BufRead, BufReader, PipeReader, Write},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use mcp_roster_platform::detach;
use mcp_roster_policy::ServerName;
use serde::{Deserialize, Serialize};

use super::{Abandon, Setback, Spec, Watch, store::Slot};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    mcp::quote,
    sync::{Follower, Replica, Standing, Update},
};

/// The hidden command that runs [`work`].
pub const COMMAND: &str = "internal-install";

/// How often a shim looks whether another process's install has ended.
const GLANCE: Duration = Duration::from_millis(50);
/// How long a shim may lag behind the process that it started in hearing of a new policy.
const LAG: Duration = Duration::from_secs(3);

/// One line of the installing process's output.
#[derive(Serialize, Deserialize)]
enum News {
    Progress(String),
    Installed,
    Failed {
        message: String,
        hint: Option<String>,
        transient: bool,
    },
}

/// The install under way. Dropping it stops the install.
struct Running {
    spec: Spec,
    _abandon: Abandon,
}

/// Waits for `slot` to be filled, by an install that is under way or by a new one. If no other
/// process will do it, the slot stays empty for the caller to fill.
pub fn fill(
    slot: &Slot,
    name: &ServerName,
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<(), Setback> {
    if slot.is_being_filled() {
        progress("waiting for the install that another roster process began".to_owned());
        while slot.is_being_filled() {
            watch.rest(GLANCE)?;
        }
    }
    if slot.is_filled() {
        return Ok(());
    }
    let Ok(output) = start(std::slice::from_ref(name)) else {
        return Ok(());
    };
    for line in BufReader::new(output).lines().map_while(io::Result::ok) {
        match serde_json::from_str(&line) {
            Ok(News::Progress(text)) => progress(text),
            Ok(News::Installed) => return watch.rest(Duration::ZERO),
            Ok(News::Failed {
                message,
                hint,
                transient,
            }) => {
                let error = Error {
                    hint,
                    ..Error::failure(message)
                };
                return Err(Setback { error, transient });
            }
            Err(_) => {}
        }
    }
    // It was killed, or the policy has changed.
    watch.rest(LAG)
}

/// Starts a process that installs these servers, one after another.
pub fn start(names: &[ServerName]) -> io::Result<PipeReader> {
    detach::spawn_self(
        [COMMAND]
            .into_iter()
            .chain(names.iter().map(ServerName::as_str)),
    )
}

/// What that process does.
pub fn work(home: &Home, names: &[ServerName]) -> Result<()> {
    let running = Arc::new(Mutex::new(None::<Running>));
    let (runtime, follower, followed) = (crate::runtime()?, Follower::new(home).0, running.clone());
    thread::spawn(move || {
        runtime.block_on(follower.run(|update| {
            if let Update::Standing(standing) = update {
                let mut running = followed.lock().unwrap_or_else(PoisonError::into_inner);
                running.take_if(|running| !running.is_wanted(standing));
            }
        }));
    });
    for name in names {
        // Locked from the reading of the policy on, so that no later change goes unseen.
        let mut current = running.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(spec) = wanted(Replica::load(home).standing(), name) else {
            continue;
        };
        let (_abandon, watch) = Abandon::new();
        *current = Some(Running {
            spec: spec.clone(),
            _abandon,
        });
        drop(current);
        match super::install_watched(home, &spec, &watch, &|text| tell(&News::Progress(text))) {
            Ok(()) => tell(&News::Installed),
            Err(_) if watch.is_abandoned() => {}
            Err(Setback {
                error: Error { message, hint, .. },
                transient,
            }) => {
                tell(&News::Failed {
                    message,
                    hint,
                    transient,
                });
            }
        }
    }
    Ok(())
}

impl Running {
    fn is_wanted(&self, standing: &Standing) -> bool {
        wanted(standing, &self.spec.name).is_some_and(|spec| spec.installs_as(&self.spec))
    }
}

fn wanted(standing: &Standing, name: &ServerName) -> Option<Spec> {
    let grant = standing.grant(name, clock::now().wall).ok()?;
    Some(Spec::of(&grant))
}

/// Whoever asked may be gone.
fn tell(news: &News) {
    let _ = writeln!(io::stdout(), "{}", quote(news));
}
