//! Turns a granted entry into a program that can be started directly, installing it if need be.

pub mod background;
mod bridge;
pub mod checkup;
pub mod command;
mod environment;
pub mod git;
mod installer;
mod locked;
pub mod npm;
pub mod oci;
pub mod pypi;
pub mod screen;
mod store;
pub mod upkeep;

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fmt,
    path::PathBuf,
    sync::Arc,
};

use mcp_roster_platform::{
    lock::FileLock,
    tree::{self, Tree},
};
use mcp_roster_policy::{Contents, Launch, Lock, ServerName, Settings, Source};
use serde::{Deserialize, Serialize};

pub use environment::Environment;
pub use installer::{Abandon, Installer, Watch, last_words};
use screen::Screen;
use store::Slot;

use crate::{
    error::{Error, Result},
    home::Home,
    sync::{Grant, locks},
};

/// All of a policy that decides what runs. When it changes, the server is replaced.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The entry's name, under which its use and a remote server's sign-in are kept.
    name: ServerName,
    pub launch: Launch,
    /// Where to install from. The same pin from another mirror is the same server.
    mirror: Option<String>,
    /// The lock that `launch.lock` names, once it is in hand.
    lock: Option<Arc<Lock>>,
}

/// A command line and its whole environment.
#[derive(Clone, Default)]
pub struct Program {
    /// The pin in words.
    pub label: String,
    /// What its tools and instructions must be.
    pub lock: Option<Arc<Lock>>,
    /// The packages or the image that it runs from.
    pub contents: Arc<Contents>,
    path: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    /// Keeps its install from being pruned, so a program must be kept for as long as it runs.
    _hold: Option<Arc<FileLock>>,
    /// For an image: names its containers, and likewise keeps them from being swept.
    claim: Option<Arc<oci::Claim>>,
}

/// Why a program could not be prepared.
#[derive(Debug)]
pub struct Setback {
    pub error: Error,
    /// It may work later with nothing changed here, as after a network fault.
    pub transient: bool,
}

/// How to start an installed package, by absolute paths.
#[derive(Debug, Serialize, Deserialize)]
struct EntryPoint {
    program: PathBuf,
    /// What `program` is to run, if it is an interpreter.
    script: Option<PathBuf>,
    /// Folders that go before the inherited `PATH`.
    search_path: Vec<PathBuf>,
    /// The interpreter. If it is gone, the package is installed again.
    runtime: Option<PathBuf>,
}

/// For a shim. An install goes on in the background if this process ends first.
pub fn prepare(
    home: &Home,
    spec: &Spec,
    extra_args: &[OsString],
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<Program, Setback> {
    let environment = Environment::of_this_process(home)?;
    upkeep::note_use(home, &spec.name);
    // Before the install, so that an unset variable is named at once.
    environment.expand_all(&spec.launch.args)?;
    environment.declare(&spec.launch.env)?;
    let spec = &spec.with_its_lock(home)?;
    if let Some(slot) = spec.slot(home).filter(|slot| !slot.is_filled()) {
        background::fill(&slot, &spec.name, watch, progress)?;
    }
    prepare_in(&environment, home, spec, extra_args, watch, progress)
}

/// As [`prepare`], with `environment` in place of this process's own, and all in this process.
pub fn prepare_in(
    environment: &Environment,
    home: &Home,
    spec: &Spec,
    extra_args: &[OsString],
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<Program, Setback> {
    let args = environment.expand_all(&spec.launch.args)?;
    let declared = environment.declare(&spec.launch.env)?;
    let spec = &spec.with_its_lock(home)?;
    if let Source::Url(source) = &spec.launch.source {
        return Ok(bridge::program(home, spec, source, environment)?);
    }
    let hold = spec.slot(home).and_then(|slot| slot.hold());
    let mut program = if let Source::Oci(image) = &spec.launch.source {
        oci::prepare(home, spec, image, environment, watch, progress)?
    } else {
        let entry = entry_point(home, spec, environment, watch, progress)?;
        Program {
            args: entry.script.into_iter().map(OsString::from).collect(),
            env: environment.for_server(&entry.search_path, declared),
            path: entry.program,
            ..Program::default()
        }
    };
    (program.label, program.lock) = (spec.launch.to_string(), spec.lock.clone());
    program.args.extend(args.iter().chain(extra_args).cloned());
    let contents = spec.slot(home).and_then(|slot| slot.contents());
    program.contents = Arc::new(contents.unwrap_or_default());
    program._hold = hold.map(Arc::new);
    Ok(program)
}

/// Makes sure that the server is in the store, without starting it.
pub fn install(home: &Home, spec: &Spec, progress: &dyn Fn(String)) -> Result<()> {
    let (_abandon, watch) = Abandon::new();
    install_watched(home, spec, &watch, progress).map_err(|setback| setback.error)
}

impl Spec {
    pub fn of(grant: &Grant) -> Self {
        Self::new(&grant.name, &grant.server.launch, &grant.settings)
    }

    pub fn new(name: &ServerName, launch: &Launch, settings: &Settings) -> Self {
        let mirror = match launch.source {
            Source::Npm(_) => settings.npm_registry.clone(),
            Source::Pypi(_) => settings.pypi_index.clone(),
            _ => None,
        };
        Self {
            name: name.clone(),
            launch: launch.clone(),
            mirror,
            lock: None,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.launch.source, Source::Url(_))
    }

    /// The same server, held to a lock that is in hand.
    pub fn locked(mut self, lock: Arc<Lock>) -> Self {
        self.launch.lock = Some(lock.digest());
        self.lock = Some(lock);
        self
    }

    /// Whether an install for one is the install for the other, from the same place.
    pub fn installs_as(&self, other: &Self) -> bool {
        let key = |spec: &Self| (store::pin_name(&spec.launch), spec.launch.lock);
        key(self) == key(other) && self.mirror == other.mirror
    }

    /// Its place in the store, once its lock is in hand.
    fn slot(&self, home: &Home) -> Option<Slot> {
        store::takes(&self.launch.source)
            .then(|| Slot::of(home, &self.launch, self.lock.as_deref()))
    }

    /// The same, with the lock that it names in hand.
    fn with_its_lock(&self, home: &Home) -> Result<Self, Setback> {
        let mut spec = self.clone();
        if let (Some(digest), None) = (spec.launch.lock, &spec.lock) {
            let transient = |error| Setback {
                error,
                transient: true,
            };
            spec.lock = Some(locks::load(home, digest).map_err(transient)?);
        }
        Ok(spec)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.launch == other.launch
    }
}

impl Program {
    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    pub fn spawn(&self) -> Result<Tree> {
        self.spawn_with(|launch| launch)
    }

    /// As [`Program::spawn`], once `adjust` has had its say on the folder, variables and stderr.
    pub fn spawn_with(&self, adjust: impl FnOnce(tree::Launch) -> tree::Launch) -> Result<Tree> {
        let mut launch = tree::Launch::new(&self.path);
        if let Some(claim) = &self.claim {
            launch = claim.run_container(launch);
        }
        let launch = launch.args(&self.args).envs(self.env.iter().cloned());
        adjust(launch)
            .spawn()
            .map_err(Error::file("start", &self.path))
    }
}

/// Arguments and variables are left out: once expanded, they hold secrets.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self {
            error,
            transient: false,
        }
    }
}

