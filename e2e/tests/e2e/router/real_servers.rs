//! Published servers and the official Inspector. `--nocapture` prints the figures.

use std::fs;

use mcp_roster_e2e::{Host, Org, Process, assert_contains, real, tools};
use serde_json::{Value, json};

use super::{discoverer, router, unlocked};

#[test]
fn discovery_of_six_real_servers_is_small_and_finds_the_right_tool() {
    let org = Org::start();
    let policy = tools::fixture("six_servers.yaml");
    let apply = ["policy", "apply", policy.to_str().unwrap(), "--yes"];
    org.admin_desk().roster(&apply).exits(0);
    let laptop = org.laptop();
    // One at a time, so that no wait covers six installs.
    for tool in [
        "browser/browser_click",
        "everything/echo",
        "files/read_file",
        "git/git_log",
        "memory/read_graph",
        "time/convert_time",
    ] {
        laptop.roster(&["tools", "show", tool]).exits(0);
    }
    let listing = router(&laptop);
    let granted = listing.tools().len();
    assert!(granted >= 60, "{granted}");

    let tokenizer = tiktoken_rs::o200k_base().unwrap();
    let tokens = |host: &Host| {
        let listed = host.request("tools/list", json!({})).unwrap();
        let loaded =
            listed.to_string() + host.greeting["instructions"].as_str().unwrap_or_default();
        tokenizer.encode_ordinary(&loaded).len()
    };
    let host = discoverer(&laptop);
    let (whole, small) = (tokens(&listing), tokens(&host));
    println!("{granted} tools: {whole} tokens listed, {small} with --discover (o200k_base)");
    assert_eq!(host.tools(), ["call", "describe", "search"]);
    assert!(small < 400, "{small}");

    let found = hits(&host, "tasks.tsv");
    assert!(found >= 27, "{found}");
    let found = hits(&host, "more_tasks.tsv");
    assert!(found >= 24, "{found}");
}

/// For how many of the 30 tasks in `file` a right tool is among the first three found.
fn hits(host: &Host, file: &str) -> usize {
    let tasks = fs::read_to_string(tools::fixture(file)).unwrap();
    let tasks = Vec::from_iter(tasks.lines().filter_map(|line| line.split_once('\t')));
    assert_eq!(tasks.len(), 30);
    let misses = tasks.iter().filter_map(|(task, right)| {
        let found = host.call("search", json!({"query": task, "limit": 3}));
        let found = found.unwrap();
        let top = Vec::from_iter(found.lines().filter_map(|line| line.split(':').next()));
        (!right.split(' ').any(|tool| top.contains(&tool))).then(|| format!("{task}: {top:?}"))
    });
    let misses = Vec::from_iter(misses);
    let hits = tasks.len() - misses.len();
    println!("{file}: {hits} of 30 in the top three; missed: {misses:#?}");
    hits
}

#[test]
fn the_inspector_lists_and_calls_tools_and_gets_a_prompt_through_the_router() {
    let triage = json!({"arguments": ["issue"], "prompt": "Triage bug {issue}."});
    let servers = json!({"everything": real::everything("2.4.1")});
    let (_org, laptop) = unlocked(json!({"servers": servers, "commands": {"triage": triage}}));
    laptop
        .roster(&["tools", "show", "everything/echo"])
        .exits(0);
    let inspect = |era: &str, request: &str| -> Value {
        let mut node = laptop.command("node");
        node.arg(tools::inspector())
            .arg("--cli")
            .arg(tools::roster());
        node.args(["router", "--protocol-era", era, "--method"])
            .args(request.split(' '));
        Process::spawn(node).finish().exits(0).json()
    };
    let listed = inspect("legacy", "tools/list");
    assert_eq!(listed["tools"].as_array().unwrap().len(), 1);
    assert_eq!(listed["tools"][0]["name"], "everything__echo");
    for era in ["legacy", "modern"] {
        let called = inspect(
            era,
            "tools/call --tool-name everything__echo --tool-arg message=hi",
        );
        assert_contains!(called.to_string(), "Echo: hi");
    }
    let prompt = inspect(
        "modern",
        "prompts/get --prompt-name triage --prompt-args issue=seven",
    );
    assert_eq!(
        prompt["messages"][0]["content"]["text"],
        "Triage bug seven."
    );
}
