//! `roster policy lock`, and installing what it wrote.

mod command_line;
mod definitions;
mod real_servers;
mod sources;

use std::fs;

use mcp_roster_e2e::{Finished, Laptop, Org, tools};
use serde_json::{Value, json};

/// An admin's machine, with a policy file in its home.
struct Desk(Laptop);

impl Desk {
    fn new() -> Self {
        Self(Laptop::unenrolled())
    }

    fn write(&self, servers: Value) -> &Self {
        self.0
            .write("roster.json", json!({"servers": servers}).to_string());
        self
    }

    /// An entry for a server that lists what `catalogue` says, and of which `search` is allowed.
    fn serving(&self, name: &str, catalogue: Value) -> Value {
        let file = self.0.write(name, catalogue.to_string());
        let args = json!(["-I", "-S", tools::fixture("catalogue_server.py"), file]);
        json!({"command": tools::python(), "version": "1", "args": args, "tools": {"search": "read"}})
    }

    /// The `TOKEN` of each start of such a server.
    fn starts(&self, name: &str) -> Vec<String> {
        let starts = self.read(&format!("{name}.starts"));
        starts.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    fn lock(&self, flags: &[&str]) -> Finished {
        self.0
            .roster(&[&["policy", "lock", "roster.json"], flags].concat())
    }

    /// What `lock --json` says of the first server.
    #[track_caller]
    fn review(&self, flags: &[&str]) -> Value {
        self.lock(&[&["--json"], flags].concat()).exits(0).json()["servers"][0].take()
    }

    #[track_caller]
    fn apply(&self, org: &Org, flags: &[&str]) -> Finished {
        let admin = self.0.with_variable("ROSTER_URL", &org.admin.url);
        let admin = admin.with_variable("ROSTER_TOKEN", org.admin.token());
        let admin = admin.with_variable("ROSTER_CA", org.admin.ca_file.as_ref().unwrap());
        admin.roster(&[&["policy", "apply", "roster.json"], flags].concat())
    }

    /// A new organisation with this policy in force.
    #[track_caller]
    fn publish(&self) -> Org {
        let org = Org::start();
        self.apply(&org, &[]).exits(0);
        org
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.home().join(name)).unwrap()
    }

    #[track_caller]
    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    #[track_caller]
    fn locked(&self, name: &str) -> Value {
        self.json("roster.lock")["servers"][name][0].take()
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut content = self.json(name);
        change(&mut content);
        self.0.write(name, content.to_string());
    }
}

fn tool(name: &str, description: &str, read_only: bool) -> Value {
    let annotations = json!({"readOnlyHint": read_only});
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}, "annotations": annotations})
}

fn searching() -> Value {
    json!({"tools": [tool("search", "Finds things.", true)]})
}

#[track_caller]
fn keys(map: &Value) -> Vec<&str> {
    map.as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}
