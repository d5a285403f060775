//! Input past a stated limit is refused with little memory and little work.
//!
//! The system holds each process to its caps. That on work counts processor time, so a busy machine changes nothing.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use mcp_roster_e2e::{HANDSHAKE, Laptop, Org, Process, assert_contains, stub, tools};
use mcp_roster_policy::limits;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

const MEMORY: u64 = 512 << 20;
/// For a build without optimisation.
const SECONDS: u64 = 30;
/// More than fits under the cap.
const HUGE: u64 = 2 * MEMORY;

#[test]
fn a_policy_or_lock_file_past_any_limit_is_refused() {
    let laptop = Laptop::unenrolled();
    sparse(&laptop, "huge.yaml");
    assert_refuses(&laptop, &["policy", "check", "huge.yaml"], "128 MiB");
    for (syntax, text, limit) in oversized_policies() {
        let name = format!("roster.{syntax}");
        laptop.write(&name, text);
        assert_refuses(&laptop, &["policy", "check", &name], limit);
    }

    let check = ["policy", "lock", "--check", "roster.yaml"];
    laptop.write("roster.yaml", "servers: {}");
    laptop.write("roster.lock", format!("{{\"servers\": {}", deep()));
    assert_refuses(&laptop, &check, "nest");
    sparse(&laptop, "roster.lock");
    assert_refuses(&laptop, &check, "128 MiB");
}

#[test]
fn a_hosts_file_past_any_limit_is_refused() {
    let laptop = Laptop::unenrolled();
    sparse(&laptop, "huge.json");
    assert_refuses(&laptop, &["scan", "huge.json"], "64 MiB");
    for (name, text, cause) in [
        ("deep.json", deep(), "limit of 128"),
        ("deep.yaml", deep(), "limit of 128"),
        ("deep.toml", format!("a = {}", deep()), "recurs"),
        ("dotted.toml", "a.".repeat(100_000) + "a = 1", "recurs"),
    ] {
        laptop.write(name, text);
        assert_refuses(&laptop, &["scan", name], cause);
    }
}

#[test]
fn a_hook_denies_a_message_past_any_limit() {
    let laptop = Laptop::unenrolled();
    sparse(&laptop, "huge");
    laptop.write("deep", format!("{{\"tool_input\": {}", deep()));
    for (name, cause) in [("huge", "64 MiB"), ("deep", "nests too deeply")] {
        let command = capped(&laptop, &format!("hook claude-code pre-tool <{name}"));
        let answer = Process::spawn(command).finish();
        let said = answer.stdout + &answer.stderr;
        assert!(
            answer.code == Some(2) || said.contains("\"deny\""),
            "{said}"
        );
        assert_contains!(said, cause);
    }
}

#[test]
fn a_shim_refuses_a_message_past_any_limit_and_serves_the_next() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    let shim = Process::spawn(capped(&laptop, "run files"));
    let host = laptop.host(shim, HANDSHAKE).greeted();

    host.write_bytes(br#"{"jsonrpc":"2.0","id":101,"method":"tools/call"}"#);
    let mebibyte = vec![b'x'; 1 << 20];
    (0..HUGE >> 20).for_each(|_| host.write_bytes(&mebibyte));
    host.write_bytes(b"\n");
    assert_contains!(host.answer(101).unwrap_err().message, "64 MiB");

    let start = r#"{"jsonrpc":"2.0","id":102,"method":"tools/call","params":{"name":"forbidden","arguments":{"a":"#;
    host.write_bytes(format!("{start}{}{}}}}}}}\n", deep(), deep().replace('[', "]")).as_bytes());
    host.answer(102).unwrap_err();
    stub::assert_serves(&host);
    assert_eq!(stub::calls(&laptop), ["echo"]);
}

