//! The roll-up: all that one device did with one server in one block of days, as a few lines of text.
//!
//! A line is a letter for its [`Kind`], a name, a tab, and cells with `;` between. A cell is its first and
//! last second within the block and a count, in hexadecimal; one that spans days adds a bit for each.
//! A query reads a million cells, which is why this is not JSON.

use std::{collections::BTreeMap, fmt::Write, iter};

use crate::review::{DAY, Window};

/// Seconds in a block. Stored rows depend on it.
pub const BLOCK: u64 = 32 * DAY;

/// The line of [`Kind::Any`] is padded to so many characters, so that it can be read alone.
pub const OPENING: usize = 27;

/// What a line counts. Lines are in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The days with any line but a refusal. It has no name and no count, and opens the totals.
    Any,
    /// Launches of the pin with that id. A day on which it only ran has a cell too.
    Pin,
    /// Calls of that tool that did not reach it.
    Refused,
    /// Calls that did.
    Used,
}

/// Something that happened once or more within a block. Times are seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    pub first: u64,
    pub last: u64,
    pub count: u64,
    /// A bit for each day of the block.
    pub days: u32,
}

/// A ledger that is being added to.
#[derive(Default)]
pub struct Ledger(BTreeMap<(Kind, String), Vec<Activity>>);

/// A ledger as it is stored.
pub struct Written {
    /// All of it as one cell.
    pub whole: Activity,
    /// The opening, the pins, and the calls of all tools together, in a cell for each set of pins that ran on a day.
    pub brief: String,
    /// The opening, and one cell for each line.
    pub totals: String,
    /// A cell for each line and day.
    pub days: String,
}

/// One stored line.
pub struct Line<'a> {
    pub kind: Kind,
    pub name: &'a str,
    block: u64,
    cells: &'a str,
}

impl Ledger {
    pub fn read(block: u64, days: &str) -> Self {
        let lines = Line::all(block, days);
        Self(
            (lines.map(|line| ((line.kind, line.name.to_owned()), line.cells().collect())))
                .collect(),
        )
    }

    pub fn has(&self, key: &(Kind, String)) -> bool {
        self.0.contains_key(key)
    }

    /// The name in `key` holds no tab and no newline.
    pub fn add(&mut self, key: (Kind, String), at: u64, count: u64) {
        let new = Activity {
            first: at,
            last: at,
            count,
            days: day_bit(at),
        };
        let cells = self.0.entry(key).or_default();
        match cells.iter_mut().find(|cell| cell.days == new.days) {
            Some(cell) => *cell = cell.and(new),
            None => cells.push(new),
        }
    }

    /// None if it is empty.
    pub fn written(&self) -> Option<Written> {
        let (mut whole, mut totals, mut days) = (None::<Activity>, String::new(), String::new());
        let uses = self
            .0
            .iter()
            .filter(|((kind, _), _)| *kind != Kind::Refused);
        if let Some(any) = uses
            .flat_map(|(_, cells)| cells)
            .copied()
            .reduce(Activity::and)
        {
            write_line(
                &mut totals,
                &(Kind::Any, String::new()),
                &[Activity { count: 0, ..any }],
            );
        }
        totals += &"\n".repeat(OPENING - totals.len());
        let (mut brief, mut pins) = (totals.clone(), Vec::new());
        // By the places in `pins` of those that ran. Pins come first, so all are known by then.
        let mut calls: BTreeMap<Kind, BTreeMap<Vec<usize>, Activity>> = BTreeMap::new();
        for (key, cells) in &self.0 {
            let total = cells.iter().copied().reduce(Activity::and)?;
            write_line(&mut totals, key, &[total]);
            write_line(&mut days, key, cells);
            whole = Some(whole.map_or(total, |whole| whole.and(total)));
            if key.0 == Kind::Pin {
                write_line(&mut brief, key, &[total]);
                pins.push(total.days);
                continue;
            }
            let sums = calls.entry(key.0).or_default();
            for &cell in cells {
                let ran = (0..pins.len()).filter(|&pin| pins[pin] & cell.days != 0);
                let sum = sums.entry(ran.collect());
                sum.and_modify(|sum| *sum = sum.and(cell)).or_insert(cell);
            }
        }
        for (kind, sums) in calls {
            let cells = Vec::from_iter(sums.into_values());
            write_line(&mut brief, &(kind, String::new()), &cells);
        }
        Some(Written {
            whole: whole?,
            brief,
            totals,
            days,
        })
    }
}

impl<'a> Line<'a> {
    pub fn all(block: u64, text: &'a str) -> impl Iterator<Item = Self> {
        let mut rest = text;
        let lines = iter::from_fn(move || {
            let line;
            (line, rest) = cut(rest.trim_start_matches('\n'), b'\n')?;
            Some(line)
        });
        lines.filter_map(move |line| {
            let kind = match line.as_bytes().first()? {
                b'a' => Kind::Any,
                b'p' => Kind::Pin,
                b'r' => Kind::Refused,
                b'u' => Kind::Used,
                _ => return None,
            };
            let (name, cells) = cut(&line[1..], b'\t')?;
            Some(Self {
                kind,
                name,
                block,
                cells,
            })
        })
    }

