//! `roster admin login --sso` and `roster enroll --sso`, against the real `oidc-provider`.

use mcp_roster_e2e::{Finished, Laptop, Org, Postgres, Provider, assert_contains, stub};
use serde_json::{Value, json};

use crate::managed::{bind, export};

struct Company {
    org: Org,
    provider: Provider,
}

impl Company {
    /// Only the group `web` gets the server `files`.
    fn start(people: Value, flags: &str) -> Self {
        let mut provider = Provider::start();
        provider.set(json!({"people": people}));
        let roles = "--oidc-role it=admin,sec=approver,web=publisher";
        let own = flags.split_whitespace().chain(roles.split(' '));
        let org = Org::builder().flags(provider.flags()).flags(own).start();
        org.admin.publish(json!({
            "servers": {"files": stub::entry(&[])},
            "profiles": {"web": {"groups": ["web"], "servers": {"files": "all"}}},
        }));
        Self { org, provider }
    }

    /// With a browser that shows nothing, so the test opens the address that is printed.
    fn laptop(&self) -> Laptop {
        self.headless().with_variable("BROWSER", "true")
    }

    fn headless(&self) -> Laptop {
        let ca = self.org.admin.ca_file.as_ref().unwrap();
        Laptop::unenrolled().with_variable("ROSTER_CA", ca)
    }

    #[track_caller]
    fn run(&self, laptop: &Laptop, account: &str, command: &str) -> Finished {
        let rest = ["--sso", &self.org.admin.url, "--json"];
        let args = Vec::from_iter(command.split(' ').chain(rest));
        self.provider.sign_in(laptop, account, &args)
    }
}

#[test]
fn an_admin_signs_in_with_the_roles_of_their_groups_and_is_one_person() {
    let company = Company::start(json!({"ada": ["sec", "web"], "bo": []}), "");
    let (desk, other) = (company.laptop(), company.laptop());
    let signed_in = company.run(&desk, "ada", "admin login").exits(0).json();
    assert_eq!(signed_in["person"], "ada@example.com");
    assert_eq!(signed_in["roles"], json!(["publisher", "approver"]));
    assert_contains!(
        desk.roster(&["admin", "invite"]).exits(1).stderr,
        "needs the role admin"
    );

    company
        .run(&other, "ada", "admin login --no-browser")
        .exits(0);
    other.roster(&["admin", "logout"]).exits(0);
    assert!(!other.state("admin.json").exists());
    let list = [
        "admin",
        "token",
        "list",
        "--user",
        "ada@example.com",
        "--json",
    ];
    let tokens = desk.roster(&list).exits(0).json()["tokens"].take();
    let identity = format!("oidc:{}#ada", company.provider.issuer);
    let told = (tokens.as_array().unwrap().iter())
        .map(|it| (it["status"].as_str().unwrap(), &it["identity"]));
    let mut told = Vec::from_iter(told);
    told.sort_by_key(|(status, _)| *status);
    assert_eq!(
        told,
        [("active", &json!(identity)), ("revoked", &json!(identity))]
    );

    let refused = company.run(&other, "bo", "admin login").exits(3);
    assert_contains!(refused.stderr, "none of your groups has a role");
}

#[test]
fn a_machine_enrols_with_a_browser_with_a_code_or_by_pasting() {
    let mut company = Company::start(
        json!({"ada": ["web"], "guest": []}),
        "--oidc-allow-group web",
    );
    for (laptop, command, prompt) in [
        (company.laptop(), "enroll", "Go on in your browser"),
        (company.headless(), "enroll", "enter the code"),
        (company.headless(), "enroll --no-browser", "on any machine"),
    ] {
        let enrolled = company.run(&laptop, "ada", command).exits(0);
        assert_contains!(enrolled.stderr, prompt);
        let device = enrolled.json();
        let told = json!([device["user"], device["groups"], device["servers"]]);
        assert_eq!(told, json!(["ada@example.com", ["web"], ["files"]]));
        let id = device["device"].as_str().unwrap();
        let regroup = ["admin", "device", "regroup", id, "--group", "it"];
        let refused = company.org.admin_desk().roster(&regroup).exits(3);
        assert_contains!(refused.stderr, "come from the identity provider");
    }
    let laptop = company.laptop();
    assert_contains!(
        company.run(&laptop, "guest", "enroll").exits(3).stderr,
        "none of the groups"
    );
    (company.provider).set(json!({"refreshTokens": false, "people": {"bo": ["web"]}}));
    assert_contains!(
        company.run(&laptop, "bo", "enroll").exits(3).stderr,
        "no refresh token"
    );
}

