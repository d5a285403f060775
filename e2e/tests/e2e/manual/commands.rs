//! The commands that the manual names, compared with those that the programs' `--help` lists.

use std::{collections::BTreeMap, fs, path::Path};

use mcp_roster_e2e::{Laptop, Process, tools};

use super::page::{Page, repository};

/// The help of each command, by its words, such as `roster admin login`.
type Helps = BTreeMap<String, String>;

#[test]
fn every_command_has_a_row_in_the_commands_page() {
    let page = fs::read_to_string(repository().join("docs/commands.md")).unwrap();
    let first_cells = page.lines().filter_map(|row| row.strip_prefix("| `"));
    let first_cells = Vec::from_iter(first_cells.filter_map(|row| row.split(" | ").next()));
    // A row may go on to its command's siblings, as in "`roster admin token create`, `list`".
    let has_row = |command: &str| {
        let (parent, name) = command.rsplit_once(' ').unwrap_or(("", command));
        first_cells.iter().any(|cell| {
            let is_first = cell.replace('`', " ").starts_with(&format!("{command} "));
            let mut siblings = cell.split(", `").skip(1);
            is_first
                || cell.starts_with(&format!("{parent} "))
                    && siblings.any(|it| it.split([' ', '`']).next() == Some(name))
        })
    };
    let helps = helps();
    assert!(helps.contains_key("roster admin token create"));
    let missing = Vec::from_iter(helps.keys().filter(|command| !has_row(command)));
    assert!(missing.is_empty(), "{missing:#?}");
}

#[test]
fn every_command_and_flag_that_the_manual_shows_exists() {
    let helps = helps();
    let mut unknown = Vec::new();
    for page in Page::all() {
        let lines = page.blocks("sh").flat_map(str::lines);
        let lines = lines.filter_map(|line| line.split('#').next());
        let code = lines.chain(page.spans.iter().map(String::as_str));
        for line in code.flat_map(|code| code.split(['|', '&', ';', '(', ')'])) {
            if let Some(word) = unknown_word(&helps, line) {
                unknown.push(format!("{:?}: `{word}` in `{line}`", page.path));
            }
        }
    }
    assert!(unknown.is_empty(), "{unknown:#?}");
}

/// The first subcommand or flag of a line that its command's help lacks. Other programs' lines have none.
fn unknown_word<'a>(helps: &Helps, line: &'a str) -> Option<&'a str> {
    let words = line.split([' ', '[', ']']).filter(|it| !it.is_empty());
    let mut words = words.peekable();
    let mut command = words.next()?.to_owned();
    while subcommands(helps.get(&command)?).next().is_some()
        && let Some(word) = words.next_if(|word| word.starts_with(char::is_lowercase))
    {
        command = format!("{command} {word}");
        if !helps.contains_key(&command) {
            return Some(word);
        }
    }
    let is_known = |flag| helps[&command].split([' ', '\n', ']']).any(|it| it == flag);
    words.find(|&word| word.starts_with("--") && word != "--" && !is_known(word))
}

fn helps() -> Helps {
    let (laptop, mut helps) = (Laptop::unenrolled(), Helps::new());
    for program in [tools::roster(), tools::roster_server()] {
        gather(&laptop, &program, &[], &mut helps);
    }
    helps
}

fn gather(laptop: &Laptop, program: &Path, words: &[&str], helps: &mut Helps) {
    let mut command = laptop.command(program);
    command.args(words).arg("--help");
    let help = Process::spawn(command).finish().exits(0).stdout;
    for name in subcommands(&help) {
        gather(laptop, program, &[words, &[name]].concat(), helps);
    }
    let program = program.file_name().unwrap().to_str().unwrap();
    helps.insert([&[program], words].concat().join(" "), help);
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = lines.map_while(|line| line.strip_prefix("  "));
    let names = entries.filter_map(|entry| entry.split(' ').next());
    names.filter(|name| !["", "help"].contains(name))
}
