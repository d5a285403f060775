//! Writes reports, under a lock of their own where the engine has one, and lets old ones go.

use std::collections::BTreeSet;

use sqlx::{
    Any, AssertSqlSafe, FromRow, Transaction,
    any::{AnyArguments, AnyRow},
    query,
    query::QueryAs,
    query_as, query_scalar,
};
use tokio::sync::OwnedMutexGuard;

use super::{Cell, Result, Store, connect::Engine, from_json, listed, patiently, signed, to_json};
use crate::reports::{
    books::{Account, Books, LedgerKey, Sighted},
    ledger::Ledger,
};

/// Rows in one statement. SQLite's cost for named parameters grows with their square.
const ROWS: usize = 50;

/// A transaction in which no other process files reports. Dropping it rolls back.
pub struct Filing {
    transaction: Transaction<'static, Any>,
    _turn: Option<OwnedMutexGuard<()>>,
}

/// What to write, table by table.
#[derive(Default)]
pub struct Rows([Vec<Vec<Cell>>; 6]);

/// For each of [`Rows`]: the table and its columns, and what a row that is there already becomes.
const UPSERTS: [(&str, &str); 6] = [
    (
        "reporters (device_id, heard_at, dropped, dropped_at, state)",
        "(device_id) DO UPDATE SET heard_at = excluded.heard_at, dropped = excluded.dropped,
         dropped_at = excluded.dropped_at, state = excluded.state",
    ),
    (
        "standings (device_id, began_at, last_at, epoch, revision, generation, refusal, agent, running)",
        "(device_id, began_at) DO UPDATE SET last_at = excluded.last_at, epoch = excluded.epoch,
         revision = excluded.revision, generation = excluded.generation, refusal = excluded.refusal,
         agent = excluded.agent, running = excluded.running",
    ),
    (
        "sightings (device_id, id, began_at, last_at, how, verdict, body)",
        "(device_id, id, began_at) DO UPDATE SET last_at = excluded.last_at",
    ),
    (
        "ledgers (server, block, device_id, first_at, last_at, totals, days, brief)",
        "(server, block, device_id) DO UPDATE SET first_at = excluded.first_at,
         last_at = excluded.last_at, totals = excluded.totals, days = excluded.days, brief = excluded.brief",
    ),
    (
        "pins (id, last_day, body)",
        "(id) DO UPDATE SET last_day = excluded.last_day WHERE excluded.last_day > pins.last_day",
    ),
    (
        "daily_counts (day, kind, name, outcome, total)",
        "(day, kind, name, outcome) DO UPDATE SET total = daily_counts.total + excluded.total",
    ),
];

/// For each table with old rows: a key to take them by, a few at a time, and which they are.
const PRUNINGS: [(&str, &str, &str); 6] = [
    ("ledgers", "device_id", "last_at < $1"),
    ("standings", "device_id", "last_at < $1"),
    ("sightings", "device_id", "last_at < $1"),
    (
        "reporters",
        "device_id",
        "heard_at < $1 AND NOT EXISTS (SELECT 1 FROM devices WHERE id = device_id)",
    ),
    ("daily_counts", "name", "(day + 1) * 86400 <= $1"),
    // A ledger that names a pin is kept until its whole block is old.
    ("pins", "id", "(last_day + 33) * 86400 <= $1"),
];

impl Store {
    pub async fn filing(&self) -> Result<Filing> {
        let _turn = match self.engine {
            Engine::Sqlite => Some(self.writers.clone().lock_owned().await),
            Engine::Postgres => None,
        };
        let transaction = self.engine.begin_filing(&self.pool).await?;
        Ok(Filing { transaction, _turn })
    }

