//! The store: each pin installed once, atomically, for every shim on the machine.
//!
//! A Python environment cannot be moved, so a package is installed in its final place, in a fresh
//! folder per attempt. It counts only once the receipt that points to it exists.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcp_roster_platform::lock::{self, FileLock};
use mcp_roster_policy::{Contents, Digest, Launch, Lock, Source};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::Setback;
use crate::{
    error::{Error, Result},
    home::{self, Home},
    mcp::quote,
};

/// Digits in each half of a slot's name. Few, since Windows limits the length of a path.
const HALF: usize = 10;

/// What an install yields.
pub trait Installed: Serialize + DeserializeOwned {
    /// The files without which it is installed again.
    fn needs(&self) -> Vec<PathBuf>;
}

/// The place of one install. Its name is that of the pin, then that of the locked tree, so locks
/// that differ only in definitions share one.
pub struct Slot {
    home: Home,
    name: String,
}

#[derive(Serialize, Deserialize)]
struct Receipt<T> {
    needs: Vec<PathBuf>,
    contents: Contents,
    installed: T,
}

#[derive(Serialize, Deserialize)]
struct Blocked {
    contents: Contents,
}

/// `install` also tells what it found, if there is no lock to say so.
pub fn get_or_install<T: Installed>(
    home: &Home,
    launch: &Launch,
    lock: Option<&Lock>,
    install: impl FnOnce(&Path) -> Result<(T, Contents), Setback>,
) -> Result<T, Setback> {
    let slot = Slot::of(home, launch, lock);
    if let Some(installed) = slot.installed() {
        return Ok(installed);
    }
    home::create_dir(&home.store_locks())?;
    let turn = slot.lock("install");
    let _turn = FileLock::acquire(&turn).map_err(Error::file("lock", &turn))?;
    if let Some(installed) = slot.installed() {
        return Ok(installed);
    }
    // What a killed attempt left.
    let folder = slot.folder();
    let _ = fs::remove_dir_all(&folder);
    home::create_dir(&folder)?;
    let attempt = tempfile::Builder::new()
        .prefix("")
        .tempdir_in(&folder)
        .map_err(Error::file("write in", &folder))?;
    let (installed, found) = install(attempt.path())?;
    super::checkup::record(&folder)?;
    let needs = installed.needs();
    let receipt = Receipt {
        needs,
        contents: lock.map_or(found, Contents::of),
        installed,
    };
    home::write_record(&slot.receipt(), &receipt)?;
    drop(attempt.keep());
    slot.forget_blocked();
    Ok(receipt.installed)
}

/// Whether servers of this source are installed in the store.
pub fn takes(source: &Source) -> bool {
    matches!(source, Source::Npm(_) | Source::Pypi(_) | Source::Oci(_))
}

/// How the name of every slot for this pin starts.
pub fn pin_name(launch: &Launch) -> String {
    let mut source = launch.source.clone();
    // Or a new mount would resolve a tag afresh.
    if let Source::Oci(image) = &mut source {
        image.container.clear();
    }
    short_name(&(source, &launch.version))
}

impl Slot {
    pub fn of(home: &Home, launch: &Launch, lock: Option<&Lock>) -> Self {
        let tree = lock.and_then(|lock| lock.tree.as_ref());
        Self {
            home: home.clone(),
            name: pin_name(launch) + &short_name(&tree),
        }
    }

    /// Every slot that has a folder.
    pub fn all(home: &Home) -> Vec<Self> {
        let is_slot = |name: &String| {
            name.len() == 2 * HALF && name.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let names = home::names_in(&home.store()).into_iter().filter(is_slot);
        let home = || home.clone();
        names.map(|name| Self { home: home(), name }).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_filled(&self) -> bool {
        self.installed::<IgnoredAny>().is_some()
    }

    pub fn is_being_filled(&self) -> bool {
        lock::is_held(self.lock("install")).unwrap_or(false)
    }

    /// Keeps it from being pruned. A store that cannot be written gives none, and needs none.
    pub fn hold(&self) -> Option<FileLock> {
        home::create_dir(&self.home.store_locks()).ok()?;
        FileLock::share(self.lock("use")).ok()
    }

    /// Removes it, unless it is held.
    pub fn prune(&self) -> bool {
        let Ok(Some(_unused)) = FileLock::try_acquire(self.lock("use")) else {
            return false;
        };
        // First, so that a removal that is cut short leaves nothing that counts as installed.
        let _ = fs::remove_file(self.receipt());
        !self.receipt().exists() && fs::remove_dir_all(self.folder()).is_ok()
    }

    /// The packages in it, or those for which it was removed or refused.
    pub fn contents(&self) -> Option<Contents> {
        let receipt = home::read_record::<Receipt<IgnoredAny>>(&self.receipt());
        let installed = receipt.ok().flatten().map(|receipt| receipt.contents);
        installed.or_else(|| {
            let blocked = home::read_record::<Blocked>(&self.lock("blocked"));
            Some(blocked.ok()??.contents)
        })
    }

    /// Keeps `contents` beyond the slot's removal.
    pub fn remember_blocked(&self, contents: &Contents) -> Result<()> {
        let contents = contents.clone();
        home::write_record(&self.lock("blocked"), &Blocked { contents })
    }

    pub fn forget_blocked(&self) {
        let _ = fs::remove_file(self.lock("blocked"));
    }

    fn installed<T: DeserializeOwned>(&self) -> Option<T> {
        let receipt: Receipt<T> = home::read_record(&self.receipt()).ok()??;
        let is_intact = receipt.needs.iter().all(|path| path.exists());
        is_intact.then_some(receipt.installed)
    }

    pub fn folder(&self) -> PathBuf {
        self.home.store().join(&self.name)
    }

    fn receipt(&self) -> PathBuf {
        self.folder().join("receipt.json")
    }

    /// Outside the folder, since a lock's file must never be removed.
    fn lock(&self, purpose: &str) -> PathBuf {
        let name = format!("{}.{purpose}", self.name);
        self.home.store_locks().join(name)
    }
}

fn short_name(value: &impl Serialize) -> String {
    Digest::of(quote(value)).to_string()[..HALF].to_owned()
}
