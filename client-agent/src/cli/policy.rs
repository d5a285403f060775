//! `roster policy`.

use std::path::{Path, PathBuf};

use mcp_roster_policy::{
    Draft, LockFile, Policy, Problem, Problems, Stale, Syntax, limits, wire::Provenance,
};
use reqwest::Method;
use serde_json::json;

use super::{
    block_on,
    console::{Console, count},
    plan,
    publish::Base,
};
use crate::{
    error::{Error, Result, Status},
    lock, text,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file; needs no registry
    Check {
        /// A YAML or JSON file, or `-` for stdin
        file: PathBuf,
    },
    /// Print a draft policy, made from hosts' config files, server.json or Amazon Q files, or names in an MCP registry
    Import(super::import::Arguments),
    /// Fix each server's code and tool definitions in `roster.lock`; starts the servers
    Lock(super::lock::Arguments),
    /// Print the policy, or a file made from it for a host, Amazon Q or a firewall
    Export(super::export::Arguments),
    /// Say in words what `apply` would change, and which of that needs a security review
    Plan {
        /// A YAML or JSON file, or `-` for stdin
        file: PathBuf,
        /// Do not fail if it would undo edits that were made outside the file
        #[arg(long)]
        overwrite: bool,
    },
    /// Publish a policy file, with the `roster.lock` beside it, in place of the policy in force
    Apply {
        /// A YAML or JSON file, or `-` for stdin
        file: PathBuf,
        /// Undo edits that were made outside the file
        #[arg(long)]
        overwrite: bool,
        /// Who wrote the change, to record beside the token's person
        #[arg(long)]
        author: Option<String>,
        /// The commit that holds the file, to record
        #[arg(long)]
        commit: Option<String>,
    },
}

pub fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Check { file } => {
            let (mut policy, stale) = read(&file, console)?;
            policy.locks = None;
            let tools: usize = policy
                .servers
                .values()
                .map(|server| {
                    server
                        .tools
                        .keys()
                        .filter(|tool| server.allows(tool))
                        .count()
                })
                .sum();
            let words = format!(
                "The policy is valid: {}, {}.",
                count(policy.servers.len(), "server"),
                count(tools, "allowed tool")
            );
            console.print(
                &json!({"valid": true, "errors": [], "stale": stale, "policy": policy}),
                words,
            );
            Ok(())
        }
        Command::Export(arguments) => super::export::run(arguments, console),
        Command::Import(arguments) => super::import::run(&arguments, console),
        Command::Lock(arguments) => super::lock::run(arguments, console),
        Command::Plan { file, overwrite } => block_on(plan::run(&file, overwrite, console)),
        Command::Apply {
            file,
            overwrite,
            author,
            commit,
        } => block_on(async {
            let origin =
                Provenance::new(author.as_deref(), commit.as_deref()).map_err(Error::bad_input)?;
            let (policy, stale) = read(&file, console)?;
            let moved = stale
                .iter()
                .filter(|reason| matches!(reason, Stale::Moved(_)));
            let moved: Vec<String> = moved
                .map(|reason| format!("`{}`", reason.server()))
                .collect();
            if !moved.is_empty() {
                console.confirm(format_args!(
                    "This lets {} run without a lock",
                    moved.join(", ")
                ))?;
            }
            let base = Base::fetch().await?;
            let request = base.registry.request(Method::PUT, "v1/policy");
            let request = request
                .query(&[("file", true), ("overwrite", overwrite)])
                .query(&[("author", origin.commit_author), ("commit", origin.commit)]);
            let published = base.publish(&policy, request.json(&policy), console).await;
            published.map_err(|error| match error.status {
                Status::Refused => error.hint(plan::way_on(&file)),
                _ => error,
            })
        }),
    }
}

/// The policy in `file`, which may still lack what `lock --fill` writes.
pub fn draft(file: &Path, console: Console) -> Result<Draft> {
    let bytes = text::read_bytes(file, limits::POLICY_BYTES)?;
    Draft::read(&bytes, syntax(file)).map_err(|problems| invalid(file, problems, console))
}

pub fn syntax(file: &Path) -> Syntax {
    let is_json = file.extension().is_some_and(|extension| {
        ["json", "jsonc"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    });
    if is_json { Syntax::Json } else { Syntax::Yaml }
}

pub fn invalid(file: &Path, problems: Problems, console: Console) -> Error {
    let message = format!("{} is not a valid policy:\n{problems}", file.display());
    console.print(
        &json!({"valid": false, "errors": Vec::<Problem>::from(problems)}),
        "",
    );
    Error::bad_input(message)
}

/// The lock file beside `file`, if there is one.
pub fn lock_file(file: &Path, policy: &Policy) -> Result<Option<LockFile>> {
    let Some(path) = lock::file::beside(file) else {
        return Ok(None);
    };
    let locks = lock::file::read(&path)?;
    if locks.is_some() && policy.locks.is_some() {
        return Err(Error::bad_input(format_args!(
            "{} has `locks` of its own, and {} is beside it",
            file.display(),
            path.display()
        ))
        .hint("keep one of the two"));
    }
    Ok(locks)
}

pub fn stale(file: &Path, reasons: &[Stale]) -> Error {
    let reasons: Vec<String> = reasons.iter().map(Stale::to_string).collect();
    Error::refused(format_args!(
        "roster.lock is stale:\n{}",
        reasons.join("\n")
    ))
    .hint(format_args!("run `roster policy lock {}`", file.display()))
}

/// The policy, with those of the locks beside it that fit its pins, and how the others do not.
pub fn read(file: &Path, console: Console) -> Result<(Policy, Vec<Stale>)> {
    let bytes = text::read_bytes(file, limits::POLICY_BYTES)?;
    let mut policy =
        Policy::read(&bytes, syntax(file)).map_err(|problems| invalid(file, problems, console))?;
    let Some(mut locks) = lock_file(file, &policy)? else {
        return Ok((policy, Vec::new()));
    };
    let reasons = locks.staleness(&policy);
    locks.keep_those_of(&policy);
    if !reasons.is_empty() {
        let error = stale(file, &reasons);
        let locked: usize = locks.servers.values().map(Vec::len).sum();
        if policy.settings.require_locks && locked < policy.pins().count() {
            console.print(&json!({"valid": false, "errors": [], "stale": reasons}), "");
            return Err(Error {
                message: format!("`require_locks` is on, and {}", error.message),
                ..error
            });
        }
        console.warn(&error);
    }
    policy.locks = Some(locks);
    Ok((policy, reasons))
}
