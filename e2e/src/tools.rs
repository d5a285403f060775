//! Where the binaries under test are, and the tools that `scripts/test` provides.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// All that a laptop inherits, but for `PATH`. Installs need them behind a proxy that has its own CA.
pub const CA_VARIABLES: [&str; 6] = [
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// The agent, of the same profile as the running test or benchmark.
pub fn roster() -> PathBuf {
    built("roster")
}

pub fn roster_server() -> PathBuf {
    built("roster-server")
}

/// The interpreter itself, outside any environment.
pub fn python() -> PathBuf {
    fs::canonicalize(venv_program("python")).unwrap()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A file in `e2e/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
}

/// The script of the official Inspector.
pub fn inspector() -> PathBuf {
    provided("ROSTER_TEST_INSPECTOR").join("node_modules/.bin/mcp-inspector")
}

pub(crate) fn venv_program(name: &str) -> PathBuf {
    provided("ROSTER_TEST_VENV").join("bin").join(name)
}

pub(crate) fn node_clients() -> PathBuf {
    provided("ROSTER_TEST_NODE_CLIENTS")
}

pub(crate) fn faketime() -> PathBuf {
    provided("ROSTER_TEST_FAKETIME")
}

/// Where the package managers of all laptops keep their downloads.
pub(crate) fn downloads() -> PathBuf {
    provided("ROSTER_TEST_DOWNLOADS")
}

/// A command that runs in `home` and inherits only the CA variables.
pub(crate) fn isolated(program: &Path, home: &Path) -> Command {
    let inherited = CA_VARIABLES.map(|name| Some((name, env::var_os(name)?)));
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(inherited.into_iter().flatten())
        .env("HOME", home)
        .current_dir(home);
    command
}

fn provided(variable: &str) -> PathBuf {
    env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set: run the tests with scripts/test"))
        .into()
}

fn built(name: &str) -> PathBuf {
    let test = env::current_exe().unwrap();
    let binary = test.ancestors().nth(2).unwrap().join(name);
    assert!(
        binary.exists(),
        "{name} is not built: run the tests with scripts/test"
    );
    binary
}
