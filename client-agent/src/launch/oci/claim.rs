//! Names for containers, and the removal of those whose shim is gone.

use std::{fs, path::Path, time::Duration};

use mcp_roster_platform::{
    lock::{self, FileLock},
    system,
    tree::Launch,
};
use mcp_roster_policy::Digest;

use super::engine_says;
use crate::{
    error::{Error, Result},
    home::{self, Home},
    launch::Installer,
};

const LABEL: &str = "mcp-roster.owner";
const SWEEP_PATIENCE: Duration = Duration::from_secs(10);

/// A stem for containers' names. They are safe from sweeps for as long as it is kept.
pub struct Claim {
    stem: String,
    _lock: FileLock,
}

impl Claim {
    pub fn new(home: &Home) -> Result<Self> {
        let folder = home.containers();
        home::create_dir(&folder)?;
        let acquire = |path: &Path| FileLock::acquire(path).map_err(Error::file("lock", path));
        // Or a claim that is created but not yet locked could be taken for a dead one.
        let _turn = acquire(&folder.join("claims.lock"))?;
        for name in home::names_in(&folder) {
            if is_unclaimed(home, &name) {
                let _ = fs::remove_file(folder.join(name));
            }
        }
        let stem = format!("{}{:016x}", prefix(home), fastrand::u64(..));
        let _lock = acquire(&folder.join(&stem))?;
        Ok(Self { stem, _lock })
    }

    /// Begins the engine's command line for one more container, which is removed when its client ends.
    pub fn run_container(&self, engine: Launch) -> Launch {
        // The last container of this claim may still be on its way out.
        let name = format!("{}.{:08x}", self.stem, fastrand::u32(..));
        engine
            .args(["run", "--name", &name])
            .cleanup(["rm", "--force", &name])
    }
}

/// Removes what was left when nothing could stop it, as after a power cut. An engine that fails
/// here says why when the server is started.
pub fn sweep(home: &Home, installer: Installer<'_>, engine: &Path) {
    let installer = installer.allowing(SWEEP_PATIENCE);
    let filter = format!("label={}", label(home));
    let list = ["ps", "--all", "--filter", &filter, "--format", "{{.Names}}"];
    let listed = engine_says(&installer, engine, &list).unwrap_or_default();
    let leftovers: Vec<&str> = listed
        .lines()
        .filter(|name| is_unclaimed(home, name))
        .collect();
    if !leftovers.is_empty() {
        let _ = engine_says(
            &installer,
            engine,
            &[&["rm", "--force"], &leftovers[..]].concat(),
        );
    }
}

/// Whether `name` has a stem that this folder gave out, and that no living process holds.
fn is_unclaimed(home: &Home, name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let is_ours = stem
        .strip_prefix(&prefix(home))
        .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()));
    is_ours && lock::is_held(home.containers().join(stem)).is_ok_and(|is_held| !is_held)
}

fn prefix(home: &Home) -> String {
    format!("roster-{}-", owner(home))
}

/// Marks every container of this Roster folder on this machine. Others may share the engine.
pub fn label(home: &Home) -> String {
    format!("{LABEL}={}", owner(home))
}

fn owner(home: &Home) -> String {
    let machine = system::host_name().unwrap_or_default();
    Digest::of(format!("{machine} {}", home.root().display())).to_string()[..12].to_owned()
}
