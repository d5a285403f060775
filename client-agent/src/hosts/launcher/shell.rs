//! Shells: which of the commands that one is given is the server, and what the others do.

use super::{
    Around,
    flags::among,
    is_interpreter, program_name,
    words::{self, Command, Dialect},
};
use crate::hosts::variables;

pub const POSIX: &[&str] = &["sh", "bash", "zsh", "dash", "ash", "ksh", "fish"];
/// Words before a command that are no part of it.
const KEYWORDS: &str = "if then elif else fi do done { } ! exec command call";
/// Commands that start nothing and load nothing.
const IDLE: &str = "true : exit echo @echo printf sleep chcp [ [[ test wait unset";

/// `sh -c LINE [NAME ARGS…]`, with other flags around the `-c`.
pub fn posix(args: &[String], around: &mut Around) -> Option<Vec<String>> {
    let (mut rest, mut has_line) = (args, false);
    while let [flag, after @ ..] = rest
        && flag.starts_with(['-', '+'])
    {
        let is_short = !flag.starts_with("--");
        has_line |= is_short && flag.contains('c');
        let takes_value =
            (is_short && flag.ends_with(['o', 'O'])) || among("--rcfile --init-file", flag);
        rest = after.get(usize::from(takes_value)..)?;
    }
    let (line, parameters) = rest.split_first().filter(|_| has_line)?;
    let words = server_in(line, Dialect::Posix, around)?;
    let filled = words.into_iter().flat_map(|word| {
        let number = word
            .strip_prefix('$')
            .and_then(|number| number.parse::<usize>().ok());
        match number.and_then(|number| parameters.get(number)) {
            Some(parameter) => vec![parameter.clone()],
            None if among("$@ $* ${@}", &word) => parameters.iter().skip(1).cloned().collect(),
            None => vec![word],
        }
    });
    Some(filled.collect())
}

/// `cmd /c LINE`, where the line is one argument or several.
pub fn cmd(args: &[String], around: &mut Around) -> Option<Vec<String>> {
    let is_switch = |arg: &str| {
        ["/c", "/k"].iter().any(|switch| {
            arg.get(..2)
                .is_some_and(|start| start.eq_ignore_ascii_case(switch))
        })
    };
    let args: Vec<&str> = args
        .iter()
        .map(|arg| {
            arg.strip_prefix('/')
                .filter(|rest| rest.starts_with('/'))
                .unwrap_or(arg)
        })
        .collect();
    let at = args
        .iter()
        .take_while(|arg| arg.starts_with('/'))
        .position(|arg| is_switch(arg))?;
    let attached = Some(args[at][2..].trim()).filter(|rest| !rest.is_empty());
    let line = joined(attached.into_iter().chain(args[at + 1..].iter().copied()));
    // cmd drops a pair of quotes around the whole line.
    let unwrapped = line
        .strip_prefix('"')
        .and_then(|line| line.strip_suffix('"'))
        .filter(|inner| inner.starts_with('"') || !inner.contains(['"', '\\']));
    server_in(unwrapped.unwrap_or(&line), Dialect::Cmd, around)
}

/// `powershell -Command LINE`, where the flag may be cut short or left out.
pub fn powershell(args: &[String], around: &mut Around) -> Option<Vec<String>> {
    let mut rest = args;
    while let [flag, after @ ..] = rest
        && flag.starts_with('-')
    {
        let flag = flag.to_lowercase();
        rest = after;
        if "-command".starts_with(&flag) {
            break;
        } else if "-file".starts_with(&flag) || "-encodedcommand".starts_with(&flag) {
            return None;
        } else if among(
            "-executionpolicy -ep -ex -windowstyle -w -workingdirectory -wd -inputformat -outputformat",
            &flag,
        ) {
            rest = after.get(1..)?;
        }
    }
    server_in(
        &joined(rest.iter().map(String::as_str)),
        Dialect::PowerShell,
        around,
    )
}

/// The server's words. It is the last command that does anything; of a pipeline, the launcher in it.
pub fn server_in(line: &str, dialect: Dialect, around: &mut Around) -> Option<Vec<String>> {
    let commands = words::commands(line, dialect);
    if commands.iter().any(|command| command.substitutes) {
        around
            .besides
            .push("the output of another command".to_owned());
    }
    let mut running: Vec<Command> = commands
        .into_iter()
        .filter_map(|command| prepare(command, around))
        .collect();
    let last = running
        .iter()
        .rposition(|command| !command.continues)
        .unwrap_or(0);
    let is_launcher = |command: &Command| {
        is_interpreter(&command.words[0])
            || among("bunx pipx roster", &program_name(&command.words[0]))
    };
    let server = last + running[last..].iter().position(is_launcher).unwrap_or(0);
    if running.len() > 1 {
        around.besides.push("other shell commands".to_owned());
    }
    (server < running.len()).then(|| running.swap_remove(server).words)
}

/// Takes the `NAME=value` words off the front of `words`.
pub fn assignments<'a>(mut words: &'a [String], around: &mut Around) -> &'a [String] {
    while let [word, rest @ ..] = words
        && let Some((name, value)) = word.split_once('=')
        && variables::is_name(name)
    {
        // `TOKEN=$TOKEN` keeps the value that the entry gave.
        if !variables::passes_on(name, value) || !around.env.contains_key(name) {
            around.env.insert(name.to_owned(), value.to_owned());
        }
        words = rest;
    }
    words
}

/// Records what `command` sets up, and gives it back if it also runs something.
fn prepare(command: Command, around: &mut Around) -> Option<Command> {
    let start = command
        .words
        .iter()
        .position(|word| !among(KEYWORDS, word))?;
    let (program, args) = assignments(&command.words[start..], around).split_first()?;
    let name = program.to_lowercase();
    if name.starts_with("$env:") {
        assignments(&[[&program[5..], &args.concat()].concat()], around);
    } else if among("export set", &name) {
        assignments(args, around);
    } else if among("cd pushd set-location", &name) {
        around.cwd = args.last().cloned();
    } else if !among(IDLE, &name) {
        return Some(Command {
            words: [std::slice::from_ref(program), args].concat(),
            ..command
        });
    }
    None
}

/// Arguments as the one line that Windows hands to a shell.
fn joined<'a>(args: impl Iterator<Item = &'a str>) -> String {
    let args: Vec<&str> = args.collect();
    let quoted = args.iter().map(|arg| {
        let is_one_word =
            args.len() > 1 && !["&", "&&", "|", "||", ";"].contains(arg) && !arg.contains('"');
        if is_one_word && (arg.is_empty() || arg.contains([' ', '&', '<', '>', '^', '\''])) {
            format!("\"{arg}\"")
        } else {
            (*arg).to_owned()
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}
