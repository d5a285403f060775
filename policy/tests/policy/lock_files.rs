//! A lock file gives an installer names, versions and hashes, and nothing else.

use mcp_roster_policy::LockFile;
use serde_json::{Value, json};

fn file() -> Value {
    let integrity = format!("sha512-{}==", "A".repeat(86));
    let npm = json!({
        "a": {"version": "1.0.0", "integrity": integrity, "bin": {"a": "dist/a.js"}},
        "a > alias": {"name": "@b/c", "version": "2.0.0", "integrity": "bundled"},
    });
    let packages = json!([{"name": "p", "version": "1.0", "marker": "os_name != 'nt'", "sha256": ["0".repeat(64)]}]);
    json!({"format": 1, "servers": {
        "n": [{"pin": {"npm": "a", "version": "1.0.0"}, "tree": {"npm": npm}, "tools": {}}],
        "p": [{"pin": {"pypi": "p", "version": "1.0.0"}, "tree": {"pypi": {"python_from": "3.10", "packages": packages}}, "tools": {}}],
    }})
}

fn read(file: &Value) -> Result<LockFile, String> {
    LockFile::read(file.to_string().as_bytes())
}

#[test]
fn every_package_is_listed_by_its_real_name() {
    let locks = read(&file()).unwrap();
    let trees = locks.servers.values().flatten().flat_map(|lock| &lock.tree);
    let packages: Vec<_> = trees.flat_map(|tree| tree.packages()).collect();
    assert_eq!(packages, [("@b/c", "2.0.0"), ("a", "1.0.0"), ("p", "1.0")]);
}

#[test]
fn flags_addresses_paths_and_unhashed_packages_are_refused() {
    let (npm, pypi) = ("/servers/n/0/tree/npm", "/servers/p/0/tree/pypi");
    let package = file().pointer(&format!("{npm}/a")).unwrap().clone();
    let faults = [
        (npm, "/a/version", json!("https://example.com/a.tgz")),
        (npm, "/a/version", json!("1.0.1")),
        (npm, "/a/integrity", json!("md5-AAAA")),
        (npm, "/a/integrity", json!("bundled")),
        (npm, "/a/bin/a", json!("../../other")),
        (npm, "/a/bin", json!({"../node": "a.js"})),
        (npm, "/a > alias/name", json!("github:someone/else")),
        (npm, "", json!({"a": package, "../b": package})),
        (npm, "", json!({"a": package, "absent > b": package})),
        (pypi, "/python_from", json!("/tmp/python")),
        (pypi, "/packages/0/name", json!("--index-url=x")),
        (pypi, "/packages/0/version", json!("1.0\n-e .")),
        (pypi, "/packages/0/version", json!("2.0")),
        (pypi, "/packages/0/marker", json!("os_name != 'nt' --pre")),
        (pypi, "/packages/0/marker", json!("os_name != '${TOKEN}'")),
        (pypi, "/packages/0/sha256", json!([])),
        ("/servers/n/0", "/tree", json!(null)),
        ("", "/format", json!(2)),
    ];
    for (tree, place, value) in faults {
        let mut file = file();
        *file.pointer_mut(&format!("{tree}{place}")).unwrap() = value.clone();
        assert!(read(&file).is_err(), "{place} took {value}");
    }
}

#[test]
fn a_file_that_windows_saved_is_read_and_a_merge_conflict_is_named() {
    let text = format!("\u{feff}{:#}", file()).replace('\n', "\r\n");
    assert_eq!(LockFile::read(text.as_bytes()), read(&file()));
    let annotated = format!("// reviewed\n{:#}", file()).replace("\n}", ",\n}");
    assert_eq!(LockFile::read(annotated.as_bytes()), read(&file()));
    let fault = LockFile::read(b"{\n<<<<<<< ours\n").unwrap_err();
    assert_eq!(fault, "line 2 starts a merge conflict");
}
