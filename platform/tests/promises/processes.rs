//! The table tells of processes that others started, and a stop takes a whole tree and nothing else.

use std::process::Child;

use mcp_roster_platform::processes::{self, Process};

use crate::fixture::{self, Output};

tests! {
    table_gives_arguments_parent_folder_and_program,
    stop_ends_the_tree_but_not_a_spared_branch,
    #[cfg(unix)]
    stop_outlasts_ignored_signals_and_finds_orphans_of_the_session,
}

fn table_gives_arguments_parent_folder_and_program() {
    let folder = tempfile::tempdir().unwrap();
    let steps = ["ready", "stay", "two words", "", "é"];
    let (mut child, mut output) = start(fixture::command(&steps).current_dir(&folder));
    let process = Process::find(output.id()).unwrap();
    assert!(processes::list().unwrap().contains(&process));
    assert_eq!(process.arguments()[2..], steps);
    assert_eq!(process.parent(), Process::find(std::process::id()));
    assert!(process.started() >= process.parent().unwrap().started());
    let real = |path: std::path::PathBuf| path.canonicalize().unwrap();
    assert_eq!(process.folder().map(real), Some(real(folder.path().into())));
    assert_eq!(
        process.program().map(real),
        std::env::current_exe().ok().map(real)
    );

    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!process.is_running());
    assert!(process.arguments().is_empty());
}

fn stop_ends_the_tree_but_not_a_spared_branch() {
    let steps = [
        "ready", "spawn", "ready", "spawn", "ready", "spawn", "ready", "stay",
    ];
    let (mut child, mut output) = start(&mut fixture::command(&steps));
    let line = [(); 4].map(|()| Process::find(output.id()).unwrap());
    let survivors = processes::stop(&line[..1], |process| process == line[2]);
    assert_eq!(survivors.unwrap(), []);
    assert_eq!(line.map(Process::is_running), [false, false, true, true]);

    processes::stop(&line[2..3], |_| false).unwrap();
    assert_eq!(output.rest(), "");
    child.wait().unwrap();
}

#[cfg(unix)]
fn stop_outlasts_ignored_signals_and_finds_orphans_of_the_session() {
    let steps = [
        "setsid",
        "ignore-term",
        "ready",
        "spawn",
        "spawn-and-exit",
        "ready",
        "stay",
    ];
    let (mut child, mut output) = start(&mut fixture::command(&steps));
    let pair = [(); 2].map(|()| Process::find(output.id()).unwrap());
    assert_eq!(processes::stop(&pair[..1], |_| false).unwrap(), []);
    assert_eq!(pair.map(Process::is_running), [false, false]);
    child.wait().unwrap();
}

fn start(command: &mut std::process::Command) -> (Child, Output) {
    let (reader, writer) = std::io::pipe().unwrap();
    let child = command.stdout(writer).spawn().unwrap();
    // The command holds the pipe too.
    command.stdout(std::process::Stdio::null());
    (child, Output::new(reader))
}
