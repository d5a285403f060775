//! `roster review audit`.

use std::process::Command;

use mcp_roster_e2e::{Org, assert_contains, stub};

/// Changes the database as someone with access to its file could.
fn tamper(org: &Org, sql: &str) {
    let script =
        "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.argv[2])";
    let unguard =
        "DROP TRIGGER IF EXISTS audit_refuses_update; DROP TRIGGER IF EXISTS audit_refuses_delete";
    let status = Command::new("python3")
        .args(["-c", script])
        .arg(org.admin.token_file.with_file_name("roster.db"))
        .arg(format!("{unguard}; {sql}"))
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn verify_finds_a_cut_a_rewritten_a_missing_and_an_altered_row() {
    let org = Org::start();
    for name in ["a", "b", "c", "d"] {
        org.admin.allow(name, stub::entry(&[]));
    }
    let desk = org.admin_desk();
    let listed = desk.roster(&["review", "audit", "--limit", "1"]).exits(0);
    assert_contains!(listed.stdout, "d (revision 4)");
    let verify = ["review", "audit", "--verify", "--json"];
    let sound = desk.roster(&verify).exits(0).json();
    assert_eq!(sound["rows"], 5);
    let anchored = [&verify[..], &["--expect", sound["last"].as_str().unwrap()]].concat();
    desk.roster(&anchored).exits(0);

    tamper(&org, "DELETE FROM audit WHERE id = 5");
    assert_contains!(desk.roster(&anchored).exits(3).stderr, "it ends at row 4");
    org.admin.remove("a");
    assert_contains!(
        desk.roster(&anchored).exits(3).stderr,
        "the rows up to 5 are not those"
    );
    tamper(&org, "DELETE FROM audit WHERE id = 3");
    assert_contains!(desk.roster(&verify).exits(3).stderr, "row 3 is missing");
    tamper(&org, "UPDATE audit SET actor = 'someone' WHERE id = 2");
    assert_contains!(
        desk.roster(&verify).exits(3).stderr,
        "row 2 does not match its hash"
    );
}

#[test]
fn the_log_is_narrowed_and_printed_as_a_sheet() {
    let org = Org::start();
    for name in ["files", "notes"] {
        org.admin.allow(name, stub::entry(&[]));
    }
    let desk = org.admin_desk();
    let audit = |flags: &[&str]| desk.roster(&[&["review", "audit"], flags].concat());
    let sheet = audit(&["--target", "Notes", "--since", "1d", "--csv"])
        .exits(0)
        .stdout;
    assert_eq!(sheet.lines().count(), 2, "{sheet}");
    assert_contains!(sheet, "notes,2,");
    assert_contains!(audit(&["--at", "2d"]).exits(0).stdout, "No row matches.");
    audit(&["--verify", "--user", "ada"]).exits(2);
}
