//! Makes locks: resolves each pin's code, installs it, and asks the server what it offers.

pub mod file;
mod inspect;
mod plan;
mod resolve;
mod review;

use std::{collections::BTreeMap, sync::Arc};

use mcp_roster_policy::{Draft, Filling, Lock, LockFile, Pin, Server, ServerName, Settings};

pub use plan::Date;
use plan::{Job, Work};
#[cfg(feature = "fuzzing")]
pub use resolve::installer_output;
pub use review::{Review, Status};

use crate::{
    error::{Error, Result},
    home::Home,
    launch::{self, Spec},
};

/// What to lock, and how.
#[derive(Default, clap::Args)]
pub struct Options {
    /// Resolve dependencies as of this date (2025-07-03, or an RFC 3339 time)
    #[arg(long, value_name = "DATE")]
    pub before: Option<Date>,
    /// Lock just this server, even if its pin is unchanged; may be repeated
    #[arg(long, value_name = "NAME")]
    pub only: Vec<ServerName>,
    /// Resolve again even where the pin is unchanged
    #[arg(long)]
    pub refresh: bool,
    /// Write missing versions and tool lists into the policy file
    #[arg(long)]
    pub fill: bool,
    /// Give servers your variables and home folder in place of placeholders
    #[arg(long)]
    pub real_credentials: bool,
}

/// The results of a run, none of them saved yet.
pub struct Outcome {
    pub locks: LockFile,
    pub fillings: BTreeMap<ServerName, Filling>,
    pub reviews: Vec<Review>,
}

pub fn run(
    home: &Home,
    draft: &Draft,
    earlier: &LockFile,
    options: &Options,
    progress: &dyn Fn(String),
) -> Outcome {
    let mut outcome = Outcome {
        locks: earlier.clone(),
        fillings: BTreeMap::new(),
        reviews: Vec::new(),
    };
    let jobs = plan::jobs(draft, earlier, options);
    let total = jobs.iter().filter(|job| job.work != Work::None).count();
    let mut begun = 0;
    for pins in jobs.chunk_by(|a, b| a.name == b.name) {
        let (name, mut locks, mut failed) = (pins[0].name, Vec::new(), false);
        for job in pins {
            begun += usize::from(job.work != Work::None);
            let progress = |words: String| progress(format!("[{begun}/{total}] {name}: {words}"));
            let lock = lock_one(home, &draft.policy.settings, job, options, &progress)
                .and_then(|made| outcome.record(job, made, options));
            match lock {
                Ok(lock) => add(&mut locks, lock),
                Err(error) => {
                    progress("failed".to_owned());
                    let review = Review::failed(name, &job.server.launch, error);
                    outcome.reviews.push(review);
                    failed = true;
                }
            }
        }
        // A failure loses nothing that was locked before.
        for old in earlier
            .servers
            .get(name)
            .into_iter()
            .flatten()
            .filter(|_| failed)
        {
            add(&mut locks, old.clone());
        }
        if !locks.is_empty() {
            outcome.locks.servers.insert(name.clone(), locks);
        }
    }
    if options.only.is_empty() {
        outcome.locks.servers.retain(|name, _| {
            let server = draft.policy.servers.get(name);
            let is_used = server.is_some_and(|server| !server.launch.is_connector());
            outcome
                .reviews
                .extend((!is_used).then(|| Review::removed(name)));
            is_used
        });
    }
    outcome
}

/// A lock, and what was learnt in making it.
struct Made {
    /// The entry, with its version.
    server: Server,
    lock: Lock,
    varies: inspect::Varies,
    warnings: Vec<String>,
}

fn lock_one(
    home: &Home,
    settings: &Settings,
    job: &Job<'_>,
    options: &Options,
    progress: &dyn Fn(String),
) -> Result<Made> {
    let (mut server, mut warnings) = (job.server.clone(), Vec::new());
    let mut lock = match (job.work, job.current) {
        (Work::None | Work::Inspect, Some(current)) => current.clone(),
        _ => {
            progress(format!("resolving {}", server.launch));
            let current = job.current.and_then(|lock| lock.tree.as_ref());
            let date = options
                .before
                .as_ref()
                .filter(|_| plan::has_packages(&server));
            let resolved =
                resolve::resolve(home, &server.launch, settings, date, current, progress)?;
            (server.launch.version, warnings) = (resolved.version, resolved.warnings);
            let mut lock = Lock::new(Pin::of(&server.launch), resolved.tree);
            lock.before = date.map(Date::to_string);
            lock
        }
    };
    let mut varies = inspect::Varies::new();
    if job.work != Work::None {
        let spec = Spec::new(job.name, &server.launch, settings).locked(Arc::new(lock.clone()));
        // With the user's own variables, which the installer may need to sign in.
        launch::install(home, &spec, progress)?;
        let offer = inspect::inspect(home, &spec, options.real_credentials, progress)?;
        (lock.tools, lock.instructions) = Default::default();
        if let (Work::AddSystem, Some(current)) = (job.work, job.current) {
            inspect::accept(&mut lock, &current.tools, &current.instructions);
        }
        inspect::accept(&mut lock, &offer.tools, &offer.instructions);
        varies = offer.varies;
        warnings.extend(offer.warnings);
    }
    Ok(Made {
        server,
        lock,
        varies,
        warnings,
    })
}

impl Outcome {
    fn record(&mut self, job: &Job<'_>, mut made: Made, options: &Options) -> Result<Lock> {
        let mut filling = Filling::default();
        if options.fill && !job.is_canary {
            filling = plan::filling(job, &made.server, &made.lock);
            if filling.tools.is_empty() && made.server.tools.is_empty() {
                return Err(Error::failure("it offers no tool that a policy could list")
                    .hint("if it needs credentials to list them, add `--real-credentials`"));
            }
        }
        made.warnings
            .extend(review::warnings(&made.server, &made.lock));
        let review = Review::of(job.name, job.earlier, &made, filling.clone());
        if filling != Filling::default() || (job.wildcards.is_some() && !job.is_canary) {
            self.fillings.insert(job.name.clone(), filling);
        }
        self.reviews.push(review);
        Ok(made.lock)
    }
}

/// A filled version may turn out to be a canary's, and a pin has one lock.
fn add(locks: &mut Vec<Lock>, lock: Lock) {
    if locks.iter().all(|other| other.pin != lock.pin) {
        locks.push(lock);
    }
}
