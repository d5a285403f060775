//! A large made-up fleet with two months of reports, enrolled and reported through the real routes.

mod catalogue;
mod habits;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcp_roster_policy::Invite;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use catalogue::{Catalogue, ROUNDS, TEAMS};
use habits::{DAYS, Habits};

use crate::{DAY, Org, OrgBuilder, http::RUNTIME};

const CONNECTIONS: usize = 64;
/// In each round, one device in so many gets an exception.
const EXCEPTED: usize = 400;
const SAME_DATA: [&str; 2] = ["--data-dir", "data"];

pub struct Crowd {
    pub org: Org,
    catalogue: Catalogue,
    /// The one in force after each number of rounds.
    revisions: Vec<u64>,
    tokens: Arc<Vec<String>>,
    batches: Arc<AtomicU64>,
    client: Client,
}

impl Crowd {
    /// Its devices enrol before those two months. Four times since, versions have changed, exceptions
    /// have been granted and devices have been regrouped.
    pub fn enrol(builder: OrgBuilder, devices: usize, servers: usize) -> Self {
        let (builder, catalogue) = (builder.flags(["--plain-http"]), Catalogue::new(servers));
        let mut org = builder.founded_ago(DAY * (DAYS as u32 + 1)).start();
        let mut revisions = vec![org.admin.publish(catalogue.policy(0))];
        let (ids, tokens): (Vec<_>, Vec<_>) = enrol(&org, devices).into_iter().unzip();
        for (round, ago) in ROUNDS.into_iter().enumerate() {
            org.restart_ago(DAY * ago as u32, &SAME_DATA);
            let mut revision = org.admin.publish(catalogue.policy(round + 1));
            for (device, id) in ids.iter().enumerate() {
                if device % EXCEPTED == round {
                    let server = format!("server-{}", (device / EXCEPTED + round) % servers);
                    let terms = json!({"device": id, "server": server, "until": "90d", "reason": "A trial"});
                    org.admin
                        .request(Method::POST, "/v1/exceptions", Some(terms));
                    revision += 1;
                }
                if habits::moves_in(device, round) {
                    let mut teams = habits::teams(habits::person(device));
                    teams.extend((0..TEAMS).find(|team| !teams.contains(team)));
                    let (route, groups) = (
                        format!("/v1/devices/{id}"),
                        json!({"groups": groups(teams)}),
                    );
                    org.admin.request(Method::PATCH, &route, Some(groups));
                }
            }
            revisions.push(revision);
        }
        org.restart(&SAME_DATA);
        Self {
            org,
            catalogue,
            revisions,
            tokens: Arc::new(tokens),
            batches: Arc::default(),
            client: client(),
        }
    }

    /// Puts a new process in the registry's place, which has nothing in memory.
    pub fn restart(&mut self) {
        self.org.restart(&SAME_DATA);
        self.client = client();
    }

    /// Has each device report its calls, one event each, with its launches, standings and inventory.
    /// Gives the number of events that the registry accepted.
    pub fn report_history(&self, mean_calls: usize) -> u64 {
        self.report(self.tokens.len(), |habits, now| {
            habits.history(mean_calls, &self.revisions, now)
        })
    }

    /// Sends so many batches of calls made just now, from one device after another.
    pub fn report_calls(&self, batches: usize, calls: usize) -> u64 {
        self.report(batches, |habits, now| habits.calls(calls, now))
    }

    /// Publishes a block, which no device has taken yet.
    pub fn block(&self, package: &str) {
        let block = json!({"npm": package, "reason": "It steals tokens"});
        self.org
            .admin
            .request(Method::POST, "/v1/blocks", Some(block));
    }

    fn report(&self, batches: usize, events: impl Fn(Habits<'_>, u64) -> Vec<String>) -> u64 {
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
            let events = events(Habits::of(&self.catalogue, device), now).join(",");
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

/// Each device's id and token. One invite serves all of a person's.
fn enrol(org: &Org, devices: usize) -> Vec<(String, String)> {
    let (url, admin, http) = (&org.admin.url, org.admin.token(), client());
    let invites = in_parallel(habits::person(devices - 1) + 1, |person| {
        let (user, teams) = (format!("user-{person}@example.com"), habits::teams(person));
        let terms = json!({"user": user, "groups": groups(teams), "uses": 2}).to_string();
        let (route, admin, http) = (format!("{url}/v1/invites"), admin.clone(), http.clone());
        async move {
            let made = post(&http, route, &admin, terms).await;
            made["invite"].as_str().unwrap().parse::<Invite>().unwrap()
        }
    });
    in_parallel(devices, |device| {
        let secret = invites[habits::person(device)].secret.clone();
        let machine = json!({"hostname": format!("laptop-{device}"), "system": "linux"});
        let (route, http) = (format!("{url}/v1/enroll"), http.clone());
        async move {
            let enrolled = post(&http, route, &secret, machine.to_string()).await;
            let text = |key: &str| enrolled[key].as_str().unwrap().to_owned();
            (text("device"), text("token"))
        }
    })
}

fn groups(teams: Vec<usize>) -> Vec<String> {
    teams.iter().map(|team| format!("team-{team}")).collect()
}

fn client() -> Client {
    Client::builder().no_proxy().build().unwrap()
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
