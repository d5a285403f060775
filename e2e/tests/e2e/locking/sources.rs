//! Each kind of source is installed as locked, or not at all.

use std::{env, fs, os::unix::fs::symlink};

use mcp_roster_e2e::{Laptop, Org, Process, StandIn, assert_contains, stub, tools};
use serde_json::{Value, json};

use super::{Desk, keys, searching};

/// A mirror that wants a password, and a policy that names it and locks its package.
fn locked_at_a_mirror(source: &str) -> (StandIn, Desk) {
    let (mirror, desk) = (
        StandIn::start("private_mirror", &["", "dev:letmein"]),
        Desk::new(),
    );
    let entry = json!({source: "private-stub", "version": "1.0.0", "tools": stub::grants()});
    let settings = json!({"npm_registry": format!("{}/npm/", mirror.url), "pypi_index": format!("{}/simple/", mirror.url)});
    desk.write(json!({"a": entry}))
        .edit("roster.json", |policy| policy["settings"] = settings);
    let desk = Desk(signed_in(desk.0, &mirror));
    desk.lock(&[]).exits(0);
    let text = desk.read("roster.lock");
    assert!(
        !text.contains("127.0.0.1") && !text.contains("letmein"),
        "{text}"
    );
    (mirror, desk)
}

fn signed_in(laptop: Laptop, mirror: &StandIn) -> Laptop {
    let host = mirror.url.trim_start_matches("http://");
    let index = format!("http://dev:letmein@{host}/simple");
    laptop.write(".npmrc", format!("//{host}/npm/:_auth=ZGV2OmxldG1laW4=\n"));
    laptop.write(
        ".config/pip/pip.conf",
        format!("[global]\nindex-url = {index}\n"),
    );
    laptop.write(
        ".config/uv/uv.toml",
        format!("[[index]]\nurl = {index:?}\ndefault = true\n"),
    );
    laptop
}

#[track_caller]
fn assert_wrong_hash(laptop: &Laptop, package: &str) {
    let refused = laptop.roster(&["sync", "--install"]);
    assert_ne!(refused.code, Some(0));
    assert_contains!(refused.stderr, format!("{package} does not have the hash"));
}

fn wrong_integrity() -> Value {
    json!(format!("sha512-{}==", "A".repeat(86)))
}

/// Commits `files` and the stub to a repository, then a change that must not be installed.
fn repository(desk: &Desk, files: &[(&str, String)], source: &str) -> Value {
    for (name, content) in files {
        desk.0.write(&format!("origin/{name}"), content);
    }
    let stub = desk.0.write("origin/stub.py", "");
    fs::copy(tools::fixture("stub_server.py"), &stub).unwrap();
    let git = |args: &[&str]| {
        let mut git = desk.0.command("git");
        git.args([
            "-C",
            "origin",
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@example.com",
        ])
        .args(args);
        Process::spawn(git).finish().exits(0).stdout
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "-m", "Reviewed"]);
    let commit = git(&["rev-parse", "HEAD"]);
    fs::write(stub, "raise SystemExit").unwrap();
    git(&["commit", "-am", "Not reviewed"]);
    let address = format!("file://{}/origin", desk.0.home().display()).replace(' ', "%20");
    json!({source: "from-git", "git": address, "version": commit.trim(), "tools": stub::grants()})
}

#[test]
fn npm_installs_from_the_mirror_and_stops_at_a_wrong_hash() {
    let (mirror, desk) = locked_at_a_mirror("npm");
    desk.edit("roster.lock", |file| {
        file["servers"]["a"][0]["tree"]["npm"]["private-stub"]["integrity"] = wrong_integrity();
    });
    let org = desk.publish();
    assert_wrong_hash(&signed_in(org.laptop(), &mirror), "private-stub 1.0.0");
}

#[test]
fn uv_and_pip_install_from_the_mirror_and_stop_at_a_wrong_hash() {
    let (mirror, desk) = locked_at_a_mirror("pypi");
    let org = desk.publish();
    let with = |programs| signed_in(org.laptop(), &mirror).with_only_programs(programs);
    let laptops = [with(&["python3", "uv"]), with(&["python3"])];
    laptops
        .iter()
        .for_each(|laptop| stub::assert_serves(&laptop.connect("a")));
    desk.edit("roster.lock", |file| {
        file["servers"]["a"][0]["tree"]["pypi"]["packages"][0]["sha256"] = json!(["0".repeat(64)]);
    });
    desk.apply(&org, &[]).exits(0);
    laptops
        .iter()
        .for_each(|laptop| assert_wrong_hash(laptop, "private-stub 1.0.0"));
}

