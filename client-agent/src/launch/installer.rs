//! Runs a package manager, as a process tree that ends with this process or when it is no longer wanted.

use std::{
    ffi::OsString,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::Duration,
};

use mcp_roster_platform::tree::{Launch, Stopper};

use super::{
    Setback,
    environment::{self, Variables},
};
use crate::error::Error;

const PATIENCE: Duration = Duration::from_secs(15 * 60);
const KEPT_OUTPUT: u64 = 1 << 20;
const QUOTED_LINES: usize = 8;

/// Dropping it stops the install that its [`Watch`] belongs to.
pub struct Abandon(Watch);

#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<Watched>>);

#[derive(Default)]
struct Watched {
    abandoned: bool,
    running: Option<Stopper>,
}

pub struct Installer<'a> {
    folder: PathBuf,
    variables: Variables,
    watch: &'a Watch,
    patience: Duration,
}

impl Abandon {
    pub fn new() -> (Self, Watch) {
        let watch = Watch::default();
        (Self(watch.clone()), watch)
    }
}

impl Watch {
    pub fn is_abandoned(&self) -> bool {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .abandoned
    }

    /// Sleeps, and fails if the install is no longer wanted by then.
    pub fn rest(&self, time: Duration) -> Result<(), Setback> {
        thread::sleep(time);
        if self.is_abandoned() {
            Err(unwanted())
        } else {
            Ok(())
        }
    }
}

impl Drop for Abandon {
    fn drop(&mut self) {
        let mut watched = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        watched.abandoned = true;
        watched.running.iter().for_each(Stopper::stop);
    }
}

impl<'a> Installer<'a> {
    pub fn new(folder: &Path, variables: Variables, watch: &'a Watch) -> Self {
        Self {
            folder: folder.to_owned(),
            variables,
            watch,
            patience: PATIENCE,
        }
    }

    /// The same, with each command stopped after `patience`.
    pub fn allowing(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Where the package goes. Commands run there, so that the open project's own installer
    /// settings have no say.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs `program` to its end and gives what it printed.
    pub fn run(
        &self,
        program: &Path,
        args: Vec<OsString>,
        settings: &[(&str, &str)],
    ) -> Result<String, Setback> {
        self.run_explained(program, args, settings, &|_| None)
    }

    /// As [`Installer::run`]. If it fails, `explain` may find a lasting cause in all that it printed.
    pub fn run_explained(
        &self,
        program: &Path,
        args: Vec<OsString>,
        settings: &[(&str, &str)],
        explain: &dyn Fn(&str) -> Option<Error>,
    ) -> Result<String, Setback> {
        let mut variables = self.variables.clone();
        for (name, value) in settings {
            environment::set(&mut variables, name.into(), value.into());
        }
        let launch = Launch::new(program)
            .args(args)
            .envs(variables)
            .current_dir(&self.folder)
            .stderr_to_output();
        let mut watched = self.watch.0.lock().unwrap_or_else(PoisonError::into_inner);
        if watched.abandoned {
            return Err(unwanted());
        }
        let mut tree = launch.spawn().map_err(Error::file("start", program))?;
        watched.running = Some(tree.stopper.clone());
        drop((watched, tree.input));

        let (_still_running, ended) = mpsc::channel::<()>();
        let (stopper, patience) = (tree.stopper, self.patience);
        thread::spawn(move || {
            let _ = ended.recv_timeout(patience);
            stopper.stop();
        });
        let mut output = Vec::new();
        let _ = (&mut tree.output)
            .take(KEPT_OUTPUT)
            .read_to_end(&mut output);
        let _ = io::copy(&mut tree.output, &mut io::sink());
        let exit = tree
            .waiter
            .wait()
            .map_err(Error::file("wait for", program))?;
        let output = String::from_utf8_lossy(&output);
        if exit.success() {
            return Ok(output.into_owned());
        }
        if let Some(error) = explain(&output) {
            return Err(error.into());
        }
        let name = program.file_stem().unwrap_or_default().display();
        let error = Error::failure(format_args!("the install failed: {name} ended with {exit}: {}", last_words(&output)))
            .hint("check the network and that the version exists; `roster sync --install` tries again now");
        Err(Setback {
            error: refused_credentials(&output).unwrap_or(error),
            transient: true,
        })
    }
}

/// npm's and uv's words for a 401 or a 403, which they bury among advice on other things.
fn refused_credentials(output: &str) -> Option<Error> {
    const SIGNS: [&str; 4] = [
        "code E401",
        "code E403",
        "401 Unauthorized",
        "403 Forbidden",
    ];
    let mut lines = output.lines();
    let line = lines.find(|line| SIGNS.iter().any(|sign| line.contains(sign)))?;
    let error = Error::failure(format_args!(
        "the install failed: the package registry refused this user ({})",
        last_words(line)
    ));
    Some(error.hint(
        "check the credentials in your ~/.npmrc, or in ~/.netrc for PyPI; then run `roster sync --install`",
    ))
}

fn unwanted() -> Setback {
    Error::failure("the install is no longer wanted").into()
}

/// The end of an installer's output on one line, without the credentials that a URL may hold.
pub fn last_words(output: &str) -> String {
    let lines: Vec<&str> = output
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let words = lines[lines.len().saturating_sub(QUOTED_LINES)..]
        .iter()
        .flat_map(|line| line.split_whitespace());
    let words = words.map(|word| match word.split_once("://") {
        Some((scheme, rest)) => {
            let rest = rest.split('?').next().unwrap_or_default();
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            format!(
                "{scheme}://{}{path}",
                authority.rsplit('@').next().unwrap_or_default()
            )
        }
        None => word.to_owned(),
    });
    words
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(1_000)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn quoted_output_loses_the_credentials_in_urls() {
        let output =
            "\nerror: GET https://me:hunter2@mirror.example/@scope/a?sig=hunter2 failed\n\n  401\n";
        assert_eq!(
            super::last_words(output),
            "error: GET https://mirror.example/@scope/a failed 401"
        );
    }
}
