//! What the scenario's policy amounts to: its reach, trifecta, budget and history, a plan, and the report.

use std::fs;

use mcp_roster_e2e::assert_contains;
use serde_json::json;

use super::{rows, scenario::Scenario};

pub fn check(scenario: &Scenario) {
    reach(scenario);
    trifecta(scenario);
    budget(scenario);
    history(scenario);
    blast_radius(scenario);
    report(scenario);
}

fn reach(scenario: &Scenario) {
    let columns = "status service server access who";
    let stray = json!(["observed", "unknown", "stray-mcp", "unknown", ["bo"]]);
    let files = json!(["approved", "unknown", "files", "read", ["ada", "bo", "cy"]]);
    assert_eq!(
        rows(&scenario.ask("reach"), columns),
        json!([
            [
                "approved",
                "tracker.example.com",
                "tracker",
                "read",
                ["ada", "cy"]
            ],
            files,
            stray
        ])
    );
    assert_eq!(
        rows(
            &scenario.ask(&format!("reach --at {}", scenario.first_day)),
            columns
        ),
        json!([
            [
                "approved",
                "tracker.example.com",
                "tracker",
                "read",
                ["ada"]
            ],
            files,
            ["approved", "unknown", "legacy", "read", ["ada", "bo", "cy"]],
            stray,
        ])
    );
    assert_eq!(
        scenario
            .desk
            .roster(&["review", "reach", "--user", "cy", "--csv"])
            .exits(0)
            .stdout,
        "status,service,server,access,people,machines,who,profiles\n\
         approved,tracker.example.com,tracker,read,1,1,cy,platform\n\
         approved,unknown,files,read,1,1,cy,\"everyone, platform\"\n"
    );
}

fn trifecta(scenario: &Scenario) {
    let columns = "who private_data untrusted_content outbound remove";
    let of = |who| json!([[who, ["files"], ["tracker"], ["tracker"], ["tracker"]]]);
    assert_eq!(
        rows(&scenario.ask("trifecta"), columns),
        of(json!(["ada", "cy"]))
    );
    let then = scenario.ask(&format!("trifecta --at {}", scenario.first_day));
    assert_eq!(rows(&then, columns), of(json!(["ada"])));
    for (user, status) in [("bo", 0), ("cy", 3)] {
        scenario
            .desk
            .roster(&["review", "trifecta", "--check", "--user", user])
            .exits(status);
    }
}

/// The counts are those of another implementation of the tokenizer.
fn budget(scenario: &Scenario) {
    assert_eq!(
        rows(
            &scenario.ask("budget --by tool"),
            "profile profile_tokens server tool tokens"
        ),
        json!([
            ["platform", 41, "files", "misbehave", 15],
            ["platform", 41, "files", "describe", 13],
            ["platform", 41, "files", "echo", 13],
            ["platform", 41, "tracker", null, null],
            ["everyone", 13, "files", "echo", 13],
        ])
    );
    let then = scenario.ask(&format!("budget --user cy --at {}", scenario.first_day));
    assert_eq!(
        rows(&then, "profile server tokens"),
        json!([["everyone", "files", 13], ["everyone", "legacy", null]])
    );
    let limited = |flag, limit| scenario.desk.roster(&["review", "budget", flag, limit]);
    limited("--max-tokens", "41").exits(0);
    assert_contains!(
        limited("--limit", "40").exits(3).stdout,
        "Over the limit of 40: platform."
    );
}

fn history(scenario: &Scenario) {
    let (columns, tools) = (
        "revision for event what",
        "tools describe (read), echo (read), misbehave (read)",
    );
    assert_eq!(
        rows(&scenario.ask("history --server tracker"), columns),
        json!([
            [3, "all", "in force", "npm roster-test-stub 2.0.0"],
            [3, "all", "in force", tools],
            [3, "profile platform", "in force", "grant all"],
            [2, "all", "changed", "version 1.0.0 -> 2.0.0"],
            [1, "all", "added", "npm roster-test-stub 1.0.0"],
            [1, "all", "added", tools],
            [1, "profile platform", "added", "grant all"],
        ])
    );
    let then = scenario.ask(&format!(
        "history --server tracker --at {}",
        scenario.first_day
    ));
    assert_eq!(
        rows(&then, columns)[0],
        json!([1, "all", "in force", "npm roster-test-stub 1.0.0"])
    );
    assert_eq!(
        rows(
            &scenario.ask("history --since 1d --user bo"),
            "revision server for event"
        ),
        json!([
            [3, "legacy", "all", "removed"],
            [3, "legacy", "profile everyone", "removed"]
        ])
    );
}

fn blast_radius(scenario: &Scenario) {
    let mut policy = scenario.org.admin.get("/v1/policy");
    policy["profiles"]["everyone"]["servers"]["tracker"] = json!(["describe"]);
    policy["profiles"]["platform"]["servers"]["tracker"] = json!(["describe"]);
    scenario.desk.write("next.json", policy.to_string());
    assert_contains!(
        scenario
            .desk
            .roster(&["policy", "plan", "next.json"])
            .exits(0)
            .stdout,
        &format!(
            "blast radius
    It touches 3 people on 3 of 3 machines: ada, bo, cy.
    They lose 1 tool that they used in the last 30 days:
      tracker/echo: 2 calls by 1 person, last on {}
    It completes a trifecta for 1 person (profile everyone):
      private data from files; untrusted content from tracker; outbound reach through tracker
      removing tracker would break it
",
            scenario.first_day
        )
    );
}

fn report(scenario: &Scenario) {
    let desk = &scenario.desk;
    desk.roster(&["review", "report", "--output", "review.html"])
        .exits(0);
    let page = fs::read_to_string(desk.home().join("review.html")).unwrap();
    assert_contains!(page, "<dd>Revision 3</dd>");
    assert_contains!(page, r"=cmd()\u{1b}[2J&lt;script&gt;");
    let command = page
        .split("<pre>roster ")
        .nth(1)
        .unwrap()
        .split('<')
        .next()
        .unwrap();
    desk.roster(&Vec::from_iter(command.split(' '))).exits(0);
    let then = desk.roster(&["review", "report", "--at", &scenario.first_day]);
    assert_contains!(then.exits(0).stdout, "<dd>Revision 1</dd>");
}