#[test]
fn npm_package_from_git_is_built_at_its_commit_with_this_systems_packages() {
    let desk = Desk::new();
    let check = "require('ms'); require('old'); require('esbuild').transformSync('1')";
    let manifest = json!({
        "name": "from-git",
        "bin": "built.py",
        "scripts": {"prepare": format!("node -e \"{check}\" && cp stub.py built.py")},
        "dependencies": {"esbuild": "0.21.5", "old": "npm:ms@2.0.0"},
        "devDependencies": {"ms": "2.1.3"},
    });
    let mut entry = repository(&desk, &[("package.json", manifest.to_string())], "npm");
    assert_contains!(
        desk.write(json!({"a": entry})).lock(&[]).exits(1).stderr,
        "install_scripts"
    );
    entry["install_scripts"] = json!(true);
    stub::assert_serves(&Org::allowing("a", entry.clone()).laptop().connect("a"));
    desk.write(json!({"a": entry})).lock(&[]).exits(0);
    assert_eq!(
        desk.locked("a")["tree"]["npm"]["@esbuild/win32-x64"]["os"],
        json!(["win32"])
    );

    // Left to itself, npm would pass over an optional package with a wrong hash.
    desk.edit("roster.lock", |file| {
        for package in file["servers"]["a"][0]["tree"]["npm"]
            .as_object_mut()
            .unwrap()
            .values_mut()
        {
            if package["optional"] == true && package["os"] == json!(["linux"]) {
                package["integrity"] = wrong_integrity();
            }
        }
    });
    assert_wrong_hash(&desk.publish().laptop(), "0.21.5");
}

#[test]
fn pypi_package_from_git_is_built_at_its_commit_with_its_extras() {
    let desk = Desk::new();
    let project = r#"
        build-system = { requires = ["flit_core==3.12.0"], build-backend = "flit_core.buildapi" }
        tool.flit.module.name = "stub"
        [project]
        name = "from-git"
        version = "1"
        description = ""
        optional-dependencies.names = ["idna"]
        scripts = { serve = "stub:main", other = "stub:hang" }
    "#;
    let mut entry = repository(&desk, &[("pyproject.toml", project.to_owned())], "pypi");
    (entry["bin"], entry["extras"], entry["with"]) =
        (json!("serve"), json!(["names"]), json!(["idna<3.8"]));
    stub::assert_serves(&Org::allowing("a", entry.clone()).laptop().connect("a"));
    desk.write(json!({"a": entry})).lock(&[]).exits(0);
    let packages = desk.locked("a")["tree"]["pypi"]["packages"].take();
    assert_eq!(
        [&packages[0]["name"], &packages[1]["version"]],
        ["flit-core", "3.7"]
    );

    let org = desk.publish();
    let laptop = org.laptop();
    let programs = laptop.home().join("bin");
    fs::remove_file(programs.join("uv")).unwrap();
    let path = env::var_os("PATH").unwrap();
    let git = env::split_paths(&path)
        .map(|folder| folder.join("git"))
        .find(|git| git.exists());
    symlink(git.unwrap(), programs.join("git")).unwrap();
    stub::assert_serves(&laptop.with_variable("PATH", programs).connect("a"));
}

#[test]
fn command_that_changed_since_it_was_locked_does_not_start() {
    let desk = Desk::new();
    let mut entry = desk.serving("a", searching());
    let program = desk.0.write("server", "");
    fs::copy(tools::fixture("catalogue_server.py"), &program).unwrap();
    (entry["command"], entry["args"]) = (json!(program), json!([entry["args"][3]]));
    desk.write(json!({"a": entry})).lock(&[]).exits(0);
    let org = desk.publish();
    assert_eq!(org.laptop().connect("a").tools(), ["search"]);

    desk.0.write("server", desk.read("server") + "# edited\n");
    let host = org.laptop().connect("a");
    assert_contains!(
        host.wait_for_log("not the approved program"),
        "the lock says"
    );
    assert_contains!(desk.lock(&["--refresh"]).exits(0).stdout, "! digest");
}

#[test]
fn remote_server_is_locked_once_the_admin_has_signed_in() {
    let (server, desk) = (StandIn::start("protected_server", &[]), Desk::new());
    desk.write(json!({"tracker": {"url": format!("{}/mcp", server.url)}}));
    assert_contains!(desk.lock(&["--fill"]).exits(1).stderr, "roster auth");
    let sign_in = ["auth", "tracker", "--policy", "roster.json"];
    desk.0.with_browser().roster(&sign_in).exits(0);
    desk.lock(&["--fill", "--only", "tracker"]).exits(0);
    assert_eq!(keys(&desk.locked("tracker")["tools"]), ["read", "write"]);
    desk.lock(&["--check"]).exits(0);
}
