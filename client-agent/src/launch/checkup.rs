//! For `roster doctor`: whether a server has its runtime, and whether its install is still as it was made.
//!
//! The record of an install is the user's to rewrite, so this finds accidents and careless edits.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use mcp_roster_platform::system;
use mcp_roster_policy::{Digest, Launch, ServerName, Source};
use serde::{Deserialize, Serialize};

use super::{Environment, command, upkeep};
use crate::{
    error::{Error, Result},
    home::{self, Home},
    sync::locks,
    text::excerpt,
};

const RECORD: &str = "contents.json";
/// A new file counts only if a runtime would load it, since some servers keep logs beside their code.
const CODE: &[&str] = &["js", "cjs", "mjs", "node", "py", "pth", "so", "pyd"];

/// The digest of each file, by its path in the slot.
#[derive(Serialize, Deserialize)]
struct Contents {
    files: BTreeMap<String, Digest>,
}

/// Notes what has just been installed in `slot`.
pub(super) fn record(slot: &Path) -> Result<()> {
    home::write_record(&slot.join(RECORD), &Contents::of(slot))
}

/// What to install before `launch` can be, in words.
pub fn missing_runtime(
    home: &Home,
    launch: &Launch,
    environment: &Environment,
) -> Option<&'static str> {
    let has = |names: &[&str]| environment.find(names).is_ok();
    let (runtime, is_there, git) = match &launch.source {
        Source::Npm(npm) => (
            "Node.js with npm",
            has(&["node"]) && has(&["npm"]),
            &npm.git,
        ),
        Source::Pypi(pypi) => (
            "uv or Python 3",
            has(&["uv"]) || has(system::PYTHON_NAMES),
            &pypi.git,
        ),
        Source::Oci(_) => ("docker or podman", has(&["docker", "podman"]), &None),
        _ => return None,
    };
    let missing = (!is_there).then_some(runtime);
    let missing = missing.or((git.is_some() && !has(&["git"])).then_some("git"));
    // An install has its runtime's path.
    missing.filter(|_| !upkeep::is_on_hand(home, launch))
}

/// How the program that `launch` would start is not the approved one.
pub fn alteration(
    home: &Home,
    name: &ServerName,
    launch: &Launch,
    environment: &Environment,
) -> Option<Error> {
    if let Source::Command(source) = &launch.source {
        source.program.on(system::NAME)?;
        let lock = launch.lock.and_then(|digest| locks::cached(home, digest));
        let error = command::locate(source, lock.as_ref(), environment).err()?;
        return Some(Error {
            message: format!("`{name}` cannot run: {}", error.message),
            ..error
        });
    }
    let slot = upkeep::known_slot(home, launch)?.folder();
    let fix = format!("delete {}, and run `roster sync --install`", slot.display());
    let recorded = match home::read_record::<Contents>(&slot.join(RECORD)) {
        Ok(recorded) => recorded?.files,
        Err(error) => return Some(error.hint(fix)),
    };
    let found = Contents::of(&slot).files;
    let is_code = |path: &&String| {
        path.rsplit_once('.')
            .is_some_and(|(_, it)| CODE.contains(&it))
    };
    let changed = recorded
        .keys()
        .filter(|path| found.get(*path) != recorded.get(*path));
    let added = found
        .keys()
        .filter(|path| !recorded.contains_key(*path))
        .filter(is_code);
    let mut altered = changed.chain(added);
    let first = excerpt(altered.next()?);
    let more = match altered.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(
        Error::failure(format_args!(
            "the install of `{name}` was altered: {first}{more}"
        ))
        .hint(fix),
    )
}

impl Contents {
    /// Of the folders in `slot`, without the bytecode that Python writes as it runs.
    fn of(slot: &Path) -> Self {
        let (mut files, mut folders) = (BTreeMap::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for item in fs::read_dir(slot.join(&folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                let path = folder.join(item.file_name());
                let content = match item.file_type() {
                    Ok(kind) if kind.is_dir() => {
                        folders.extend((item.file_name() != "__pycache__").then_some(path));
                        continue;
                    }
                    _ if folder.as_os_str().is_empty() => continue,
                    Ok(kind) if kind.is_file() => fs::read(item.path()),
                    _ => fs::read_link(item.path())
                        .map(|to| to.into_os_string().into_encoded_bytes()),
                };
                files.extend(
                    content.map(|content| (path.display().to_string(), Digest::of(content))),
                );
            }
        }
        Self { files }
    }
}
