//! Finds a program that is already on the machine.

use std::{fs, path::PathBuf};

use mcp_roster_platform::system;
use mcp_roster_policy::{CommandSource, Digest, Lock, Tree};

use super::{EntryPoint, Environment, locked};
use crate::error::{Error, Result};

pub(super) fn locate(
    command: &CommandSource,
    lock: Option<&Lock>,
    environment: &Environment,
) -> Result<EntryPoint> {
    let program = find(command, environment)?;
    let approved = match (&command.sha256, locked::tree(lock)?) {
        (Some(digests), _) => Some(("policy", digests)),
        (None, Some(Tree::Command(digests))) => Some(("lock", digests)),
        (None, _) => None,
    };
    if let Some((document, digests)) = approved {
        let expected = digests.on(system::NAME).ok_or_else(|| {
            Error::failure(format_args!(
                "the {document} gives no `sha256` for {}",
                system::NAME
            ))
            .hint("ask your admin to add one, or to run `roster policy lock` on this system too")
        })?;
        let found = Digest::of(fs::read(&program).map_err(Error::file("read", &program))?);
        if found != *expected {
            return Err(Error::refused(format_args!("{} is not the approved program: its SHA-256 is {found}, and the {document} says {expected}", program.display()))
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

/// The program's file, whatever it holds.
pub fn find(command: &CommandSource, environment: &Environment) -> Result<PathBuf> {
    let written = command.program.on(system::NAME).ok_or_else(|| {
        Error::failure(format_args!(
            "the policy gives no `command` for {}",
            system::NAME
        ))
        .hint("ask your admin to add one")
    })?;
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
    Ok(program)
}
