//! Roster's folder on this machine, and the records in it.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use mcp_roster_platform::{files, system};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::error::{Error, Result};

/// The format of every record. A later release reads it, or migrates it.
const FORMAT: u32 = 1;
/// No living process takes this long over a draft.
const ABANDONED_AFTER: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

#[derive(Serialize, Deserialize)]
struct Record<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Home {
    /// `$ROSTER_HOME`, else `~/.roster`.
    pub fn locate() -> Result<Self> {
        let chosen = env::var_os("ROSTER_HOME")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let path = chosen
            .or_else(|| Some(system::home_dir()?.join(".roster")))
            .ok_or_else(|| {
                Error::failure("cannot find your home folder").hint("set ROSTER_HOME")
            })?;
        std::path::absolute(&path)
            .map(Self)
            .map_err(Error::file("resolve", &path))
    }

    #[cfg(test)]
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn create(&self) -> Result<()> {
        create_dir(&self.0)
    }

    /// Removes what processes were writing when they were killed.
    pub fn sweep(&self) {
        // The file system's own time, since a file server's clock may differ from this machine's.
        let Ok(now) = fs::metadata(&self.0).and_then(|folder| folder.modified()) else {
            return;
        };
        let inner = names_in(&self.0).into_iter().map(|name| self.0.join(name));
        for folder in inner.chain([self.0.clone()]) {
            files::sweep_drafts(&folder, now - ABANDONED_AFTER);
        }
    }

    /// The enrolment.
    pub fn device(&self) -> PathBuf {
        self.0.join("device.json")
    }

    /// The lease and the policy that it names.
    pub fn cache(&self) -> PathBuf {
        self.0.join("policy.cache")
    }

    /// How syncing is going.
    pub fn journal(&self) -> PathBuf {
        self.0.join("sync.json")
    }

    /// Held for as long as a process is the one that talks to the registry.
    pub fn sync_lock(&self) -> PathBuf {
        self.0.join("sync.lock")
    }

    /// Held while the cache and the journal are rewritten.
    pub fn write_lock(&self) -> PathBuf {
        self.0.join("write.lock")
    }

    /// Held by `roster watch`.
    pub fn watch_lock(&self) -> PathBuf {
        self.0.join("watch.lock")
    }

    /// What `roster admin login` saved.
    pub fn login(&self) -> PathBuf {
        self.0.join("admin.json")
    }

    /// Proxy and CA settings.
    pub fn network(&self) -> PathBuf {
        self.0.join("network.toml")
    }

    /// CA bundles made for installers and servers.
    pub fn bundles(&self) -> PathBuf {
        self.0.join("ca")
    }

    /// What `roster auth` saved.
    pub fn sign_ins(&self) -> PathBuf {
        self.0.join("sign-in")
    }

    /// Locks, each named by its digest.
    pub fn locks(&self) -> PathBuf {
        self.0.join("locks")
    }

    /// Installed packages.
    pub fn store(&self) -> PathBuf {
        self.0.join("store")
    }

    /// Says which installs are under way or in use.
    pub fn store_locks(&self) -> PathBuf {
        self.0.join("busy")
    }

    /// When each server was last started.
    pub fn used(&self) -> PathBuf {
        self.0.join("used")
    }

    /// A claim on the name of each running container.
    pub fn containers(&self) -> PathBuf {
        self.0.join("containers")
    }

    /// What `roster adopt` changed, and how to reverse it.
    pub fn undo(&self) -> PathBuf {
        self.0.join("undo")
    }

    /// The servers that each session of a host has had, for hooks.
    pub fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    /// What each server last called itself.
    pub fn titles(&self) -> PathBuf {
        self.0.join("titles")
    }

    /// The tools that each server with no lock last listed to the router.
    pub fn listings(&self) -> PathBuf {
        self.0.join("listings")
    }

    /// Events, sent and still to be sent.
    pub fn reports(&self) -> PathBuf {
        self.0.join("reports")
    }

    /// A note from each running shim.
    pub fn running(&self) -> PathBuf {
        self.0.join("run")
    }
}

pub fn create_dir(path: &Path) -> Result<()> {
    files::create_private_dir(path).map_err(Error::file("create", path))
}

/// The names in a folder, sorted. One that cannot be read has none.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

/// A file's content, or none if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(Error::file("read", path)),
    }
}

/// Replaces a file atomically and durably.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::write_private(path, bytes).map_err(Error::file("write", path))
}

pub fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read(path)? else {
        return Ok(None);
    };
    // serde's message could quote a token, so only the place is given.
    let damaged = |error: serde_json::Error| {
        Error::failure(format_args!(
            "{} is damaged at line {}",
            path.display(),
            error.line()
        ))
    };
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if serde_json::from_str::<Record<()>>(&text)
        .map_err(damaged)?
        .format
        > FORMAT
    {
        return Err(Error::failure(format_args!(
            "{} was written by a newer roster",
            path.display()
        ))
        .hint("upgrade roster"));
    }
    Ok(Some(
        serde_json::from_str::<Record<T>>(&text)
            .map_err(damaged)?
            .content,
    ))
}

pub fn write_record<T: Serialize>(path: &Path, content: &T) -> Result<()> {
    let mut bytes = serde_json::to_vec_pretty(&Record {
        format: FORMAT,
        content,
    })
    .map_err(Error::failure)?;
    bytes.push(b'\n');
    write(path, &bytes)
}
