//! Which machines are behind, refusing policy, silent or off the pin? Has the last revocation reached everyone?

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

use mcp_roster_policy::{ServerName, report::Run, review::Answer};
use serde_json::json;

use super::{
    Filter, Fleet, Key, Member, Query, Result, Reviewer, Table, Window, column, count,
    revocation::Revocation, time,
};
use crate::{
    clock::rfc3339,
    reports::books::STILL_THERE,
    store::{Heard, Seen},
    tasks::blocking,
};

pub const QUERY: Query = Query {
    name: "drift",
    question: "Which machines are behind, refusing policy, silent or off the pin?",
    takes: &[Key::Profile, Key::Group, Key::User, Key::Device, Key::Since],
    answer: |reviewer, filter| Box::pin(answer(reviewer, filter)),
};

/// Gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Problem {
    Refusing,
    OffPin,
    Behind,
    Silent,
    Incomplete,
}

/// Each problem's name, and its words in the summary.
const PROBLEMS: [(Problem, &str, &str); 5] = [
    (Problem::Refusing, "refusing", "refusing policy"),
    (Problem::OffPin, "off_pin", "off the pin"),
    (Problem::Behind, "behind", "behind"),
    (Problem::Silent, "silent", "silent"),
    (Problem::Incomplete, "incomplete", "with reports missing"),
];

struct Evidence {
    filter: Filter,
    fleet: Arc<Fleet>,
    heard: HashMap<String, Heard>,
    pins: HashMap<String, Run>,
    seen: Vec<Seen>,
    entry_times: HashMap<(String, String), u64>,
    revocation: Option<Revocation>,
    /// A machine that has said nothing since this is silent.
    quiet_since: u64,
}

struct Row<'a> {
    member: &'a Member,
    heard: Option<&'a Heard>,
    problems: Vec<(Problem, String)>,
    lacks_revocation: bool,
}

async fn answer(reviewer: &Reviewer, filter: Filter) -> Result<Answer> {
    let (store, at) = (&reviewer.store, filter.at);
    let lately = Window {
        since: at.saturating_sub(STILL_THERE),
        at,
    };
    let seen = store.seen(lately, &["drifted", "definition"]);
    let (fleet, heard, seen) = tokio::join!(reviewer.fleet(&filter), store.heard_by(at), seen);
    let fleet = fleet?;
    let lease = fleet.snapshot.policy.settings.valid_for.seconds();
    let quiet_since = filter.since.unwrap_or(at.saturating_sub(lease));
    let evidence = Evidence {
        heard: heard?,
        seen: seen?,
        pins: store.pins(quiet_since).await?,
        entry_times: store.entry_times(fleet.revision()).await?,
        revocation: Revocation::last(store, fleet.revision()).await?,
        filter,
        fleet,
        quiet_since,
    };
    Ok(blocking(move || evidence.table()).await)
}

impl Evidence {
    fn table(&self) -> Answer {
        let Self { filter, fleet, .. } = self;
        let (due, mut sighted) = (self.due_pins(), self.sighted());
        let rows = fleet
            .members
            .iter()
            .enumerate()
            .filter_map(|(place, member)| {
                let sighted = sighted.remove(&place).unwrap_or_default();
                self.judge(member, &due[member.audience], sighted)
            });
        let mut rows = Vec::from_iter(rows);
        let machines = rows.len();
        rows.retain(|row| !row.problems.is_empty());
        rows.sort_by_key(|row| (!row.lacks_revocation, row.problems[0].0));

        let columns = [
            column::text("user"),
            column::text("hostname"),
            column::list("problems"),
            column::number("revision"),
            column::flag("lacks_revocation"),
            column::time("last_heard"),
            column::list("details"),
            column::text("agent").detail(),
            column::text("device").detail(),
        ];
        let mut table = Table::new(filter, fleet.revision(), columns, &rows, |row| {
            let standing = row.heard.and_then(|heard| heard.standing.as_ref());
            let problems = PROBLEMS.iter().filter(|(problem, ..)| row.has(*problem));
            [
                json!(row.member.user),
                json!(row.member.hostname),
                json!(Vec::from_iter(problems.map(|(_, name, _)| name))),
                json!(standing.filter(|it| it.epoch > 0).map(|it| it.revision)),
                json!(row.lacks_revocation),
                time(row.heard.and_then(|heard| heard.at)),
                json!(Vec::from_iter(row.problems.iter().map(|(_, words)| words))),
                json!(standing.map(|it| &it.agent)),
                json!(row.member.id),
            ]
        });
        let mut parts = Vec::new();
        for (problem, name, words) in PROBLEMS {
            let number = rows.iter().filter(|row| row.has(problem)).count();
            table = table.total(name, number);
            parts.extend((number > 0).then(|| format!("{number} {words}")));
        }
        let (all, revision) = (count(machines, "machine"), fleet.revision());
        let step = match rows.len() {
            0 => format!("In step with revision {revision}: {machines} of {all}."),
            number => format!(
                "Out of step with revision {revision}: {number} of {all} ({}).",
                parts.join(", ")
            ),
        };
        let awaited = rows.iter().filter(|row| row.lacks_revocation).count();
        table
            .total("machines", machines)
            .total("in_step", machines - rows.len())
            .total(
                "last_revocation",
                self.revocation.as_ref().map(|it| it.revision),
            )
            .total("lacking_revocation", awaited)
            .total("revocation_reached_all", awaited == 0)
            .findings(rows.len())
            .summary(format!("{step}{}", self.revocation_in_words(&rows)))
    }

