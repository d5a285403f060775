//! Reads what machines have reported.
//!
//! A row costs more to fetch than to find, so the large reads have the database join many into one text.

use std::collections::{HashMap, HashSet};

use futures_util::future::try_join_all;
use mcp_roster_policy::report::{Run, Sighting};
use sqlx::{AssertSqlSafe, query_as, query_scalar};

use super::{BATCH, Result, Store, connect::Engine, from_json, in_bulk, listed, signed};
use crate::{
    reports::{
        books::Standing,
        ledger::{BLOCK, Line, OPENING, cut},
    },
    review::{DAY, Window},
    tasks::blocking,
};

/// Beyond so many, reading every device's ledgers is quicker than looking theirs up.
const MOST_DEVICES: usize = 2_000;
/// PostgreSQL joins texts on one core, so two connections each take half of the devices.
const HALVES: [&str; 2] = [
    r#" AND device_id < 'dev_8' COLLATE "C""#,
    r#" AND device_id >= 'dev_8' COLLATE "C""#,
];

/// Which ledgers to read. The answer may hold more devices and tools than were asked for.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub window: Window,
    pub servers: Option<&'a [&'a str]>,
    pub devices: Option<&'a [&'a str]>,
    pub tool: Option<&'a str>,
    pub grain: Grain,
}

/// How much of a ledger to read.
#[derive(Clone, Copy)]
pub enum Grain {
    /// Only on which days the server was used.
    Presence,
    /// Enough to tell on which days something happened. Counts are the whole block's.
    Totals,
    /// Enough for the window's counts, by pin but not by tool.
    Brief,
    /// Enough for the window's counts of each tool.
    Counts,
    /// Each day's counts.
    Days,
}

/// Many devices' ledgers for one server and block.
pub struct Sheet {
    pub server: String,
    block: u64,
    text: String,
}

/// What a device had last said by some moment.
pub struct Heard {
    /// The last time that it was heard from, if ever.
    pub at: Option<u64>,
    pub standing: Option<Standing>,
    /// How many events were given up, and when last.
    pub dropped: (u64, u64),
}

/// One thing outside a shim, and everywhere that it was.
pub struct Seen {
    pub sighting: Sighting,
    /// `configured`, `rewritten`, `running` or `stopped`; for a definition, `withheld` or `changed`.
    pub how: String,
    places: String,
}

/// One device's stretch with a [`Seen`].
pub struct Place<'a> {
    pub device: &'a str,
    pub began_at: u64,
    /// None for an entry that is still configured.
    pub last_at: Option<u64>,
}

/// One of the whole fleet's counts for one day.
pub struct DailyCount {
    /// Its first second.
    pub day: u64,
    /// `call` or `guard`, whose outcome is a decision; `launch`, `stop` or `stray`; or `device`,
    /// whose outcomes are `reporting` and, for those that held the newest revision, `current`.
    pub kind: String,
    pub outcome: String,
    pub total: u64,
}

impl Store {
    pub async fn sheets(&self, selection: Selection<'_>) -> Result<Vec<Sheet>> {
        let mut sheets = Vec::new();
        match (selection.servers, selection.devices) {
            (Some([]), _) => {}
            (_, Some(devices)) if devices.len() <= MOST_DEVICES => {
                for some in devices.chunks(BATCH) {
                    let devices = Some(some);
                    sheets.extend(
                        self.read_sheets(
                            Selection {
                                devices,
                                ..selection
                            },
                            "",
                        )
                        .await?,
                    );
                }
            }
            _ => {
                let everyone = Selection {
                    devices: None,
                    ..selection
                };
                let parts: &[&str] = match (self.engine, selection.servers) {
                    (Engine::Sqlite, _) | (_, Some([_])) => &[""],
                    (Engine::Postgres, _) => &HALVES,
                };
                let reads = parts.iter().map(|part| self.read_sheets(everyone, part));
                sheets.extend(try_join_all(reads).await?.into_iter().flatten());
            }
        }
        if let Some(servers) = selection.servers {
            let wanted = HashSet::<&str>::from_iter(servers.iter().copied());
            sheets.retain(|sheet| wanted.contains(sheet.server.as_str()));
        }
        Ok(sheets)
    }

