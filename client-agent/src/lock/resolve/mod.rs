//! Finds the exact code behind a pin.

mod npm;
mod pypi;

use std::{collections::BTreeMap, fs};

use mcp_roster_platform::system;
use mcp_roster_policy::{
    BySystem, CommandSource, Digest, Launch, OciSource, Settings, Source, Tree,
};

use super::Date;
use crate::{
    error::{Error, Result},
    home::Home,
    launch::{self, Abandon, Environment, Installer, Setback, command, git, oci},
};

pub struct Resolved {
    /// The pin's own, or the newest if it had none.
    pub version: String,
    pub tree: Option<Tree>,
    pub warnings: Vec<String>,
}

/// What resolving a package needs.
struct Request<'a> {
    installer: &'a Installer<'a>,
    environment: &'a Environment,
    /// Empty for the newest.
    version: &'a str,
    mirror: Option<&'a str>,
    before: Option<&'a Date>,
    progress: &'a dyn Fn(String),
}

/// `current` is the tree that this pin has now.
pub fn resolve(
    home: &Home,
    launch: &Launch,
    settings: &Settings,
    before: Option<&Date>,
    current: Option<&Tree>,
    progress: &dyn Fn(String),
) -> Result<Resolved> {
    let environment = &Environment::of_this_process(home)?;
    let folder = tempfile::Builder::new().prefix("roster-").tempdir();
    let folder = folder.map_err(Error::file("write in", &std::env::temp_dir()))?;
    let (repository, runs_code, mirror) = match &launch.source {
        Source::Npm(npm) => (npm.git.as_ref(), false, &settings.npm_registry),
        Source::Pypi(pypi) => (
            pypi.git.as_ref(),
            launch::pypi::runs_code(pypi),
            &settings.pypi_index,
        ),
        _ => (None, false, &None),
    };
    let (_abandon, watch) = Abandon::new();
    let installer = &Installer::new(folder.path(), environment.for_installer(runs_code), &watch);
    let version = match repository.filter(|_| launch.version.is_empty()) {
        Some(repository) => git::head(installer, environment, repository).map_err(unresolved)?,
        None => launch.version.clone(),
    };
    let request = Request {
        installer,
        environment,
        version: &version,
        mirror: mirror.as_deref(),
        before,
        progress,
    };
    match &launch.source {
        Source::Npm(source) => npm::resolve(&request, source).map_err(unresolved),
        Source::Pypi(source) => pypi::resolve(&request, source).map_err(unresolved),
        Source::Command(source) => hash(&request, source, current),
        Source::Oci(source) => image(&request, source).map_err(unresolved),
        Source::Url(_) => Ok(Resolved {
            version,
            tree: None,
            warnings: Vec::new(),
        }),
        _ => Err(
            Error::failure("this version of roster cannot lock its source").hint("upgrade roster"),
        ),
    }
}

/// The fuzz target for what npm and uv write.
#[cfg(feature = "fuzzing")]
pub fn installer_output(input: &[u8]) {
    let _ = npm::tree(input);
    let packages = pypi::packages(&String::from_utf8_lossy(input)).unwrap_or_default();
    assert!(packages.iter().all(|package| !package.sha256.is_empty()));
}

/// With no version, the digest of `latest` becomes the version.
fn image(request: &Request<'_>, source: &OciSource) -> Result<Resolved, Setback> {
    let given = Some(request.version).filter(|version| !version.is_empty());
    let tag = given.unwrap_or("latest");
    let digest = oci::resolve_digest(request.installer, request.environment, source, tag)?;
    Ok(Resolved {
        version: given.map_or_else(|| format!("sha256:{digest}"), str::to_owned),
        tree: Some(Tree::Oci(digest)),
        warnings: Vec::new(),
    })
}

/// A script is the same file on every system. A compiled program is known only for this one.
fn hash(request: &Request<'_>, source: &CommandSource, current: Option<&Tree>) -> Result<Resolved> {
    let program = command::find(source, request.environment)?;
    let bytes = fs::read(&program).map_err(Error::file("read", &program))?;
    let digest = Digest::of(&bytes);
    let mut warnings = Vec::new();
    let digests = match (&source.sha256, &source.program) {
        (Some(approved), _) => approved.clone(),
        (None, BySystem::Same(_)) if bytes.starts_with(b"#!") => BySystem::Same(digest),
        (None, _) => {
            let mut digests = match current {
                Some(Tree::Command(BySystem::Each(others))) => others.clone(),
                _ => BTreeMap::new(),
            };
            digests.insert(system::NAME.to_owned(), digest);
            let lacks =
                |name: &&str| source.program.on(name).is_some() && !digests.contains_key(*name);
            let lacking: Vec<&str> = ["linux", "macos", "windows"]
                .into_iter()
                .filter(lacks)
                .collect();
            if !lacking.is_empty() {
                warnings.push(format!(
                    "it will not start on {} until you lock it there too, or give `sha256` for each system",
                    lacking.join(" or ")
                ));
            }
            BySystem::Each(digests)
        }
    };
    Ok(Resolved {
        version: match request.version {
            "" => format!("sha256-{:.12}", digest.to_string()),
            version => version.to_owned(),
        },
        tree: Some(Tree::Command(digests)),
        warnings,
    })
}

/// An installer's own advice is for a developer's machine.
fn unresolved(Setback { error, transient }: Setback) -> Error {
    if !transient {
        return error;
    }
    let cause = error.message.trim_start_matches("the install failed: ");
    Error::failure(format_args!("it cannot be resolved: {cause}"))
        .hint("check the name, the version, any `--before` date, and your access to the registry")
}