impl store::Installed for EntryPoint {
    fn needs(&self) -> Vec<PathBuf> {
        let files = [&self.program]
            .into_iter()
            .chain(&self.script)
            .chain(&self.runtime);
        files.cloned().collect()
    }
}

fn install_watched(
    home: &Home,
    spec: &Spec,
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<(), Setback> {
    let (spec, environment) = (
        &spec.with_its_lock(home)?,
        &Environment::of_this_process(home)?,
    );
    let _hold = spec.slot(home).and_then(|slot| slot.hold());
    match &spec.launch.source {
        Source::Oci(image) => {
            oci::install(home, spec, image, environment, watch, progress).map(drop)
        }
        Source::Url(_) | Source::Connector(_) => Ok(()),
        _ => entry_point(home, spec, environment, watch, progress).map(drop),
    }
}

fn entry_point(
    home: &Home,
    spec: &Spec,
    environment: &Environment,
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<EntryPoint, Setback> {
    let (launch, mirror) = (&spec.launch, spec.mirror.as_deref());
    let (lock, screen) = (spec.lock.as_deref(), Screen::new(home, launch));
    let installer = |folder: &std::path::Path, runs_scripts| {
        progress(format!("installing {launch}"));
        Installer::new(folder, environment.for_installer(runs_scripts), watch)
    };
    match &launch.source {
        Source::Npm(package) => store::get_or_install(home, launch, lock, |folder| {
            npm::install(
                &installer(folder, package.install_scripts),
                environment,
                package,
                &launch.version,
                lock,
                mirror,
                &screen,
            )
        }),
        Source::Pypi(package) => store::get_or_install(home, launch, lock, |folder| {
            pypi::install(
                &installer(folder, pypi::runs_code(package)),
                environment,
                package,
                &launch.version,
                lock,
                mirror,
                &screen,
            )
        }),
        Source::Command(command) => Ok(command::locate(command, lock, environment)?),
        Source::Connector(_) => Err(Error::refused(
            "it is a connector, which the host itself provides, so roster has nothing to start",
        )
        .hint("remove this entry, and turn the connector on in the host")
        .into()),
        _ => Err(
            Error::failure("this version of roster cannot launch its source")
                .hint("upgrade roster")
                .into(),
        ),
    }
}

/// Picks among a package's `programs` as `npx` and `uvx` do: the one that the policy names, else
/// the one named after the package, else the only one. Each name maps to what it runs.
fn choose_program<'a>(
    programs: &'a BTreeMap<String, String>,
    chosen: Option<&str>,
    package: &str,
) -> Result<&'a str> {
    let is_wanted = |name: &&String| {
        chosen.map_or_else(
            || name.replace('_', "-").eq_ignore_ascii_case(package),
            |chosen| *name == chosen,
        )
    };
    let all_alike = programs.values().collect::<BTreeSet<_>>().len() == 1;
    let found = programs.keys().find(is_wanted).or(programs
        .keys()
        .next()
        .filter(|_| chosen.is_none() && all_alike));
    found.map(String::as_str).ok_or_else(|| {
        let names: Vec<&str> = programs.keys().map(String::as_str).collect();
        let has = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        };
        Error::failure(format_args!(
            "cannot tell which of the package's programs to start (it has: {has})"
        ))
        .hint("ask your admin to set `bin` to one of them")
    })
}
