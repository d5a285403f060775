//! Precedence, held to a plain model: in the registry, and on a machine that has only its blob.

use mcp_roster_policy::{
    Directory, Exception, Grantee, Mode, Overrides, Policy, ServerName, Subject, Syntax,
};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{blocks::block, lease::verified};

const SERVERS: [&str; 3] = ["s0", "s1", "s2"];
/// Every entry lists the first three.
const TOOLS: [&str; 4] = ["t0", "t1", "t2", "unlisted"];
/// No earlier than the lease that [`verified`] signs.
const SYNCED_AT: u64 = 100;

#[derive(Clone, Debug)]
struct World {
    /// For each server and tool: `read`, `write` or `deny`.
    entries: [[&'static str; 3]; 3],
    audit: bool,
    profiles: Option<Vec<Team>>,
    /// A server's package, at one major version or all.
    blocks: Vec<(usize, Option<u8>)>,
    exceptions: Vec<Leave>,
}

#[derive(Clone, Debug)]
struct Team {
    group: Option<u8>,
    user: Option<u8>,
    rank: u8,
    /// For each server: the tools, and a canary's major version.
    grants: [Option<(Share, Option<u8>)>; 3],
    denies: Vec<(usize, Option<usize>)>,
    audit: Option<bool>,
}

#[derive(Clone, Debug)]
struct Leave {
    for_device: bool,
    who: u8,
    server: usize,
    share: Share,
    until: u64,
}

#[derive(Clone, Debug)]
enum Share {
    Read,
    All,
    Only(usize),
}

#[derive(Clone, Debug)]
struct Person {
    device: u8,
    user: Option<u8>,
    groups: Vec<u8>,
    revoked: bool,
}

/// The reference model.
impl World {
    fn is_granted(&self, person: &Person, server: usize, tool: Option<usize>, now: u64) -> bool {
        let version = self.version(person, server);
        let mut blocks = self.blocks.iter();
        if person.revoked || blocks.any(|&(s, v)| s == server && v.is_none_or(|v| v == version)) {
            return false;
        }
        let word = tool.map(|tool| *self.entries[server].get(tool).unwrap_or(&"deny"));
        if word == Some("deny") {
            return false;
        }
        let covers = |share: &Share| match share {
            Share::Read => word.is_none_or(|word| word == "read"),
            Share::All => true,
            Share::Only(only) => tool.is_none_or(|tool| tool == *only),
        };
        for leave in &self.exceptions {
            let holder = if leave.for_device {
                Some(person.device)
            } else {
                person.user
            };
            if holder == Some(leave.who)
                && leave.server == server
                && now < leave.until
                && covers(&leave.share)
            {
                return true;
            }
        }
        let teams = self.teams_of(person);
        let mut denies = teams.iter().flat_map(|team| &team.denies);
        if denies.any(|&(s, t)| s == server && (t.is_none() || t == tool)) {
            return false;
        }
        let mut grants = teams.iter().filter_map(|team| team.grants[server].as_ref());
        self.profiles.is_none() || grants.any(|(share, _)| covers(share))
    }

    fn version(&self, person: &Person, server: usize) -> u8 {
        let mut teams = self.teams_of(person).into_iter();
        teams
            .find_map(|team| team.grants[server].as_ref()?.1)
            .unwrap_or(1)
    }

    fn is_audited(&self, person: &Person) -> bool {
        let chosen = self.teams_of(person).iter().find_map(|team| team.audit);
        !person.revoked && chosen.unwrap_or(self.audit)
    }

    /// Highest priority first.
    fn teams_of(&self, person: &Person) -> Vec<&Team> {
        let mut teams = Vec::from_iter(self.profiles.iter().flatten().enumerate());
        teams.retain(|(_, team)| {
            (team.group.is_none() && team.user.is_none())
                || team
                    .group
                    .is_some_and(|group| person.groups.contains(&group))
                || (team.user.is_some() && team.user == person.user)
        });
        teams.sort_by_key(|(index, team)| -team.priority(*index));
        teams.into_iter().map(|(_, team)| team).collect()
    }
}

/// The same world, as Roster is told it.
impl World {
    fn published(&self) -> (Policy, Directory) {
        let servers = SERVERS.iter().zip(self.entries).map(|(name, words)| {
            let tools = Value::from_iter(TOOLS.into_iter().zip(words));
            (
                *name,
                json!({"npm": name, "version": "1.0.0", "tools": tools}),
            )
        });
        let mut document =
            json!({"settings": {"mode": mode(self.audit)}, "servers": Value::from_iter(servers)});
        if let Some(teams) = &self.profiles {
            let teams = teams.iter().enumerate();
            document["profiles"] = Value::from_iter(
                teams.map(|(index, team)| (format!("p{index}"), team.written(index))),
            );
        }
        let policy = Policy::read(document.to_string().as_bytes(), Syntax::Json).unwrap();
        let mut overrides = Overrides::default();
        for &(server, major) in &self.blocks {
            let versions = major.map(|major| format!("^{major}.0.0"));
            let block = block(json!({"npm": SERVERS[server], "versions": versions})).unwrap();
            overrides.blocks.insert(block.id(), block);
        }
        for (id, leave) in self.exceptions.iter().enumerate() {
            let grantee = match leave.for_device {
                true => Grantee::Device(format!("d{}", leave.who)),
                false => Grantee::User(format!("u{}", leave.who)),
            };
            let tools = serde_json::from_value(leave.share.written()).unwrap();
            let exception = Exception::new(grantee, name(leave.server), tools, leave.until);
            overrides.exceptions.insert(id.to_string(), exception);
        }
        let directory = Directory::new(&policy, &overrides, |_| None);
        (policy, directory)
    }

    /// The reader refuses a profile that lists a denied tool.
    fn made_valid(mut self) -> Self {
        for team in self.profiles.iter_mut().flatten() {
            for (grant, words) in team.grants.iter_mut().zip(self.entries) {
                grant.take_if(
                    |(share, _)| matches!(share, Share::Only(tool) if words[*tool] == "deny"),
                );
            }
        }
        self
    }
}

impl Team {
    /// No two are equal, since a tie that disagrees is refused.
    fn priority(&self, index: usize) -> i32 {
        i32::from(self.rank) * 10 + index as i32 - 12
    }

    fn written(&self, index: usize) -> Value {
        let grants = SERVERS
            .iter()
            .zip(&self.grants)
            .filter_map(|(name, grant)| {
                let (share, canary) = grant.as_ref()?;
                let pinned =
                    |major| json!({"tools": share.written(), "version": format!("{major}.0.0")});
                Some((*name, canary.map_or(share.written(), pinned)))
            });
        let denies = self.denies.iter().map(|&(server, tool)| match tool {
            Some(tool) => format!("{}/{}", SERVERS[server], TOOLS[tool]),
            None => SERVERS[server].to_owned(),
        });
        let denies = std::collections::BTreeSet::from_iter(denies);
        let mut profile = json!({"priority": self.priority(index), "servers": Value::from_iter(grants), "deny": denies});
        let optional = [
            (
                "groups",
                self.group.map(|group| json!([format!("g{group}")])),
            ),
            ("users", self.user.map(|user| json!([format!("U{user}")]))),
            ("mode", self.audit.map(|audit| json!(mode(audit)))),
        ];
        for (key, value) in optional {
            value.into_iter().for_each(|value| profile[key] = value);
        }
        profile
    }
}

impl Share {
    fn written(&self) -> Value {
        match self {
            Self::Read => json!("read"),
            Self::All => json!("all"),
            Self::Only(tool) => json!([TOOLS[*tool]]),
        }
    }
}

impl Person {
    fn subject(&self) -> Subject {
        let mut subject = Subject::default();
        subject.device = Some(format!("d{}", self.device));
        subject.user = self.user.map(|user| format!("u{user}"));
        subject.groups = self
            .groups
            .iter()
            .map(|group| format!("G{group}"))
            .collect();
        subject.revoked = self.revoked;
        subject
    }
}

fn name(server: usize) -> ServerName {
    SERVERS[server].parse().unwrap()
}

fn mode(audit: bool) -> Mode {
    if audit { Mode::Audit } else { Mode::Enforce }
}

fn share() -> impl Strategy<Value = Share> {
    prop_oneof![
        Just(Share::Read),
        Just(Share::All),
        (0..3usize).prop_map(Share::Only)
    ]
}

fn world() -> impl Strategy<Value = World> {
    let word = prop::sample::select(&["read", "write", "deny"][..]);
    let grants = prop::array::uniform3(option::of((share(), option::of(1..4u8))));
    let denies = vec((0..3usize, option::weighted(0.7, 0..3usize)), 0..3);
    let members = (option::of(0..3u8), option::weighted(0.3, 0..2u8));
    let team = (members, 0..3u8, grants, denies, any::<Option<bool>>()).prop_map(
        |((group, user), rank, grants, denies, audit)| Team {
            group,
            user,
            rank,
            grants,
            denies,
            audit,
        },
    );
    let leave = (any::<bool>(), 0..2u8, 0..3usize, share(), 99..104u64).prop_map(
        |(for_device, who, server, share, until)| Leave {
            for_device,
            who,
            server,
            share,
            until,
        },
    );
    let parts = (
        prop::array::uniform3(prop::array::uniform3(word)),
        any::<bool>(),
        option::weighted(0.9, vec(team, 0..5)),
        vec((0..3usize, option::weighted(0.8, 1..4u8)), 0..2),
        vec(leave, 0..5),
    );
    parts.prop_map(|(entries, audit, profiles, blocks, exceptions)| {
        World {
            entries,
            audit,
            profiles,
            blocks,
            exceptions,
        }
        .made_valid()
    })
}

fn person() -> impl Strategy<Value = Person> {
    let parts = (
        0..2u8,
        option::weighted(0.8, 0..2u8),
        vec(0..3u8, 0..3),
        prop::bool::weighted(0.05),
    );
    parts.prop_map(|(device, user, groups, revoked)| Person {
        device,
        user,
        groups,
        revoked,
    })
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_registry_and_an_offline_machine_decide_as_the_model_does(world in world(), person in person(), now in SYNCED_AT..104) {
        let ((policy, directory), subject) = (world.published(), person.subject());
        let blob = policy.effective_for(&directory, &directory.audience(&subject, SYNCED_AT));
        let machine = verified(str::from_utf8(&blob).unwrap()).unwrap();
        prop_assert_eq!(machine.settings().mode, mode(world.is_audited(&person)));
        for server in 0..SERVERS.len() {
            let entry = machine.server_at(&name(server), now).ok();
            let version = world.is_granted(&person, server, None, now).then(|| format!("{}.0.0", world.version(&person, server)));
            prop_assert_eq!(entry.as_ref().map(|entry| &entry.launch.version), version.as_ref(), "s{}", server);
            for (index, tool) in TOOLS.into_iter().enumerate() {
                let expected = world.is_granted(&person, server, Some(index), now);
                let ruling = policy.explain(&directory, &subject, &name(server), Some(tool), now).ruling;
                let offline = machine.entitlement(&name(server)).is_ok_and(|rules| rules.explain(Some(tool), now).granted);
                let allowed = entry.as_ref().is_some_and(|entry| entry.allows(tool));
                prop_assert_eq!([ruling.granted, offline, allowed], [expected; 3], "s{}/{}: {}", server, tool, ruling);
            }
        }
    }

    #[test]
    fn an_unchanged_fingerprint_means_an_unchanged_blob(before in world(), other in world(), part in 0..8usize, person in person()) {
        let mut after = before.clone();
        match (part, &mut after.profiles) {
            (0..3, _) => after.entries[part] = other.entries[part],
            (3, _) => after.audit = other.audit,
            (4, _) => after.blocks = other.blocks,
            (5, _) => after.exceptions = other.exceptions,
            (6, Some(teams)) => {
                teams.pop();
                teams.extend(other.profiles.into_iter().flatten().take(1));
            }
            _ => after.profiles = other.profiles,
        }
        let [before, after] = [before, after.made_valid()].map(|world| {
            let (policy, directory) = world.published();
            let audience = directory.audience(&person.subject(), SYNCED_AT);
            (policy.fingerprint(&directory, &audience), policy.effective_for(&directory, &audience))
        });
        prop_assert!(before.0 != after.0 || before.1 == after.1);
    }
}
