//! The time from an admin's DELETE on one replica to a host's loss of its tools through another.

use std::{
    env, fs,
    os::unix::{fs::chown, process::CommandExt},
    path::Path,
    process::Command,
    time::Instant,
};

use mcp_roster_e2e::{Org, Process, stub};
use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::quantile;

const ROUNDS: usize = 20;
const PROMISE_MS: f64 = 1_000.0;
/// `nobody`, since PostgreSQL refuses root.
const UNPRIVILEGED: u32 = 65_534;

pub fn run() {
    let folder = TempDir::with_prefix_in("roster-postgres-", "/tmp").unwrap();
    let postgres = start_postgres(folder.path());
    let url = format!(
        "postgres://roster@localhost/postgres?host={}",
        folder.path().display()
    );
    let org = Org::builder().database(&url).start();
    let (_replica, elsewhere) = org.replica();
    let host = org.laptop().connect("server");

    println!(
        "\n| Publish to a host's tool list on PostgreSQL, {ROUNDS} rounds | Median, ms | Worst, ms | Worst / 1 s |\n|---|---|---|---|"
    );
    for (label, admin) in [
        ("On the machine's replica", &org.admin),
        ("On another replica", &elsewhere),
    ] {
        let round = |_| {
            admin.allow("server", stub::entry(&[]));
            host.wait_for_tools(&stub::TOOLS);
            let published = Instant::now();
            admin.remove("server");
            host.wait_for_tools(&[]);
            published.elapsed().as_secs_f64() * 1e3
        };
        let samples: Vec<f64> = (0..ROUNDS).map(round).collect();
        let (median, worst) = (quantile(&samples, 0.5), quantile(&samples, 1.0));
        println!(
            "| {label} | {median:.0} | {worst:.0} | {:.2} |",
            worst / PROMISE_MS
        );
    }
    // Unlike KILL, this frees its shared memory.
    postgres.handle().signal(Signal::QUIT);
    postgres.handle().wait_for_exit();
}

/// It listens only on a socket in `folder`, which nobody else can enter.
fn start_postgres(folder: &Path) -> Process {
    let binaries = env::var_os("ROSTER_TEST_POSTGRES_BIN").expect("run this with scripts/bench");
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
