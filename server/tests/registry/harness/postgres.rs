//! A PostgreSQL server of one test's own, on a private socket.

use std::{
    env, fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use rustix::process::{Signal, geteuid};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use super::{Process, eventually};

pub const PASSWORD: &str = "correct-horse-battery";

pub struct Postgres {
    process: Option<Process>,
    folder: TempDir,
    /// The user and group to run as, since PostgreSQL refuses root.
    account: Option<(u32, u32)>,
}

impl Postgres {
    pub async fn create() -> Self {
        // Not TMPDIR: `nobody` may be unable to enter it, and a socket's path must be short.
        let folder = TempDir::with_prefix_in("roster-postgres-", "/tmp").unwrap();
        let account = geteuid().is_root().then(|| (nobody("-u"), nobody("-g")));
        let password_file = folder.path().join("password");
        fs::write(&password_file, PASSWORD).unwrap();
        for path in [folder.path(), &password_file] {
            chown(path, account.map(|ids| ids.0), account.map(|ids| ids.1)).unwrap();
        }
        let mut postgres = Self {
            process: None,
            folder,
            account,
        };
        let mut initdb = postgres.command("initdb");
        initdb.args(["--username=roster", "--pwfile=password", "--auth=password"]);
        initdb.args(["--no-sync", "--encoding=UTF8", "--locale=C"]);
        let made = Process::spawn(initdb).finish().await;
        assert_eq!(made.code, Some(0), "initdb failed: {}", made.stderr);
        postgres.start().await;
        postgres
    }

    pub fn url(&self) -> String {
        let socket = self.folder.path().display();
        format!("postgres://roster:{PASSWORD}@localhost:5432/postgres?host={socket}")
    }

    pub async fn start(&mut self) {
        let mut command = self.command("postgres");
        command.args([
            "-h",
            "",
            "-p",
            "5432",
            "-F",
            "-c",
            "shared_buffers=16MB",
            "-k",
        ]);
        command.arg(self.folder.path());
        let url = self.url();
        let process = self.process.insert(Process::spawn(command));
        eventually("PostgreSQL", async || {
            process.assert_running();
            PgConnection::connect(&url).await.ok()
        })
        .await;
    }

    /// QUIT, unlike KILL, also ends its children and frees its shared memory.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.end_with(Signal::QUIT);
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(binaries().join(program));
        command
            .env_clear()
            .envs(env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)))
            .env("PGDATA", self.folder.path().join("data"))
            .current_dir(self.folder.path());
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn binaries() -> PathBuf {
    if let Some(folder) = env::var_os("ROSTER_TEST_POSTGRES_BIN") {
        return folder.into();
    }
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    versions
        .filter_map(|entry| {
            let version: u32 = entry.file_name().to_str()?.parse().ok()?;
            Some((version, entry.path().join("bin")))
        })
        .filter(|(_, folder)| folder.join("postgres").exists())
        .max()
        .expect("install Debian's `postgresql`, or set ROSTER_TEST_POSTGRES_BIN")
        .1
}

fn nobody(flag: &str) -> u32 {
    let output = Command::new("id").args([flag, "nobody"]).output().unwrap();
    String::from_utf8(output.stdout)
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}
