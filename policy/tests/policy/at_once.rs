//! No change that skips approval gives anyone anything, over random revisions and small changes.

use std::{cell::Cell, collections::BTreeSet};

use mcp_roster_policy::{Decision, Directory, Mode, Overrides, Policy, Subject, Transition};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Map, Value, json};

const SERVERS: [&str; 2] = ["files", "tracker"];
const TOOLS: [&str; 3] = ["a", "b", "c"];
const GENES: usize = 64;
const CASES: u32 = 6_000;
const NOW: u64 = 1_000;

type State = (Policy, Overrides);

#[test]
fn no_change_that_applies_at_once_grants_anyone_anything_new() {
    let (at_once, widening) = (Cell::new(0), Cell::new(0));
    for_each_change(|before, after| {
        let change = Transition::new((&before.0, &before.1), (&after.0, &after.1));
        let (had, has) = (rights(before), rights(after));
        let gained = Vec::from_iter(has.difference(&had));
        if change.only_narrows() {
            assert!(
                gained.is_empty(),
                "{gained:?} come with {:#?}",
                change.patch()
            );
            at_once.set(at_once.get() + u32::from(had != has));
        }
        widening.set(widening.get() + u32::from(!gained.is_empty()));
    });
    // Holding everything back would pass too.
    assert!(at_once.get() > CASES / 30, "{at_once:?}");
    assert!(widening.get() > CASES / 10, "{widening:?}");
}

#[test]
fn an_approver_sees_all_that_is_carried_out_and_every_gain_is_marked() {
    for_each_change(|before, after| {
        let change = Transition::new((&before.0, &before.1), (&after.0, &after.1));
        let steps = change.steps(|_| None);
        assert!(!steps.is_empty());
        assert_eq!(
            change.patch().apply((&before.0, &before.1)).as_ref(),
            Some(after)
        );
        assert_eq!(
            steps.iter().all(|step| step.narrows),
            change.only_narrows(),
            "{steps:#?}"
        );
        let is_marked = steps.iter().any(|step| step.review.is_some());
        let (had, has) = (rights(before), rights(after));
        let gained = Vec::from_iter(has.difference(&had));
        assert!(
            is_marked || gained.is_empty(),
            "{gained:?} come with {steps:#?}"
        );
    });
}

/// Pairs of valid revisions that differ in a few choices.
fn for_each_change(check: impl Fn(&State, &State)) {
    let config = Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let mutations = prop::collection::vec((0..GENES, any::<u8>()), 1..4);
    let cases = (prop::collection::vec(any::<u8>(), GENES), mutations);
    let outcome = TestRunner::new(config).run(&cases, |(mut genes, mutations)| {
        let before = revision(&genes);
        mutations
            .into_iter()
            .for_each(|(place, gene)| genes[place] = gene);
        if let Some((before, after)) = before.zip(revision(&genes)).filter(|(a, b)| a != b) {
            check(&before, &after);
        }
        Ok(())
    });
    outcome.unwrap();
}

/// All that anybody may do, each as a line of text. It follows what a machine is sent, and knows
/// nothing of how changes are judged.
fn rights((policy, overrides): &State) -> BTreeSet<String> {
    let directory = Directory::new(policy, overrides, |_| None);
    let mut rights = BTreeSet::new();
    for fewer in policy.settings.approvals..=2 {
        rights.insert(format!("publish with {fewer} approvals"));
    }
    rights.extend(
        policy
            .guards
            .is_empty()
            .then(|| "pass unguarded".to_owned()),
    );
    let groups: [&[&str]; 4] = [&[], &["ops"], &["temps"], &["ops", "temps"]];
    for (user, groups) in ["ada", "bo"]
        .into_iter()
        .flat_map(|user| groups.map(|it| (user, it)))
    {
        let mut subject = Subject::default();
        subject.user = Some(user.to_owned());
        subject.groups = groups.iter().map(ToString::to_string).collect();
        let mut may = |what: String| rights.insert(format!("{user} of {groups:?}: {what}"));
        for (_, profile) in policy.profiles.iter().flatten() {
            let is_for_all = profile.groups.is_empty() && profile.users.is_empty();
            let has_group = groups.iter().any(|group| profile.groups.contains(*group));
            if is_for_all || has_group || profile.users.contains(user) {
                for place in profile
                    .develop
                    .paths
                    .iter()
                    .cloned()
                    .chain(profile.develop.loopback.then(String::new))
                {
                    may(format!("develop {place}"));
                }
            }
        }
        for now in [NOW, 3 * NOW] {
            let audience = directory.audience(&subject, now);
            if policy.mode_of(&audience).0 == Mode::Audit {
                may("break rules".to_owned());
            }
            for (name, entitlement) in policy.entitlements(&directory, &audience) {
                let Ok(server) = entitlement.at(now) else {
                    continue;
                };
                let code = format!(
                    "at {now}, {name} {} {:?}",
                    server.launch, server.launch.lock
                );
                may(format!("{code}: run"));
                for (tool, rule) in server.tools.iter().filter(|(tool, _)| server.allows(tool)) {
                    for (holds, how) in [
                        (true, "at all"),
                        (rule.decision == Decision::Allow, "unasked"),
                        (rule.arguments.is_empty(), "with any argument"),
                    ] {
                        if holds {
                            may(format!("{code}: call {tool} {how}"));
                        }
                    }
                }
            }
        }
    }
    rights
}