    /// What happened within `window`, on the days whose bits are in `days`. A cell is counted whole.
    pub fn within(&self, window: Window, days: u32) -> Option<Activity> {
        let start = self.block * BLOCK;
        let (since, at) = (window.since.max(start), window.at.min(start + BLOCK - 1));
        let days = days & !(day_bit(since) - 1) & (day_bit(at) | (day_bit(at) - 1));
        let cells = self.cells().filter_map(|cell| {
            let days = Some(cell.days & days).filter(|_| window.meets(cell.first, cell.last))?;
            let last_day = start + u64::from(days.checked_ilog2()?) * DAY;
            let first_day = start + u64::from(days.trailing_zeros()) * DAY;
            Some(Activity {
                first: cell.first.max(first_day).max(since),
                last: cell.last.min(last_day + DAY - 1).min(at),
                count: cell.count,
                days,
            })
        });
        cells.reduce(Activity::and)
    }

    fn cells(&self) -> impl Iterator<Item = Activity> {
        let start = self.block * BLOCK;
        self.cells
            .as_bytes()
            .split(|&byte| byte == b';')
            .map(move |cell| {
                let (mut fields, mut place) = ([0_u64; 4], 0);
                for &byte in cell {
                    match char::from(byte).to_digit(16) {
                        Some(digit) => fields[place] = fields[place] << 4 | u64::from(digit),
                        None => place = (place + 1).min(3),
                    }
                }
                let [first, last, count, days] = fields;
                Activity {
                    first: start + first,
                    last: start + last,
                    count,
                    days: if days == 0 {
                        day_bit(first)
                    } else {
                        days as u32
                    },
                }
            })
    }
}

impl Activity {
    fn and(self, other: Self) -> Self {
        Self {
            first: self.first.min(other.first),
            last: self.last.max(other.last),
            count: self.count.saturating_add(other.count),
            days: self.days | other.days,
        }
    }
}

/// `split_once` for an ASCII `mark`, which that sets up for longer than a line takes to read.
pub fn cut(text: &str, mark: u8) -> Option<(&str, &str)> {
    let place = text.bytes().position(|byte| byte == mark)?;
    Some((&text[..place], &text[place + 1..]))
}

fn day_bit(time: u64) -> u32 {
    1 << (time % BLOCK / DAY)
}

fn write_line(text: &mut String, (kind, name): &(Kind, String), cells: &[Activity]) {
    text.push(match kind {
        Kind::Any => 'a',
        Kind::Pin => 'p',
        Kind::Refused => 'r',
        Kind::Used => 'u',
    });
    text.push_str(name);
    for (place, cell) in cells.iter().enumerate() {
        let (mark, first, last) = (
            if place == 0 { '\t' } else { ';' },
            cell.first % BLOCK,
            cell.last % BLOCK,
        );
        let _ = write!(text, "{mark}{first:x},{last:x},{:x}", cell.count);
        if !cell.days.is_power_of_two() {
            let _ = write!(text, ",{:x}", cell.days);
        }
    }
    text.push('\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_texts_answer_every_run_of_days_as_the_calls_themselves_would() {
        let (block, start) = (650, 650 * BLOCK);
        let calls = [
            (31, 86_399, 4),
            (0, 0, 1),
            (5, 70, 2),
            (5, 9, 3),
            (17, 500, 300),
        ];
        let calls = calls.map(|(day, second, count)| (start + day * DAY + second, count));
        let mut days = String::new();
        let mut totals = String::new();
        for (at, count) in calls {
            let mut ledger = Ledger::read(block, &days);
            ledger.add((Kind::Used, "a;b,c".to_owned()), at, count);
            Written { totals, days, .. } = ledger.written().unwrap();
        }
        for (from, to) in (0..36).flat_map(|from| (from..36).map(move |to| (from, to))) {
            let (since, at) = (start + from * DAY - 2 * DAY, start + to * DAY - DAY - 1);
            let window = Window { since, at };
            let inside = calls.iter().filter(|(time, _)| window.meets(*time, *time));
            let count = inside.clone().map(|(_, count)| *count).reduce(|a, b| a + b);
            let expected = count.zip(inside.map(|(time, _)| *time).max());
            let read = |text| {
                Line::all(block, text)
                    .next()
                    .unwrap()
                    .within(window, u32::MAX)
            };
            assert_eq!(
                read(&days).map(|it| (it.count, it.last)),
                expected,
                "{from} to {to}"
            );
            let last_day = expected.map(|(_, last)| last / DAY);
            assert_eq!(read(&totals[..OPENING]).map(|it| it.last / DAY), last_day);
            assert_eq!(
                read(&totals[OPENING..]).map(|it| it.last / DAY),
                last_day,
                "{from} to {to}"
            );
        }
    }
}
