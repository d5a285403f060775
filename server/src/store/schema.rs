//! The registry's tables at any version, found by running the migrations, so that no list is kept.

use anyhow::{bail, ensure};
use sqlx::{AnyConnection, Connection, query_as, query_scalar};

use super::connect::Engine;

pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub name: String,
    /// Otherwise it is text.
    pub is_integer: bool,
    /// Its place in the primary key, from 1, or else 0.
    pub key_place: i64,
}

/// The tables of schema `version`, oldest first. Whatever else shares a database is not among them.
pub async fn tables(version: i64) -> anyhow::Result<Vec<Table>> {
    let migrator = Engine::Sqlite.migrator();
    ensure!(
        migrator.version_exists(version),
        "schema version {version} is from a newer roster-server than this one ({}); use the newer one",
        env!("CARGO_PKG_VERSION")
    );
    sqlx::any::install_default_drivers();
    let mut model = AnyConnection::connect("sqlite::memory:").await?;
    migrator.run_to(version, &mut model).await?;
    let names: Vec<String> = query_scalar(
        "SELECT name FROM sqlite_schema
         WHERE type = 'table' AND name != '_sqlx_migrations' AND name NOT GLOB 'sqlite_*' ORDER BY rowid",
    )
    .fetch_all(&mut model)
    .await?;
    let mut tables = Vec::new();
    for name in names {
        let described = query_as("SELECT name, type, pk FROM pragma_table_info($1) ORDER BY cid");
        let described: Vec<(String, String, i64)> =
            described.bind(&name).fetch_all(&mut model).await?;
        let mut columns = Vec::new();
        for (column, kind, key_place) in described {
            let is_integer = match kind.as_str() {
                "INTEGER" => true,
                "TEXT" => false,
                _ => bail!("{name}.{column} is {kind}, and a backup holds only integers and text"),
            };
            columns.push(Column {
                name: column,
                is_integer,
                key_place,
            });
        }
        tables.push(Table { name, columns });
    }
    model.close().await?;
    Ok(tables)
}

impl Table {
    pub fn column_names(&self) -> Vec<String> {
        let names = self.columns.iter().map(|column| column.name.clone());
        names.collect()
    }

    /// Every row, in the order of the primary key.
    pub(super) fn select(&self) -> String {
        let mut key = Vec::from_iter(self.columns.iter().filter(|column| column.key_place > 0));
        key.sort_by_key(|column| column.key_place);
        let order = if key.is_empty() {
            "1".to_owned()
        } else {
            quoted(key)
        };
        let columns = quoted(&self.columns);
        format!("SELECT {columns} FROM \"{}\" ORDER BY {order}", self.name)
    }

    pub(super) fn insert(&self, rows: usize) -> String {
        let width = self.columns.len();
        let row = |row| super::listed(width, |column| format!("${}", row * width + column + 1));
        let values = super::listed(rows, |place| format!("({})", row(place)));
        let columns = quoted(&self.columns);
        format!("INSERT INTO \"{}\" ({columns}) VALUES {values}", self.name)
    }
}

fn quoted<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let names = columns.into_iter().map(|it| format!("\"{}\"", it.name));
    names.collect::<Vec<_>>().join(", ")
}
