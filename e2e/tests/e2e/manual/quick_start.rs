//! The README's commands, typed one by one into a shell. A line that starts with `#>` is output to wait for.

use std::{env, io::Write};

use mcp_roster_e2e::{Laptop, Process, tools};

use super::page::{Page, repository};

const ADDRESS: &str = "https://127.0.0.1:8443";

#[test]
fn the_readme_s_commands_succeed_and_print_what_it_shows() {
    let laptop = Laptop::unenrolled();
    let mut bash = laptop.command("bash");
    // Other tests run beside this one, so the registry takes a free port.
    bash.env("ROSTER_SERVER_LISTEN", "127.0.0.1:0");
    bash.env("TMPDIR", laptop.home());
    let built = tools::roster().parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    let path = [built].into_iter().chain(env::split_paths(&inherited));
    bash.env("PATH", env::join_paths(path).unwrap());
    let mut shell = Process::spawn(bash);
    let mut keyboard = shell.take_stdin();
    writeln!(keyboard, "exec >&2; set -eo pipefail").unwrap();

    let readme = Page::readme();
    let (mut address, mut earlier_output) = (ADDRESS.to_owned(), String::new());
    for (number, line) in readme.blocks("sh").flat_map(str::lines).enumerate() {
        if let Some(shown) = line.strip_prefix("#> ") {
            let text = shown.replace(ADDRESS, "https://");
            let earlier = earlier_output.lines().filter(|it| it.contains(&text));
            let printed = shell.wait_for_log(&text, earlier.count());
            if shown.contains(ADDRESS) {
                address = printed[printed.find("https://").unwrap()..].to_owned();
            }
        } else if let Some(needed) = builds_from(line) {
            assert!(repository().join(needed).exists(), "{line}");
        } else {
            earlier_output = shell.log();
            let (line, done) = (line.replace(ADDRESS, &address), format!("<done {number}>"));
            // `set -e` overlooks a failure before `&&`.
            writeln!(keyboard, "{line}\n(($? == 0)); echo '{done}'").unwrap();
            shell.wait_for_log(&done, 0);
        }
    }
    assert_ne!(address, ADDRESS, "the README started no registry");
}

/// The file behind a line that compiles Roster, which a test of the compiled programs cannot run.
fn builds_from(line: &str) -> Option<String> {
    let mut words = line.split(' ');
    match words.next()? {
        "cargo" => {
            let folder = words.skip_while(|word| *word != "--path").nth(1)?;
            Some(format!("{folder}/src/main.rs"))
        }
        script if script.starts_with("scripts/") => Some(script.to_owned()),
        _ => None,
    }
}
