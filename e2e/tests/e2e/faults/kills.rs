//! SIGKILL at random points. `scripts/kill-rounds` runs many more rounds than the few here.

use std::{
    env,
    fs::File,
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use mcp_roster_e2e::{Behaviour, Handle, Laptop, NpmMirror, Org, Process, stub};
use reqwest::Method;
use rustix::process::Signal;

use super::{
    approving_docs, assert_enforces, assert_holds, assert_old_or_new, assert_same, assert_whole,
    cached_revision, configure_hosts, files_in, hosts_files, installs, numbered,
    tripwire::Tripwire,
};

const NEVER: usize = usize::MAX;

#[test]
fn a_registry_killed_in_a_publish_keeps_all_that_it_acknowledged() {
    /// Those of a few publishes.
    const CHANGES: usize = 60;
    let mut org = Org::start();
    let mut acknowledged = org.admin.publish(numbered(1));
    let laptop = org.laptop();
    rounds("publish", "committed unacknowledged", |random| {
        let wire = Tripwire::set(&org.folder().join("data"), random.usize(1..=CHANGES));
        wire.aim_at(org.registry.handle());
        let publish = |n| (org.admin).attempt(Method::PUT, "/v1/policy", Some(numbered(n)));
        while let Ok((status, text)) = publish(acknowledged + 1) {
            assert_eq!(status, 200, "{text}");
            acknowledged += 1;
        }
        org.restart(&["--data-dir", "data"]);

        laptop.roster(&["sync"]).exits(0);
        let (found, sent) = (cached_revision(&laptop), acknowledged + 1);
        assert!([acknowledged, sent].contains(&found), "{found} of {sent}");
        assert_holds(&org.admin, found);
        assert_enforces(&laptop, found);
        acknowledged = org.admin.publish(numbered(sent));
        assert_eq!(acknowledged, sent, "sending it again made one revision");
        found == sent
    });
    let verify = ["review", "audit", "--verify"];
    org.admin_desk().roster(&verify).exits(0);
}

#[test]
fn a_killed_sync_leaves_the_old_policy_or_the_new() {
    let org = Org::builder().with_front().start();
    org.admin.publish(numbered(1));
    let laptop = org.laptop();
    let state = laptop.state("");
    let mut revision = org.admin.publish(numbered(2));
    let changes = run(&laptop, &["sync"], &state, NEVER).changes;
    rounds("sync", "cut short", |random| {
        let old = revision;
        revision = org.admin.publish(numbered(old + 1));
        let is_killed = run(&laptop, &["sync"], &state, random.usize(1..=changes)).is_killed;

        org.front().set(Behaviour::Down);
        assert_whole(&state);
        let found = cached_revision(&laptop);
        assert!(found == revision || (is_killed && found == old), "{found}");
        assert_enforces(&laptop, found);
        org.front().set(Behaviour::Forward);
        assert_recovers(&laptop);
        assert_eq!(cached_revision(&laptop), revision);
        is_killed
    });
}

#[test]
fn a_killed_install_is_never_taken_for_a_whole_one() {
    let mut versions = ["1.0.0", "2.0.0"];
    let mirror = NpmMirror::with_versions(&versions);
    let org = Org::builder()
        .settings(mirror.settings())
        .allowing("files", NpmMirror::entry(versions[0]));
    let laptop = org.laptop();
    let (state, install) = (laptop.state(""), ["sync", "--install"]);
    let changes = run(&laptop, &install, &state, NEVER).changes;
    rounds("install", "cut short", |random| {
        versions.reverse();
        org.admin.pin("files", versions[0]);
        let is_killed = run(&laptop, &install, &state, random.usize(1..=changes)).is_killed;

        assert_whole(&state);
        let host = laptop.connect("files");
        stub::assert_serves(&host);
        host.leave().exits(0);
        assert_recovers(&laptop);
        assert_eq!(installs(&state), versions[..1]);
        is_killed
    });
}

#[test]
fn a_killed_adopt_or_undo_can_be_finished_or_reversed() {
    const COMMANDS: [&[&str]; 2] = [&["adopt", "--yes"], &["adopt", "--undo", "--yes"]];
    let org = Org::allowing("docs", approving_docs());
    let laptop = org.laptop();
    let home = laptop.home();
    configure_hosts(&laptop);
    let untouched = hosts_files(home);
    let [(adopting, adopted), (undoing, original)] =
        COMMANDS.map(|args| (run(&laptop, args, home, NEVER).changes, hosts_files(home)));
    assert_same(&original, &untouched);
    assert_ne!(adopted, original);
    let (changes, results) = ([adopting, undoing], [&adopted, &original]);
    // Which command ran last.
    let mut last = 1;
    rounds("adopt", "cut short", |random| {
        let next = 1 - last;
        let nth = random.usize(1..=changes[next]);
        let is_killed = run(&laptop, COMMANDS[next], home, nth).is_killed;

        assert_whole(&laptop.state(""));
        let possible = if is_killed {
            results
        } else {
            [results[next]; 2]
        };
        assert_old_or_new(&hosts_files(home), possible);
        last = random.usize(..2);
        laptop.roster(COMMANDS[last]).exits(0);
        assert_same(&hosts_files(home), results[last]);
        is_killed
    });
    assert_recovers(&laptop);
    laptop.roster(COMMANDS[1]).exits(0);
    assert_same(&hosts_files(home), &original);
}

struct Run {
    is_killed: bool,
    changes: usize,
}

/// Runs `roster ARGS`, kills it at its `nth` change to `folder`, and waits for all that it started to end.
#[track_caller]
fn run(laptop: &Laptop, args: &[&str], folder: &Path, nth: usize) -> Run {
    let wire = Tripwire::set(folder, nth);
    let process = Process::spawn(laptop.roster_command(args));
    wire.aim_at(process.handle());
    process.handle().wait_for_exit();
    for orphan in laptop.processes() {
        // Or an installer that nothing ends would end by itself.
        if orphan.arguments().iter().any(|word| word.contains("npm")) {
            orphan.signal(Signal::STOP);
        }
    }
    wait_for_quiet(laptop);
    let finished = process.finish();
    let is_killed = finished.code.is_none();
    if !is_killed {
        finished.exits(0);
    }
    let changes = wire.changes().max(1);
    Run { is_killed, changes }
}

/// A sync succeeds, and clears away any draft that is old.
#[track_caller]
fn assert_recovers(laptop: &Laptop) {
    let drafts = || {
        wait_for_quiet(laptop);
        let paths = files_in(&laptop.state(""), &["store"]).into_keys();
        let is_hidden = |path: &Path| path.file_name().unwrap().as_encoded_bytes()[0] == b'.';
        Vec::from_iter(paths.filter(|path| is_hidden(path)))
    };
    for draft in drafts() {
        let draft = File::open(laptop.state("").join(draft)).unwrap();
        draft
            .set_modified(UNIX_EPOCH + Duration::from_secs(1))
            .unwrap();
    }
    laptop.roster(&["sync"]).exits(0);
    let left = drafts();
    assert!(left.is_empty(), "left behind: {left:?}");
}

#[track_caller]
fn wait_for_quiet(laptop: &Laptop) {
    while let processes @ [_, ..] = &laptop.processes()[..] {
        processes.iter().for_each(Handle::wait_for_exit);
    }
}

/// Plays `ROSTER_TEST_ROUNDS` rounds from `ROSTER_TEST_SEED`, and prints how many answered that they were `noted`.
fn rounds(name: &str, noted: &str, mut round: impl FnMut(&mut fastrand::Rng) -> bool) {
    let number = |name, usual| env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (rounds, seed) = (
        number("ROSTER_TEST_ROUNDS", 3),
        number("ROSTER_TEST_SEED", 1),
    );
    let mut random = fastrand::Rng::with_seed(seed);
    let count = (0..rounds).filter(|_| round(&mut random)).count();
    println!("{name}: {rounds} rounds from seed {seed}, {count} {noted}");
}
