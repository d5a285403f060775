//! Where a local server's code is, to tell one that the user is writing.

use std::path::{Component, Path, PathBuf};

use mcp_roster_platform::paths;
use mcp_roster_policy::Develop;

use super::{Identity, Kind, launcher, variables};

/// Flags by which a runtime or a package manager is sent to a project.
const PROJECT_FLAGS: &[&str] = &[
    "--directory",
    "--project",
    "--prefix",
    "--cwd",
    "--dir",
    "-C",
];
/// Folders of other people's code inside a project.
const INSTALLED: &[&str] = &["node_modules", "site-packages"];

/// Why `develop` lets `identity` run, if it does.
pub fn allowance(identity: &Identity, develop: &Develop, home: &Path) -> Option<&'static str> {
    if identity.kind == Kind::Remote {
        let is_covered = develop.covers_url(identity.location.as_ref()?);
        return is_covered.then_some("your profile lets you develop servers on loopback");
    }
    // A link in an allowed folder may lead out of it.
    let real = |path: &Path| paths::real(path).unwrap_or_else(|_| path.to_owned());
    let code = real(&code(identity, home)?);
    let is_installed = code
        .iter()
        .any(|part| INSTALLED.iter().any(|name| part == *name));
    (!is_installed && develop.covers_path(code.to_str()?, real(home).to_str()?))
        .then_some("it is in a folder where your profile lets you develop servers")
}

/// The program; for a runtime, the script or the project that it is given, or else the working folder.
fn code(identity: &Identity, home: &Path) -> Option<PathBuf> {
    let program = identity
        .location
        .as_ref()
        .filter(|_| identity.kind == Kind::Local)?;
    let start = identity.folder.as_deref();
    let changed = identity.options.cwd.as_ref();
    let folder = changed.map_or(start.map(Path::to_owned), |cwd| resolve(cwd, start, home));
    let is_path = |word: &str| word.contains(['/', '\\']) || word.starts_with(['.', '$']);
    if !launcher::is_interpreter(program) {
        return resolve(program, folder.as_deref(), home).filter(|_| is_path(program));
    }
    launcher::runs_local_code(program).then_some(())?;
    let given = super::secrets::labelled(&identity.args).find_map(|(flag, arg)| {
        match arg.split_once('=').unwrap_or((flag, arg)) {
            (flag, value) if PROJECT_FLAGS.contains(&flag) => Some(value),
            _ => {
                (!arg.starts_with('-') && (is_path(arg) || launcher::is_script(arg))).then_some(arg)
            }
        }
    });
    resolve(given.unwrap_or("."), folder.as_deref(), home)
}

/// `path` as an absolute one with no dots, if it is known without the host's variables.
pub fn resolve(path: &str, folder: Option<&Path>, home: &Path) -> Option<PathBuf> {
    let (start, rest) = match &variables::find(path)[..] {
        [] if path.contains("://") => return None,
        [] if Path::new(path).is_absolute() => (Path::new(path), ""),
        [] => match path.strip_prefix('~') {
            Some(rest) => (home, rest),
            None => (folder?, path),
        },
        [only] if only.span.start == 0 && only.is_home() => (home, &path[only.span.end..]),
        [only] if only.span.start == 0 && only.is_project() => (folder?, &path[only.span.end..]),
        _ => return None,
    };
    let mut resolved = PathBuf::new();
    for part in start
        .join(rest.trim_start_matches(['/', '\\']))
        .components()
    {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    Some(resolved)
}