/// Each choice has a gene of its own. Names that lead nowhere are left out, as a writer would.
fn revision(genes: &[u8]) -> Option<State> {
    let mut genes = genes.iter();
    let mut pick = |choices: Value| {
        let gene = usize::from(*genes.next().unwrap());
        choices[gene % choices.as_array().unwrap().len()].clone()
    };
    let mut servers = Map::new();
    for name in SERVERS {
        let ruled = json!({"access": "write", "decision": "allow", "arguments": {"path": {"matches": "^/"}}});
        let rules = json!([null, "read", "read", "write", ruled, {"decision": "deny"},
            {"access": "read", "decision": "deny"}, {"access": "write", "decision": "ask"}]);
        let tools = object(TOOLS.map(|tool| (tool, pick(rules.clone()))));
        let entry = object([
            ("npm", json!(name)),
            ("version", pick(json!(["1.0.0", "2.0.0"]))),
            ("lock", pick(json!([null, "a".repeat(64), "b".repeat(64)]))),
            ("tools", tools),
        ]);
        if pick(json!([true, true, true, true, false])) == true {
            servers.insert(name.to_owned(), entry);
        }
    }
    let rule = |server: &str, tool: &str| servers.get(server).and_then(|it| it["tools"].get(tool));
    let profiles = object(["p", "q", "r"].map(|name| {
        let grants = object(SERVERS.map(|server| {
            let mut tools = pick(json!([
                null,
                null,
                "read",
                "all",
                ["a"],
                ["a", "b"],
                ["b", "c"]
            ]));
            if let Value::Array(listed) = &mut tools {
                let allowed = |rule: &Value| rule["decision"] != "deny";
                listed.retain(|tool| rule(server, tool.as_str().unwrap()).is_some_and(allowed));
            }
            let version = pick(json!([null, null, null, null, "8.0.0", "9.0.0"]));
            let grant = match version {
                _ if tools.is_null() || tools == json!([]) || !servers.contains_key(server) => {
                    Value::Null
                }
                Value::Null => tools,
                version => json!({"tools": tools, "version": version}),
            };
            (server, grant)
        }));
        let denies =
            SERVERS.map(
                |server| match pick(json!([null, null, null, "", "a", "b"])).as_str()? {
                    "" => servers.get(server).map(|_| server.to_owned()),
                    tool => rule(server, tool).map(|_| format!("{server}/{tool}")),
                },
            );
        let profile = object([
            (
                "groups",
                pick(json!([null, ["ops"], ["temps"], ["ops", "temps"]])),
            ),
            ("users", pick(json!([null, null, ["ada"]]))),
            ("priority", pick(json!([0, 1, 2, 3]))),
            (
                "mode",
                pick(json!([null, null, null, null, "audit", "enforce"])),
            ),
            (
                "develop",
                pick(json!([null, null, {"loopback": true}, {"paths": ["~/src/**"]}])),
            ),
            ("servers", grants),
            ("deny", json!(Vec::from_iter(denies.into_iter().flatten()))),
        ]);
        (name, pick(json!([profile, profile, null])))
    }));
    let guard =
        json!({"name": "env", "actions": ["read"], "paths": ["**/.env"], "decision": "deny"});
    let policy: Policy = serde_json::from_value(object([
        ("settings", json!({"approvals": pick(json!([1, 2])), "mode": pick(json!(["enforce", "enforce", "audit"]))})),
        ("profiles", pick(json!([profiles, profiles, profiles, profiles, profiles, null]))),
        ("guards", pick(json!([[], [guard]]))),
        ("servers", servers.into()),
    ]))
    .unwrap();
    let blocks = object(SERVERS.map(|name| {
        (
            name,
            pick(
                json!([null, null, null, null, {"npm": name}, {"npm": name, "versions": "1.0.0"}]),
            ),
        )
    }));
    let exceptions = object(SERVERS.map(|name| {
        let exception = json!({
            "user": pick(json!(["ada", "bo"])), "server": name,
            "tools": pick(json!(["read", "all"])), "expires_at": pick(json!([2 * NOW, 4 * NOW])),
        });
        (name, pick(json!([null, exception])))
    }));
    let overrides = serde_json::from_value(json!({"blocks": blocks, "exceptions": exceptions}));
    policy.check_profiles().ok()?;
    Some((policy, overrides.unwrap()))
}

/// Without the members that are null.
fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::from_iter(members.into_iter().filter(|(_, value)| !value.is_null()))
}
