//! Random histories of publishes, removals, crashes and outages, held to a plain model.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::shim::simulation::rig::{DAY, Rig, TOOLS};
use crate::{
    clock::{Millis, SECOND},
    mcp::Revision,
    shim::event::Event,
    sync::Grant,
};

const VALID_FOR: Millis = 900 * SECOND;

#[derive(Clone, Debug)]
enum Step {
    Publish {
        version: u8,
        allowed: [bool; 3],
        speaks: Revision,
    },
    Remove,
    /// The registry answers again, with a new lease for the same policy.
    Renew,
    /// Time passes with no word from the registry.
    Outage(Millis),
    Sleep(Millis),
    Crash,
    FinishInstall(bool),
    FinishStopping,
    ServerHandles(usize),
    /// Everything under way completes.
    Settle,
    Greet,
    Call(usize),
    List,
    Cancel(u64),
}

/// All that the model knows: what is granted until when, and what the host is owed.
#[derive(Default)]
struct Model {
    grant: Option<(Grant, BTreeSet<&'static str>)>,
    last_id: u64,
    owed: BTreeSet<u64>,
    forwarded: BTreeSet<u64>,
    answers: BTreeMap<u64, Value>,
}

struct World {
    rig: Rig,
    model: Model,
}

impl Model {
    fn in_force(&self, now: Millis) -> Option<&(Grant, BTreeSet<&'static str>)> {
        self.grant
            .as_ref()
            .filter(|(grant, _)| now < grant.expires_at)
    }
}

impl World {
    fn take(&mut self, step: &Step) {
        match *step {
            Step::Publish {
                version,
                allowed,
                speaks,
            } => {
                let rules = TOOLS.iter().zip(allowed).map(|(tool, allowed)| {
                    format!("{tool}: {}", if allowed { "write" } else { "deny" })
                });
                let grant = self.rig.grant(
                    version,
                    &format!("tools: {{{}}}", rules.collect::<Vec<_>>().join(", ")),
                );
                let allowed = TOOLS
                    .into_iter()
                    .zip(allowed)
                    .filter(|(_, allowed)| *allowed)
                    .map(|(tool, _)| tool);
                self.model.grant = Some((grant, allowed.collect()));
                self.rig.server_revision = speaks;
                self.take(&Step::Renew);
            }
            Step::Remove => {
                self.model.grant = None;
                self.check(Rig::remove);
                assert!(self.rig.is_stopped(), "a removed server was left running");
            }
            Step::Renew => {
                let Some((grant, _)) = &mut self.model.grant else {
                    return;
                };
                (grant.issued_at, grant.expires_at) =
                    (self.rig.now.wall, self.rig.now.wall + VALID_FOR);
                let grant = grant.clone();
                self.check(|rig| rig.handle(Event::Refreshed(Ok(grant))));
            }
            Step::Outage(time) => {
                // In pieces, so that what the shim does is judged by the lease of that moment.
                let end = self.rig.now.steady + time;
                while self.rig.now.steady < end {
                    let expiry = self
                        .model
                        .in_force(self.rig.now.wall)
                        .map(|(grant, _)| grant.expires_at - self.rig.now.wall);
                    let piece = expiry
                        .map_or(time, |left| (left - 1).max(1))
                        .min(end - self.rig.now.steady);
                    self.check(|rig| rig.wait(piece));
                }
            }
            Step::Sleep(time) => self.rig.sleep(time),
            Step::Crash => self.check(Rig::exit),
            Step::FinishInstall(succeeds) => self.check(|rig| rig.finish_install(succeeds)),
            Step::FinishStopping
                if self
                    .rig
                    .process
                    .as_ref()
                    .is_some_and(|process| process.stopped || process.input_closed) =>
            {
                self.check(Rig::exit)
            }
            Step::ServerHandles(index) if !self.rig.to_server.is_empty() => {
                let index = index % self.rig.to_server.len();
                self.check(|rig| rig.server_handles(index));
            }
            Step::FinishStopping | Step::ServerHandles(_) => {}
            Step::Settle => {
                for _ in 0..10 + self.model.owed.len() {
                    [
                        Step::FinishInstall(true),
                        Step::FinishStopping,
                        Step::ServerHandles(0),
                    ]
                    .iter()
                    .for_each(|step| self.take(step));
                }
            }
            Step::Greet => self.check(Rig::greet),
            Step::Call(tool) => self.ask(
                "tools/call",
                |id| json!({"name": TOOLS[tool], "arguments": {"id": id}}),
            ),
            Step::List => self.ask("tools/list", |_| json!({})),
            Step::Cancel(back) => {
                let id = self.model.last_id.saturating_sub(back);
                // The event that carries the cancellation may first notice that time has passed.
                self.check(|rig| rig.handle(Event::Tick));
                self.model.owed.remove(&id);
                self.check(|rig| rig.cancel(id));
            }
        }
    }

