//! `roster policy lock`.

use std::path::{Path, PathBuf};

use mcp_roster_policy::{Draft, LockFile, Policy, limits};
use serde_json::json;

use super::{
    console::{Console, count},
    policy,
};
use crate::{
    error::{Error, Result},
    home::Home,
    lock::{self, Options, Outcome, Review, Status, file},
    text,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML or JSON policy; `roster.lock` goes beside it
    file: PathBuf,
    /// Change and start nothing; exit with 3 if the lock file is stale
    #[arg(long, conflicts_with_all = ["before", "refresh", "fill", "real_credentials"])]
    check: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(arguments: Arguments, console: Console) -> Result<()> {
    let Arguments {
        file,
        check,
        options,
    } = &arguments;
    let lock_path = file::beside(file).ok_or_else(|| {
        Error::bad_input(
            "the lock file goes beside the policy, so the policy cannot come from stdin",
        )
        .hint("save it to a file")
    })?;
    let (bytes, syntax) = (
        text::read_bytes(file, limits::POLICY_BYTES)?,
        policy::syntax(file),
    );
    let draft = match options.fill {
        true => Draft::read(&bytes, syntax),
        false => Policy::read(&bytes, syntax).map(Draft::from),
    };
    let draft = draft.map_err(|problems| policy::invalid(file, problems, console))?;
    let servers = &draft.policy.servers;
    if let Some(unknown) = options.only.iter().find(|name| !servers.contains_key(name)) {
        return Err(
            Error::bad_input(format_args!("{} has no server `{unknown}`", file.display()))
                .hint("give `--only` a name under `servers`"),
        );
    }
    let is_connector = |name: &&_| servers[*name].launch.is_connector();
    if let Some(name) = options.only.iter().find(is_connector) {
        return Err(Error::bad_input(format_args!(
            "`{name}` is a connector: the host provides it, so there is nothing to lock"
        ))
        .hint("leave it out of `--only`"));
    }
    let earlier = policy::lock_file(file, &draft.policy)?;
    if *check {
        return check_only(
            &arguments,
            &draft.policy,
            &earlier.unwrap_or_default(),
            console,
        );
    }

    let (home, progress) = (Home::locate()?, |words: String| console.tell(words));
    let outcome = lock::run(
        &home,
        &draft,
        &earlier.clone().unwrap_or_default(),
        options,
        &progress,
    );
    let reviews: Vec<String> = outcome.reviews.iter().map(Review::to_string).collect();
    console.say(reviews.join("\n"));
    let failures: Vec<Error> = outcome.reviews.iter().filter_map(Review::failure).collect();
    failures.iter().for_each(|failure| console.fail(failure));

    let is_empty_failure = outcome.locks.servers.is_empty() && !failures.is_empty();
    let changed = earlier
        .as_ref()
        .map_or(!is_empty_failure, |old| *old != outcome.locks);
    let replaces = |review: &Review| matches!(review.status, Status::Changed | Status::Removed);
    if outcome.reviews.iter().any(replaces) || !outcome.fillings.is_empty() {
        console.confirm_at_terminal("This saves the changes above")?;
    }
    if changed {
        file::write(&lock_path, &outcome.locks)?;
    }
    let filled = !outcome.fillings.is_empty();
    if filled {
        fill(file, &bytes, &outcome)?;
    }
    let words = match (changed, filled) {
        (true, true) => format!("Wrote {} and {}.", lock_path.display(), file.display()),
        (true, false) => format!("Wrote {}.", lock_path.display()),
        (false, true) => format!("Wrote {}.", file.display()),
        (false, false) => "Nothing changed.".to_owned(),
    };
    let data = json!({"lock_file": lock_path.display().to_string(), "changed": changed, "filled": filled, "servers": outcome.reviews});
    console.print(&data, words);
    match failures.len() {
        0 => Ok(()),
        failed => Err(Error::failure(format_args!(
            "{} could not be locked",
            count(failed, "server")
        ))
        .hint("the other results are kept; mend these and run the command again")),
    }
}

fn check_only(
    arguments: &Arguments,
    policy: &Policy,
    locks: &LockFile,
    console: Console,
) -> Result<()> {
    let only = &arguments.options.only;
    let mut stale = locks.staleness(policy);
    stale.retain(|reason| only.is_empty() || only.contains(reason.server()));
    let data = json!({"current": stale.is_empty(), "stale": stale});
    if stale.is_empty() {
        console.print(&data, "The lock file is up to date.");
        return Ok(());
    }
    console.print(&data, "");
    Err(policy::stale(&arguments.file, &stale))
}

/// `read` is the file as it was when locking began, which may be minutes ago.
fn fill(file: &Path, read: &[u8], outcome: &Outcome) -> Result<()> {
    if text::read_bytes(file, limits::POLICY_BYTES)? != read {
        return Err(Error::failure(format_args!(
            "{} was edited meanwhile, so it was not filled",
            file.display()
        ))
        .hint("run the command again"));
    }
    let filled = Draft::fill(read, policy::syntax(file), &outcome.fillings).ok_or_else(|| {
        Error::failure(format_args!("{} was not filled: a place to fill is shared with another entry through a YAML anchor", file.display()))
            .hint("give that entry a `version` and `tools` of its own, which may be empty, and run the command again")
    })?;
    file::replace(file, &filled)
}
