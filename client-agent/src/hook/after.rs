//! Runs a guard's `after` check.

use std::{
    env,
    io::{self, Read},
    path::Path,
    sync::mpsc,
    thread,
    time::Instant,
};

use mcp_roster_platform::tree::{Launch, Tree};

use super::decide::Check;
use crate::text::printable;

/// Bytes from each end of its output that the model is given. Linters put what matters at either.
const SHOWN: usize = 2_000;

/// What to tell the model, unless the check passes.
pub fn run(check: &Check, deadline: Instant) -> Option<String> {
    let (how, output) = match start(check).and_then(|tree| finish(tree, deadline)) {
        Ok(failure) => failure?,
        Err(error) => (format!("could not be run ({error})"), String::new()),
    };
    let guard = &check.guard;
    let message = guard.message.as_ref().map(|text| format!(": {text}"));
    let told = format!(
        "Roster: the call was made, but your organisation's check `{}` (`{}`) {how}{}\n{output}",
        guard.name,
        guard.after.join(" "),
        message.unwrap_or_default()
    );
    Some(told.trim_end().to_owned())
}

fn start(check: &Check) -> io::Result<Tree> {
    let words = check.guard.after.split_first();
    let (program, arguments) = words.ok_or(io::ErrorKind::InvalidInput)?;
    let program = match program.contains('/') {
        true => check.folder.join(program),
        false => Path::new(program).to_owned(),
    };
    let files = check.files.iter().map(|file| file.to_string_lossy());
    Launch::new(program)
        .args(arguments)
        .envs(env::vars_os())
        .envs([("ROSTER_FILES", Vec::from_iter(files).join("\n"))])
        .current_dir(&check.folder)
        .stderr_to_output()
        .spawn()
}

/// How it failed, and what it printed.
fn finish(tree: Tree, deadline: Instant) -> io::Result<Option<(String, String)>> {
    drop(tree.input);
    let (output, waiter, (ended, end)) = (tree.output, tree.waiter, mpsc::channel());
    thread::spawn(move || ended.send((ends_of(output), waiter.wait())));
    let (output, exit) = match end.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        Ok(result) => result,
        Err(_) => {
            tree.stopper.stop();
            let (output, _) = end.recv().map_err(io::Error::other)?;
            return Ok(Some(("took too long, and was stopped".to_owned(), output)));
        }
    };
    let exit = exit?;
    Ok((!exit.success()).then(|| (format!("failed with {exit}"), output)))
}

fn ends_of(mut output: impl Read) -> String {
    let (mut kept, mut chunk, mut is_cut) = (Vec::new(), [0; 8_192], false);
    while let Ok(length @ 1..) = output.read(&mut chunk) {
        kept.extend(&chunk[..length]);
        if kept.len() > 2 * SHOWN {
            kept.drain(SHOWN..kept.len() - SHOWN);
            is_cut = true;
        }
    }
    if is_cut {
        kept.splice(SHOWN..SHOWN, *b"\n[...]\n");
    }
    let text = String::from_utf8_lossy(&kept);
    printable(&text.replace('\r', "").replace('\t', "    "))
}
