//! What each event does to the books. No I/O.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    Policy, ServerName,
    report::{CallDecision, Event, Fact, Run, Sighting},
};
use serde_json::json;

use super::{
    GUARD_PREFIX,
    batch::Batch,
    books::{Account, Books, LedgerKey, STILL_THERE, Sighted, Standing},
    ledger::{BLOCK, Kind},
    quota::short_hash,
};
use crate::review::DAY;

/// A longer silence starts a new stretch of standing, so that it can be seen later. Machines speak hourly.
const GAP: u64 = 6 * 3_600;

/// What events are judged by.
pub struct Setting<'a> {
    pub policy: &'a Policy,
    pub revision: u64,
    pub kept_since: u64,
}

struct Posting<'a> {
    books: &'a mut Books,
    account: &'a mut Account,
    batch: &'a Batch,
    setting: &'a Setting<'a>,
    at: u64,
}

impl Books {
    /// The ledgers that posting `batch` may add to. The device's account has been read.
    pub fn ledgers_for(&self, batch: &Batch) -> BTreeSet<LedgerKey> {
        let enrolled_at = self
            .accounts
            .get(&batch.device)
            .map_or(0, |it| it.enrolled_at);
        let servers = |fact: &Fact| match fact {
            Fact::Standing { running, .. } => {
                running.iter().map(|run| run.server.to_string()).collect()
            }
            Fact::Launch { run, .. } | Fact::Stop { run, .. } => vec![run.server.to_string()],
            Fact::Call { server, .. } => vec![server.clone()],
            Fact::Guard { guard, .. } => vec![of_guard(guard)],
            _ => Vec::new(),
        };
        let keys = batch.events.iter().flat_map(|Event { at, fact }| {
            let block = enrolled_at.max(*at) / BLOCK;
            servers(fact).into_iter().map(move |server| (server, block))
        });
        let keys = BTreeSet::from_iter(keys).into_iter();
        keys.map(|(server, block)| (server, block, batch.device.clone()))
            .collect()
    }

    /// Answers how many of its events were counted.
    pub fn post(&mut self, batch: &Batch, setting: &Setting<'_>) -> u64 {
        let Some(mut account) = self.accounts.remove(&batch.device) else {
            return 0;
        };
        account.heard_at = account.heard_at.max(batch.received_at);
        let is_new = account
            .state
            .quota
            .begin_batch(&batch.id, batch.received_at);
        let mut accepted = 0;
        for event in batch.events.iter().filter(|_| is_new) {
            let at = event.at.max(account.enrolled_at);
            let mut posting = Posting {
                books: self,
                account: &mut account,
                batch,
                setting,
                at,
            };
            accepted += u64::from(posting.post(&event.fact));
        }
        self.accounts.insert(batch.device.clone(), account);
        accepted
    }
}

