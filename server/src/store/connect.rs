//! Opens the database and brings its schema up to date. All that differs by engine is here.

use std::{
    fmt,
    path::{self, Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, bail};
use mcp_roster_platform::files;
use sqlx::{
    Any, AnyConnection, AnyPool, Connection, Executor, Transaction,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
};
use tokio::time::timeout;
use url::{Url, form_urlencoded};

use super::{Store, Write};

const CONNECTIONS: u32 = 10;
const FIRST_CONNECTION: Duration = Duration::from_secs(15);
const ACQUIRE: Duration = Duration::from_secs(3);

const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; \
                              PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";
/// By default, a read of the fleet's reports would spill to disk, and spend longer being compiled than run.
const POSTGRES_SESSION: &str = "SET work_mem = '128MB'; SET jit = off";
/// The timeouts keep a replica that hangs with the lock from stopping the others for good. The
/// lock's number is "roster" in ASCII. The notification goes out only with the commit, which must be
/// on disk before it is acknowledged, whatever the database's default.
const POSTGRES_LOCK: &str = "SET LOCAL lock_timeout = '30s'; \
                             SET LOCAL idle_in_transaction_session_timeout = '120s'; \
                             SELECT set_config('synchronous_commit', 'on', true) \
                             WHERE current_setting('synchronous_commit') = 'off'; \
                             NOTIFY roster; \
                             SELECT pg_advisory_xact_lock(125823003944306)";

/// Reports have a lock of their own, so they never hold up a publish. A plan that was cached while
/// the tables were empty would scan them.
const POSTGRES_FILING: &str = "SET LOCAL lock_timeout = '30s'; \
                               SET LOCAL idle_in_transaction_session_timeout = '30s'; \
                               SET LOCAL plan_cache_mode = force_custom_plan; \
                               SELECT pg_advisory_xact_lock(125823003944307)";

/// Where a database is. It prints without credentials.
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Url),
}

#[derive(Clone, Copy)]
pub(super) enum Engine {
    Sqlite,
    Postgres,
}

impl Store {
    /// Opens the database and brings its schema up to date, making SQLite's file if need be.
    pub async fn open_or_create(location: &Location) -> anyhow::Result<Self> {
        location.create()?;
        Self::connect(location).await?.migrated(location).await
    }

    /// The same, but answers `None` if SQLite's file does not exist.
    pub async fn open(location: &Location) -> anyhow::Result<Option<Self>> {
        match Self::open_as_is(location).await? {
            Some(store) => store.migrated(location).await.map(Some),
            None => Ok(None),
        }
    }

    /// The same, but leaves the schema alone: an older release may still be serving from it.
    pub async fn open_as_is(location: &Location) -> anyhow::Result<Option<Self>> {
        match location {
            Location::Sqlite(path) if matches!(path.try_exists(), Ok(false)) => Ok(None),
            _ => Self::connect(location).await.map(Some),
        }
    }

    async fn connect(location: &Location) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let (engine, url) = match location {
            Location::Sqlite(path) => (Engine::Sqlite, sqlite_url(path)?),
            Location::Postgres(url) => (Engine::Postgres, url.to_string()),
        };
        let open = async {
            // A pool retries until it times out, and then says only that.
            let mut first = timeout(FIRST_CONNECTION, AnyConnection::connect(&url)).await??;
            engine.prepare(&mut first).await?;
            first.close().await?;
            let store = Self {
                pool: AnyPoolOptions::new()
                    .max_connections(CONNECTIONS)
                    .acquire_timeout(ACQUIRE)
                    .after_connect(move |connection, _| Box::pin(engine.prepare(connection)))
                    .connect_lazy(&url)?,
                engine,
                writers: Default::default(),
                notified: Default::default(),
                commits: Default::default(),
            };
            anyhow::Ok(store)
        };
        open.await
            .with_context(|| format!("cannot open {location}"))
    }

    /// All steps commit together under the write lock, so an interrupted upgrade leaves no trace.
    async fn migrated(self, location: &Location) -> anyhow::Result<Self> {
        let upgrade = async {
            let mut write = self.write().await?;
            write.upgrade(self.engine).await?;
            anyhow::Ok(write.commit().await?)
        };
        (upgrade.await).with_context(|| format!("cannot open {location}"))?;
        Ok(self)
    }
}

