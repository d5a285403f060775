//! Plans on real files.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use serde_json::{Value, json};

use crate::{
    adopt::{Change, Edit, Plan, file::Snapshot, undo},
    home::Home,
};

struct Scratch {
    folder: tempfile::TempDir,
    home: Home,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path().join("roster"));
        Self { folder, home }
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

fn setting(file: &Path, keys: &[&str], value: impl Into<Value>) -> Plan {
    let mut plan = Plan::default();
    plan.edit(file, Change::new("set", vec![Edit::set(keys, value)]));
    plan
}

#[cfg(unix)]
#[test]
fn a_link_a_mode_and_a_byte_order_mark_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new();
    let real = scratch.file("real.json", "\u{feff}{\"a\": 1}\r\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    let link = real.with_file_name("link.json");
    symlink("real.json", &link).unwrap();

    assert_eq!(
        setting(&link, &["a"], 2).apply(&scratch.home)[0].done,
        ["set"]
    );
    assert_eq!(fs::read_to_string(&real).unwrap(), "\u{feff}{\"a\": 2}\r\n");
    assert!(link.is_symlink());
    assert_eq!(
        fs::metadata(&real).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert!(setting(&link, &["a"], 2).apply(&scratch.home).is_empty());

    undo(&scratch.home, &[], false).unwrap();
    assert_eq!(fs::read_to_string(&link).unwrap(), "\u{feff}{\"a\": 1}\r\n");
}

#[test]
fn files_and_folders_that_were_created_go_away() {
    let scratch = Scratch::new();
    let host = scratch.folder.path().join("host");
    let mut plan = setting(&host.join("config.toml"), &["a", "b"], 1);
    plan.write(&host.join("hooks/PreToolUse"), "hook", "#!/bin/sh\n", true);
    assert_eq!(plan.apply(&scratch.home).len(), 2);
    assert_eq!(
        fs::read_to_string(host.join("hooks/PreToolUse")).unwrap(),
        "#!/bin/sh\n"
    );
    setting(&host.join("config.toml"), &["a", "c"], 2).apply(&scratch.home);

    assert_eq!(undo(&scratch.home, &[], false).unwrap().len(), 2);
    assert!(!host.exists());
    assert!(undo(&scratch.home, &[], false).unwrap().is_empty());
}

#[test]
fn a_file_that_changed_after_it_was_read_is_not_replaced() {
    let scratch = Scratch::new();
    let snapshot = Snapshot::take(&scratch.file("a.json", "{}")).unwrap();
    let file = scratch.file("a.json", "{\"host\": 1}");
    assert_eq!(snapshot.replace(Some("{\"ours\": 1}"), false), Ok(false));
    assert_eq!(snapshot.replace(None, false), Ok(false));
    assert_eq!(fs::read_to_string(file).unwrap(), "{\"host\": 1}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_the_host_has_emptied_and_not_yet_filled_is_not_replaced() {
    let scratch = Scratch::new();
    let file = scratch.file("a.json", "{}");
    let _writer = fs::File::create(&file).unwrap();
    let snapshot = Snapshot::take(&file).unwrap();
    assert_eq!(snapshot.replace(Some("{\"ours\": 1}"), false), Ok(false));
}

#[test]
fn no_edit_of_a_busy_host_is_lost() {
    let scratch = Scratch::new();
    let file = scratch.file("a.json", "{\"host\": 0}");
    let is_over = AtomicBool::new(false);
    let read = || serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap();
    thread::scope(|scope| {
        let roster = scope.spawn(|| {
            let plans = (0..30).map(|round| setting(&file, &["ours"], round));
            let done = plans
                .flat_map(|plan| plan.apply(&scratch.home))
                .filter(|it| it.error.is_none())
                .count();
            is_over.store(true, Ordering::SeqCst);
            done
        });
        let mut writes = 0;
        while !is_over.load(Ordering::SeqCst) {
            writes += 1;
            fs::rename(
                scratch.file("next", json!({"host": writes}).to_string()),
                &file,
            )
            .unwrap();
            // The host's writes come at any moment, and each is looked for once the dust has settled.
            thread::sleep(std::time::Duration::from_micros(fastrand::u64(..8_000)));
            let _quiet = crate::adopt::journal::Journal::open(&scratch.home).unwrap();
            assert_eq!(read()["host"], writes);
        }
        assert!(roster.join().unwrap() > 0);
    });
}

#[test]
fn a_change_whose_subject_has_changed_is_left_out() {
    let scratch = Scratch::new();
    let file = scratch.file("a.json", "{\"a\": \"the host's\"}");
    let mut plan = Plan::default();
    let change = Change::new("set", vec![Edit::set(&["a"], "ours")]);
    plan.edit(&file, change.expecting(&["a".into()], Some("old".into())));
    assert_eq!(plan.apply(&scratch.home)[0].skipped, ["set"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "{\"a\": \"the host's\"}");
}

#[test]
fn a_run_that_was_killed_before_or_after_the_swap_is_undone() {
    for swapped in [false, true] {
        let scratch = Scratch::new();
        let file = scratch.file("a.json", "{\"a\": 1}");
        setting(&file, &["a"], 2).apply(&scratch.home);
        let (old, new) = ("{\"a\": 1}", "{\"a\": 2}");
        scratch.file("a.json", if swapped { new } else { old });
        let draft = scratch.file(".a.json.roster-draft", if swapped { old } else { new });

        undo(&scratch.home, &[], false).unwrap();
        assert_eq!(fs::read_to_string(file).unwrap(), old);
        assert!(!draft.exists());
    }
}

#[test]
fn a_preview_writes_nothing_and_shows_no_secret_even_around_the_change() {
    let scratch = Scratch::new();
    let json = r#"{ // "KEY": "leak"
"a": {"args": ["--api-key", "leak-a", "--token=leak-b", "-e", "X=leak-c", "postgres://u:leak@db/x"], "env": {"ANY": "le\u0061k", "PIN": 99887766},
"command": "npx",
"url": "https://example.com/mcp?k=leak", "headers": {"X": "leak-d", "Y": "${KEPT}"}, "sh": "A=leak b --password leak ${C:-leak}"}}"#;
    let toml = "[a] # leak\ncommand = 'npx'\nenv = { ANY = '''leak''', B = '${KEPT}' }\nbearer_token = 'leak'\n";
    for (name, text) in [("a.json", json), ("a.toml", toml)] {
        let file = scratch.file(name, text);
        let diff = setting(&file, &["a", "command"], "roster")
            .preview()
            .remove(0)
            .diff
            .unwrap();
        assert!(
            ["npx", "\"roster\"", "${KEPT}"]
                .iter()
                .all(|it| diff.contains(it)),
            "{diff}"
        );
        assert!(
            !["leak", "u0061", "99887766"]
                .iter()
                .any(|it| diff.contains(it)),
            "{diff}"
        );
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
}