    /// Removes what is wholly from before `kept_since`. The search holds no lock.
    pub async fn prune_reports(&self, kept_since: u64) -> Result<()> {
        let orphaned =
            "last_at IS NULL AND NOT EXISTS (SELECT 1 FROM devices WHERE devices.id = device_id)";
        let closing = "UPDATE sightings SET last_at = COALESCE(
            (SELECT heard_at FROM reporters WHERE reporters.device_id = sightings.device_id), $1)";
        let closing = (
            closing.to_owned(),
            "sightings",
            "device_id",
            format!("{orphaned} AND $1 >= 0"),
        );
        let removals = PRUNINGS.map(|(table, key, is_old)| {
            (
                format!("DELETE FROM {table}"),
                table,
                key,
                is_old.to_owned(),
            )
        });
        for (change, table, key, condition) in [closing].into_iter().chain(removals) {
            let search = format!("SELECT DISTINCT {key} FROM {table} WHERE {condition}");
            let search = query_scalar(AssertSqlSafe(search)).bind(signed(kept_since));
            let keys: Vec<String> = search.fetch_all(&self.pool).await?;
            for keys in keys.chunks(ROWS) {
                let places = listed(keys.len(), |row| format!("${}", row + 2));
                let sql = format!("{change} WHERE {condition} AND {key} IN ({places})");
                let change = query(AssertSqlSafe(sql)).bind(signed(kept_since));
                let change = keys.iter().fold(change, |change, key| change.bind(key));
                let prune = async {
                    let mut filing = self.filing().await?;
                    change.execute(&mut *filing.transaction).await?;
                    filing.commit(Rows::default()).await
                };
                patiently(prune).await?;
            }
        }
        Ok(())
    }
}

impl Filing {
    /// A device that has been deleted gets none.
    pub async fn read_accounts(
        &mut self,
        books: &mut Books,
        devices: BTreeSet<&str>,
    ) -> Result<()> {
        type Row = (String, i64, i64, i64, i64, String);
        let head = "SELECT id, enrolled_at, COALESCE(heard_at, 0), COALESCE(dropped, 0),
                           COALESCE(dropped_at, 0), COALESCE(state, '{}') FROM (";
        let tail = ") AS wanted CROSS JOIN devices LEFT JOIN reporters ON device_id = id WHERE id = column1";
        let keys = devices.into_iter().map(|id| vec![text(id)]).collect();
        for row in self.each::<Row>(head, keys, tail).await? {
            let account = Account {
                enrolled_at: row.1.cast_unsigned(),
                heard_at: row.2.cast_unsigned(),
                dropped: row.3.cast_unsigned(),
                dropped_at: row.4.cast_unsigned(),
                state: from_json(&row.5)?,
                ..Account::default()
            };
            books.accounts.insert(row.0, account);
        }
        Ok(())
    }

    /// Those that had not ended by `since`.
    pub async fn read_sightings(
        &mut self,
        books: &mut Books,
        devices: BTreeSet<&str>,
        since: u64,
    ) -> Result<()> {
        type Row = (String, String, i64, Option<i64>, String, String, String);
        let head = "SELECT device_id, id, began_at, last_at, how, verdict, body FROM (";
        let tail = ") AS wanted CROSS JOIN sightings
                    WHERE device_id = column1 AND (last_at IS NULL OR last_at >= column2)";
        let keys = devices
            .into_iter()
            .map(|id| vec![text(id), number(since)])
            .collect();
        for (device, id, began_at, last_at, how, verdict, body) in
            self.each::<Row>(head, keys, tail).await?
        {
            let last_at = last_at.map(i64::cast_unsigned);
            let row = Sighted {
                last_at,
                how,
                verdict,
                body,
                is_changed: false,
            };
            if let Some(account) = books.accounts.get_mut(&device) {
                account
                    .sightings
                    .insert((id, began_at.cast_unsigned()), row);
            }
        }
        Ok(())
    }

    pub async fn read_ledgers(
        &mut self,
        books: &mut Books,
        keys: BTreeSet<LedgerKey>,
    ) -> Result<()> {
        let head = "SELECT server, block, device_id, days FROM (";
        let tail = ") AS wanted CROSS JOIN ledgers
                    WHERE server = column1 AND block = column2 AND device_id = column3";
        let cells =
            |(server, block, device): LedgerKey| vec![text(server), number(block), text(device)];
        let rows = self.each::<(String, i64, String, String)>(
            head,
            keys.into_iter().map(cells).collect(),
            tail,
        );
        for (server, block, device, days) in rows.await? {
            let block = block.cast_unsigned();
            books
                .ledgers
                .insert((server, block, device), Ledger::read(block, &days));
        }
        Ok(())
    }

    pub async fn commit(mut self, Rows(tables): Rows) -> Result<()> {
        for ((table, conflict), rows) in UPSERTS.into_iter().zip(tables) {
            let (head, tail) = (
                format!("INSERT INTO {table} "),
                format!(" ON CONFLICT {conflict}"),
            );
            self.each::<()>(&head, rows, &tail).await?;
        }
        Ok(self.transaction.commit().await?)
    }

    /// Runs a statement that has `VALUES` between `head` and `tail`, as often as `rows` need.
    async fn each<Row>(&mut self, head: &str, rows: Vec<Vec<Cell>>, tail: &str) -> Result<Vec<Row>>
    where
        Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let (mut rows, mut found) = (rows.into_iter().peekable(), Vec::new());
        while let Some(width) = rows.peek().map(Vec::len) {
            let some = Vec::from_iter(rows.by_ref().take(ROWS));
            let row = |row| listed(width, |column| format!("${}", row * width + column + 1));
            let values = listed(some.len(), |place| format!("({})", row(place)));
            let statement = query_as(AssertSqlSafe(format!("{head}VALUES {values}{tail}")));
            let statement = some.into_iter().flatten().fold(statement, bind);
            found.extend(statement.fetch_all(&mut *self.transaction).await?);
        }
        Ok(found)
    }
}

