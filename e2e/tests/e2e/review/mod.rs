//! Reports from real shims, hooks and watchers, and the review's answers from them.

mod analysis;
mod reporting;
mod scenario;

use mcp_roster_e2e::{Crowd, DAY, Org, assert_contains, stub};
use serde_json::{Value, json};

use scenario::{HOSTILE, Scenario};

/// One test, since the scenario is slow to play.
#[test]
fn each_query_gives_the_exact_answer_about_three_machines() {
    let scenario = Scenario::play();
    who(&scenario);
    shadow(&scenario);
    unused(&scenario);
    hostile_text(&scenario);
    analysis::check(&scenario);
    drift(&scenario);
}

fn who(scenario: &Scenario) {
    let (day, columns) = (
        &scenario.first_day,
        "user may_use did_use versions calls refused variables",
    );
    let answer = scenario.ask("who --server tracker");
    assert_eq!(
        rows(&answer, columns),
        json!([
            ["ada", true, true, ["1.0.0"], 2, 0, ["TRACKER_TOKEN"]],
            ["cy", true, true, ["2.0.0"], 1, 0, ["TRACKER_TOKEN"]],
        ])
    );
    assert_eq!(
        answer["summary"],
        "2 people may use tracker; 2 did, on 2 machines. Variables given: TRACKER_TOKEN."
    );
    assert!(
        answer["rows"][0]["last_used"]
            .as_str()
            .unwrap()
            .starts_with(day)
    );
    assert_eq!(
        rows(
            &scenario.ask("who --server files --tool describe"),
            "user may_use calls refused"
        ),
        json!([["ada", true, 1, 0], ["bo", false, 0, 1], ["cy", true, 0, 0]])
    );

    let then = scenario.ask(&format!("who --package roster-test-stub --at {day}"));
    assert_eq!(then["revision"], 1);
    assert_eq!(
        rows(&then, columns),
        json!([["ada", true, true, ["1.0.0"], 2, 0, ["TRACKER_TOKEN"]]])
    );
    assert_eq!(
        rows(
            &scenario.ask("who --package roster-test-stub@<2"),
            "user may_use found"
        ),
        json!([["ada", false, ["npm roster-test-stub 1.0.0"]]])
    );
    let contractors = |when: &str| {
        rows(
            &scenario.ask(&format!("who --server files --group contractors {when}")),
            "user did_use launches calls",
        )
    };
    assert_eq!(
        contractors(&format!("--at {day}")),
        json!([["bo", true, 1, 1], ["cy", true, 1, 0]])
    );
    assert_eq!(
        contractors("--since 1d --user bo"),
        json!([["bo", false, 0, 0]])
    );
    assert_eq!(
        rows(&scenario.ask("who"), "server people_who_may people_who_did"),
        json!([["files", 3, 3], ["tracker", 2, 2]])
    );
}

fn shadow(scenario: &Scenario) {
    let answer = scenario.ask("shadow");
    assert_eq!(
        rows(
            &answer,
            "verdict kind identifier version name how user host file until"
        ),
        json!([[
            "unapproved",
            "npm",
            "stray-mcp",
            "1.2.3",
            HOSTILE,
            "configured",
            "bo",
            "cursor",
            "~/.cursor/mcp.json",
            null
        ]])
    );
    assert!(
        answer["rows"][0]["since"]
            .as_str()
            .unwrap()
            .starts_with(&scenario.first_day)
    );
    assert_eq!(scenario.ask("shadow --profile platform")["rows"], json!([]));
    assert_eq!(scenario.ask("shadow --at 3d")["rows"], json!([]));
    scenario
        .desk
        .roster(&["review", "shadow", "--check"])
        .exits(3);
}

fn unused(scenario: &Scenario) {
    let columns = "granted_by server whole_grant unused_tools people";
    assert_eq!(
        rows(&scenario.ask("unused"), columns),
        json!([
            ["profile platform", "files", false, ["echo", "misbehave"], 2],
            ["profile platform", "tracker", false, ["misbehave"], 2],
        ])
    );
    assert_eq!(
        rows(
            &scenario.ask(&format!("unused --at {}", scenario.first_day)),
            columns
        ),
        json!([
            ["profile everyone", "legacy", true, ["echo"], 3],
            ["profile platform", "files", false, ["echo", "misbehave"], 1],
            [
                "profile platform",
                "tracker",
                false,
                ["describe", "misbehave"],
                1
            ],
        ])
    );
}

