//! The warm start of real servers under the shim, beside `npx -y` and `uvx`.

use mcp_roster_e2e::{Process, real};

use crate::{
    catalogue,
    client::Client,
    conditions::{OWN_NETWORK, OneCore},
    table::{self, Target},
};

const ROUNDS: usize = 7;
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
        "Warm start to the first `tools/list` | Launcher | Launcher, ms | Roster, ms | Ratio | Target",
    );
    for (name, package, launcher, [installer, install @ ..], launch) in cases {
        let mut installer = laptop.command(installer);
        installer.args(install);
        Process::spawn(installer).finish().exits(0);
        // A launcher gets no network, which spares it the requests that it would make at each start.
        let start = |contestant| {
            let mut launcher = laptop.command("unshare");
            launcher.args(OWN_NETWORK).args(launch);
            let client = Client::start(match contestant {
                0 => launcher,
                _ => laptop.roster_command(&["run", name]),
            });
            let millis = client.start_ms;
            client.leave();
            [millis]
        };
        start(0);
        laptop.connect(name).leave();

        let _core = OneCore::pin();
        let [[launched], [roster]] = table::interleaved(ROUNDS, start);
        let ratio = Target::AtLeast(2.0).beside(launched / roster);
        println!("| `{package}` | `{launcher}` | {launched:.0} | {roster:.0} | {ratio} |");
    }
}
