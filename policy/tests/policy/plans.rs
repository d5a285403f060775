//! A change in words, whether it waits, and which edits from outside a file would undo.

use mcp_roster_policy::{Overrides, Policy, Syntax, Transition, wire::lapse_of};

use crate::yaml;

const BASE: &str = "\
servers:
  files: {npm: files, version: 1.0.0, tools: {list: read, open: read, save: write}}
  chat: {npm: chat, version: 1.0.0, tools: {post: write}}
profiles:
  all: {servers: {files: read}}
  ops: {groups: [ops, sre], servers: {files: all, chat: all}}
  canary: {groups: [canary], servers: {files: {tools: read, version: 2.0.0}}}
  temps: {groups: [temps], deny: [chat]}
";

#[test]
fn taking_away_applies_at_once() {
    for edits in [
        &[(", save: write", "")][..],
        &[("save: write", "save: deny")],
        &[("files: all, ", "")],
        &[("files: all", "files: [list]")],
        &[("[ops, sre]", "[ops]")],
        &[("[chat]", "[chat, files/save]")],
        &[("[temps]", "[temps, interns]")],
        &[("  all: {servers: {files: read}}\n", "")],
        &[("profiles:\n", "profiles:\n  new: {deny: [files]}\n")],
        &[
            ("  chat: {npm", "#"),
            (", chat: all", ""),
            (", deny: [chat]", ""),
        ],
    ] {
        assert!(
            with_change(edits, |change| change.only_narrows()),
            "{edits:?}"
        );
    }
}

#[test]
fn a_removal_that_could_widen_waits_and_so_does_a_mixed_change() {
    for edits in [
        &[("  temps: {groups: [temps], deny: [chat]}\n", "")][..],
        &[("  canary:", "#")],
        &[("groups: [ops, sre], ", "")],
        &[("{tools: read, version: 2.0.0}", "read")],
        &[
            (", save: write", ""),
            ("open: read", "open: read, find: read"),
        ],
        &[
            (", save: write", ""),
            ("npm: chat,", "npm: chat, owner: me,"),
        ],
        &[(&BASE[BASE.find("profiles").unwrap()..], "")],
    ] {
        assert!(
            !with_change(edits, |change| change.only_narrows()),
            "{edits:?}"
        );
    }
}

#[test]
fn flips_from_read_to_write_are_marked_and_say_whom_they_reach() {
    let edits = [
        ("open: read", "open: write"),
        ("{files: read}", "{files: all}"),
        ("[chat]", "[chat, files]"),
    ];
    let lines = with_change(&edits, |change| {
        let steps = change.steps(|_| None).into_iter();
        Vec::from_iter(steps.map(|it| {
            format!(
                "{}: {} ({})",
                it.subject,
                it.change,
                it.review.unwrap_or_default()
            )
        }))
    });
    let expected = [
        "profile all: grant files: read -> all (read-to-write flip: open, save)",
        "profile temps: deny files ()",
        "server files: tool open: read -> write (read-to-write flip)",
        "server files: this reaches profile all, profile ops ()",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_step_cannot_hide_or_forge_a_line() {
    let edits = [(
        "npm: chat,",
        "npm: chat, description: \"a\\nserver x\\u202e\",",
    )];
    let steps = with_change(&edits, |change| change.steps(|_| None));
    assert_eq!(steps[0].change, r"description: set to a\nserver x\u{202e}");
}

#[test]
fn a_file_reverts_only_the_outside_edits_that_it_lacks() {
    let (applied, outside) = (
        yaml(BASE),
        [(", save: write", ""), ("[chat]", "[chat, files]")],
    );
    let current = edited(&outside);
    let own = ("chat, version: 1.0.0", "chat, version: 1.1.0");
    let reverts = current.reverted_by(&edited(&[own]), &applied);
    let expected = [
        r#"`profiles.temps.deny` was set to ["chat","files"], and the file has ["chat"]"#,
        "`servers.files.tools.save` was removed, and the file still has it",
    ];
    assert_eq!(Vec::from_iter(reverts.iter().map(|it| &it.edit)), expected);

    let both = edited(&[own, outside[0], outside[1]]);
    assert_eq!(current.reverted_by(&both, &applied), []);
    assert_eq!(edited(&[own]).with_edits(&current, &reverts), Some(both));
}

#[test]
fn an_exception_ends_with_its_day_or_its_span() {
    const NOW: u64 = 1_893_456_000; // 2030-01-01
    for (until, seconds) in [
        ("2030-01-01", 86_400),
        (" 2030-01-01t00:10:00z ", 600),
        ("2030-01-01T00:10:00+00:00", 600),
        ("90m", 5_400),
    ] {
        assert_eq!(lapse_of(until, NOW), Ok(NOW + seconds), "{until}");
    }
    for (until, cause) in [
        ("2029-12-31", "has passed"),
        ("2041-01-01", "ten years"),
        ("2030-02-30", "write a date"),
        ("2030-01-02T00:00:00+02:00", "in UTC"),
        ("", "write a date"),
    ] {
        assert!(lapse_of(until, NOW).unwrap_err().contains(cause), "{until}");
    }
}

#[test]
fn more_approvals_than_anyone_could_gather_are_refused() {
    for count in ["11", "-1", "two"] {
        let text = format!("settings: {{approvals: {count}}}\n{BASE}");
        let problems = Policy::read(text.as_bytes(), Syntax::Yaml).unwrap_err();
        assert!(problems.to_string().contains("from 0 to 10"), "{problems}");
    }
}

fn edited(edits: &[(&str, &str)]) -> Policy {
    yaml(&edits.iter().fold(BASE.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    }))
}

fn with_change<T>(edits: &[(&str, &str)], look: impl FnOnce(Transition<'_>) -> T) -> T {
    let (before, after, none) = (yaml(BASE), edited(edits), Overrides::default());
    look(Transition::new((&before, &none), (&after, &none)))
}
