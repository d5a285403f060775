//! `roster hook HOST EVENT`: the second layer, for hosts' own tools and for servers outside a shim.
//!
//! [`payload`] reads what a host sends, [`decide`] judges it with no I/O of its own, and [`answer`]
//! puts that in the host's words. Most hosts let a call through when a hook fails, so every way out
//! of this process is an answer.

mod after;
mod answer;
mod briefing;
mod decide;
mod deed;
mod dialect;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod guards;
pub mod install;
mod minutes;
mod names;
mod payload;
mod routed;
mod servers;
mod session;
#[cfg(test)]
mod tests;

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal, Write},
    panic,
    path::Path,
    process,
    sync::{Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use mcp_roster_policy::limits;
use serde_json::Value;

use answer::Answer;
use decide::Scene;
use dialect::{Dialect, Event};
use payload::Owner;

use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    reports,
    shim::ThisMachine,
    sync::Replica,
    text,
};

pub const COMMAND: &str = "hook";

/// Well within the time that hosts are told to wait.
const DEADLINE: Duration = Duration::from_secs(8);
/// The same for all the checks after one call.
const DEADLINE_FOR_CHECKS: Duration = Duration::from_secs(100);

/// Whom to answer. Its lock is held from the first byte of the answer to the end of the process.
static ASKER: Mutex<Option<Dialect>> = Mutex::new(None);

/// `words` follow `roster hook`. They are read here, since a usage error must be a denial too.
pub fn run(words: &[OsString]) -> ! {
    let word = |index: usize| words.get(index).and_then(|word| word.to_str());
    let (dialect, event) = (
        word(0).and_then(Dialect::named),
        word(1).and_then(Event::named),
    );
    note_asker(dialect);
    let (Some(dialect), Some(event), 2) = (dialect, event, words.len()) else {
        let usage = format!(
            "the usage is `roster hook HOST EVENT`, where HOST is one of {}, and EVENT one of {}. Next: run `roster adopt`, which writes the hooks",
            Dialect::ALL.map(Dialect::word).join(", "),
            Event::ALL.map(Event::word).join(", ")
        );
        fail(Event::PreTool, &usage);
    };
    // The panic's own message could quote the call.
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(ToString::to_string);
        let place = place.unwrap_or_default();
        fail(
            event,
            &format!("roster has a bug at {place}. Next: report it"),
        );
    }));
    thread::spawn(move || {
        let limit = match event {
            Event::PostTool => DEADLINE + DEADLINE_FOR_CHECKS,
            _ => DEADLINE,
        };
        thread::sleep(limit);
        let seconds = limit.as_secs();
        fail(
            event,
            &format!("it took more than {seconds} s. Next: try again"),
        );
    });
    match respond(dialect, event) {
        Ok(answer) => leave(|_| answer),
        Err(error) => fail(event, &error.to_string()),
    }
}

fn respond(installed_for: Dialect, event: Event) -> Result<Answer> {
    let payload = read_payload()?;
    let dialect = installed_for.sender(&payload, |name| env::var_os(name).is_some());
    note_asker(Some(dialect));
    let has_own_hooks = || install::is_installed(dialect);
    // A call is judged as often as it comes, but a check runs and a session starts only once.
    let is_borrowed = installed_for == Dialect::ClaudeCode && dialect != installed_for;
    if is_borrowed && event != Event::PreTool && has_own_hooks() {
        return Ok(Answer::default());
    }

    let home = Home::locate()?;
    let place = payload::place(&payload, &env::current_dir().unwrap_or_default());
    let replica = Replica::load(&home);
    let (standing, now) = (replica.standing(), clock::now().wall);
    if event == Event::SessionStart {
        let outcome = session::start(&home, dialect, &payload, &place, standing, now);
        return Ok(answer::answer(dialect, event, &outcome));
    }

    let mut call = payload::call(dialect, &payload).map_err(unreadable)?;
    call.comes_again = call.comes_again && has_own_hooks();
    let known = match call.owner {
        Owner::Host => Vec::new(),
        _ => session::known(&home, dialect, &place, standing, now),
    };
    let scene = Scene {
        dialect,
        standing,
        now,
        folder: &place.folder,
        known: &known,
        machine: &ThisMachine(home.clone()),
        exists: &Path::exists,
    };
    let mut outcome = decide::decide(event, &call, &scene)?;
    // A host that runs another's hooks beside its own asks twice.
    if !(outcome.facts.is_empty() || is_borrowed && has_own_hooks()) {
        reports::record(&home, outcome.facts.drain(..));
    }
    let deadline = Instant::now() + DEADLINE_FOR_CHECKS;
    let checks = outcome.checks.iter();
    outcome.failures = checks
        .filter_map(|check| after::run(check, deadline))
        .collect();
    Ok(answer::answer(dialect, event, &outcome))
}

fn read_payload() -> Result<Value> {
    if io::stdin().is_terminal() {
        return Err(Error::bad_input("a hook reads its host's JSON on stdin")
            .hint("pipe one in, or run `roster adopt` to have your hosts call it"));
    }
    let bytes = text::read_bytes(Path::new("-"), limits::MESSAGE_BYTES)?;
    if bytes.len() > limits::MESSAGE_BYTES {
        let limit = limits::MESSAGE_BYTES >> 20;
        return Err(Error::bad_input(format_args!(
            "the host's message is larger than the limit of {limit} MiB"
        ))
        .hint("make the call in smaller parts"));
    }
    payload::parse(&encoding_rs::UTF_8.decode(&bytes).0)
        .ok_or_else(|| unreadable("is not a JSON object, or nests too deeply"))
}

fn unreadable(fault: &str) -> Error {
    Error::bad_input(format_args!("the host's message {fault}"))
        .hint("run `roster doctor`, and upgrade roster if the host is new")
}

fn note_asker(dialect: Option<Dialect>) {
    *ASKER.lock().unwrap_or_else(PoisonError::into_inner) = dialect;
}

fn fail(event: Event, why: &str) -> ! {
    leave(|dialect| answer::failure(dialect, event, why))
}

fn leave(answer: impl FnOnce(Option<Dialect>) -> Answer) -> ! {
    let asker = ASKER.lock().unwrap_or_else(PoisonError::into_inner);
    let answer = answer(*asker);
    let say = |stream: &mut dyn Write, text: &str| match text {
        "" => Ok(()),
        _ => writeln!(stream, "{text}"),
    };
    let said = say(&mut io::stdout(), &answer.stdout);
    let _ = say(&mut io::stderr(), &answer.stderr);
    process::exit(said.map_or(answer::BLOCK, |()| answer.status).into())
}
