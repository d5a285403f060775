//! `roster auth`, and the tokens that shims then share.

use std::{fs, io::Write, net::TcpListener, os::unix::fs::PermissionsExt};

use mcp_roster_e2e::{
    Finished, HANDSHAKE, Host, Laptop, Org, Process, StandIn, assert_contains, tools,
};
use rustix::process::Signal;
use serde_json::{Value, json};

const SIGN_IN: &str = "run `roster auth tracker`";

struct Scene {
    server: StandIn,
    org: Org,
    laptop: Laptop,
}

impl Scene {
    fn new(behaviour: Value) -> Self {
        let server = StandIn::start("protected_server", &[]);
        server.set(behaviour);
        let org = Org::allowing("tracker", entry(&server.url));
        let laptop = org.laptop();
        Self {
            server,
            org,
            laptop,
        }
    }

    fn signed_in(behaviour: Value) -> Self {
        let scene = Self::new(behaviour);
        scene.auth(&[]).exits(0);
        scene
    }

    /// `roster auth tracker FLAGS`, with a browser.
    #[track_caller]
    fn auth(&self, flags: &[&str]) -> Finished {
        let args = [&["auth", "tracker"], flags].concat();
        discreet(self.laptop.with_browser().roster(&args))
    }

    fn start_auth_with_no_browser(&self) -> Process {
        Process::spawn(self.laptop.roster_command(&["auth", "tracker"]))
    }

    fn browse_elsewhere(&self, address: &str) -> String {
        let mut browser = self.laptop.command(tools::python());
        browser
            .arg(tools::fixture("browser.py"))
            .args(["--elsewhere", address.trim()]);
        Process::spawn(browser).finish().exits(0).stdout
    }

    fn connect(&self) -> Host {
        self.laptop.connect("tracker")
    }
}

pub fn entry(origin: &str) -> Value {
    json!({"url": format!("{origin}/mcp"), "tools": {"read": "read", "write": "write"}})
}

#[track_caller]
fn discreet(finished: Finished) -> Finished {
    assert!(!format!("{finished:?}").contains("secret-"), "{finished:?}");
    finished
}

/// The scopes of the token that the call went with.
#[track_caller]
fn call(host: &Host, tool: &str) -> String {
    host.call(tool, json!({})).unwrap()
}

#[track_caller]
fn refusal(host: &Host, tool: &str) -> String {
    let message = host.call(tool, json!({})).unwrap_err().message;
    assert!(!message.contains("secret-"), "{message}");
    message
}

#[test]
fn a_running_shim_asks_for_a_sign_in_and_follows_it_in_and_out() {
    let scene = Scene::new(json!({}));
    let host = scene.connect();
    assert_contains!(refusal(&host, "read"), SIGN_IN);

    assert_eq!(
        scene.auth(&["--json"]).exits(0).json(),
        json!({"server": "tracker", "signed_in": true, "issuer": scene.server.url, "scopes": ["read"], "renewable": true})
    );
    host.wait_for_tools(&["read", "write"]);
    assert_eq!(call(&host, "read"), "read");
    let quoted = host.call("read", json!({"quote": "token"})).unwrap_err();
    assert_contains!(quoted.message, "not with Bearer [hidden]");
    let folder = scene.laptop.state("sign-in");
    let files = fs::read_dir(&folder)
        .unwrap()
        .map(|file| file.unwrap().path());
    for path in files.chain([folder]) {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o77,
            0,
            "{path:?}"
        );
    }

    assert_eq!(
        scene.auth(&["--sign-out", "--json"]).exits(0).json(),
        json!({"server": "tracker", "signed_in": false, "revoked": true})
    );
    assert_eq!(scene.server.count("post /revoke"), 1);
    assert_contains!(refusal(&host, "read"), SIGN_IN);
    discreet(host.leave());
}

#[test]
fn five_shims_that_start_with_one_expired_token_refresh_it_once() {
    let scene = Scene::signed_in(json!({"lifetime": 0}));
    scene
        .server
        .set(json!({"lifetime": 3600, "accepts_from": 1, "token_endpoint": "held"}));
    let hosts = [(); 5].map(|()| scene.laptop.launch("tracker", HANDSHAKE));
    let hello = json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}});
    let greetings = hosts
        .each_ref()
        .map(|host| host.send("initialize", hello.clone()));
    hosts.iter().for_each(|host| drop(host.next_server()));
    scene.server.wait_for("spent refresh_token", 0);
    scene.server.set(json!({"token_endpoint": "up"}));
    for (host, greeting) in hosts.iter().zip(greetings) {
        host.answer(greeting).unwrap();
        host.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        assert_eq!(call(host, "read"), "read");
    }
    assert_eq!(
        scene.server.count("post /token"),
        2,
        "the sign-in and one refresh"
    );
    assert_eq!(scene.server.count("unauthorised with a token"), 0);
}

