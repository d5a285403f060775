//! The warm start of real servers under the shim, beside `npx -y` and `uvx`.

use mcp_roster_e2e::{Process, real};

use crate::{
    catalogue,
    client::Client,
    conditions::{OWN_NETWORK, OneCore},
    table::{self, Target},
};

const ROUNDS: usize = 5;
const FILESYSTEM: &str = "2026.8.31";
const TIME: &str = "2026.8.18";

pub fn run() {
    let org = catalogue::org_with([
        ("files", real::filesystem(FILESYSTEM)),
        ("time", real::time(TIME)),
    ]);
    let laptop = org.laptop();
    let files = format!("@modelcontextprotocol/server-filesystem@{FILESYSTEM}");
    let time = format!("mcp-server-time=={TIME}");
    let cases = [
        (
            "files",
            &files,
            "npx -y",
            ["npx", "-y", "--package", &files, "--call", "true"],
            &["npx", "-y", "--offline", &files, "."][..],
        ),
        (
            "time",
            &time,
            "uvx",
            ["uv", "tool", "run", "--from", &time, "python"],
            &["uv", "tool", "run", "--offline", &time],
        ),
    ];

    table::heading(
        "Warm start to the first `tools/list` | Launcher | Direct, ms | Launcher, ms | Roster, ms | Launcher to Roster | Target",
    );
    for (name, package, launcher, [installer, install @ ..], launch) in cases {
        let mut installer = laptop.command(installer);
        installer.args(install);
        Process::spawn(installer).finish().exits(0);
        let host = laptop.connect(name);
        let server = host.next_server().arguments();
        host.leave();
        let start = |contestant| {
            let mut command = match contestant {
                0 => laptop.command(&server[0]),
                1 => laptop.command("unshare"),
                _ => laptop.roster_command(&["run", name]),
            };
            match contestant {
                0 => command.args(&server[1..]),
                // With no network, a launcher is also spared the requests that it would make at each start.
                1 => command.args(OWN_NETWORK).args(launch),
                _ => &mut command,
            };
            let client = Client::start(command);
            let millis = client.start_ms;
            client.leave();
            [millis]
        };
        // Python compiles what `uvx` installed.
        start(1);

        let _core = OneCore::pin();
        let [[direct], [launched], [roster]] = table::interleaved(ROUNDS, start);
        let ratio = Target::AtLeast(2.0).beside(launched / roster);
        println!(
            "| `{package}` | `{launcher}` | {direct:.0} | {launched:.0} | {roster:.0} | {ratio} |"
        );
    }
}
