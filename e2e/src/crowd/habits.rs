//! What each of the crowd's devices uses, and on which days. It follows from the device's number alone.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::catalogue::{COMMON, Catalogue, ROUNDS, TEAMS, skewed, tool_name, tools};

pub const DAYS: u64 = 60;

const DAY: u64 = 86_400;
/// The calls of ten devices, in tenths of the mean.
const APPETITES: [usize; 10] = [1, 12, 2, 43, 4, 6, 8, 1, 20, 3];
/// One device in so many has been off for ten days.
const SILENT: usize = 33;
/// One in so many moves to another team in each round.
const MOVERS: usize = 200;

pub struct Habits<'a> {
    catalogue: &'a Catalogue,
    device: usize,
    dice: Rng,
    /// From 2 to 8, the most used first.
    servers: Vec<usize>,
}

/// A quarter of the people have two devices.
pub fn person(device: usize) -> usize {
    device - (device + 1) / 5
}

/// A quarter of them are in two teams.
pub fn teams(person: usize) -> Vec<usize> {
    let mut dice = Rng::with_seed(person as u64);
    let teams = (0..1 + usize::from(person.is_multiple_of(4))).map(|_| skewed(&mut dice, TEAMS));
    teams.collect()
}

pub fn moves_in(device: usize, round: usize) -> bool {
    device % MOVERS == round
}

impl<'a> Habits<'a> {
    pub fn of(catalogue: &'a Catalogue, device: usize) -> Self {
        let mut dice = Rng::with_seed(device as u64);
        let mut others = catalogue.grants(teams(person(device))[0]);
        others.extend(COMMON.skip(1));
        dice.shuffle(&mut others);
        others.truncate(dice.usize(1..=7));
        let servers = [0].into_iter().chain(others).collect();
        Self {
            catalogue,
            device,
            dice,
            servers,
        }
    }

    /// Its events of two months. `revisions` has the one in force after each number of rounds.
    pub fn history(mut self, mean_calls: usize, revisions: &[u64], now: u64) -> Vec<String> {
        let calls = mean_calls * APPETITES[self.device % 10] / 10;
        let (days, mut events) = (self.working_days(5 + calls / 15, now), Vec::new());
        for (place, &ago) in days.iter().enumerate() {
            let start = now - ago * DAY - 4 * 3_600;
            let rounds = ROUNDS.iter().filter(|&&round| ago < round).count();
            let today = calls * (place + 1) / days.len() - calls * place / days.len();
            events.push(self.standing(start, rounds, revisions[rounds]));
            let mut launched = BTreeSet::new();
            for turn in 0..today {
                let (server, at) = (self.server(), start + (turn * 4 * 3_600 / today) as u64);
                if launched.insert(server) {
                    let run = self.catalogue.run(server, rounds);
                    events.push(format!(
                        r#"{{"at":{at},"event":"launch","run":{run},"relaunch":false}}"#
                    ));
                }
                events.push(self.call(server, at));
            }
        }
        events.push(self.inventory(now - 20 * DAY));
        events
    }

    /// So many calls, made at `now`.
    pub fn calls(mut self, calls: usize, now: u64) -> Vec<String> {
        let call = |_| {
            let server = self.server();
            self.call(server, now)
        };
        (0..calls).map(call).collect()
    }

    /// How many days ago it was at work, longest first: on some weekdays, and on its last day.
    fn working_days(&mut self, most: usize, now: u64) -> Vec<u64> {
        let last = if self.device % SILENT == 1 { 10 } else { 0 };
        let is_weekday = |ago: &u64| (now / DAY - ago + 3) % 7 < 5;
        let mut days = Vec::from_iter((last + 1..DAYS).filter(is_weekday));
        self.dice.shuffle(&mut days);
        days.truncate(most);
        days.push(last);
        days.sort_unstable_by(|a, b| b.cmp(a));
        days
    }

    fn server(&mut self) -> usize {
        self.servers[skewed(&mut self.dice, self.servers.len())]
    }

    /// It calls up to eight tools of a server, and nobody calls the last two. One call in fifty is denied.
    fn call(&mut self, server: usize, at: u64) -> String {
        let tool = skewed(&mut self.dice, 8) * (1 + self.device % 4) % (tools(server) - 2);
        let tool = tool_name(tool);
        let decision = ["allowed", "denied"][usize::from(self.dice.u8(..50) == 0)];
        format!(
            r#"{{"at":{at},"event":"call","server":"server-{server}","tool":"{tool}","decision":"{decision}","count":1}}"#
        )
    }

    fn standing(&self, at: u64, rounds: usize, revision: u64) -> String {
        let generation = 1 + (0..rounds).filter(|&it| moves_in(self.device, it)).count();
        let position = json!({"epoch": 1, "revision": revision, "generation": generation});
        let runs = self.servers.iter();
        let runs = Vec::from_iter(runs.map(|&it| self.catalogue.run(it, rounds))).join(",");
        format!(
            r#"{{"at":{at},"event":"standing","position":{position},"refusal":null,"running":[{runs}],"agent":"0.1.0"}}"#
        )
    }

    /// It has one to three unapproved servers, of 500.
    fn inventory(&mut self, at: u64) -> String {
        let entries = (0..=self.device % 3).map(|_| {
            let name = format!("stray-mcp-{}", skewed(&mut self.dice, 500));
            let host = ["cursor", "claude-code", "vscode"][self.dice.usize(..3)];
            json!({"host": host, "file": format!("~/.{host}/mcp.json"), "name": name, "kind": "npm", "identifier": name, "verdict": "unapproved"})
        });
        let entries = Value::from_iter(entries);
        json!({"at": at, "event": "inventory", "entries": entries, "left_out": 0}).to_string()
    }
}
