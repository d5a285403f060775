//! A PostgreSQL server of one test's own.

use std::{
    env, fs,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::Command,
};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::Process;

/// `nobody`, since PostgreSQL refuses root.
const UNPRIVILEGED: u32 = 65_534;

pub struct Postgres {
    process: Process,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix_in("roster-postgres-", "/tmp").unwrap();
        Self {
            process: spawn(folder.path()),
            folder,
        }
    }

    pub fn url(&self) -> String {
        let socket = self.folder.path().display();
        format!("postgres://roster@localhost/postgres?host={socket}")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike KILL, this frees its shared memory.
        self.process.handle().signal(Signal::QUIT);
        self.process.handle().wait_for_exit();
    }
}

/// It listens only on a socket in `folder`, which nobody else can enter.
fn spawn(folder: &Path) -> Process {
    let binaries = env::var_os("ROSTER_TEST_POSTGRES_BIN").expect("run this with scripts/test");
    let binaries = fs::canonicalize(binaries).unwrap();
    let command = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(binaries.join(program));
        command
            .env_clear()
            .envs(env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)))
            .current_dir(folder)
            .args(["-D", "data"])
            .args(arguments);
        if geteuid().is_root() {
            chown(folder, Some(UNPRIVILEGED), Some(UNPRIVILEGED)).unwrap();
            command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
        }
        Process::spawn(command)
    };
    let options = [
        "--username=roster",
        "--auth=trust",
        "--encoding=UTF8",
        "--locale=C",
    ];
    command("initdb", &options).finish().exits(0);
    let postgres = command("postgres", &["-h", "", "-k", folder.to_str().unwrap()]);
    postgres.wait_for_log("ready to accept connections", 0);
    postgres
}
