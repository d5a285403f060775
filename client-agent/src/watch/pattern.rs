//! How a process is known to be the one that an entry starts.
//!
//! A wrong match kills someone's work, so the arguments must fit as well as the program, and a variable of unknown
//! value never stands for the code that runs.

use std::path::{Path, PathBuf};

use mcp_roster_platform::paths;
use regex::Regex;

use super::running::{Running, package_of};
use crate::hosts::{
    Entry, Identity, Kind, Scope, Target, is_interpreter, is_python, is_script, program_name,
    variables::{self, Found},
};

pub struct Pattern {
    package: Option<(Identity, Regex)>,
    /// The entry's command as it is written, and the one inside any shells and wrappers.
    lines: Vec<Line>,
    /// The project or folder that a match of a line must have to do with.
    bounds: Vec<PathBuf>,
}

struct Line {
    family: String,
    /// None if any program of that family will do.
    path: Option<Regex>,
    args: Regex,
}

/// What an entry's variables are known to stand for.
struct Values<'a> {
    entry: &'a Entry,
    home: &'a Path,
}

impl Pattern {
    /// None if the entry starts no process, or starts the shim.
    pub fn of(entry: &Entry, identity: &Identity, home: &Path) -> Option<Self> {
        let Target::Program(program) = &entry.target else {
            return None;
        };
        (identity.kind != Kind::Roster).then_some(())?;
        let values = Values { entry, home };
        let own = identity.options.bridge.as_deref().unwrap_or(identity);
        let inner = own.location.as_ref().filter(|_| own.kind == Kind::Local);
        let commands = [(&program.command, &program.args)].into_iter();
        let commands = commands.chain(inner.map(|program| (program, &own.args)));
        let bounds = entry.project.iter().chain(&identity.folder);
        Some(Self {
            package: package_of(identity)
                .and_then(|package| Some((package.clone(), values.regex(&package.args, 0)?))),
            lines: commands
                .filter_map(|(program, args)| Line::new(program, args, &values))
                .collect(),
            bounds: bounds
                .flat_map(|folder| [Some(folder.clone()), paths::real(folder).ok()])
                .flatten()
                .collect(),
        })
    }

    /// `folders` are the working folders of the process and its ancestors.
    pub fn fits(&self, process: &Running, folders: &[&Path]) -> bool {
        // A host speaks to its server through a pipe, so what reads a terminal is a person's.
        !process.reads_terminal && (self.fits_package(process) || self.fits_line(process, folders))
    }

    fn fits_package(&self, process: &Running) -> bool {
        let Some((wanted, args)) = &self.package else {
            return false;
        };
        let is_open = (wanted.requested.as_deref()).is_some_and(|it| it.contains(['$', '{']));
        let launched = process.command.launches.iter().filter_map(package_of);
        let launched = launched.filter(|found| {
            (is_open || found.requested == wanted.requested)
                && found.options.bin == wanted.options.bin
        });
        let installed = process.installed.iter();
        let installed = installed.filter(|it| wanted.floats() || it.version == wanted.version);
        launched.chain(installed).any(|found| {
            (found.kind, found.canonical()) == (wanted.kind, wanted.canonical())
                && args.is_match(&found.args.join(" "))
        })
    }

    /// `node index.js` says little, so it must also be run where the host would run it.
    fn fits_line(&self, process: &Running, folders: &[&Path]) -> bool {
        let is_within = |bound: &PathBuf| {
            let names = |word: &String| Path::new(word).starts_with(bound);
            folders.iter().any(|folder| folder.starts_with(bound))
                || process.command.words.iter().any(names)
        };
        let mut forms = process.command.forms.iter();
        forms.any(|form| self.lines.iter().any(|line| line.fits(form)))
            && (self.bounds.is_empty() || self.bounds.iter().any(is_within))
    }
}

impl Line {
    fn new(program: &String, args: &[String], values: &Values<'_>) -> Option<Self> {
        let (family, args) = plain(program, args);
        if !is_interpreter(program) {
            let path = match program.contains(['/', '\\']) {
                true => Some(values.regex(std::slice::from_ref(program), 1)?),
                false => None,
            };
            let args = values.regex(&args, 0)?;
            return Some(Self { family, path, args });
        }
        // A runtime that is given nothing to run is any shell or prompt.
        args.iter().find(|arg| !arg.starts_with('-'))?;
        let names_code = |at: &usize| is_script(&args[*at]) || (*at > 0 && args[at - 1] == "-m");
        let code = (0..args.len()).find(names_code);
        Some(Self {
            family,
            path: None,
            args: values.regex(&args, code.map_or(args.len(), |at| at + 1))?,
        })
    }

    fn fits(&self, form: &[String]) -> bool {
        let (program, args) = (&form[0], &form[1..]);
        family(program) == self.family
            && self.path.as_ref().is_none_or(|path| path.is_match(program))
            && self.args.is_match(&plain(program, args).1.join(" "))
    }
}

impl Values<'_> {
    /// Matches `words` joined by spaces, since a process's title does not keep them apart. From the word at `open` on,
    /// a variable of unknown value matches anything.
    fn regex(&self, words: &[String], open: usize) -> Option<Regex> {
        let words = words.iter().enumerate();
        let words: Vec<_> = words
            .map(|(at, word)| self.word(word, at >= open))
            .collect();
        Regex::new(&format!("^(?s:{})$", words.join(" "))).ok()
    }

    /// A host may leave a reference as it is, so the text as written always matches too.
    fn word(&self, word: &str, is_open: bool) -> String {
        let either = |written: &str, value: &str| {
            format!("(?:{}|{})", regex::escape(written), regex::escape(value))
        };
        let (mut pattern, mut done) = match word.starts_with("~/") {
            true => (either("~", &self.home.to_string_lossy()), 1),
            false => (String::new(), 0),
        };
        for found in variables::find(word) {
            let written = &word[found.span.clone()];
            pattern += &regex::escape(&word[done..found.span.start]);
            pattern += &match self.folder(&found) {
                Some(folder) => either(written, &folder.to_string_lossy()),
                None if is_open => ".*".to_owned(),
                None => either(written, found.default.unwrap_or(written)),
            };
            done = found.span.end;
        }
        pattern + &regex::escape(&word[done..])
    }

    fn folder(&self, found: &Found<'_>) -> Option<&Path> {
        let is_plugin_root = found.name.ends_with("PLUGIN_ROOT") || found.name == "extensionPath";
        if found.is_home() {
            Some(self.home)
        } else if found.is_project() {
            self.entry.project.as_deref()
        } else if is_plugin_root && self.entry.scope == Scope::Plugin {
            let is_manifests = |it: &Path| it.to_string_lossy().ends_with("-plugin");
            let mut folders = self.entry.file.ancestors().skip(1);
            folders.find(|it| !(is_manifests(it) && self.entry.file.ends_with("plugin.json")))
        } else {
            None
        }
    }
}

/// A program's name, with all that stand in for each other under one.
fn family(program: &str) -> String {
    match program_name(program) {
        _ if is_python(program) => "python".to_owned(),
        name if name == "npx" => "npm".to_owned(),
        name => name,
    }
}

/// A command in the form that an entry and a process share. npm's title has none of npm's own flags.
fn plain(program: &str, args: &[String]) -> (String, Vec<String>) {
    let family = family(program);
    let is_kept = |arg: &&String| family != "npm" || !(arg.starts_with('-') || *arg == "exec");
    let args = args.iter().filter(is_kept).cloned().collect();
    (family, args)
}
