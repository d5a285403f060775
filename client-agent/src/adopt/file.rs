//! A host's file as it is on disk, and replacing it without losing what the host writes meanwhile.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use encoding_rs::UTF_8;
use mcp_roster_platform::{paths, replace};
use mcp_roster_policy::encoded_like;

use crate::{
    error::{Error, Result},
    text,
};

const LIMIT: usize = 64 << 20;
const ATTEMPTS: u64 = 60;

/// A file at one moment.
pub struct Snapshot {
    /// With every link followed, so that a link stays one.
    pub path: PathBuf,
    /// Without its byte-order mark. None if there is no such file.
    pub text: Option<String>,
    bytes: Vec<u8>,
}

impl Snapshot {
    pub fn take(path: &Path) -> Result<Self> {
        let mut snapshot = Self {
            path: resolve(path),
            text: None,
            bytes: Vec::new(),
        };
        match fs::metadata(&snapshot.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(snapshot),
            Err(error) => return Err(Error::file("read", path)(error)),
            Ok(found) if !found.is_file() => {
                return Err(left_alone(path, "it is not a regular file"));
            }
            Ok(_) => snapshot.bytes = text::read_bytes(&snapshot.path, LIMIT)?,
        }
        if snapshot.bytes.len() > LIMIT {
            return Err(left_alone(path, "it is larger than 64 MiB"));
        }
        let (text, _, is_lossy) = UTF_8.decode(&snapshot.bytes);
        if is_lossy {
            return Err(left_alone(path, "it is not UTF-8 text"));
        }
        snapshot.text = Some(text.into_owned());
        Ok(snapshot)
    }

    /// Writes `text`, or removes the file. Answers `false` if the file has changed since the snapshot.
    pub fn replace(&self, text: Option<&str>, executable: bool) -> Result<bool> {
        let path = &self.path;
        let outcome = match (&self.text, text) {
            (None, None) => Ok(true),
            (None, Some(text)) => replace::create(path, text.as_bytes(), executable),
            (Some(_), Some(text)) => {
                replace::replace(path, &self.bytes, &encoded_like(&self.bytes, text))
            }
            (Some(_), None) => replace::remove(path, &self.bytes),
        };
        outcome.map_err(Error::file("write", path))
    }
}

/// Runs `attempt` on the file as it is, again and again while it answers none because the host wrote in between.
pub fn until_settled<T>(
    path: &Path,
    mut attempt: impl FnMut(&Snapshot) -> Result<Option<T>>,
) -> Result<T> {
    for tries in 0..ATTEMPTS {
        let snapshot = Snapshot::take(path)?;
        let outcome = attempt(&snapshot);
        if let Ok(Some(done)) = outcome {
            return Ok(done);
        }
        thread::sleep(Duration::from_millis(fastrand::u64(1..=2 + tries)));
        // A file that is caught half written does not parse, so an error counts only if the file stays as it is.
        if let Err(error) = outcome
            && tries >= 3
            && Snapshot::take(path)?.bytes == snapshot.bytes
        {
            return Err(error);
        }
    }
    Err(left_alone(path, "another program keeps writing it")
        .hint("close that program, and try again"))
}

/// The path with every link followed, even if the file or its folders do not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    const LINKS: usize = 40;
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    let real = path.ancestors().find_map(|folder| {
        let mut real = paths::real(folder).ok()?;
        real.extend(path.strip_prefix(folder).ok()?);
        Some(real)
    });
    real.unwrap_or(path)
}

pub fn left_alone(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::bad_input(format_args!("{} was left alone: {why}", path.display()))
}