    async fn read_sheets(&self, selection: Selection<'_>, part: &str) -> Result<Vec<Sheet>> {
        // Either engine would rather go through many servers' rows in order than look up the devices'.
        let most_servers = selection.devices.map_or(BATCH, |_| 1);
        let servers = selection.servers.filter(|it| it.len() <= most_servers);
        let (mut narrowing, mut names) = (part.to_owned(), Vec::new());
        for (column, wanted) in [("server", servers), ("device_id", selection.devices)] {
            if let Some(wanted) = wanted {
                let places = listed(wanted.len(), |row| format!("${}", names.len() + row + 5));
                narrowing += &format!(" AND {column} IN ({places})");
                names.extend(wanted.iter().map(|name| (*name).to_owned()));
            }
        }
        if let Some(tool) = selection.tool {
            narrowing += &format!(" AND totals LIKE ${}", names.len() + 5);
            names.push(format!("%{}\t%", tool.replace(['%', '\\'], "_")));
        }
        let is_whole = "first_at >= $1 AND last_at <= $2";
        let lines = match selection.grain {
            Grain::Presence => {
                format!("substr(CASE WHEN brief = '' THEN totals ELSE brief END, 1, {OPENING})")
            }
            Grain::Totals => "totals".to_owned(),
            Grain::Brief => {
                format!("CASE WHEN {is_whole} AND brief <> '' THEN brief ELSE days END")
            }
            Grain::Counts => format!("CASE WHEN {is_whole} THEN totals ELSE days END"),
            Grain::Days => "days".to_owned(),
        };
        // SQLite cannot know that most rows need no column beyond that index.
        let index = match (self.engine, selection.devices) {
            (Engine::Sqlite, None) => "INDEXED BY ledgers_in_brief",
            (Engine::Sqlite, Some(_)) => "INDEXED BY ledgers_by_device",
            (Engine::Postgres, _) => "",
        };
        let sql = format!(
            "SELECT server, block, string_agg(device_id || '\n' || {lines}, '\u{1e}') FROM ledgers {index}
             WHERE last_at >= $1 AND first_at <= $2 AND block BETWEEN $3 AND $4{narrowing}
             GROUP BY server, block"
        );
        let Window { since, at } = selection.window;
        let bounds = [since, at, since / BLOCK, at / BLOCK].map(signed);
        let read = bounds
            .into_iter()
            .fold(query_as(AssertSqlSafe(sql)), |read, it| read.bind(it));
        let read = names.into_iter().fold(read, |read, name| read.bind(name));
        let rows: Vec<(String, i64, String)> = in_bulk(read.fetch_all(&self.pool)).await?;
        let sheet = |(server, block, text): (_, i64, _)| Sheet {
            server,
            block: block.cast_unsigned(),
            text,
        };
        Ok(rows.into_iter().map(sheet).collect())
    }

    /// The pins that have run since then, by id.
    pub async fn pins(&self, since: u64) -> Result<HashMap<String, Run>> {
        let read =
            query_as("SELECT id, body FROM pins WHERE last_day >= $1").bind(signed(since / DAY));
        let rows: Vec<(String, String)> = in_bulk(read.fetch_all(&self.pool)).await?;
        rows.into_iter()
            .map(|(id, body)| Ok((id, from_json(&body)?)))
            .collect()
    }