fn hostile_text(scenario: &Scenario) {
    let shown = |flag| {
        scenario
            .desk
            .roster(&["review", "shadow", flag])
            .exits(0)
            .stdout
    };
    assert_contains!(shown("--wide"), r"  =cmd()\u{1b}[2J<script>  ");
    assert_contains!(shown("--csv"), r",'=cmd()\u{1b}[2J<script>,");
    assert_eq!(
        shown("--csv"),
        scenario.org.admin.fetch("/v1/review/shadow?format=csv")
    );
    let log = scenario.bo.roster(&["log", "--json"]).exits(0).stdout;
    assert_contains!(log, "stray-mcp");
    assert!(!log.contains("hidden-value"), "{log}");
}

/// It moves the clock, so it comes last.
fn drift(scenario: &Scenario) {
    let columns = "user problems revision lacks_revocation";
    let answer = scenario.ask("drift");
    assert_eq!(rows(&answer, columns), json!([["bo", ["behind"], 1, true]]));
    assert_contains!(
        answer["summary"].as_str().unwrap(),
        "1 of 3 machines (1 behind). The last revocation (revision 3, which removed legacy) has not reached 1 machine"
    );
    assert_eq!(
        scenario.ask(&format!("drift --at {}", scenario.first_day))["totals"]["in_step"],
        3
    );

    scenario.org.clock().advance(8 * DAY);
    scenario.bo.roster(&["sync"]).exits(0);
    let answer = scenario.ask("drift");
    assert_eq!(
        rows(&answer, columns),
        json!([["ada", ["silent"], 3, false], ["cy", ["silent"], 3, false]])
    );
    assert_eq!(answer["totals"]["revocation_reached_all"], true);
}

#[test]
fn two_months_of_a_crowd_add_up_to_what_it_sent() {
    let crowd = Crowd::enrol(Org::builder(), 70, 8);
    assert!(crowd.report_history(100) > 70 * 100);
    assert_eq!(crowd.report_calls(70, 4), 70 * 4);
    let ask = |query: &str| crowd.org.admin.get(&format!("/v1/review/{query}"));
    let totals = |query: &str| ask(query)["totals"].take();
    for (query, calls) in [
        ("who?package=common", 70 * 104),
        ("who?device=laptop-3", 434),
    ] {
        let totals = totals(query);
        assert_eq!(
            totals["calls"].as_u64().unwrap() + totals["refused"].as_u64().unwrap(),
            calls,
            "{query}"
        );
    }
    // A short page is picked from the ledgers' briefs, and an unlimited one from all that they hold.
    for query in [
        "package=common",
        "package=rare",
        "package=rare&since=20d",
        "server=server-0",
    ] {
        let mut page = ask(&format!("who?{query}&limit=10"));
        let (now, _) = page["next_cursor"]
            .as_str()
            .unwrap()
            .split_once('.')
            .unwrap();
        let whole = ask(&format!("who?{query}&cursor={now}.0&limit={}", usize::MAX));
        let mut rows = Vec::new();
        loop {
            assert_eq!(page["totals"], whole["totals"], "{query}");
            rows.append(page["rows"].as_array_mut().unwrap());
            let Some(cursor) = page["next_cursor"].as_str() else {
                break;
            };
            page = ask(&format!("who?{query}&limit=10&cursor={cursor}"));
        }
        assert_eq!(json!(rows), whole["rows"], "{query}");
        let calls = rows.iter().map(|row| row["calls"].as_u64().unwrap());
        assert_eq!(whole["totals"]["calls"], calls.sum::<u64>(), "{query}");
    }
    assert_eq!(totals("shadow")["machines"], 70);
    assert_eq!(totals("drift")["in_step"], 70);
    crowd.block("rare");
    assert_eq!(totals("drift")["behind"], 70);
}

#[test]
fn a_check_that_could_find_nothing_does_not_pass() {
    let org = Org::allowing("files", stub::entry(&[]));
    let desk = org.admin_desk();
    desk.roster(&["review", "drift", "--check"]).exits(0);
    let misspelt = ["review", "drift", "--group", "plaform", "--check"];
    desk.roster(&misspelt[..4]).exits(0);
    assert_contains!(desk.roster(&misspelt).exits(2).stderr, "`--group`");
    desk.roster(&["review", "budget", "--check"]).exits(2);
    let help = desk.roster(&["review", "drift", "--help"]).exits(0).stdout;
    assert!(
        help.contains("--group") && !help.contains("--package"),
        "{help}"
    );
}

/// The values of these columns, row by row.
fn rows(answer: &Value, columns: &str) -> Value {
    let cells = |row: &Value| {
        Value::from_iter(
            columns
                .split(' ')
                .map(|name| row.get(name).expect(name).clone()),
        )
    };
    answer["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(cells)
        .collect()
}