#[test]
fn a_managed_machine_signs_in_by_its_file_and_stays_out_once_revoked() {
    let company = Company::start(json!({"ada": ["web"]}), "");
    let (desk, laptop) = (company.org.admin_desk(), Laptop::unenrolled().enclosed());
    let laptop = laptop.with_variable("BROWSER", "true");
    bind(&laptop, &export(&desk, &["--sso"]));
    let enrol = || (company.provider).sign_in(&laptop, "ada", &["enroll", "--json"]);
    let device = enrol().exits(0).json();
    let id = device["device"].as_str().unwrap();
    desk.roster(&["admin", "device", "revoke", id]).exits(0);
    laptop.roster(&["sync"]);
    assert_contains!(enrol().exits(3).stderr, "cannot enrol again");
    desk.roster(&["admin", "device", "readmit", id]).exits(0);
    assert_eq!(enrol().exits(0).json()["servers"], json!(["files"]));
}

#[test]
fn a_wrong_issuer_audience_algorithm_key_time_or_nonce_is_refused() {
    let mut company = Company::start(json!({"ada": ["it"]}), "");
    let laptop = company.laptop();
    for (spoil, complaint) in [
        (
            json!({"claims": {"iss": "https://other.example.com"}}),
            "another issuer",
        ),
        (
            json!({"claims": {"aud": "another-app"}}),
            "another audience",
        ),
        (
            json!({"claims": {"aud": ["roster", "another-app"]}}),
            "another audience",
        ),
        (json!({"alg": "none"}), "public-key algorithm"),
        (json!({"alg": "HS256"}), "public-key algorithm"),
        (json!({"alg": "RS512"}), "for that algorithm"),
        (json!({"foreignKey": true}), "not signed by any key"),
        (json!({"claims": {"exp": 1_000}}), "has expired"),
        (json!({"claims": {"nonce": "stolen"}}), "nonce"),
        (json!({"claims": {"sub": "bo"}}), "someone else"),
    ] {
        company.provider.set(json!({"spoil": spoil}));
        for command in ["admin login", "enroll"] {
            assert_contains!(
                company.run(&laptop, "ada", command).exits(3).stderr,
                complaint
            );
        }
    }
    assert!(!laptop.state("admin.json").exists() && !laptop.state("device.json").exists());
    // Signing afresh is not what was refused.
    company.provider.set(json!({"spoil": {}}));
    company.run(&laptop, "ada", "admin login").exits(0);
}

#[test]
fn a_provider_that_names_another_issuer_is_not_used() {
    let provider = Provider::start();
    let issuer = format!("{}/", provider.issuer);
    let org = Org::builder()
        .flags(["--oidc-issuer", &issuer, "--oidc-client-id", "roster"])
        .start();
    let refused = org
        .admin_desk()
        .roster(&["admin", "login", "--sso"])
        .exits(1);
    assert_contains!(refused.stderr, "cannot use its identity provider");
    org.registry.wait_for_log("it names itself", 0);
}

#[test]
fn a_rotated_key_is_fetched_without_a_restart() {
    let mut company = Company::start(json!({"ada": ["it"]}), "");
    company
        .run(&company.laptop(), "ada", "admin login")
        .exits(0);
    company.provider.set(json!({"key": 1}));
    company
        .run(&company.laptop(), "ada", "admin login")
        .exits(0);
}

