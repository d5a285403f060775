//! What an operator does on the registry's own command line. Access to the database entitles them.

mod archive;
mod backup;
pub mod health;
mod recover;
mod restore;
mod review;
mod rotate;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use serde_json::Value;

use crate::{cli::Storage, logging, store::Store};

#[derive(Subcommand)]
pub enum Operation {
    /// Write all of the database to FILE; works while the registry runs. A restore also needs the key file
    Backup(WithFile),
    /// Replace the database with the backup in FILE, and suspend leases until `recover`
    Restore(WithFile),
    /// Review a suspended registry, and let leases and publishes resume in a new epoch
    Recover(recover::Arguments),
    /// Suspend leases and publishes until `recover`, after taking the database back by other means
    Suspend(Flags),
    /// Replace the signing key with one that it endorses; works while the registry runs
    RotateKey(Flags),
    /// Replace the registry's own CA; works while the registry runs
    RotateCa(Flags),
}

#[derive(Args)]
pub struct WithFile {
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

/// What every operation takes.
#[derive(Args, Clone, Copy)]
pub struct Flags {
    /// Agree beforehand to whatever would be asked
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What an operation did.
struct Report {
    data: Value,
    words: String,
    /// What to do next.
    advice: Option<String>,
}

/// A fault of the command line or of a file that it names, for which the exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadInput(String);

pub async fn run(storage: &Storage, operation: Operation) -> ExitCode {
    let (flags, outcome) = match operation {
        Operation::Backup(it) => (it.flags, backup::run(storage, &it.file).await),
        Operation::Restore(it) => (it.flags, restore::run(storage, &it.file, it.flags).await),
        Operation::Recover(it) => (it.flags, recover::run(storage, &it).await),
        Operation::Suspend(flags) => (flags, recover::suspend(storage).await),
        Operation::RotateKey(flags) => (flags, rotate::signing_key(storage).await),
        Operation::RotateCa(flags) => (flags, rotate::ca(storage).await),
    };
    match outcome.and_then(|report| report.print(flags)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", logging::causes(&error));
            ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
        }
    }
}

impl Flags {
    /// Goes on only if the operator agrees to `consequence`, now or through `--yes`.
    fn confirm(self, consequence: &str) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            let fault = format!("{consequence}; nothing was changed, so add --yes if you mean it");
            return Err(BadInput(fault).into());
        }
        eprint!("warning: {consequence}. Go on? [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        ensure!(agreed, "stopped; nothing was changed");
        Ok(())
    }
}

impl Report {
    fn print(&self, flags: Flags) -> anyhow::Result<()> {
        match flags.json {
            true => writeln!(io::stdout(), "{}", self.data),
            false => writeln!(io::stdout(), "{}", self.words),
        }
        .context("cannot print the outcome")?;
        self.advice.iter().for_each(|advice| eprintln!("{advice}"));
        Ok(())
    }
}

/// The database, and the id of the registry in it.
pub async fn open(storage: &Storage) -> anyhow::Result<(Store, String)> {
    let store = Store::open(&storage.database).await?;
    let store = store.with_context(|| absent(storage))?;
    let registry = store.write().await?.registry_id().await?;
    Ok((store, registry.with_context(|| absent(storage))?))
}

fn absent(storage: &Storage) -> String {
    format!(
        "there is no registry in {}; pass the --data-dir or --database-url that it runs with",
        storage.database
    )
}