impl From<Books> for Rows {
    fn from(books: Books) -> Self {
        let mut rows = Self::default();
        let [reporters, standings, sightings, ledgers, pins, counts] = &mut rows.0;
        for (device, account) in books.accounts {
            let mut row = vec![text(&device)];
            row.extend([account.heard_at, account.dropped, account.dropped_at].map(number));
            row.push(text(to_json(&account.state)));
            reporters.push(row);
            let latest = account.state.standing.filter(|_| account.has_new_standing);
            for it in account.earlier.into_iter().chain(latest) {
                let mut row = vec![text(&device)];
                row.extend(
                    [
                        it.began_at,
                        it.last_at,
                        it.epoch,
                        it.revision,
                        it.generation,
                    ]
                    .map(number),
                );
                row.extend([it.refusal, it.agent, it.running].map(text));
                standings.push(row);
            }
            for ((id, began_at), it) in account
                .sightings
                .into_iter()
                .filter(|(_, it)| it.is_changed)
            {
                let mut row = vec![text(&device), text(id), number(began_at)];
                row.push(it.last_at.map_or(Cell::Null, number));
                row.extend([it.how, it.verdict, it.body].map(text));
                sightings.push(row);
            }
        }
        for ((server, block, device), ledger) in books.ledgers {
            if let Some(it) = ledger.written() {
                let mut row = vec![text(server), number(block), text(device)];
                row.extend([it.whole.first, it.whole.last].map(number));
                row.extend([it.totals, it.days, it.brief].map(text));
                ledgers.push(row);
            }
        }
        for (id, (day, body)) in books.pins {
            pins.push(vec![text(id), number(day), text(body)]);
        }
        for ((day, kind, name, outcome), total) in books.counts {
            counts.push(vec![
                number(day),
                text(kind),
                text(name),
                text(outcome),
                number(total),
            ]);
        }
        rows
    }
}

/// Only integers are ever null here.
fn bind<Row>(
    statement: QueryAs<'_, Any, Row, AnyArguments>,
    cell: Cell,
) -> QueryAs<'_, Any, Row, AnyArguments> {
    match cell {
        Cell::Integer(number) => statement.bind(number),
        Cell::Text(text) => statement.bind(text),
        Cell::Null => statement.bind(None::<i64>),
    }
}

fn text(text: impl Into<String>) -> Cell {
    Cell::Text(text.into())
}

fn number(number: u64) -> Cell {
    Cell::Integer(signed(number))
}
