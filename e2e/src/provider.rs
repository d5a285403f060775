//! An identity provider: the real `oidc-provider` from npm, and people who sign in at its pages.

use std::{io::Write, process::ChildStdin};

use serde_json::Value;

use crate::{Finished, Laptop, Process, tools};

pub struct Provider {
    pub issuer: String,
    process: Process,
    input: ChildStdin,
    changes: usize,
    machine: Laptop,
}

impl Provider {
    pub fn start() -> Self {
        let machine = Laptop::unenrolled();
        let mut node = machine.command("node");
        node.arg(tools::fixture("identity_provider.mjs"));
        node.arg(tools::node_clients());
        let mut process = Process::spawn(node);
        let line = process.wait_for_log("issuer http", 0);
        Self {
            issuer: line.trim_start_matches("issuer ").to_owned(),
            input: process.take_stdin(),
            process,
            changes: 0,
            machine,
        }
    }

    /// The registry's flags for this provider.
    pub fn flags(&self) -> [&str; 6] {
        [
            "--oidc-issuer",
            &self.issuer,
            "--oidc-client-id",
            "roster",
            "--oidc-client-secret",
            "a secret: with+marks",
        ]
    }

    /// Replaces parts of the fixture's `state`.
    pub fn set(&mut self, change: Value) {
        writeln!(self.input, "{change}").unwrap();
        self.process.wait_for_log("changed", self.changes);
        self.changes += 1;
    }

    /// Runs `roster ARGS` to its end, with `account` signing in however the command asks.
    #[track_caller]
    pub fn sign_in(&self, laptop: &Laptop, account: &str, args: &[&str]) -> Finished {
        let mut roster = Process::spawn(laptop.roster_command(args));
        let instructions = roster.wait_for_log("pen this address", 0);
        let address = roster.wait_for_log(&format!("  {}/", self.issuer), 0);
        let manner = match instructions.split_once("enter the code ") {
            Some((_, code)) => code,
            None if args.contains(&"--no-browser") => "elsewhere",
            None => "here",
        };
        let mut person = self.machine.command(tools::python());
        person.arg(tools::fixture("person.py"));
        person.args([account, manner, address.trim()]);
        let ended_on = Process::spawn(person).finish().exits(0).stdout;
        if manner == "elsewhere" {
            roster.take_stdin().write_all(ended_on.as_bytes()).unwrap();
        }
        roster.finish()
    }
}
