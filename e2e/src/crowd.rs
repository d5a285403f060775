//! A large made-up fleet with two months of reports, enrolled and reported through the real routes.
//!
//! It has 50 locked npm servers of 20 tools, and 21 profiles. Each device uses four servers and five tools of each.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcp_roster_policy::{Invite, Lock};
use reqwest::{Client, Method};
use serde_json::{Map, Value, json};
use tokio::task::JoinSet;

use crate::{DAY, Org, OrgBuilder, http::RUNTIME};

const SERVERS: usize = 50;
const TOOLS: usize = 20;
const TEAMS: usize = 20;
const DAYS: u64 = 60;
const CONNECTIONS: usize = 64;

pub struct Crowd {
    pub org: Org,
    tokens: Arc<Vec<String>>,
    batches: Arc<AtomicU64>,
    client: Client,
}

impl Crowd {
    /// Its policy is published, and its devices enrolled, before those two months.
    pub fn enrol(builder: OrgBuilder, devices: usize) -> Self {
        let builder = builder.flags(["--plain-http"]);
        let mut org = builder.founded_ago(DAY * (DAYS as u32 + 1)).start();
        org.admin.publish(policy());
        let client = Client::builder().no_proxy().build().unwrap();
        let (url, admin, http) = (org.admin.url.clone(), org.admin.token(), client.clone());
        let tokens = in_parallel(devices, move |device| {
            let (url, admin, http) = (url.clone(), admin.clone(), http.clone());
            async move {
                let terms = json!({"user": format!("user-{device}@example.com"), "groups": [format!("team-{}", device % TEAMS)]});
                let made = post(
                    &http,
                    format!("{url}/v1/invites"),
                    &admin,
                    terms.to_string(),
                )
                .await;
                let invite: Invite = made["invite"].as_str().unwrap().parse().unwrap();
                let machine = json!({"hostname": format!("laptop-{device}")}).to_string();
                let enrolled =
                    post(&http, format!("{url}/v1/enroll"), &invite.secret, machine).await;
                enrolled["token"].as_str().unwrap().to_owned()
            }
        });
        org.restart(&["--data-dir", "data"]);
        Self {
            org,
            tokens: Arc::new(tokens),
            batches: Arc::default(),
            client: Client::builder().no_proxy().build().unwrap(),
        }
    }

    /// Has each device report so many calls, one event each, with its launches, standings and inventory.
    /// Gives the number of events that the registry accepted.
    pub fn report_history(&self, calls: usize) -> u64 {
        self.report(self.tokens.len(), move |device, now| {
            history(device, calls, now)
        })
    }

    /// Sends so many batches of calls made just now, from one device after another.
    pub fn report_calls(&self, batches: usize, calls: usize) -> u64 {
        self.report(batches, move |device, now| {
            (0..calls).map(|turn| call(device, turn, now)).collect()
        })
    }

    /// Publishes a block, which no device has taken yet.
    pub fn block(&self, package: &str) {
        let block = json!({"npm": package, "reason": "It steals tokens"});
        self.org
            .admin
            .request(Method::POST, "/v1/blocks", Some(block));
    }