#[test]
fn five_shims_that_are_refused_together_refresh_once_each_time() {
    let scene = Scene::signed_in(json!({}));
    let hosts = [(); 5].map(|()| scene.connect());
    hosts.iter().for_each(|host| drop(call(host, "read")));
    for round in 1..=2 {
        let refused = scene.server.count("unauthorised with a token");
        scene
            .server
            .set(json!({"accepts_from": round, "token_endpoint": "held"}));
        let calls = hosts
            .each_ref()
            .map(|host| host.start_call("read", json!({})));
        scene
            .server
            .wait_for("unauthorised with a token", refused + 4);
        scene.server.set(json!({"token_endpoint": "up"}));
        for (host, id) in hosts.iter().zip(calls) {
            host.answer(id).unwrap();
        }
        assert_eq!(scene.server.count("post /token"), 1 + round);
    }
}

#[test]
fn a_bridge_told_to_stop_during_a_refresh_saves_the_new_token() {
    let scene = Scene::signed_in(json!({}));
    let host = scene.connect();
    let bridge = host.next_server();
    call(&host, "read");
    scene
        .server
        .set(json!({"accepts_from": 1, "token_endpoint": "held"}));
    host.start_call("read", json!({}));
    scene.server.wait_for("spent refresh_token", 0);
    bridge.signal(Signal::TERM);
    scene.server.set(json!({"token_endpoint": "up"}));
    bridge.wait_for_exit();
    assert_eq!(call(&scene.connect(), "read"), "read");
    assert_eq!(scene.server.count("post /token"), 2);
}

#[test]
fn an_outage_keeps_the_sign_in_and_a_verdict_ends_it() {
    let scene = Scene::signed_in(json!({}));
    let host = scene.connect();
    call(&host, "read");
    scene
        .server
        .set(json!({"accepts_from": 1, "token_endpoint": "down"}));
    assert_contains!(refusal(&host, "read"), "cannot renew your sign-in");
    scene.server.set(json!({"token_endpoint": "up"}));
    assert_eq!(call(&host, "read"), "read");

    scene
        .server
        .set(json!({"accepts_from": 2, "token_endpoint": "forgetful"}));
    assert_contains!(refusal(&host, "read"), "has ended");
    assert_contains!(refusal(&host, "read"), SIGN_IN);
    assert_eq!(scene.server.count("refused invalid_grant"), 1);
    discreet(host.leave());
}

#[test]
fn tokens_go_neither_after_a_redirect_nor_to_a_new_url() {
    let (scene, other) = (
        Scene::signed_in(json!({})),
        StandIn::start("protected_server", &[]),
    );
    let host = scene.connect();
    call(&host, "read");
    let elsewhere = format!("{}/token", other.url);
    scene
        .server
        .set(json!({"accepts_from": 1, "token_endpoint": elsewhere}));
    assert_contains!(refusal(&host, "read"), "credentials do not follow");
    assert_eq!(other.count("post"), 0);

    drop(host);
    scene.org.admin.allow("tracker", entry(&other.url));
    scene.laptop.roster(&["sync"]).exits(0);
    assert_contains!(refusal(&scene.connect(), "read"), SIGN_IN);
    assert_eq!(other.count("with a token"), 0);
}

#[test]
fn a_step_up_adds_scopes_unless_the_policy_has_fixed_them() {
    let scene = Scene::signed_in(json!({}));
    let host = scene.connect();
    assert_contains!(refusal(&host, "write"), SIGN_IN);
    assert_eq!(call(&host, "read"), "read");
    scene.auth(&[]).exits(0);
    assert_eq!(call(&host, "write"), "read write");

    drop(host);
    scene
        .org
        .admin
        .change("tracker", "oauth", json!({"scopes": ["look"]}));
    scene.laptop.roster(&["sync"]).exits(0);
    scene.auth(&[]).exits(0);
    let host = scene.connect();
    assert_eq!(call(&host, "read"), "look");
    assert_contains!(refusal(&host, "write"), "add that to `oauth.scopes`");
}

#[test]
fn the_challenge_is_found_behind_a_redirect() {
    let scene = Scene::new(json!({}));
    let with_slash = format!("{}/mcp/", scene.server.url);
    scene.org.admin.change("tracker", "url", json!(with_slash));
    scene.laptop.roster(&["sync"]).exits(0);
    assert_eq!(
        scene.auth(&["--json"]).exits(0).json()["scopes"],
        json!(["read"])
    );
}

