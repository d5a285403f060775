//! An office where everything goes through a proxy that inspects TLS and wants a password.
//!
//! Names under `.test` exist only in the proxy, which sends them to loopback.

use std::{fs, path::PathBuf};

use mcp_roster_e2e::{HANDSHAKE, Host, Laptop, Org, Process, StandIn, assert_contains, stub};
use serde_json::{Value, json};

use crate::sign_in;

/// As it is written in an address.
const PROXY_USER: &str = "me:hunter2%2F";

struct Office {
    org: Org,
    proxy: StandIn,
    mirror: StandIn,
    laptop: Laptop,
}

impl Office {
    fn allowing(name: &str, entry: Value) -> Self {
        let mirrors = json!({"npm_registry": "https://mirror.test/npm/", "pypi_index": "https://mirror.test/simple/"});
        let org = Org::builder().settings(mirrors).allowing(name, entry);
        let proxy = StandIn::start("inspecting_proxy", &[".", "me:hunter2/"]);
        let mirror = StandIn::start("private_mirror", &["https://mirror.test", "dev:letmein"]);
        let registry = org.admin.url.replace("https://", "");
        proxy.set(json!({registry: org.admin.url, "mirror.test:443": mirror.url}));
        let laptop = Laptop::unenrolled();
        // With no shared caches, every install has to download.
        fs::remove_dir_all(laptop.home().join(".config")).unwrap();
        laptop.write(".npmrc", "");
        Self {
            org,
            proxy,
            mirror,
            laptop,
        }
    }

    fn enrolled(name: &str, entry: Value) -> Self {
        let office = Self::allowing(name, entry);
        let enrolled = office
            .terminal()
            .roster(&["enroll", &office.org.admin.invite()])
            .exits(0);
        assert_contains!(enrolled.stderr, "network.toml");
        assert!(!format!("{enrolled:?}").contains("hunter2"));
        office
    }

    fn address(&self, user: &str) -> String {
        self.proxy.url.replace("://", &format!("://{user}@"))
    }

    fn ca(&self) -> PathBuf {
        self.proxy.folder().join("ca.pem")
    }

    /// Of all the programs involved, only Node reads this CA variable.
    fn terminal(&self) -> Laptop {
        self.laptop
            .with_variable("HTTPS_PROXY", self.address(PROXY_USER))
            .with_variable("NODE_EXTRA_CA_CERTS", self.ca())
    }

    /// How many such requests to the registry the proxy has decrypted.
    fn registry_requests(&self, method: &str, route: &str) -> usize {
        let registry = self.org.admin.url.replace("https://", "");
        self.proxy
            .count(&format!("read {method} {registry}{route}"))
    }
}

/// A host that gives the shim only `HOME` and `PATH`.
fn connect(laptop: &Laptop, name: &str) -> Host {
    let mut command = laptop.roster_command(&["run", name]);
    let names: Vec<_> = command
        .get_envs()
        .map(|(name, _)| name.to_owned())
        .collect();
    for name in names
        .iter()
        .filter(|name| *name != "HOME" && *name != "PATH")
    {
        command.env_remove(name);
    }
    laptop.host(Process::spawn(command), HANDSHAKE).greeted()
}

fn private_package(source: &str) -> Value {
    json!({source: "private-stub", "version": "1.0.0", "tools": stub::grants()})
}

#[test]
fn enrolment_sync_and_admin_commands_go_through_the_proxy() {
    let office = Office::enrolled("files", stub::entry(&[]));
    assert_eq!(office.registry_requests("POST", "/v1/enroll"), 1);
    let syncs = office.registry_requests("GET", "/v1/sync");
    let host = connect(&office.laptop, "files");
    stub::assert_serves(&host);
    office.org.admin.remove("files");
    host.wait_for_tools(&[]);
    assert!(office.registry_requests("GET", "/v1/sync") > syncs);
    assert!(!host.leave().stderr.contains("hunter2"));

    let admin = office
        .laptop
        .with_variable("ROSTER_URL", &office.org.admin.url);
    let admin = admin.with_variable("ROSTER_TOKEN", office.org.admin.token());
    admin.roster(&["admin", "invite"]).exits(0);
    assert_eq!(office.registry_requests("POST", "/v1/invites"), 1);
}

#[test]
fn npm_installs_from_a_private_mirror_with_the_users_own_password() {
    let office = Office::enrolled("files", private_package("npm"));
    let refused = office.laptop.roster(&["sync", "--install"]).exits(1);
    office.mirror.wait_for(" 401 ", 0);
    assert!(!refused.stderr.contains("hunter2"));
    assert_contains!(refused.stderr, "check the credentials in your ~/.npmrc");
    office
        .laptop
        .write(".npmrc", "//mirror.test/npm/:_auth=ZGV2OmxldG1laW4=\n");
    stub::assert_serves(&connect(&office.laptop, "files"));
    office
        .proxy
        .wait_for("read GET mirror.test/npm/private-stub/-/", 0);
}