    fn ask(&mut self, method: &str, params: impl FnOnce(u64) -> Value) {
        self.model.last_id += 1;
        let id = self.model.last_id;
        self.model.owed.insert(id);
        self.check(|rig| rig.request(id, method, params(id)));
    }

    /// Runs `event` and holds all that the shim did to the model.
    fn check(&mut self, event: impl FnOnce(&mut Rig)) {
        let (waiting, starts) = (self.rig.to_server.clone(), self.rig.starts);
        event(&mut self.rig);
        let in_force = self.model.in_force(self.rig.now.wall).cloned();
        let allows = |tool: &Value| {
            in_force
                .as_ref()
                .is_some_and(|(_, allowed)| allowed.contains(tool.as_str().unwrap()))
        };

        for call in self
            .rig
            .to_server
            .iter()
            .filter(|message| message["method"] == "tools/call" && !waiting.contains(message))
        {
            assert!(
                allows(&call["params"]["name"]),
                "forwarded a call that the policy denies: {call}"
            );
            assert!(
                self.model
                    .forwarded
                    .insert(call["params"]["arguments"]["id"].as_u64().unwrap()),
                "sent twice: {call}"
            );
        }
        if self.rig.starts > starts {
            let started = self.rig.process.as_ref().map(|process| &process.version);
            assert_eq!(
                started,
                in_force
                    .as_ref()
                    .map(|(grant, _)| &grant.server.launch.version),
                "started what is not pinned"
            );
        }
        for answer in self
            .rig
            .to_host
            .drain(..)
            .filter(|message| message["method"].is_null() && message["id"].is_u64())
        {
            let id = answer["id"].as_u64().unwrap();
            assert!(
                self.model.owed.remove(&id),
                "answered twice, or after a cancellation: {answer}"
            );
            for tool in answer["result"]["tools"].as_array().into_iter().flatten() {
                assert!(
                    allows(&tool["name"]),
                    "listed a tool that the policy denies: {answer}"
                );
            }
            self.model.answers.insert(id, answer);
        }
    }
}

fn revision() -> impl Strategy<Value = Revision> {
    prop::sample::select(vec![
        Revision::V2024_11_05,
        Revision::HANDSHAKE,
        Revision::STATELESS,
    ])
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (1..4_u8, any::<[bool; 3]>(), revision()).prop_map(|(version, allowed, speaks)| Step::Publish { version, allowed, speaks }),
        1 => Just(Step::Remove),
        1 => Just(Step::Renew),
        3 => prop::sample::select(vec![100, SECOND, 11 * SECOND, 610 * SECOND, VALID_FOR]).prop_map(Step::Outage),
        1 => prop::sample::select(vec![60 * SECOND, DAY]).prop_map(Step::Sleep),
        2 => Just(Step::Crash),
        3 => prop::bool::weighted(0.8).prop_map(Step::FinishInstall),
        2 => Just(Step::FinishStopping),
        5 => (0..4_usize).prop_map(Step::ServerHandles),
        4 => Just(Step::Settle),
        1 => Just(Step::Greet),
        9 => (0..TOOLS.len()).prop_map(Step::Call),
        2 => Just(Step::List),
        2 => (0..4_u64).prop_map(Step::Cancel),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_denied_call_is_forwarded_and_every_request_is_answered_once(host in revision(), steps in prop::collection::vec(step(), 1..80)) {
        let mut world = World { rig: Rig::new(host, Revision::HANDSHAKE, false), model: Model::default() };
        steps.iter().for_each(|step| world.take(step));

        // Once the faults end, nothing is left waiting and the shim serves again.
        let recovery = [Step::Outage(3 * SECOND), Step::Publish { version: 9, allowed: [true; 3], speaks: host }, Step::Settle, Step::Call(0), Step::Settle];
        recovery.iter().for_each(|step| world.take(step));
        prop_assert_eq!(&world.model.owed, &BTreeSet::new());
        prop_assert_eq!(&world.model.answers[&world.model.last_id]["result"]["content"][0]["text"], "9");
    }
}
