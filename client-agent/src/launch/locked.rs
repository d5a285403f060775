//! What every source shares in holding an install to its lock.

use mcp_roster_policy::{Lock, Tree};

use crate::error::{Error, Result};

/// The lock's tree, which is then known to be of the pin's own kind.
pub fn tree(lock: Option<&Lock>) -> Result<Option<&Tree>> {
    let Some(lock) = lock else {
        return Ok(None);
    };
    lock.check().map_err(|fault| {
        Error::refused(format_args!("the server's lock cannot be used: {fault}"))
            .hint("ask your admin to lock it again")
    })?;
    Ok(lock.tree.as_ref())
}

pub fn wrong_hash(package: &str, version: &str) -> Error {
    Error::refused(format_args!(
        "the install was stopped: {package} {version} does not have the hash that the lock gives for it"
    ))
    .hint("tell your admin: the package, the mirror or the lock has been altered")
}
