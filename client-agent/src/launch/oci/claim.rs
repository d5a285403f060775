//! Names for containers, and the removal of those whose shim is gone.

use std::{fs, path::Path, time::Duration};

use mcp_roster_platform::{
    lock::{self, FileLock},
    system,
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

/// A container's name, which is safe from sweeps for as long as `lock` is held.
pub struct Claim {
    pub name: String,
    /// Marks every container of this Roster folder on this machine. Others may share the engine.
    pub label: String,
    pub lock: FileLock,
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
        let name = format!("{}{:016x}", prefix(home), fastrand::u64(..));
        Ok(Self {
            lock: acquire(&folder.join(&name))?,
            label: label(home),
            name,
        })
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

/// Whether `name` is one that this folder gave out, and no living process holds it.
fn is_unclaimed(home: &Home, name: &str) -> bool {
    let is_ours = name
        .strip_prefix(&prefix(home))
        .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()));
    is_ours && lock::is_held(home.containers().join(name)).is_ok_and(|is_held| !is_held)
}

fn prefix(home: &Home) -> String {
    format!("roster-{}-", owner(home))
}

fn label(home: &Home) -> String {
    format!("{LABEL}={}", owner(home))
}

fn owner(home: &Home) -> String {
    let machine = system::host_name().unwrap_or_default();
    Digest::of(format!("{machine} {}", home.root().display())).to_string()[..12].to_owned()
}
