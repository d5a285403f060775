//! Unchanged syncs and policy downloads, beside nginx answering the same requests from a file.

use std::{env, fs, net::TcpListener, path::Path, process::Command};

use mcp_roster_e2e::{Org, Process};
use tempfile::TempDir;

use crate::{
    line::{self, Exchange},
    rig::{self, Core, cpu_seconds},
    table::{Target, heading, interleaved},
};

const DEVICES: usize = 1_000;
const SERVERS: usize = 1_000;
const ROUNDS: usize = 5;
/// More than any answer's headers.
const HEAD_BYTES: f64 = 400.0;

/// Each device's request in turn. It ends with the counts of requests, bytes and failures.
const SCRIPT: &str = r#"
local requests, turn = {}, 0
function init(args)
  for line in io.lines(args[1]) do
    local path, token = line:match("(%S+) (%S+)")
    local headers = {Authorization = "Bearer " .. token, ["Accept-Encoding"] = "gzip", ["If-None-Match"] = args[2]}
    requests[#requests + 1] = wrk.format("GET", path, headers)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(run)
  local it = run.errors
  io.write(string.format("%d %d %d\n", run.requests, run.bytes, it.connect + it.read + it.write + it.status))
end
"#;

pub fn run() {
    let mut org = Org::start();
    org.admin.publish(rig::policy(SERVERS));
    let tokens = line::enrol(&org, DEVICES, 10);
    rig::on(Core::Server, || org.restart_logging_to("log"));
    let (folder, exchange) = (
        TempDir::with_prefix("roster-nginx-").unwrap(),
        Exchange::of(&org),
    );
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    let (mut syncs, mut downloads, mut policy) = (String::new(), String::new(), Vec::new());
    line::runtime().block_on(async {
        for token in &tokens {
            let mut line = exchange.open(token).await;
            let (lease, claims) = line.next_lease("").await;
            syncs += &format!("/v1/sync?have={lease} {token}\n");
            downloads += &format!("/v1/blobs/{} {token}\n", claims.policy);
            policy = line.policy(&claims).await;
        }
    });
    write("syncs", syncs.as_bytes());
    write("downloads", downloads.as_bytes());
    write("policy", &policy);
    write("load.lua", SCRIPT.as_bytes());
    let (nginx, url) = rig::on(Core::Server, || nginx(folder.path()));

    heading(&format!(
        "Requests for each second of CPU, over HTTPS from {DEVICES} devices | nginx | Roster | Roster / nginx | Target"
    ));
    let download = format!("A policy of {} KiB compressed", policy.len() >> 10);
    for (label, args, bytes, target) in [
        ("An unchanged sync", &["syncs", "*"][..], 0, 0.5),
        (&download, &["downloads"], policy.len(), 0.8),
    ] {
        let [[theirs], [ours]] = interleaved(ROUNDS, |turn| {
            let (server, url) = [(&nginx, &url), (&org.registry, &org.admin.url)][turn];
            let before = cpu_seconds(server.handle().pid);
            let requests = rig::on(Core::Client, || load(folder.path(), url, args, bytes));
            [requests / (cpu_seconds(server.handle().pid) - before)]
        });
        let ratio = Target::AtLeast(target).beside(ours / theirs);
        println!("| {label} | {theirs:.0} | {ours:.0} | {ratio} |");
    }
}

/// How many requests were answered, each with a body of `bytes`.
fn load(folder: &Path, url: &str, args: &[&str], bytes: usize) -> f64 {
    let mut wrk = tool("wrk", folder);
    wrk.args(["-t1", "-c32", "-d2s", "-s", "load.lua", url, "--"]);
    wrk.args(args);
    let output = Process::spawn(wrk).finish().exits(0).stdout;
    let counts = output.lines().last().unwrap().split(' ');
    let counts = Vec::from_iter(counts.map(|count| count.parse::<f64>().unwrap()));
    let head = counts[1] / counts[0] - bytes as f64;
    // Answers that were under way at the end count as bytes and not as requests.
    let most = HEAD_BYTES + 32.0 * bytes as f64 / counts[0];
    assert!(counts[2] == 0.0 && (0.0..most).contains(&head), "{output}");
    counts[0]
}

/// One process with no access log, and its address.
fn nginx(folder: &Path) -> (Process, String) {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let pem = identity.cert.pem() + &identity.signing_key.serialize_pem();
    fs::write(folder.join("identity.pem"), pem).unwrap();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = temporary
        .map(|kind| format!("{kind}_temp_path temporary;"))
        .concat();
    let settings = format!(
        "daemon off; master_process off; pid pid; error_log stderr notice; events {{}}
         http {{ access_log off; keepalive_requests 100000000; {temporary}
           server {{ listen {address} ssl; ssl_protocols TLSv1.3; root .;
             ssl_certificate identity.pem; ssl_certificate_key identity.pem;
             location = /v1/sync {{ alias policy; }}
             location ~ ^/v1/blobs/ {{ alias policy; add_header Content-Encoding gzip; }} }} }}"
    );
    fs::write(folder.join("nginx.conf"), settings).unwrap();
    let mut command = tool("nginx", folder);
    command
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(folder);
    let nginx = Process::spawn(command);
    nginx.wait_for_log("getrlimit", 0);
    (nginx, format!("https://{address}"))
}

fn tool(name: &str, folder: &Path) -> Command {
    let (mut command, path) = (Command::new(name), env::var("PATH").unwrap());
    command.env_clear().env("PATH", format!("{path}:/usr/sbin"));
    command.current_dir(folder);
    command
}