#[test]
fn uv_and_pip_install_from_a_private_mirror_with_the_users_own_password() {
    for programs in [&["python3", "uv"][..], &["python3"]] {
        let office = Office::enrolled("files", private_package("pypi"));
        office
            .laptop
            .write(".netrc", "machine mirror.test login dev password letmein\n");
        stub::assert_serves(&connect(
            &office.laptop.with_only_programs(programs),
            "files",
        ));
        office
            .proxy
            .wait_for("read GET mirror.test/simple/private-stub/private_stub", 0);
    }
}

#[test]
fn a_server_gets_variables_that_serve_git_and_keep_the_systems_roots() {
    let office = Office::enrolled("files", stub::entry(&[]));
    let described = stub::describe(&connect(&office.laptop, "files"));
    let variables = described["env"].as_object().unwrap();
    let mut git = office.laptop.command("git");
    git.env_clear()
        .envs(
            variables
                .iter()
                .map(|(name, value)| (name, value.as_str().unwrap())),
        )
        .args(["ls-remote", "https://dev:letmein@mirror.test/stub.git"]);
    assert_contains!(
        Process::spawn(git).finish().exits(0).stdout,
        "refs/heads/main"
    );

    // Whatever enrolment saved beside the proxy's CA must not be what supplies them.
    office
        .laptop
        .write(".roster/network.toml", format!("ca = {:?}", office.ca()));
    let described = stub::describe(&connect(&office.laptop, "files"));
    let bundle = fs::read_to_string(described["env"]["SSL_CERT_FILE"].as_str().unwrap()).unwrap();
    assert_contains!(bundle, fs::read_to_string(office.ca()).unwrap());
    assert!(bundle.matches("BEGIN CERTIFICATE").count() > 1);
}

#[test]
fn sign_in_refresh_and_a_remote_call_go_through_the_proxy() {
    let office = Office::enrolled("tracker", sign_in::entry("https://mcp.test"));
    let server = StandIn::start("protected_server", &[]);
    office.proxy.set(json!({"mcp.test:443": server.url}));
    let terminal = office
        .terminal()
        .with_browser()
        .with_variable("SSL_CERT_FILE", office.ca());

    server.set(json!({"origin": "https://mcp.test", "issuer": server.url}));
    let refused = terminal.roster(&["auth", "tracker"]).exits(1);
    assert_contains!(refused.stderr, "may not point Roster at this machine");
    assert_eq!(server.count("issuer metadata"), 0);

    server.set(json!({"issuer": ""}));
    terminal.roster(&["auth", "tracker"]).exits(0);
    server.set(json!({"accepts_from": 1}));
    let host = connect(&office.laptop, "tracker");
    assert_eq!(host.call("read", json!({})).unwrap(), "read");
    assert_eq!(office.proxy.count("read POST mcp.test/token"), 2);
    assert_eq!(
        office.proxy.count("read POST mcp.test/mcp"),
        server.count("post /mcp")
    );
}

#[test]
fn each_wrong_setting_is_named_and_no_password_is_shown() {
    let office = Office::allowing("files", stub::entry(&[]));
    let (good, ca) = (office.address(PROXY_USER), office.ca());
    let enroll = |settings: &str| {
        office.laptop.write(".roster/network.toml", settings);
        let finished = office
            .laptop
            .roster(&["enroll", &office.org.admin.invite()]);
        assert!(!finished.stderr.contains("hunter2"), "{finished:?}");
        finished
    };
    for (settings, cause) in [
        (format!("proxy = {good:?}"), "unknown authority"),
        (
            format!("proxy = {:?}", office.address("me:hunter2x")),
            "wants a user name and password",
        ),
        (
            format!("proxy = {:?}", office.address("me:hunter2/")),
            "line 1: `proxy` is not",
        ),
        (format!("prxy = {good:?}"), "did you mean `proxy`?"),
        ("ca = 'gone.pem'".to_owned(), "cannot read the CA file"),
        ("ca = 'network.toml'".to_owned(), "holds no certificate"),
    ] {
        let refused = enroll(&settings);
        assert_ne!(refused.code, Some(0));
        assert_contains!(refused.stderr, cause);
    }

    for exempt in ["example.com, 127.0.0.0/8", "*"] {
        enroll(&format!("proxy = {good:?}\nno_proxy = {exempt:?}")).exits(0);
    }
    assert_eq!(office.registry_requests("POST", "/v1/enroll"), 0);

    let from_notepad = format!("\u{feff}proxy = {good:?}\r\nca = {ca:?}\r\n");
    enroll(&from_notepad).exits(0);
    assert_eq!(office.registry_requests("POST", "/v1/enroll"), 1);
    office
        .terminal()
        .roster(&["enroll", &office.org.admin.invite()])
        .exits(0);
    assert_eq!(
        fs::read_to_string(office.laptop.state("network.toml")).unwrap(),
        from_notepad
    );

    // The proxy now refuses the connection, having no route for the registry.
    office
        .proxy
        .set(json!({office.org.admin.url.replace("https://", ""): ""}));
    assert_contains!(
        office.laptop.roster(&["sync"]).exits(1).stderr,
        "the proxy did not connect"
    );
}