impl Write {
    /// Takes the schema from whatever version it has to the newest.
    pub(super) async fn upgrade(&mut self, engine: Engine) -> anyhow::Result<()> {
        let migrator = engine.migrator();
        match migrator.run(&mut self.transaction).await {
            Err(MigrateError::VersionMissing(version)) => bail!(
                "a newer roster-server has upgraded it to schema version {version}, and this one ({}) \
                 knows only up to {}; run the newer one",
                env!("CARGO_PKG_VERSION"),
                migrator.iter().count()
            ),
            outcome => outcome?,
        }
        Ok(())
    }
}

impl Location {
    /// Makes SQLite's file if there is none.
    pub fn create(&self) -> anyhow::Result<()> {
        if let Self::Sqlite(path) = self {
            // SQLite would make it readable to all. Its log files take this one's mode.
            files::create_private(path, b"").with_context(|| format!("cannot make {self}"))?;
        }
        Ok(())
    }
}

impl Engine {
    pub(super) async fn begin_locked(
        self,
        pool: &AnyPool,
    ) -> sqlx::Result<Transaction<'static, Any>> {
        self.begin(pool, POSTGRES_LOCK).await
    }

    pub(super) async fn begin_filing(
        self,
        pool: &AnyPool,
    ) -> sqlx::Result<Transaction<'static, Any>> {
        self.begin(pool, POSTGRES_FILING).await
    }

    async fn begin(
        self,
        pool: &AnyPool,
        lock: &'static str,
    ) -> sqlx::Result<Transaction<'static, Any>> {
        match self {
            Self::Sqlite => pool.begin_with("BEGIN IMMEDIATE").await,
            Self::Postgres => {
                // At a stricter level, the snapshot would date from before the wait for the lock.
                let begin = "BEGIN ISOLATION LEVEL READ COMMITTED";
                let mut transaction = pool.begin_with(begin).await?;
                transaction.execute(lock).await?;
                Ok(transaction)
            }
        }
    }

    async fn prepare(self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        let session = match self {
            Self::Sqlite => SQLITE_SESSION,
            Self::Postgres => POSTGRES_SESSION,
        };
        connection.execute(session).await.map(drop)
    }

    pub(super) fn migrator(self) -> Migrator {
        let mut migrator = match self {
            Self::Sqlite => mcp_roster_migrations::sqlite(),
            Self::Postgres => mcp_roster_migrations::postgres(),
        };
        // It runs under the write lock.
        migrator.set_locking(false);
        migrator
    }
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some(path) = text.strip_prefix("sqlite:") {
            let path = path.strip_prefix("//").unwrap_or(path);
            // Other tools need this to make the file, so people add it by habit.
            let path = path.strip_suffix("?mode=rwc").unwrap_or(path);
            if path.is_empty() || path == ":memory:" || path.contains('?') {
                return Err(
                    "an SQLite --database-url is sqlite: and a file's path, with no options",
                );
            }
            return Ok(Self::Sqlite(path.into()));
        }
        // An unescaped `/`, `?` or `#` in a password moves the rest of it to where it would be shown.
        let is_whole = |url: &Url| {
            url.fragment().is_none()
                && !url.path().contains('@')
                && url.query_pairs().all(|(key, _)| !key.contains('@'))
        };
        Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "postgres" | "postgresql"))
            .filter(|url| !url.cannot_be_a_base() && is_whole(url))
            .map(Self::Postgres)
            .ok_or(
                "--database-url is postgres://USER:PASSWORD@HOST/NAME, \
                 with the password percent-encoded, or sqlite:FILE",
            )
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite:{}", path.display()),
            Self::Postgres(url) => {
                let place = &url[url::Position::BeforeHost..url::Position::AfterPath];
                write!(f, "postgres://{place}")
            }
        }
    }
}

fn sqlite_url(path: &Path) -> anyhow::Result<String> {
    let path = path::absolute(path)?;
    let path = path.to_str().context("the database's path is not UTF-8")?;
    let encoded: String = form_urlencoded::byte_serialize(path.as_bytes()).collect();
    Ok(format!("sqlite:{}", encoded.replace('+', "%20")))
}
