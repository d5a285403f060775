//! Reads all of a database as one moment left it, and replaces all of one in one transaction.

use anyhow::{Context, bail, ensure};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Executor, Row, Transaction, query, query_as, query_scalar,
};

use super::{
    BATCH, Store, Write,
    connect::Engine,
    schema::{self, Table},
};

/// A statement also ends at this many bytes, since one row can hold a whole catalogue.
const BATCH_BYTES: usize = 8 << 20;

/// One column of one row.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Integer(i64),
    Text(String),
}

/// Whose data a database holds, and how far it has come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Overview {
    pub registry: String,
    pub schema: i64,
    pub epoch: u64,
    pub revision: u64,
    /// The id of the newest audit row.
    pub audit: u64,
}

/// A view that later writes do not change, and that holds no writer up.
pub struct Export {
    transaction: Transaction<'static, Any>,
    pub overview: Overview,
}

/// An emptied database that is being filled. Dropping it brings back all that it held.
pub struct Import {
    write: Write,
    engine: Engine,
    /// Those that have not been begun, last first.
    awaited: Vec<Table>,
    table: Option<Table>,
    rows: Vec<Vec<Cell>>,
    bytes: usize,
    /// The statements that put back the foreign keys, which rows may come in no order to satisfy.
    constraints: Vec<String>,
}

impl Store {
    /// `None` if no registry has been founded here.
    pub async fn export(&self) -> anyhow::Result<Option<Export>> {
        let begin = match self.engine {
            Engine::Sqlite => "BEGIN",
            Engine::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        let mut transaction = self.pool.begin_with(begin).await?;
        let Some(schema) = version(&mut transaction, self.engine).await? else {
            return Ok(None);
        };
        let read =
            "SELECT id, epoch, revision, (SELECT COALESCE(MAX(id), 0) FROM audit) FROM registry";
        let row: Option<(String, i64, i64, i64)> =
            query_as(read).fetch_optional(&mut *transaction).await?;
        Ok(row.map(|(registry, epoch, revision, audit)| Export {
            transaction,
            overview: Overview {
                registry,
                schema,
                epoch: epoch.cast_unsigned(),
                revision: revision.cast_unsigned(),
                audit: audit.cast_unsigned(),
            },
        }))
    }

    /// Puts the empty tables of schema `wanted` in the place of the registry's.
    pub async fn import(&self, mut write: Write, wanted: i64) -> anyhow::Result<Import> {
        let (engine, database) = (self.engine, &mut *write.transaction);
        let mut awaited = schema::tables(wanted).await?;
        if let Engine::Sqlite = engine {
            database.execute("PRAGMA defer_foreign_keys = ON").await?;
        }
        if let Some(present) = version(database, engine).await? {
            drop_all(database, engine, &schema::tables(present).await?).await?;
        }
        engine.migrator().run_to(wanted, &mut *database).await?;
        let mut constraints = Vec::new();
        for Table { name, .. } in &awaited {
            if let Engine::Postgres = engine {
                constraints.extend(drop_foreign_keys(database, name).await?);
            }
            // A migration may have put rows in, which the backup holds too.
            let any = query(AssertSqlSafe(format!("SELECT 1 FROM \"{name}\" LIMIT 1")));
            if any.fetch_optional(&mut *database).await?.is_some() {
                run(database, format!("DELETE FROM \"{name}\"")).await?;
            }
        }
        awaited.reverse();
        Ok(Import {
            write,
            engine,
            awaited,
            table: None,
            rows: Vec::new(),
            bytes: 0,
            constraints,
        })
    }
}

impl Export {
    pub async fn tables(&self) -> anyhow::Result<Vec<Table>> {
        schema::tables(self.overview.schema).await
    }

    /// Hands over each row of `table` as it arrives.
    pub async fn rows(
        &mut self,
        table: &Table,
        mut each: impl FnMut(Vec<Cell>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut rows = query(AssertSqlSafe(table.select())).fetch(&mut *self.transaction);
        while let Some(row) = rows.try_next().await? {
            let mut cells = Vec::new();
            for (place, column) in table.columns.iter().enumerate() {
                let cell = match column.is_integer {
                    true => row.try_get::<Option<_>, _>(place)?.map(Cell::Integer),
                    false => row.try_get::<Option<_>, _>(place)?.map(Cell::Text),
                };
                cells.push(cell.unwrap_or(Cell::Null));
            }
            each(cells)?;
        }
        Ok(())
    }
}

impl Import {
    /// Sends the rows that follow to the table `name`.
    pub async fn begin_table(&mut self, name: &str, columns: &[String]) -> anyhow::Result<()> {
        self.flush().await?;
        let is_it = |table: &Table| table.name == name && table.column_names() == columns;
        let place = self.awaited.iter().position(is_it);
        let place = place.with_context(|| format!("its table {name:?} is not its schema's"))?;
        self.table = Some(self.awaited.remove(place));
        Ok(())
    }

