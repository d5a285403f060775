//! `roster admin`: signing in, inviting and rolling back.

use mcp_roster_e2e::{Laptop, Org, assert_contains, stub};
use serde_json::json;

#[test]
fn login_is_saved_for_the_other_commands_and_the_invite_fixes_user_and_groups() {
    let org = Org::start();
    let desk = Laptop::unenrolled();
    assert_contains!(
        desk.roster(&["admin", "invite"]).exits(2).stderr,
        "roster admin login"
    );
    let ca = org.admin.ca_file.as_ref().unwrap().to_str().unwrap();
    let login = ["admin", "login", &org.admin.url, "--ca", ca, "--json"];
    let signed_in = desk.roster_with_input(&login, org.admin.token()).exits(0);
    assert_eq!(signed_in.json(), json!({"registry": org.admin.url}));

    let invite = [
        "admin",
        "invite",
        "--user",
        "ada",
        "--group",
        "platform,sre",
        "--uses",
        "2",
    ];
    let invite = desk.roster(&invite).exits(0).stdout;
    for _ in 0..2 {
        let device = Laptop::unenrolled()
            .roster(&["enroll", &invite, "--json"])
            .exits(0)
            .json();
        assert_eq!(
            (&device["user"], &device["groups"]),
            (&json!("ada"), &json!(["platform", "sre"]))
        );
    }
    Laptop::unenrolled().roster(&["enroll", &invite]).exits(1);

    let data = desk.roster(&["admin", "invite", "--json"]).exits(0).json();
    Laptop::unenrolled()
        .roster(&["enroll", data["invite"].as_str().unwrap()])
        .exits(0);
}

#[test]
fn failed_login_says_why_and_saves_nothing() {
    let (org, other) = (Org::start(), Org::start());
    let desk = Laptop::unenrolled();
    let login = |tokens: &Org, ca: Option<&Org>| {
        let token = tokens.admin.token_file.to_str().unwrap();
        let mut args = vec!["admin", "login", &org.admin.url, "--token-file", token];
        if let Some(ca) = ca {
            args.extend(["--ca", ca.admin.ca_file.as_ref().unwrap().to_str().unwrap()]);
        }
        desk.roster(&args)
    };
    assert_contains!(login(&org, None).exits(1).stderr, "--ca");
    assert_contains!(login(&org, Some(&other)).exits(1).stderr, "certificate");
    assert_contains!(
        login(&other, Some(&org)).exits(1).stderr,
        "sign in with an admin token"
    );
    assert!(!desk.state("admin.json").exists());

    login(&org, Some(&org)).exits(0);
    let elsewhere = desk.with_variable("ROSTER_URL", &other.admin.url);
    assert_contains!(
        elsewhere.roster(&["admin", "invite"]).exits(2).stderr,
        "no token for this registry"
    );
}

#[test]
fn rollback_publishes_an_earlier_policy_as_a_new_revision() {
    let org = Org::allowing("files", stub::entry(&["--first"]));
    let desk = org.admin_desk();
    assert_contains!(
        desk.roster(&["admin", "rollback"]).exits(2).stderr,
        "no earlier revision"
    );
    let host = org.laptop().connect("files");
    host.next_server();
    org.admin.allow("files", stub::entry(&["--second"]));
    host.next_server();

    let rolled = desk
        .roster(&["admin", "rollback", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        (&rolled["revision"], &rolled["changed"]),
        (&json!(3), &json!(true))
    );
    host.next_server();
    assert_eq!(stub::describe(&host)["args"], json!(["--first"]));

    assert_contains!(
        desk.roster(&["admin", "rollback", "1"]).exits(0).stdout,
        "Nothing changed"
    );
    assert_contains!(
        desk.roster(&["admin", "rollback", "2"]).exits(0).stdout,
        "Published revision 4"
    );
    desk.roster(&["admin", "rollback", "99"]).exits(2);
}
