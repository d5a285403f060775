//! The crowd's policy, and how it changed over two months.

use std::ops::Range;

use fastrand::Rng;
use mcp_roster_policy::Lock;
use serde_json::{Map, Value, json};

pub const TEAMS: usize = 40;
/// How many days ago each round of changes was made. In each, an eighth of the servers get a new version.
pub const ROUNDS: [u64; 4] = [48, 36, 24, 12];
/// The servers that everyone gets.
pub const COMMON: Range<usize> = 0..3;

const GRANTS: usize = 8;
const VERBS: [&str; 6] = ["get", "create", "list", "update", "search", "delete"];
const NOUNS: [&str; 8] = [
    "issue",
    "pull_request",
    "file",
    "comment",
    "project",
    "dashboard",
    "record",
    "channel",
];

/// So many locked npm servers of 5 to 35 tools and 100 to 200 packages, and a profile for each team.
pub struct Catalogue {
    pub servers: usize,
    /// What a shim reports of each server, as JSON, after each number of rounds.
    runs: Vec<Vec<String>>,
}

impl Catalogue {
    pub fn new(servers: usize) -> Self {
        let runs = |server| {
            let [old, new] = [0, ROUNDS.len()].map(|rounds| run(server, rounds).to_string());
            let after = |rounds| {
                if is_bumped(server, rounds) {
                    &new
                } else {
                    &old
                }
            };
            Vec::from_iter((0..=ROUNDS.len()).map(after).cloned())
        };
        let runs = (0..servers).map(runs).collect();
        Self { servers, runs }
    }

    pub fn run(&self, server: usize, rounds: usize) -> &str {
        &self.runs[server][rounds]
    }

    pub fn policy(&self, rounds: usize) -> Value {
        let (mut servers, mut locks, mut profiles) = (Map::new(), Map::new(), Map::new());
        for server in 0..self.servers {
            let tools =
                (0..tools(server)).map(|tool| (tool_name(tool), ["read", "write"][tool % 2]));
            let risk = ["private_data", "untrusted_content", "outbound"][server % 3];
            let entry = json!({
                "npm": package(server), "version": version(server, rounds), "env": {"TOKEN": format!("${{TOKEN_{server}}}")},
                "reaches": [format!("api-{server}.example.com")], "risk": [risk], "tools": Value::from_iter(tools),
            });
            servers.insert(format!("server-{server}"), entry);
            locks.insert(format!("server-{server}"), json!([lock(server, rounds)]));
        }
        let all = |servers: Vec<usize>| {
            Value::from_iter(servers.iter().map(|it| (format!("server-{it}"), "all")))
        };
        profiles.insert("everyone".into(), json!({"servers": all(COMMON.collect())}));
        for team in 0..TEAMS {
            let name = format!("team-{team}");
            let profile = json!({"groups": [name], "servers": all(self.grants(team))});
            profiles.insert(name, profile);
        }
        json!({"servers": servers, "profiles": profiles, "locks": {"format": 1, "servers": locks}})
    }

    /// The servers of a team's profile. Many teams have the first few.
    pub fn grants(&self, team: usize) -> Vec<usize> {
        let (mut dice, others) = (Rng::with_seed(team as u64), self.servers - COMMON.end);
        let mut grants =
            Vec::from_iter((0..GRANTS).map(|_| COMMON.end + skewed(&mut dice, others)));
        grants.sort_unstable();
        grants.dedup();
        grants
    }
}

pub fn tools(server: usize) -> usize {
    35 - server * 7 % 31
}

pub fn tool_name(tool: usize) -> String {
    format!("{}_{}", VERBS[tool % 6], NOUNS[tool / 6])
}

/// A number below `end`, which is in the lowest quarter half of the time.
pub fn skewed(dice: &mut Rng, end: usize) -> usize {
    (dice.f64().powi(2) * end as f64) as usize
}

fn is_bumped(server: usize, rounds: usize) -> bool {
    server % 8 < rounds
}

fn version(server: usize, rounds: usize) -> String {
    format!("1.{}.0", u8::from(is_bumped(server, rounds)))
}

fn package(server: usize) -> String {
    format!("@acme/server-{server}")
}

/// Every server depends on `common`, and one in ten on `rare` until it gets a new version.
fn lock(server: usize, rounds: usize) -> Value {
    let (own, version) = (package(server), version(server, rounds));
    let locked = json!({"version": version, "integrity": format!("sha512-{}==", "A".repeat(86))});
    let mut names = vec![own.clone(), "common".to_owned()];
    names.extend((server % 10 == 3 && !is_bumped(server, rounds)).then(|| "rare".to_owned()));
    names.extend((0..100 + server * 13 % 100).map(|it| format!("dependency-{}", server + it)));
    let definition = |name: String| {
        let about =
            format!("Calls {name} of {own} for the signed-in user, and returns what changed. ");
        let property = |key: &'static str| {
            (
                key,
                json!({"type": "string", "description": format!("The {key} that {name} acts on")}),
            )
        };
        let schema = json!({"type": "object", "properties": Value::from_iter(NOUNS[..4].iter().copied().map(property))});
        let definition =
            json!([{"name": name, "description": about.repeat(4), "inputSchema": schema}]);
        (name, definition)
    };
    json!({
        "pin": {"npm": own, "version": version},
        "tree": {"npm": Value::from_iter(names.into_iter().map(|name| (name, locked.clone())))},
        "tools": Value::from_iter((0..tools(server)).map(tool_name).map(definition)),
    })
}

fn run(server: usize, rounds: usize) -> Value {
    let lock: Lock = serde_json::from_value(lock(server, rounds)).unwrap();
    json!({
        "server": format!("server-{server}"), "kind": "npm", "identifier": package(server),
        "version": version(server, rounds), "lock": lock.digest(), "variables": [format!("TOKEN_{server}")],
    })
}