    /// By device. They come in sixteen texts, since the length of one is limited.
    pub async fn heard_by(&self, at: u64) -> Result<HashMap<String, Heard>> {
        let read = query_scalar(
            "SELECT string_agg(reporters.device_id || '\t' || heard_at || '\t' || dropped || '\t' || dropped_at || COALESCE((
                        SELECT '\t' || began_at || '\t' || last_at || '\t' || epoch || '\t' || revision || '\t' ||
                               generation || '\t' || refusal || '\t' || agent || '\t' || running
                        FROM standings WHERE standings.device_id = reporters.device_id AND began_at <= $1
                        ORDER BY began_at DESC LIMIT 1), ''), '\n')
             FROM reporters GROUP BY substr(device_id, 1, 5)",
        );
        let texts: Vec<String> = in_bulk(read.bind(signed(at)).fetch_all(&self.pool)).await?;
        let parse = move || {
            let rows = texts.iter().flat_map(|text| text.split('\n'));
            rows.filter_map(|row| heard(row, at)).collect()
        };
        Ok(blocking(parse).await)
    }

    /// What was there at any time in `window`, of those with one of `verdicts`.
    pub async fn seen(
        &self,
        window: Window,
        verdicts: &'static [&'static str],
    ) -> Result<Vec<Seen>> {
        let verdicts = listed(verdicts.len(), |place| format!("'{}'", verdicts[place]));
        let read = query_as(AssertSqlSafe(format!(
            "SELECT MIN(how), MIN(body), string_agg(device_id || ' ' || began_at || ' ' || COALESCE(last_at, -1), ',')
             FROM sightings
             WHERE began_at <= $2 AND (last_at IS NULL OR last_at >= $1) AND verdict IN ({verdicts})
             GROUP BY id"
        )));
        let read = read.bind(signed(window.since)).bind(signed(window.at));
        let rows: Vec<(String, String, String)> = in_bulk(read.fetch_all(&self.pool)).await?;
        let seen = |(how, body, places): (_, String, _)| {
            Ok(Seen {
                sighting: from_json(&body)?,
                how,
                places,
            })
        };
        blocking(move || rows.into_iter().map(seen).collect()).await
    }

    /// Oldest first. With `name`, only that server's or guard's.
    pub async fn daily_counts(
        &self,
        window: Window,
        name: Option<&str>,
    ) -> Result<Vec<DailyCount>> {
        let read = query_as(
            "SELECT day, kind, outcome, CAST(SUM(total) AS BIGINT) FROM daily_counts
             WHERE day BETWEEN $1 AND $2 AND ($3 = '' OR name = $3)
             GROUP BY day, kind, outcome ORDER BY day",
        );
        let read = read
            .bind(signed(window.since / DAY))
            .bind(signed(window.at / DAY));
        let read = read.bind(name.unwrap_or_default());
        let rows: Vec<(i64, String, String, i64)> = in_bulk(read.fetch_all(&self.pool)).await?;
        let count = |(day, kind, outcome, total): (i64, _, _, i64)| DailyCount {
            day: day.cast_unsigned() * DAY,
            kind,
            outcome,
            total: total.cast_unsigned(),
        };
        Ok(rows.into_iter().map(count).collect())
    }
}

impl Selection<'_> {
    /// Every ledger that meets `window`.
    pub fn all(window: Window, grain: Grain) -> Self {
        Self {
            window,
            servers: None,
            devices: None,
            tool: None,
            grain,
        }
    }
}

impl Sheet {
    /// Each device, with its lines.
    pub fn ledgers(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = Line<'_>>)> {
        let ledgers = self
            .text
            .split('\u{1e}')
            .filter_map(|ledger| cut(ledger, b'\n'));
        ledgers.map(|(device, lines)| (device, Line::all(self.block, lines)))
    }
}

impl Seen {
    pub fn places(&self) -> impl Iterator<Item = Place<'_>> {
        self.places.split(',').filter_map(|place| {
            let mut words = place.split(' ');
            Some(Place {
                device: words.next()?,
                began_at: words.next()?.parse().ok()?,
                last_at: words.next()?.parse().ok(),
            })
        })
    }
}

fn heard(row: &str, at: u64) -> Option<(String, Heard)> {
    let fields = Vec::from_iter(row.split('\t'));
    let number = |place: usize| fields.get(place)?.parse::<u64>().ok();
    let text = |place: usize| fields.get(place).map(|text| (*text).to_owned());
    let standing = || {
        Some(Standing {
            began_at: number(4)?,
            last_at: number(5)?,
            epoch: number(6)?,
            revision: number(7)?,
            generation: number(8)?,
            refusal: text(9)?,
            agent: text(10)?,
            running: text(11)?,
        })
    };
    let standing = standing();
    let last_word = standing.as_ref().map(|standing| standing.last_at.min(at));
    let heard = Heard {
        at: number(1).filter(|&latest| latest <= at).or(last_word),
        standing,
        dropped: (number(2)?, number(3)?),
    };
    Some((text(0)?, heard))
}
