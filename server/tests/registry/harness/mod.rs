//! A registry in one line: `Registry::start(engine).await`.

mod client;
mod operator;
mod postgres;
mod process;

use std::{fs, ops::Deref, path::PathBuf, process::Command, time::Duration};

use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

pub use client::{Caller, Device, Exchange, Reply, trusting};
pub use postgres::PASSWORD;
pub use process::{Finished, Process};

use postgres::Postgres;

/// Only a failing test waits this long. It is below the longest poll, so a missed wake-up fails.
pub const PATIENCE: Duration = Duration::from_secs(45);

#[derive(Clone, Copy)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// A scratch folder and an empty database.
pub struct Site {
    postgres: Option<Postgres>,
    pub folder: TempDir,
}

/// One running `roster-server`. It derefs to its first admin.
pub struct Server {
    pub process: Process,
    admin: Caller,
}

/// A server on a site of its own.
pub struct Registry {
    pub server: Server,
    pub site: Site,
}

impl Site {
    pub async fn new(engine: Engine) -> Self {
        let postgres = match engine {
            Engine::Sqlite => None,
            Engine::Postgres => Some(Postgres::create().await),
        };
        let folder = TempDir::new().unwrap();
        Self { postgres, folder }
    }

    /// A file in the data folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("data").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_roster-server"));
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .env("ROSTER_SERVER_LISTEN", "127.0.0.1:0")
            .current_dir(self.folder.path())
            .env("ROSTER_SERVER_DATA_DIR", self.file(""))
            .args(arguments);
        if let Some(postgres) = &self.postgres {
            command.env("ROSTER_SERVER_DATABASE_URL", postgres.url());
        }
        command
    }

    /// Runs a command that is expected to end by itself.
    pub async fn run(&self, arguments: &[&str]) -> Finished {
        Process::spawn(self.command(arguments)).finish().await
    }

    pub async fn start(&self, arguments: &[&str]) -> Server {
        self.await_ready(Process::spawn(self.command(arguments)))
            .await
    }

    pub async fn await_ready(&self, mut process: Process) -> Server {
        let line = process.first_line().await;
        let url = line.strip_prefix("listening on ").unwrap();
        let admin =
            Caller::new(url, &self.read("ca.pem")).with_token(self.read("admin.token").trim());
        Server { process, admin }
    }

    /// The database's back door, for what only time or a fault could otherwise bring about.
    pub async fn database(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        let url = match &self.postgres {
            Some(postgres) => postgres.url(),
            None => format!("sqlite:{}", self.file("roster.db").display()),
        };
        AnyConnection::connect(&url).await.unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        let mut database = self.database().await;
        database.execute(AssertSqlSafe(sql)).await.unwrap();
        database.close().await.unwrap();
    }

    pub async fn count(&self, rows: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
        query.fetch_one(&mut self.database().await).await.unwrap()
    }

    /// SQLite has no server to stop, so its tables go missing instead.
    pub async fn take_database_down(&mut self) {
        match &mut self.postgres {
            Some(postgres) => postgres.stop(),
            None => self.execute("ALTER TABLE registry RENAME TO away").await,
        }
    }

    pub async fn bring_database_up(&mut self) {
        match &mut self.postgres {
            Some(postgres) => postgres.start().await,
            None => self.execute("ALTER TABLE away RENAME TO registry").await,
        }
    }
}

impl Registry {
    pub async fn start(engine: Engine) -> Self {
        Self::start_with(engine, &[]).await
    }

    pub async fn start_with(engine: Engine, arguments: &[&str]) -> Self {
        let site = Site::new(engine).await;
        let server = site.start(arguments).await;
        Self { server, site }
    }

    /// Another admin, made as an operator would.
    pub async fn admin(&self, person: &str) -> Caller {
        self.person(person, "admin").await
    }

    /// Someone with `role`, made as an operator would.
    pub async fn person(&self, person: &str, role: &str) -> Caller {
        let made = self
            .site
            .run(&["admin-token", "--for", person, "--role", role])
            .await;
        assert_eq!(made.code, Some(0), "{}", made.stderr);
        self.with_token(made.stdout.trim())
    }
}

impl Deref for Server {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.admin
    }
}

impl Deref for Registry {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.server
    }
}

/// A valid entry.
pub fn server(version: &str) -> Value {
    json!({"npm": "@acme/server", "version": version, "tools": {"search": "read"}})
}

/// A valid policy with these servers.
pub fn policy(names: &[&str]) -> Value {
    let entries = names.iter().map(|name| (*name, server("1.0.0")));
    json!({"servers": Value::from_iter(entries)})
}

/// Asks until `probe` has an answer, for events that send no signal.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match probe().await {
                Some(answer) => return answer,
                None => sleep(Duration::from_millis(10)).await,
            }
        }
    };
    let answer = timeout(PATIENCE, asking).await;
    answer.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
