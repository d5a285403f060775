//! The cache: one file with the lease on its first line and the policy after it, so that the two
//! are replaced together.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
};

use mcp_roster_policy::{LeaseError, Position, Trust, VerifiedPolicy};

use crate::{
    error::{Error, Result},
    home::{self, Home},
};

const LONGEST_LEASE: u64 = 16 * 1024;

/// The cached policy, checked by the same verifier as one from the network.
pub fn load(home: &Home, trust: &Trust, floor: Option<Position>) -> Result<Option<VerifiedPolicy>> {
    let Some(mut bytes) = home::read(&home.cache())? else {
        return Ok(None);
    };
    let blob = bytes.split_off(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
    let token = str::from_utf8(&bytes).map_err(|_| LeaseError::Malformed);
    let policy =
        token.and_then(|token| VerifiedPolicy::new(trust.reopen(token.trim_end(), floor)?, blob));
    policy.map(Some).map_err(Error::failure)
}

/// Whether the cache holds the lease `token`. It spares a process that already holds that lease
/// from reading the policy again, and proves nothing about the rest of the file.
pub fn holds(home: &Home, token: &str) -> bool {
    let mut line = String::new();
    let read = File::open(home.cache())
        .and_then(|file| BufReader::new(file.take(LONGEST_LEASE)).read_line(&mut line));
    read.is_ok() && line.trim_end() == token
}

pub fn save(home: &Home, policy: &VerifiedPolicy) -> Result<()> {
    home::write(
        &home.cache(),
        &[policy.lease().token().as_bytes(), b"\n", policy.as_bytes()].concat(),
    )
}