#[test]
fn a_mover_and_then_a_leaver_lose_access_in_a_running_host() {
    let postgres = Postgres::start();
    let flags = format!("--oidc-recheck 1s --database-url {}", postgres.url());
    let mut company = Company::start(json!({"ada": ["web", "it"]}), &flags);
    // The provider ends a sign-in whose refresh token is used twice, so the two must take turns.
    let _replica = company.org.replica();
    let laptop = company.laptop();
    company.run(&laptop, "ada", "enroll").exits(0);
    company.run(&laptop, "ada", "admin login").exits(0);
    let mut create = laptop.roster_command(&["admin", "token", "create", "ci", "--role", "admin"]);
    let token = String::from_utf8(create.output().unwrap().stdout).unwrap();
    let ci = laptop.with_variable("ROSTER_TOKEN", token);
    ci.roster(&["admin", "invite"]).exits(0);
    let host = laptop.connect("files");
    stub::assert_serves(&host);

    company.provider.set(json!({"people": {"ada": ["sec"]}}));
    host.wait_for_tools(&[]);
    for desk in [&laptop, &ci] {
        assert_contains!(
            desk.roster(&["admin", "invite"]).exits(1).stderr,
            "needs the role admin"
        );
    }
    company.provider.set(json!({"people": {"ada": ["web"]}}));
    host.wait_for_tools(&stub::TOOLS);

    company.provider.set(json!({"people": {}}));
    host.wait_for_tools(&[]);
    assert_contains!(
        laptop.roster(&["explain", "files"]).exits(3).stderr,
        "revoked"
    );
    for desk in [&laptop, &ci] {
        assert_contains!(
            desk.roster(&["admin", "token", "list"]).exits(1).stderr,
            "was revoked"
        );
    }
    let audit = company.org.admin.get("/v1/audit").to_string();
    assert_contains!(audit, "person.leave");

    company.provider.set(json!({"people": {"ada": ["web"]}}));
    company.run(&laptop, "ada", "enroll").exits(0);
    host.wait_for_tools(&stub::TOOLS);
}

#[test]
fn an_approval_stops_counting_when_its_person_loses_the_role() {
    let people = json!({"ada": ["sec", "web"], "bo": ["sec"]});
    let mut company = Company::start(people, "--oidc-recheck 1s");
    let admin = &company.org.admin;
    let mut policy = admin.get("/v1/policy");
    policy["settings"] = json!({"approvals": 2});
    admin.publish(policy);
    let desk = company.org.admin_desk();
    desk.roster(&["admin", "invite", "--group", "web"]).exits(3);

    let (ada, bo) = (company.laptop(), company.laptop());
    let approve = ["admin", "proposal", "approve", "1", "--yes"];
    company.run(&ada, "ada", "enroll").exits(0);
    company.run(&ada, "ada", "admin login").exits(0);
    ada.roster(&approve).exits(0);
    let host = ada.connect("files");
    stub::assert_serves(&host);
    (company.provider).set(json!({"people": {"ada": [], "bo": ["sec"]}}));
    host.wait_for_tools(&[]);

    company.run(&bo, "bo", "admin login").exits(0);
    bo.roster(&approve).exits(0);
    let proposal = company.org.admin.get("/v1/proposals/1");
    assert_eq!(proposal["status"], "pending");
    assert_eq!(proposal["approved_by"], json!(["bo@example.com"]));
}

#[test]
fn a_provider_that_fails_revokes_nobody_and_its_word_runs_out() {
    let mut company = Company::start(json!({"ada": ["web"]}), "--oidc-recheck 1s --oidc-grace 5s");
    let laptop = company.laptop();
    company.run(&laptop, "ada", "enroll").exits(0);
    let status =
        |company: &Company| company.org.admin.get("/v1/devices")["items"][0]["status"].take();

    (company.provider).set(json!({"failure": {"status": 401, "error": "invalid_client"}}));
    company.org.registry.wait_for_log("invalid_client", 0);
    (company.provider).set(json!({"failure": {"status": 503, "error": "invalid_grant"}}));
    for nth in (0..).take_while(|_| status(&company) == "active") {
        company.org.registry.wait_for_log("did not vouch", nth);
    }
    assert_eq!(status(&company), "unconfirmed");
    let said = laptop.roster(&["sync"]).exits(1).stderr;
    assert_contains!(
        said,
        "gives this machine no lease: the identity provider has not vouched"
    );

    let host = laptop.connect("files");
    stub::assert_serves(&host);
    company
        .provider
        .set(json!({"failure": null, "people": {"ada": []}}));
    host.wait_for_tools(&[]);
    assert_eq!(status(&company), "active");
}
