//! Three days of three people, with real shims.
//!
//! | Day | Revision | What happens |
//! |---|---|---|
//! | First | 1 | Ada uses `tracker` 1.0.0 and `files`. Bo uses `files`, is denied a tool, and has an unapproved entry. Cy only starts `files` |
//! | Third | 2, 3 | `tracker` moves to 2.0.0 and `legacy` is removed. Cy joins `platform` and uses `tracker`. Bo's machine stays off |

use std::time::Duration;

use mcp_roster_e2e::{DAY, Laptop, NpmMirror, Org, stub};
use reqwest::Method;
use serde_json::{Value, json};

/// The key of Bo's unapproved entry.
pub const HOSTILE: &str = "=cmd()\u{1b}[2J<script>";

pub struct Scenario {
    pub org: Org,
    pub desk: Laptop,
    pub bo: Laptop,
    /// As in `2026-03-31`.
    pub first_day: String,
    _mirror: NpmMirror,
}

impl Scenario {
    pub fn play() -> Self {
        let (org, mirror) = (
            Org::builder().with_clock().start(),
            NpmMirror::with_versions(&["1.0.0", "2.0.0"]),
        );
        let now = || {
            org.admin.get("/v1/review/shadow")["at"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let hour: u64 = now()[11..13].parse().unwrap();
        org.clock()
            .advance(Duration::from_secs((32 - hour) * 3_600));
        let first_day = now()[..10].to_owned();
        org.admin.publish(policy(&mirror));
        let [ada, bo, cy] = [
            ("ada", "platform"),
            ("bo", "contractors"),
            ("cy", "contractors"),
        ]
        .map(|(user, group)| {
            let laptop = org.laptop_of(json!({"user": user, "groups": [group]}));
            laptop.with_variable("TRACKER_TOKEN", "hidden-value")
        });

        work(&ada, "tracker", &["echo", "echo"]);
        work(&ada, "files", &["describe"]);
        let entry =
            json!({"command": "npx", "args": ["-y", "stray-mcp@1.2.3", "--key=hidden-value"]});
        bo.write(
            ".cursor/mcp.json",
            json!({"mcpServers": {HOSTILE: entry}}).to_string(),
        );
        work(&bo, "files", &["echo", "describe"]);
        work(&cy, "files", &[]);

        org.clock().advance(2 * DAY);
        org.admin.pin("tracker", "2.0.0");
        org.admin.remove("legacy");
        let device = &org.admin.get("/v1/devices?user=cy")["items"][0]["id"];
        let route = format!("/v1/devices/{}", device.as_str().unwrap());
        org.admin
            .request(Method::PATCH, &route, Some(json!({"groups": ["platform"]})));
        work(&cy, "tracker", &["describe"]);
        ada.roster(&["sync"]).exits(0);
        Self {
            desk: org.admin_desk(),
            org,
            bo,
            first_day,
            _mirror: mirror,
        }
    }

    /// The answer of `roster review WORDS --json`.
    #[track_caller]
    pub fn ask(&self, words: &str) -> Value {
        let words = Vec::from_iter(["review", "--json"].into_iter().chain(words.split(' ')));
        self.desk.roster(&words).exits(0).json()
    }
}

fn policy(mirror: &NpmMirror) -> Value {
    let (mut files, mut tracker) = (stub::entry(&[]), NpmMirror::entry("1.0.0"));
    files["risk"] = json!(["private_data"]);
    tracker["risk"] = json!(["untrusted_content", "outbound"]);
    tracker["reaches"] = json!(["tracker.example.com"]);
    tracker["env"] = json!({"TOKEN": "${TRACKER_TOKEN}"});
    let definition = |name| {
        (
            name,
            json!([{"name": name, "inputSchema": {"type": "object"}}]),
        )
    };
    let tools = Value::from_iter(["describe", "echo", "forbidden", "misbehave"].map(definition));
    let lock = json!({"pin": {"command": files["command"], "version": "1.0.0"}, "tools": tools});
    json!({
        "locks": {"format": 1, "servers": {"files": [lock]}},
        "settings": mirror.settings(),
        "servers": {"files": files, "tracker": tracker, "legacy": stub::entry(&["--legacy"])},
        "profiles": {
            "everyone": {"servers": {"files": ["echo"], "legacy": ["echo"]}},
            "platform": {"groups": ["platform"], "servers": {"files": "all", "tracker": "all"}},
        },
    })
}

/// One session of a host, after which the machine has reported.
fn work(laptop: &Laptop, server: &str, tools: &[&str]) {
    laptop.roster(&["sync", "--install"]).exits(0);
    let host = laptop.connect(server);
    assert!(!host.tools().is_empty());
    for tool in tools {
        let _ = host.call(tool, json!({"text": "hidden-value"}));
    }
    host.leave();
    laptop.roster(&["sync"]).exits(0);
}