impl Posting<'_> {
    fn post(&mut self, fact: &Fact) -> bool {
        // These say how things still are, however long ago they were said.
        let is_lasting = matches!(fact, Fact::Standing { .. } | Fact::Inventory { .. });
        if matches!(fact, Fact::Unknown) || (self.at < self.setting.kept_since && !is_lasting) {
            return false;
        }
        // A device that is over its quota must still be able to say that a revocation reached it.
        let fits = self.account.state.quota.take_event() || matches!(fact, Fact::Standing { .. });
        let is_kept = fits && self.record(fact);
        self.give_up(u64::from(!is_kept));
        is_kept
    }

    fn record(&mut self, fact: &Fact) -> bool {
        match fact {
            Fact::Standing {
                position,
                refusal,
                running,
                agent,
            } => {
                let pins = Vec::from_iter(running.iter().filter_map(|run| self.ran(run, 0)));
                let mut standing = Standing {
                    refusal: refusal.clone().unwrap_or_default(),
                    agent: agent.clone(),
                    running: pins.join(" "),
                    ..Standing::default()
                };
                if let Some(held) = position {
                    (standing.epoch, standing.revision) = (held.epoch, held.revision);
                    standing.generation = held.generation;
                }
                self.stand(standing);
                true
            }
            Fact::Launch { run, relaunch } => {
                let outcome = if *relaunch { "relaunch" } else { "first" };
                self.count_of_server("launch", run.server.as_str(), outcome, 1);
                self.ran(run, 1).is_some()
            }
            Fact::Stop { run, cause } => {
                self.count_of_server("stop", run.server.as_str(), cause.name(), 1);
                self.ran(run, 0).is_some()
            }
            Fact::Call {
                server,
                tool,
                decision,
                count,
            } => {
                let name = server.parse::<ServerName>().ok();
                let entry = name.and_then(|name| self.setting.policy.servers.get(&name));
                let is_listed = entry.is_some_and(|entry| entry.tools.contains_key(tool));
                let (cost, count) = (
                    (!is_listed).then_some(server.len() + tool.len()),
                    u64::from(*count),
                );
                self.count_of_server("call", server, decision.name(), count);
                self.enter(server, (kind_of(*decision), tool.clone()), count, cost)
            }
            Fact::Guard {
                guard,
                tool,
                decision,
                ..
            } => {
                let is_known = self
                    .setting
                    .policy
                    .guards
                    .iter()
                    .any(|it| it.name == *guard);
                self.count(
                    "guard",
                    if is_known { guard } else { "" },
                    decision.name(),
                    1,
                );
                let cost = Some(guard.len() + tool.len());
                self.enter(
                    &of_guard(guard),
                    (kind_of(*decision), tool.clone()),
                    1,
                    cost,
                )
            }
            Fact::Drift {
                server,
                tool,
                withheld,
            } => {
                let seen = Sighting {
                    name: tool.clone().unwrap_or_default(),
                    verdict: "definition".to_owned(),
                    server: Some(server.clone()),
                    ..Sighting::default()
                };
                self.sight(if *withheld { "withheld" } else { "changed" }, &seen)
                    .is_some()
            }
            Fact::Stray { seen, stopped } => {
                let how = if *stopped { "stopped" } else { "running" };
                self.count("stray", "", how, 1);
                self.sight(how, seen).is_some()
            }
            Fact::Rewrite { seen } => self.sight("rewritten", seen).is_some(),
            Fact::Inventory { entries, left_out } => {
                self.take_inventory(entries);
                self.give_up(*left_out);
                true
            }
            Fact::Dropped { events } => {
                self.give_up(*events);
                true
            }
            _ => false,
        }
    }

    fn stand(&mut self, mut new: Standing) {
        let (today, state) = (self.at / DAY, &mut self.account.state);
        let is_current = new.epoch > 0 && new.revision == self.setting.revision;
        let counted = [
            ("reporting", advance(&mut state.reporting_on, today)),
            (
                "current",
                is_current && advance(&mut state.current_on, today),
            ),
        ];
        (new.began_at, new.last_at) = (self.at, self.at);
        if let Some(old) = state.standing.take() {
            let said = |it: &Standing| (it.epoch, it.revision, it.generation, it.refusal.clone());
            new.last_at = new.last_at.max(old.last_at);
            let goes_on = said(&old) == said(&new) && new.last_at - old.last_at <= GAP;
            let bytes = new.refusal.len() + new.running.len();
            if goes_on || old.began_at == new.last_at || !state.quota.take_name(bytes) {
                new.began_at = old.began_at;
            } else {
                new.began_at = new.last_at;
                self.account.earlier.push(old);
            }
        }
        (state.standing, self.account.has_new_standing) = (Some(new), true);
        for (outcome, _) in counted.into_iter().filter(|(_, is_first)| *is_first) {
            self.count("device", "", outcome, 1);
        }
    }

    /// Answers the pin's id, unless it is over the quota.
    fn ran(&mut self, run: &Run, launches: u64) -> Option<String> {
        let body = json!(run).to_string();
        let (id, day) = (short_hash(&body), self.at / DAY);
        let is_kept = self.enter(
            run.server.as_str(),
            (Kind::Pin, id.clone()),
            launches,
            Some(body.len()),
        );
        if is_kept {
            advance(
                &mut self.books.pins.entry(id.clone()).or_insert((day, body)).0,
                day,
            );
        }
        is_kept.then_some(id)
    }

    /// `cost` is the bytes of a name that the device chose. Those of the policy are never crowded out.
    fn enter(
        &mut self,
        server: &str,
        line: (Kind, String),
        count: u64,
        cost: Option<usize>,
    ) -> bool {
        let key = (
            server.to_owned(),
            self.at / BLOCK,
            self.batch.device.clone(),
        );
        let (ledger, quota) = (
            self.books.ledgers.entry(key).or_default(),
            &mut self.account.state.quota,
        );
        let fits = ledger.has(&line) || cost.is_none_or(|bytes| quota.take_name(bytes));
        if fits {
            ledger.add(line, self.at, count);
        }
        fits
    }

    fn take_inventory(&mut self, entries: &[Sighting]) {
        let mut present = BTreeSet::new();
        for seen in entries.iter().filter(|seen| seen.verdict != "governed") {
            match self.sight("configured", seen) {
                Some(id) => drop(present.insert(id)),
                None => self.give_up(1),
            }
        }
        for ((id, began_at), row) in &mut self.account.sightings {
            if row.last_at.is_none() && !present.contains(id) {
                (row.last_at, row.is_changed) = (Some(self.at.max(*began_at)), true);
            }
        }
    }

    /// Answers the sighting's id, unless it is over the quota.
    fn sight(&mut self, how: &str, seen: &Sighting) -> Option<String> {
        let body = json!(seen).to_string();
        let (id, at) = (short_hash(&format!("{how} {body}")), self.at);
        let last_at = (how != "configured").then_some(at);
        let mut alike = self
            .account
            .sightings
            .range_mut((id.clone(), 0)..=(id.clone(), u64::MAX));
        let goes_on = alike.find(|(_, row)| match row.last_at {
            Some(earlier) => last_at.is_some() && earlier + STILL_THERE >= at,
            None => true,
        });
        match goes_on {
            Some((_, row)) if row.last_at < last_at => {
                (row.last_at, row.is_changed) = (last_at, true)
            }
            Some(_) => {}
            None => {
                self.account
                    .state
                    .quota
                    .take_name(body.len())
                    .then_some(())?;
                let (how, verdict) = (how.to_owned(), seen.verdict.clone());
                let row = Sighted {
                    last_at,
                    how,
                    verdict,
                    body,
                    is_changed: true,
                };
                self.account.sightings.insert((id.clone(), at), row);
            }
        }
        Some(id)
    }

    fn count_of_server(
        &mut self,
        kind: &'static str,
        server: &str,
        outcome: &'static str,
        count: u64,
    ) {
        let servers = &self.setting.policy.servers;
        let is_known = server
            .parse()
            .is_ok_and(|name: ServerName| servers.contains_key(&name));
        self.count(kind, if is_known { server } else { "" }, outcome, count);
    }

    fn count(&mut self, kind: &'static str, name: &str, outcome: &'static str, count: u64) {
        let key = (self.at / DAY, kind, name.to_owned(), outcome);
        *self.books.counts.entry(key).or_default() += count;
    }

    fn give_up(&mut self, events: u64) {
        if events > 0 {
            self.account.dropped = self.account.dropped.saturating_add(events);
            self.account.dropped_at = self.batch.received_at;
        }
    }
}

fn kind_of(decision: CallDecision) -> Kind {
    match decision.went_through() {
        true => Kind::Used,
        false => Kind::Refused,
    }
}

fn of_guard(guard: &str) -> String {
    format!("{GUARD_PREFIX}{}", guard.to_ascii_lowercase())
}

/// Answers whether `day` is later than `last` was.
fn advance(last: &mut u64, day: u64) -> bool {
    let is_later = day > *last;
    *last = day.max(*last);
    is_later
}
