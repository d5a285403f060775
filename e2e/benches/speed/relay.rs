//! What the shim adds to a call, beside `socat`, which parses nothing, and FastMCP's proxy.

use mcp_roster_e2e::tools;

use crate::{
    catalogue,
    client::{Client, LARGE_MIB, proc_figure},
    conditions::{self, OneCore},
    table::{self, Target},
};

const ROUNDS: usize = 7;

pub fn run() {
    conditions::with_loopback_only("relay", measure);
}

fn measure() {
    let _core = OneCore::pin();
    let org = catalogue::org_with([("echo", catalogue::echo_entry())]);
    let (laptop, echo) = (org.laptop(), catalogue::echo_words());
    let socat = || {
        let mut socat = laptop.command("socat");
        socat.args(["-", &format!("EXEC:'{}'", echo.join("' '"))]);
        socat
    };
    let fastmcp = || {
        let mut python = laptop.command(conditions::peer("ROSTER_BENCH_FASTMCP_PYTHON"));
        python.arg(tools::fixture("fastmcp_proxy.py")).args(&echo);
        python.env("FASTMCP_CHECK_FOR_UPDATES", "off");
        python
    };
    let [direct, socat, fastmcp, roster] = table::interleaved(ROUNDS, |contestant| {
        let mut client = Client::start(match contestant {
            0 => catalogue::echo_command(&laptop),
            1 => socat(),
            2 => fastmcp(),
            _ => laptop.roster_command(&["run", "echo"]),
        });
        let status = format!("{}/status", client.process.handle().pid);
        let mebibytes = |field| proc_figure(&status, field) / 1024.0;
        let (small, resting) = (client.small_call_micros(), mebibytes("VmRSS:"));
        let (large, peak) = (client.large_call_millis(3), mebibytes("VmHWM:"));
        [small, large, peak, peak - resting]
    });

    let large = format!("A {LARGE_MIB} MiB result");
    table::heading(
        "Through a relay | Direct | socat | FastMCP | Roster | Ratio of | Ratio | Target",
    );
    let row = |label: &str, figure: usize, terms: &str, ratio: f64, target: Target| {
        let [direct, socat, fastmcp, roster] =
            [direct, socat, fastmcp, roster].map(|it| it[figure]);
        let ratio = target.beside(ratio);
        println!(
            "| {label} | {direct:.1} | {socat:.1} | {fastmcp:.1} | {roster:.1} | {terms} | {ratio} |"
        );
    };
    let small = "A small call, µs";
    row(
        small,
        0,
        "Roster to socat",
        roster[0] / socat[0],
        Target::AtMost(1.1),
    );
    row(
        small,
        0,
        "FastMCP to Roster",
        fastmcp[0] / roster[0],
        Target::AtLeast(30.0),
    );
    row(
        &format!("{large}, ms"),
        1,
        "Roster to socat",
        roster[1] / socat[1],
        Target::AtMost(1.25),
    );
    for (figure, what) in [
        (2, "peak resident MiB"),
        (3, "MiB added to what was resident"),
    ] {
        let share = roster[figure] / LARGE_MIB as f64;
        row(
            &format!("{large}, {what}"),
            figure,
            "Roster to the result",
            share,
            Target::AtMost(1.5),
        );
    }
}