#[test]
fn with_no_browser_the_last_address_is_pasted() {
    let scene = Scene::new(json!({}));
    let mut auth = scene.start_auth_with_no_browser();
    let ended_on = scene.browse_elsewhere(&auth.wait_for_log("/authorize?", 0));
    let forged = ended_on.replace("state=", "state=x");
    assert_eq!(scene.browse_elsewhere(&forged).trim(), "400");
    let mut input = auth.take_stdin();
    input.write_all(forged.as_bytes()).unwrap();
    auth.wait_for_log("not the answer to this sign-in", 0);
    assert_eq!(scene.server.count("post /token"), 0);
    write!(input, " {}\r\n", ended_on.trim()).unwrap();
    discreet(auth.finish()).exits(0);
    assert_eq!(call(&scene.connect(), "read"), "read");
}

#[test]
fn with_no_browser_the_device_flow_is_used_where_there_is_one() {
    let scene = Scene::new(json!({}));
    assert_contains!(
        scene.auth(&["--device"]).exits(1).stderr,
        "has no device flow"
    );
    scene.server.set(json!({"device_flow": true}));
    let auth = scene.start_auth_with_no_browser();
    auth.wait_for_log("enter the code WXYZ-1234", 0);
    scene.server.wait_for("refused authorization_pending", 0);
    scene.server.set(json!({"device_approved": true}));
    discreet(auth.finish()).exits(0);
    assert_eq!(call(&scene.connect(), "read"), "read");
}

#[test]
fn a_pre_registered_client_is_used_with_its_first_issuer_only() {
    let mut scene = Scene::new(json!({"lifetime": 0}));
    let client = json!({"client_id": "registered", "client_secret": "${TRACKER_SECRET}"});
    scene.org.admin.change("tracker", "oauth", client);
    scene.laptop.roster(&["sync"]).exits(0);
    assert_contains!(scene.auth(&[]).exits(1).stderr, "TRACKER_SECRET is not set");
    scene.laptop = scene
        .laptop
        .with_variable("TRACKER_SECRET", "secret-client +/:");
    scene.auth(&[]).exits(0);
    scene
        .server
        .set(json!({"lifetime": 3600, "accepts_from": 1}));
    assert_eq!(call(&scene.connect(), "read"), "read");
    assert_eq!(scene.server.count("post /register"), 0);

    scene
        .server
        .set(json!({"issuer": format!("{}/other", scene.server.url)}));
    assert_contains!(scene.auth(&[]).exits(1).stderr, "is registered with");
    assert_eq!(scene.server.count("post /token"), 2);
}

#[test]
fn a_failed_sign_in_says_why_and_keeps_the_earlier_one() {
    let scene = Scene::signed_in(json!({}));
    let timed_out = scene.auth(&["--no-browser", "--timeout", "1s"]);
    assert_contains!(timed_out.exits(1).stderr, "not finished in time");
    for (behaviour, reason) in [
        (json!({"token_endpoint": "forgetful"}), "invalid_grant"),
        (
            json!({"declines": true}),
            "did not sign you in: access_denied",
        ),
        (json!({"pkce": false}), "does not offer PKCE"),
    ] {
        scene.server.set(behaviour);
        let failed = scene.auth(&[]).exits(1);
        assert_contains!(failed.stderr, reason);
        assert_contains!(failed.stderr, "hint: ");
    }
    assert_eq!(call(&scene.connect(), "read"), "read");
}

#[test]
fn an_admin_signs_in_from_a_policy_file_and_then_locks() {
    let server = StandIn::start("protected_server", &[]);
    let laptop = Laptop::unenrolled().with_browser();
    let auth = |tracker: Value| {
        laptop.write(
            "roster.json",
            json!({"servers": {"tracker": tracker}}).to_string(),
        );
        laptop.roster(&["auth", "tracker", "--policy", "roster.json"])
    };
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut fixed_port = entry(&server.url);
    fixed_port["oauth"] = json!({"callback_port": taken.local_addr().unwrap().port()});
    let busy = format!("cannot listen on {}", taken.local_addr().unwrap());
    assert_contains!(auth(fixed_port).exits(1).stderr, busy);
    assert_contains!(
        auth(mcp_roster_e2e::stub::entry(&[])).exits(2).stderr,
        "only a remote server"
    );

    let lock = || {
        laptop.roster(&[
            "policy",
            "lock",
            "roster.json",
            "--only",
            "tracker",
            "--yes",
        ])
    };
    laptop.write(
        "roster.json",
        json!({"servers": {"tracker": entry(&server.url)}}).to_string(),
    );
    assert_contains!(lock().exits(1).stderr, "--policy FILE");
    auth(entry(&server.url)).exits(0);
    discreet(lock()).exits(0);
    let locked = fs::read_to_string(laptop.home().join("roster.lock")).unwrap();
    assert_contains!(locked, "write");
    assert!(!locked.contains("secret-"));

    let org = Org::allowing("tracker", entry(&server.url));
    laptop.roster(&["enroll", &org.admin.invite()]).exits(0);
    assert_eq!(call(&laptop.connect("tracker"), "read"), "read");
}
