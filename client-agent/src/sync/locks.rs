//! The locks that a policy names: fetched by digest, kept for use offline, and checked on every load.

use std::{fs, path::PathBuf, sync::Arc};

use mcp_roster_policy::{Digest, Lock, limits};
use reqwest::Method;

use super::{Device, Replica};
use crate::{
    error::{Error, Result},
    home::{self, Home},
    registry::{self, Fault, POLICY_PATIENCE, Registry},
};

/// The lock of that digest, from the cache or else from the registry. It blocks, so it is not for
/// a thread that drives a runtime.
pub fn load(home: &Home, digest: Digest) -> Result<Arc<Lock>> {
    let blob = match cached_blob(home, digest) {
        Some(blob) => blob,
        None => {
            let blob = download(home, digest)?;
            // A full disk costs only another download.
            let _ = home::create_dir(&home.locks())
                .and_then(|()| home::write(&path(home, digest), &blob));
            blob
        }
    };
    serde_json::from_slice(&blob).map_err(|_| {
        Error::failure("its lock has a form that this version of roster cannot enforce")
            .hint("upgrade roster")
    })
}

/// The same, if it takes no download.
pub fn cached(home: &Home, digest: Digest) -> Option<Lock> {
    serde_json::from_slice(&cached_blob(home, digest)?).ok()
}

pub fn cached_digests(home: &Home) -> Vec<Digest> {
    let names = home::names_in(&home.locks());
    names.iter().filter_map(|name| name.parse().ok()).collect()
}

pub fn forget(home: &Home, digest: Digest) {
    let _ = fs::remove_file(path(home, digest));
}

fn cached_blob(home: &Home, digest: Digest) -> Option<Vec<u8>> {
    let blob = home::read(&path(home, digest)).ok()??;
    (Digest::of(&blob) == digest).then_some(blob)
}

fn download(home: &Home, digest: Digest) -> Result<Vec<u8>> {
    let registry = Device::load(home)?.registry()?;
    let lack = if path(home, digest).exists() {
        "the copy of its lock on this machine is damaged"
    } else {
        "its lock is not on this machine yet"
    };
    let failure = |cause: &dyn std::fmt::Display| {
        Error::failure(format_args!(
            "{lack}, and the registry at {} did not supply it: {cause}",
            registry.address()
        ))
        .hint("check the network or VPN; `roster sync --install` tries again now")
    };
    let fetch = |registry: &Registry| {
        let request = registry.request(Method::GET, &format!("v1/blobs/{digest}"));
        registry::exchange(request.timeout(POLICY_PATIENCE), limits::POLICY_BYTES)
    };
    let runtime = crate::runtime()?;
    let mut answer = runtime.block_on(fetch(&registry));
    // A long poll's connection can outlive the CA, so this may be the first to meet the new one.
    if answer.as_ref().is_err_and(Fault::is_distrust)
        && runtime.block_on(Replica::load(home).sync()).is_ok()
        && let Ok(renewed) = Device::load(home).and_then(|device| device.registry())
    {
        answer = runtime.block_on(fetch(&renewed));
    }
    // A name look-up that timed out may still be running.
    runtime.shutdown_background();
    match answer {
        Ok(answer) if Digest::of(&answer.body) == digest => Ok(answer.body),
        Ok(_) => Err(failure(&"what came is not the lock that the policy names")),
        Err(fault) => Err(failure(&fault)),
    }
}

fn path(home: &Home, digest: Digest) -> PathBuf {
    home.locks().join(digest.to_string())
}