#[test]
fn the_registry_refuses_a_request_past_any_limit_and_serves_the_next() {
    let org = Org::builder().flags(["--plain-http"]).start();
    let registry = Pid::from_raw(org.registry.handle().pid as i32);
    // That cap counts addresses, which its allocator reserves by the GiB. What it really used is checked below.
    for (resource, most) in [(Resource::Data, 8 * MEMORY), (Resource::Cpu, SECONDS)] {
        let (current, maximum) = (Some(most), Some(most));
        prlimit(registry, resource, Rlimit { current, maximum }).unwrap();
    }
    let send = |route: &str, syntax: &str, piece: &str, times: u64| {
        let mut stream = TcpStream::connect(org.admin.url.replace("http://", "")).unwrap();
        let head = format!(
            "{route} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\ncontent-type: application/{syntax}\r\n\
             transfer-encoding: chunked\r\nconnection: close\r\n\r\n",
            org.admin.token()
        );
        let chunk = format!("{:x}\r\n{piece}\r\n", piece.len());
        let body = (0..times).map(|_| chunk.as_str());
        // It may stop reading once it has answered.
        let _ = ([head.as_str()].into_iter().chain(body).chain(["0\r\n\r\n"]))
            .try_for_each(|part| stream.write_all(part.as_bytes()));
        let mut answer = String::new();
        let _ = stream.read_to_string(&mut answer);
        answer
    };

    let (policy, mebibyte) = ("PUT /v1/policy", " ".repeat(1 << 20));
    assert_contains!(send(policy, "json", &mebibyte, 129), "128 MiB");
    assert_contains!(send("POST /v1/blocks", "json", &mebibyte, 2), "1 MiB");
    for (syntax, text, limit) in oversized_policies() {
        assert_contains!(send(policy, syntax, &text, 1), limit);
    }
    assert_eq!(
        org.admin
            .publish(json!({"servers": {"a": stub::entry(&[])}})),
        1
    );
    let status = fs::read_to_string(format!("/proc/{}/status", org.registry.handle().pid)).unwrap();
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next();
    let kibibytes: u64 = peak.unwrap().parse().unwrap();
    assert!(kibibytes << 10 < 2 * MEMORY, "it used {kibibytes} KiB");
}

/// Each with its syntax, and what its refusal says.
fn oversized_policies() -> Vec<(&'static str, String, &'static str)> {
    let past = |start: &str, limit: usize, line: fn(usize) -> String| {
        start.to_owned() + &String::from_iter((0..=limit).map(line))
    };
    let server = "servers:\n a:\n  connector: a\n  tools:\n";
    let servers = past("servers:\n", limits::SERVERS, |n| {
        format!(" s{n}: {{connector: a, tools: {{a: read}}}}\n")
    });
    let tools = past(server, limits::TOOLS, |n| format!("   t{n}: read\n"));
    let profiles = past("servers: {}\nprofiles:\n", limits::PROFILES, |n| {
        format!(" p{n}: {{}}\n")
    });
    let guards = past("servers: {}\nguards:\n", limits::GUARDS, |n| {
        format!("- {{name: g{n}, actions: [shell], matches: a, decision: deny}}\n")
    });
    let commands = past("servers: {}\ncommands:\n", 1_000, |n| {
        format!(" c{n}: {{prompt: a}}\n")
    });
    let aliases = past("a0: &a0 [x]\n", 40, |n| {
        format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1)
    });
    let long = "a".repeat(17 << 10);
    let text = format!("{server}   t: read\n  description: {long}\n");
    let values = "[".to_owned() + &"0,".repeat(limits::VALUES);
    vec![
        ("yaml", servers, "10001 servers"),
        ("yaml", tools, "2001 tools"),
        ("yaml", profiles, "1001 profiles"),
        ("yaml", guards, "1001 guards"),
        ("yaml", commands, "1001 commands"),
        ("yaml", text, "16 KiB"),
        ("yaml", aliases, "4000000 values"),
        ("json", values, "4000000 values"),
        ("yaml", deep(), "limit of 128"),
        ("json", deep(), "limit of 128"),
    ]
}

fn deep() -> String {
    "[".repeat(100_000)
}

/// A file of [`HUGE`] bytes that takes no room.
fn sparse(laptop: &Laptop, name: &str) {
    let file = File::create(laptop.home().join(name)).unwrap();
    file.set_len(HUGE).unwrap();
}

#[track_caller]
fn assert_refuses(laptop: &Laptop, args: &[&str], cause: &str) {
    let run = Process::spawn(capped(laptop, &args.join(" "))).finish();
    assert!(matches!(run.code, Some(1..=3)), "{args:?}: {run:?}");
    assert_contains!(
        (run.stdout + &run.stderr).to_lowercase(),
        cause.to_lowercase()
    );
}

/// `roster LINE` in a shell.
fn capped(laptop: &Laptop, line: &str) -> Command {
    let mut command = laptop.command("sh");
    let script = format!("exec prlimit --data={MEMORY} --cpu={SECONDS} \"$0\" {line}");
    command.args(["-c", &script]).arg(tools::roster());
    command
}
