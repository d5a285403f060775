//! What a measurement runs under: one core, and for other people's programs no network but loopback.

use std::{env, ffi::OsString, process::Command};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Arguments with which `unshare` runs a program in a network of its own.
pub const OWN_NETWORK: [&str; 3] = ["--user", "--map-root-user", "--net"];
const INSIDE: &str = "ROSTER_BENCH_LOOPBACK_ONLY";

/// Keeps this thread, and all that it starts, on one core until it is dropped. Across cores, the cost of
/// waking a peer swamps what is measured.
pub struct OneCore(CpuSet);

impl OneCore {
    pub fn pin() -> Self {
        let (before, mut core) = (sched_getaffinity(None).unwrap(), CpuSet::new());
        core.set(sched_getcpu());
        sched_setaffinity(None, &core).unwrap();
        Self(before)
    }
}

impl Drop for OneCore {
    fn drop(&mut self) {
        sched_setaffinity(None, &self.0).unwrap();
    }
}

/// Starts this harness again for `table` alone, with loopback only, and there runs `measure`.
pub fn with_loopback_only(table: &str, measure: fn()) {
    if env::var_os(INSIDE).is_some() {
        return measure();
    }
    let status = Command::new("unshare")
        .args(OWN_NETWORK)
        .args(["sh", "-c", r#"ip link set lo up && exec "$0" "$1""#])
        .arg(env::current_exe().unwrap())
        .arg(table)
        .env(INSIDE, "1")
        .status();
    assert!(status.unwrap().success(), "`{table}` was not measured");
}

/// Where `scripts/bench` has put a peer.
pub fn peer(variable: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run scripts/bench"))
}