    fn revocation_in_words(&self, rows: &[Row<'_>]) -> String {
        let awaited = rows.iter().filter(|row| row.lacks_revocation);
        let (revoked, others): (Vec<_>, Vec<_>) = awaited.partition(|row| row.member.revoked);
        let mut words = String::new();
        if let Some(Revocation {
            revision,
            published_at,
            what,
        }) = &self.revocation
        {
            words = format!(" The last revocation (revision {revision}, which {what}) ");
            let end = published_at + self.fleet.snapshot.policy.settings.valid_for.seconds();
            words += &match others.len() {
                0 => "has reached everyone.".to_owned(),
                number => format!(
                    "has not reached {}; older leases {} by {}.",
                    count(number, "machine"),
                    if end <= self.fleet.at {
                        "had ended"
                    } else {
                        "end"
                    },
                    rfc3339(end)
                ),
            };
        }
        if !revoked.is_empty() {
            words += &format!(
                " {} may not have stopped yet.",
                count(revoked.len(), "revoked machine")
            );
        }
        words
    }

    /// None for a device that is no longer part of the fleet.
    fn judge<'a>(
        &'a self,
        member: &'a Member,
        due: &BTreeMap<&ServerName, Rc<Run>>,
        sighted: Vec<String>,
    ) -> Option<Row<'a>> {
        let (fleet, heard) = (&self.fleet, self.heard.get(&member.id));
        let standing = heard.and_then(|heard| heard.standing.as_ref());
        // Only the present epoch is known.
        let least_epoch = if fleet.at == self.filter.now {
            fleet.snapshot.head.epoch
        } else {
            1
        };
        let held = standing.filter(|it| it.epoch >= least_epoch);
        let is_regrouped = held.is_none_or(|it| it.generation < member.generation);
        let (mut problems, changed) = (Vec::new(), || rfc3339(member.changed_at));
        if member.revoked {
            let lease = fleet.snapshot.policy.settings.valid_for.seconds();
            let may_run = member.is_present && is_regrouped && fleet.at < member.changed_at + lease;
            problems.push((
                Problem::Behind,
                format!("has not confirmed its revocation of {}", changed()),
            ));
            return may_run.then_some(Row {
                member,
                heard,
                problems,
                lacks_revocation: true,
            });
        }

