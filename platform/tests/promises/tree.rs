//! A tree starts as it was described, and ends as a whole, on every system.

use std::io::{self, ErrorKind};
use std::{env, fs, thread};

use mcp_roster_platform::tree::Launch;

use crate::fixture::{Output, command, launch, start};

tests! {
    id_and_exit_describe_the_child,
    arguments_arrive_whole,
    #[cfg(windows)]
    arguments_arrive_whole_through_a_cmd_launcher,
    #[cfg(windows)]
    cmd_launcher_takes_no_program_from_the_childs_folder,
    child_gets_the_given_variables_and_no_others,
    child_starts_in_the_given_folder,
    stderr_joins_the_output_only_when_asked,
    missing_program_is_an_error_from_spawn,
    #[cfg(unix)]
    program_that_is_not_executable_is_an_error_from_spawn,
    nul_in_an_argument_is_an_error_from_spawn,
    bare_name_is_found_in_the_childs_path_only,
    stopping_ends_every_descendant,
    tree_runs_until_the_last_stopper_is_dropped,
    childs_exit_ends_the_output_without_a_wait,
    killing_the_owner_ends_every_descendant,
}

const AWKWARD: [&str; 5] = ["two words", "", "a\"b", "&|<>^", "ünï"];

fn id_and_exit_describe_the_child() {
    let mut tree = start(launch(&["ready", "exit-3"]));
    assert_eq!(tree.output.id(), tree.id);
    let exit = tree.waiter.wait().unwrap();
    assert!(!exit.success());
    assert_eq!(exit.to_string(), "exit status 3");

    let tree = start(launch(&[]));
    assert!(tree.waiter.wait().unwrap().success());
}

fn arguments_arrive_whole() {
    let mut tree = start(launch(&["print-arguments"]).args(AWKWARD));
    assert_eq!(tree.output.line(), format!("{AWKWARD:?}"));
}

#[cfg(windows)]
fn arguments_arrive_whole_through_a_cmd_launcher() {
    let folder = tempfile::tempdir().unwrap();
    let launcher = folder.path().join("a launcher.cmd");
    let binary = env::current_exe().unwrap();
    let script = format!("@\"{}\" --fixture print-arguments %*", binary.display());
    fs::write(&launcher, script).unwrap();
    let mut tree = start(Launch::new(launcher).args(AWKWARD));
    assert_eq!(tree.output.line(), format!("{AWKWARD:?}"));
}

#[cfg(windows)]
fn cmd_launcher_takes_no_program_from_the_childs_folder() {
    let [installed, project] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let launcher = installed.path().join("launcher.cmd");
    fs::write(&launcher, "@runtime.cmd").unwrap();
    fs::write(installed.path().join("runtime.cmd"), "@echo installed").unwrap();
    fs::write(project.path().join("runtime.cmd"), "@echo project").unwrap();
    let launch = Launch::new(launcher).envs([("PATH", installed.path())]);
    let mut tree = start(launch.current_dir(project.path()));
    assert_eq!(tree.output.line(), "installed");
}

fn child_gets_the_given_variables_and_no_others() {
    let variables = [("A", "replaced"), ("A", "x=y"), ("B", "")];
    let mut tree = start(launch(&["print-variables"]).envs(variables));
    let output = tree.output.rest();
    // macOS's libraries set this one inside the process.
    let seen = output.lines().filter(|it| !it.starts_with("__CF_"));
    assert_eq!(seen.collect::<Vec<_>>(), ["A=x=y", "B="]);
}

fn child_starts_in_the_given_folder() {
    let folder = tempfile::tempdir().unwrap();
    let mut tree = start(launch(&["print-folder"]).current_dir(folder.path()));
    let seen = fs::canonicalize(tree.output.line()).unwrap();
    assert_eq!(seen, folder.path().canonicalize().unwrap());
}

fn stderr_joins_the_output_only_when_asked() {
    let mut tree = start(launch(&["complain"]).stderr_to_output());
    assert_eq!(tree.output.rest(), "complaint\n");

    let owner = command(&["own", "complain"]).output().unwrap();
    assert_eq!(owner.stdout, b"");
    assert_eq!(owner.stderr, b"complaint\n");
}

fn missing_program_is_an_error_from_spawn() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["missing", "missing.cmd"] {
        let error = Launch::new(folder.path().join(name)).spawn().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}

#[cfg(unix)]
fn program_that_is_not_executable_is_an_error_from_spawn() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Launch::new(file.path()).spawn().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
}

fn nul_in_an_argument_is_an_error_from_spawn() {
    let error = launch(&["a\0b"]).spawn().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

fn bare_name_is_found_in_the_childs_path_only() {
    let binary = env::current_exe().unwrap();
    let bare = Launch::new(binary.file_name().unwrap()).args(["--fixture", "ready"]);
    let mut tree = start(bare.envs([("PATH", binary.parent().unwrap())]));
    assert_eq!(tree.output.id(), tree.id);

    let shell = Launch::new(if cfg!(windows) { "cmd" } else { "sh" });
    assert_eq!(shell.spawn().unwrap_err().kind(), ErrorKind::NotFound);
}

fn stopping_ends_every_descendant() {
    let mut tree = start(launch(&["spawn", "spawn", "ready", "stay"]));
    tree.output.id();
    let stopper = tree.stopper.clone();
    thread::scope(|scope| {
        scope.spawn(|| stopper.stop());
        scope.spawn(|| stopper.stop());
    });
    assert_eq!(tree.output.rest(), "");
    assert!(!tree.waiter.wait().unwrap().success());
    tree.stopper.stop();
}

fn tree_runs_until_the_last_stopper_is_dropped() {
    let mut tree = start(launch(&["echo"]));
    let last = tree.stopper.clone();
    drop((tree.stopper, tree.waiter));
    for _ in 0..100 {
        tree.input.write_all(b"alive\n").unwrap();
        assert_eq!(tree.output.line(), "alive");
    }
    drop(last);
    assert_eq!(tree.output.rest(), "");
}

fn childs_exit_ends_the_output_without_a_wait() {
    let mut tree = start(launch(&["spawn-and-exit-on-line", "ready", "stay"]));
    tree.output.id();
    tree.input.write_all(b"\n").unwrap();
    assert_eq!(tree.output.rest(), "");
    assert_eq!(tree.waiter.wait().unwrap().to_string(), "exit status 3");
}

fn killing_the_owner_ends_every_descendant() {
    // Every descendant inherits this stderr, so it ends only when they all have.
    let (reader, writer) = io::pipe().unwrap();
    let steps = ["own", "spawn", "spawn", "complain", "stay"];
    let mut owner = command(&steps).stderr(writer).spawn().unwrap();
    let mut stderr = Output::new(reader);
    assert_eq!(stderr.line(), "complaint");
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_eq!(stderr.rest(), "");
}
