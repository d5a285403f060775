//! Finds a program that is already on the machine.

use std::{fs, path::PathBuf};

use mcp_roster_platform::system;
use mcp_roster_policy::{CommandSource, Digest, Lock, Tree};

use super::{EntryPoint, Environment};
use crate::error::{Error, Result};

pub fn locate(
    command: &CommandSource,
    lock: Option<&Lock>,
    environment: &Environment,
) -> Result<EntryPoint> {
    let missing = |what: &str| {
        Error::failure(format_args!(
            "the policy gives no `{what}` for {}",
            system::NAME
        ))
        .hint("ask your admin to add one")
    };
    let written = command
        .program
        .on(system::NAME)
        .ok_or_else(|| missing("command"))?;
    let program = if written.contains(['/', '\\']) {
        PathBuf::from(written)
    } else {
        environment.find(&[written])?
    };
    if !program.is_absolute() || !program.is_file() {
        return Err(
            Error::failure(format_args!("{written} is not a program on this machine"))
                .hint("install it there, or ask your admin where it comes from"),
        );
    }
    let locked = match lock.and_then(|lock| lock.tree.as_ref()) {
        Some(Tree::Command(digests)) => Some(digests),
        _ => None,
    };
    if let Some(digests) = locked.or(command.sha256.as_ref()) {
        let expected = digests.on(system::NAME).ok_or_else(|| missing("sha256"))?;
        let found = Digest::of(fs::read(&program).map_err(Error::file("read", &program))?);
        if found != *expected {
            return Err(Error::refused(format_args!("{} is not the approved program: its SHA-256 is {found}, and the policy says {expected}", program.display()))
                .hint("install the approved version"));
        }
    }
    Ok(EntryPoint {
        program,
        script: None,
        search_path: Vec::new(),
        runtime: None,
    })
}