        if let Some(refusal) = standing.map(|it| &it.refusal).filter(|it| !it.is_empty()) {
            problems.push((Problem::Refusing, refusal.clone()));
        }
        let last_heard = heard.and_then(|heard| heard.at);
        let is_silent = last_heard.unwrap_or(member.changed_at) < self.quiet_since;
        // A stretch keeps only the last that it said of what runs.
        let running = standing.filter(|it| !is_silent && it.last_at <= fleet.at);
        let running = running.iter().flat_map(|it| it.running.split(' '));
        let off_pin = running.filter_map(|id| off_pin(self.pins.get(id)?, due));
        problems.extend(off_pin.chain(sighted).map(|words| (Problem::OffPin, words)));
        let behind = match held {
            None if standing.is_none() => Some("has not reported".to_owned()),
            None => Some("holds no policy of this epoch".to_owned()),
            Some(it) if it.revision < fleet.revision() => Some(format!(
                "{} behind",
                count((fleet.revision() - it.revision) as usize, "revision")
            )),
            Some(_) => is_regrouped.then(|| format!("has not taken its groups of {}", changed())),
        };
        problems.extend(behind.map(|words| (Problem::Behind, words)));
        if is_silent {
            let since = rfc3339(last_heard.unwrap_or(member.changed_at));
            problems.push((Problem::Silent, format!("silent since {since}")));
        }
        let lately = fleet.at.saturating_sub(STILL_THERE)..=fleet.at;
        if let Some((events, _)) = heard
            .map(|it| it.dropped)
            .filter(|it| it.0 > 0 && lately.contains(&it.1))
        {
            problems.push((
                Problem::Incomplete,
                format!("{} given up", count(events as usize, "event")),
            ));
        }
        // One that enrolled afterwards was never given anything older.
        let is_newer =
            |it: &Revocation| member.generation == 1 && member.changed_at > it.published_at;
        let lacks =
            |it: &Revocation| !is_newer(it) && held.is_none_or(|held| held.revision < it.revision);
        let lacks_revocation = self.revocation.as_ref().is_some_and(lacks);
        member.is_present.then_some(Row {
            member,
            heard,
            problems,
            lacks_revocation,
        })
    }

    /// For each audience, the pin that it is granted of each server.
    fn due_pins(&self) -> Vec<BTreeMap<&ServerName, Rc<Run>>> {
        let mut runs = HashMap::new();
        let due = self.fleet.audiences.iter().map(|audience| {
            let pins = self
                .fleet
                .holdings(audience)
                .into_iter()
                .map(|(name, holding)| {
                    let launch = &holding.server().launch;
                    let run = runs.entry((name, launch.version.clone(), launch.lock));
                    (
                        name,
                        run.or_insert_with(|| Rc::new(Run::of(name, launch)))
                            .clone(),
                    )
                });
            pins.collect()
        });
        due.collect()
    }

    /// By member: its entries at other versions, and its definitions that differ from the lock in force.
    fn sighted(&self) -> HashMap<usize, Vec<String>> {
        let mut sighted: HashMap<usize, Vec<String>> = HashMap::new();
        for seen in &self.seen {
            let it = &seen.sighting;
            let server = it
                .server
                .as_ref()
                .map_or(it.name.as_str(), ServerName::as_str);
            let (words, stale_before) = match (seen.how.as_str(), it.name.as_str()) {
                ("configured", name) => (
                    format!(
                        "{}'s entry `{name}` is not {server} as it is pinned",
                        it.host
                    ),
                    self.fleet.at + 1,
                ),
                ("withheld" | "changed", tool) => {
                    let part = if tool.is_empty() {
                        "(instructions)"
                    } else {
                        tool
                    };
                    let locked_at = self
                        .entry_times
                        .get(&("server".to_owned(), server.to_owned()));
                    (
                        format!("{server}/{part} differs from the lock"),
                        locked_at.copied().unwrap_or(u64::MAX),
                    )
                }
                _ => continue,
            };
            for place in seen
                .places()
                .filter(|place| place.last_at.is_none_or(|last| last >= stale_before))
            {
                if let Some(member) = self.fleet.place(place.device) {
                    sighted.entry(member).or_default().push(words.clone());
                }
            }
        }
        for words in sighted.values_mut() {
            words.sort();
            words.dedup();
        }
        sighted
    }
}

impl Row<'_> {
    fn has(&self, problem: Problem) -> bool {
        self.problems.iter().any(|(own, _)| *own == problem)
    }
}

fn off_pin(run: &Run, due: &BTreeMap<&ServerName, Rc<Run>>) -> Option<String> {
    let runs = || {
        format!(
            "runs {}",
            format!("{} {}", run.server, run.version).trim_end()
        )
    };
    match due.get(&run.server) {
        None => Some(format!("{}, which is not granted", runs())),
        Some(due) if due.version != run.version => Some(format!("{}, not {}", runs(), due.version)),
        Some(due) if (&due.identifier, due.lock) != (&run.identifier, run.lock) => {
            Some(format!("{} from another source or lock", runs()))
        }
        Some(_) => None,
    }
}