    fn report(
        &self,
        batches: usize,
        events: impl Fn(usize, u64) -> Vec<String> + Send + Sync + 'static,
    ) -> u64 {
        let url = format!("{}/v1/reports", self.org.admin.url);
        let (tokens, ids, http) = (
            self.tokens.clone(),
            self.batches.clone(),
            self.client.clone(),
        );
        let accepted = in_parallel(batches, move |batch| {
            let (device, id, now) = (
                batch % tokens.len(),
                ids.fetch_add(1, Ordering::Relaxed),
                now(),
            );
            let events = events(device, now).join(",");
            let body = format!(r#"{{"id":"{id}","sent_at":{now},"events":[{events}]}}"#);
            let (http, url, token) = (http.clone(), url.clone(), tokens[device].clone());
            async move {
                post(&http, url, &token, body).await["accepted"]
                    .as_u64()
                    .unwrap()
            }
        });
        accepted.into_iter().sum()
    }
}

fn policy() -> Value {
    let (mut servers, mut locks, mut profiles) = (Map::new(), Map::new(), Map::new());
    for server in 0..SERVERS {
        let tools = (0..TOOLS).map(|tool| {
            (
                tool_name(tool),
                if tool % 2 == 0 { "read" } else { "write" },
            )
        });
        let risk = ["private_data", "untrusted_content", "outbound"][server % 3];
        let entry = json!({
            "npm": format!("@acme/server-{server}"), "version": "1.0.0", "env": {"TOKEN": format!("${{TOKEN_{server}}}")},
            "reaches": [format!("api-{server}.example.com")], "risk": [risk], "tools": Value::from_iter(tools),
        });
        servers.insert(format!("server-{server}"), entry);
        locks.insert(format!("server-{server}"), json!([lock(server)]));
    }
    profiles.insert(
        "everyone".into(),
        json!({"servers": {"server-0": "all", "server-1": "read"}}),
    );
    for team in 0..TEAMS {
        let granted = (1..8).map(|turn| (format!("server-{}", server_of(team, turn)), "all"));
        let profile =
            json!({"groups": [format!("team-{team}")], "servers": Value::from_iter(granted)});
        profiles.insert(format!("team-{team}"), profile);
    }
    json!({"servers": servers, "profiles": profiles, "locks": {"format": 1, "servers": locks}})
}

/// Every server depends on `common`, and one in ten on `rare`.
fn lock(server: usize) -> Value {
    let package = json!({"version": "1.0.0", "integrity": format!("sha512-{}==", "A".repeat(86))});
    let mut names = vec![format!("@acme/server-{server}"), "common".to_owned()];
    names.extend((server % 10 == 3).then(|| "rare".to_owned()));
    names.extend((0..100).map(|filler| format!("dependency-{}", server + filler)));
    let definition = |name: String| json!([{"name": name, "description": "Does one thing well. ".repeat(10), "inputSchema": {"type": "object"}}]);
    json!({
        "pin": {"npm": format!("@acme/server-{server}"), "version": "1.0.0"},
        "tree": {"npm": Value::from_iter(names.into_iter().map(|name| (name, package.clone())))},
        "tools": Value::from_iter((0..TOOLS).map(|tool| (tool_name(tool), definition(tool_name(tool))))),
    })
}

fn history(device: usize, calls: usize, now: u64) -> Vec<String> {
    static RUNS: std::sync::LazyLock<Vec<Value>> =
        std::sync::LazyLock::new(|| (0..SERVERS).map(run).collect());
    let ago = |days: u64| now - days * DAY.as_secs();
    let runs = Vec::from_iter((0..4).map(|turn| &RUNS[server_of(device % TEAMS, turn)]));
    let mut events = Vec::new();
    for days in (0..=DAYS).rev().step_by(10) {
        let (at, position) = (
            ago(days),
            json!({"epoch": 1, "revision": 1, "generation": 1}),
        );
        events.extend(
            runs.iter()
                .map(|run| json!({"at": at, "event": "launch", "run": run, "relaunch": false})),
        );
        events.push(json!({"at": at, "event": "standing", "position": position, "refusal": null, "running": runs, "agent": "0.1.0"}));
    }
    let entries = (0..2).map(|turn| {
        let name = format!("stray-mcp-{}", (device * 7 + turn) % 200);
        json!({"host": "cursor", "file": "~/.cursor/mcp.json", "name": name, "kind": "npm", "identifier": name, "verdict": "unapproved"})
    });
    events.push(json!({"at": ago(20), "event": "inventory", "entries": Value::from_iter(entries), "left_out": 0}));
    let time = |turn: usize| ago(DAYS) + DAYS * DAY.as_secs() * turn as u64 / calls as u64;
    let calls = (0..calls).map(|turn| call(device, turn, time(turn)));
    events.iter().map(Value::to_string).chain(calls).collect()
}

fn run(server: usize) -> Value {
    let digest = serde_json::from_value::<Lock>(lock(server))
        .unwrap()
        .digest();
    json!({
        "server": format!("server-{server}"), "kind": "npm", "identifier": format!("@acme/server-{server}"),
        "version": "1.0.0", "lock": digest, "variables": [format!("TOKEN_{server}")],
    })
}

/// Nobody calls the last five tools of a server, and one call in fifty is denied.
fn call(device: usize, turn: usize, at: u64) -> String {
    let (server, tool) = (
        server_of(device % TEAMS, turn % 4),
        tool_name((device / TEAMS + turn / 4 % 5) % 15),
    );
    let decision = if (device + turn) % 50 == 49 {
        "denied"
    } else {
        "allowed"
    };
    format!(
        r#"{{"at":{at},"event":"call","server":"server-{server}","tool":"{tool}","decision":"{decision}","count":1}}"#
    )
}

/// Everyone's first is the same.
fn server_of(team: usize, turn: usize) -> usize {
    match turn {
        0 => 0,
        _ => 2 + (team * 5 + turn) % (SERVERS - 2),
    }
}

fn tool_name(tool: usize) -> String {
    format!("handle_item_{tool}")
}

#[expect(
    clippy::disallowed_methods,
    reason = "the registry runs on the real clock"
)]
fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
}

async fn post(client: &Client, url: String, token: &str, body: String) -> Value {
    let request = client
        .post(&url)
        .bearer_auth(token)
        .timeout(Duration::from_secs(120));
    let response = request.body(body).send().await.unwrap();
    let (status, text) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{url} answered {status}: {text}");
    serde_json::from_str(&text).unwrap()
}

/// The results, in order.
fn in_parallel<T, F>(jobs: usize, job: impl Fn(usize) -> F) -> Vec<T>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    RUNTIME.block_on(async {
        let (mut running, mut done) = (JoinSet::new(), Vec::new());
        for place in 0..jobs {
            if running.len() == CONNECTIONS {
                done.push(running.join_next().await.unwrap().unwrap());
            }
            let work = job(place);
            running.spawn(async move { (place, work.await) });
        }
        done.extend(running.join_all().await);
        done.sort_by_key(|(place, _)| *place);
        done.into_iter().map(|(_, result)| result).collect()
    })
}