    pub async fn add_row(&mut self, row: Vec<Cell>) -> anyhow::Result<()> {
        let width = self.table.as_ref().map(|table| table.columns.len());
        ensure!(width == Some(row.len()), "a row does not fit its table");
        for cell in &row {
            if let Cell::Text(text) = cell {
                self.bytes += text.len();
            }
        }
        self.rows.push(row);
        if self.rows.len() >= BATCH || self.bytes >= BATCH_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    /// Upgrades the schema to the newest, and leaves the commit to the caller.
    pub async fn finish(mut self) -> anyhow::Result<Write> {
        self.flush().await?;
        if let Some(table) = self.awaited.first() {
            bail!("it lacks the table {:?}", table.name);
        }
        for constraint in self.constraints {
            run(&mut self.write.transaction, constraint).await?;
        }
        self.write.upgrade(self.engine).await?;
        Ok(self.write)
    }

    async fn flush(&mut self) -> anyhow::Result<()> {
        let Some(table) = self.table.as_ref().filter(|_| !self.rows.is_empty()) else {
            return Ok(());
        };
        let mut insert = query(AssertSqlSafe(table.insert(self.rows.len())));
        for row in self.rows.drain(..) {
            for (cell, column) in row.into_iter().zip(&table.columns) {
                insert = match cell {
                    Cell::Integer(number) => insert.bind(number),
                    Cell::Text(text) => insert.bind(text),
                    Cell::Null if column.is_integer => insert.bind(None::<i64>),
                    Cell::Null => insert.bind(None::<String>),
                };
            }
        }
        self.bytes = 0;
        let done = insert.execute(&mut *self.write.transaction).await;
        done.with_context(|| format!("cannot fill the table {:?}", table.name))?;
        Ok(())
    }
}

/// The schema's version, or `None` if no migration has run.
async fn version(database: &mut AnyConnection, engine: Engine) -> sqlx::Result<Option<i64>> {
    let exists = match engine {
        Engine::Sqlite => "SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations'",
        Engine::Postgres => "SELECT 1 WHERE to_regclass('_sqlx_migrations') IS NOT NULL",
    };
    if query(exists)
        .fetch_optional(&mut *database)
        .await?
        .is_none()
    {
        return Ok(None);
    }
    let newest = query_scalar("SELECT version FROM _sqlx_migrations ORDER BY version DESC LIMIT 1");
    newest.fetch_optional(database).await
}

/// Dropping a table fires none of its triggers, so an append-only one goes too.
async fn drop_all(
    database: &mut AnyConnection,
    engine: Engine,
    tables: &[Table],
) -> sqlx::Result<()> {
    let mut cascade = "";
    if let Engine::Postgres = engine {
        cascade = "CASCADE";
        // A trigger's function would outlive its table, and its migration could not run again.
        for Table { name, .. } in tables {
            let functions = query_scalar(
                "SELECT DISTINCT CAST(CAST(tgfoid AS regprocedure) AS TEXT) FROM pg_trigger
                 WHERE tgrelid = to_regclass($1) AND NOT tgisinternal",
            );
            let functions: Vec<String> = functions.bind(name).fetch_all(&mut *database).await?;
            for function in functions {
                run(database, format!("DROP FUNCTION {function} CASCADE")).await?;
            }
        }
    }
    let names = tables.iter().rev().map(|table| table.name.as_str());
    for name in names.chain(["_sqlx_migrations"]) {
        run(
            database,
            format!("DROP TABLE IF EXISTS \"{name}\" {cascade}"),
        )
        .await?;
    }
    Ok(())
}

/// Answers the statements that put them back.
async fn drop_foreign_keys(database: &mut AnyConnection, table: &str) -> sqlx::Result<Vec<String>> {
    let keys = query_as(
        "SELECT quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
         WHERE conrelid = to_regclass($1) AND contype = 'f'",
    );
    let keys: Vec<(String, String)> = keys.bind(table).fetch_all(&mut *database).await?;
    let mut again = Vec::new();
    for (name, definition) in keys {
        run(
            database,
            format!("ALTER TABLE \"{table}\" DROP CONSTRAINT {name}"),
        )
        .await?;
        again.push(format!(
            "ALTER TABLE \"{table}\" ADD CONSTRAINT {name} {definition}"
        ));
    }
    Ok(again)
}

/// `sql` holds only names from the migrations or the catalogue, never any from a backup.
async fn run(database: &mut AnyConnection, sql: String) -> sqlx::Result<()> {
    database.execute(AssertSqlSafe(sql)).await.map(drop)
}
