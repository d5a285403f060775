//! Whether the shim can do all that an entry does, and which variables it then needs. No I/O.
//!
//! Whatever the policy has no place for is a leftover, and stops the rewrite: it may be what keeps
//! the server read-only. Values are moved as they are written, and never expanded.

mod arguments;
mod capture;
mod remote;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use mcp_roster_platform::system;
use mcp_roster_policy::{Server, Source, Template};

use super::needs;
use crate::{
    hosts::{
        Entry, Identity, Kind, Program, Target, is_shell, program_name, redirection, variables,
    },
    text::excerpt,
};
use capture::{Captures, Pattern};

/// What the entry of a shim holds, beside its command.
#[derive(Debug, Default)]
pub struct Fit {
    pub env: BTreeMap<String, String>,
    /// The host's own variables that it must pass on.
    pub passed: BTreeSet<String>,
    /// What follows `--`.
    pub extra_args: Vec<String>,
}

/// Who replaces the references in a text. A host does so in `env` too, and the others will be gone.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Host,
    /// A bridge or a container engine, which has the entry's `env`.
    Launcher,
    Shell,
}

struct Fitting<'a> {
    entry: &'a Entry,
    identity: &'a Identity,
    server: &'a Server,
    home: &'a Path,
    /// Of the command line.
    reader: Reader,
    fit: Fit,
    /// The entry's variables that the command line refers to.
    used: BTreeSet<String>,
    leftovers: Vec<String>,
}

/// Fits `entry`, which launches `identity`, to `server`; or names its leftovers, with no value of theirs.
pub fn fit(
    entry: &Entry,
    identity: &Identity,
    server: &Server,
    home: &Path,
) -> Result<Fit, Vec<String>> {
    let reader = match &entry.target {
        Target::Program(program) if starts_in_a_shell(program) => Reader::Shell,
        _ if identity.options.bridge.is_some() => Reader::Launcher,
        _ => Reader::Host,
    };
    let mut fitting = Fitting {
        entry,
        identity,
        server,
        home,
        reader,
        fit: Fit::default(),
        used: BTreeSet::new(),
        leftovers: Vec::new(),
    };
    match &server.launch.source {
        Source::Url(approved) => fitting.remote(approved),
        Source::Oci(approved) => fitting.container(&approved.container),
        _ => {}
    }
    fitting.arguments();
    if let Target::Program(program) = &entry.target {
        fitting.environment(program);
    }
    let folder = identity
        .options
        .cwd
        .iter()
        .map(|_| "the change of folder in its command line".to_owned());
    fitting
        .leftovers
        .extend(folder.chain(identity.options.besides.iter().cloned()));
    match fitting.leftovers.is_empty() {
        true => Ok(fitting.fit),
        false => Err(fitting.leftovers),
    }
}

impl Fitting<'_> {
    fn arguments(&mut self) {
        let given = &self.identity.args;
        let lined = arguments::line_up(&self.server.launch.args, given, &[]);
        self.bind_all(lined.captures, self.reader);
        let tail = given.len() - lined.left.len();
        let needs_shell = |text: &String| {
            self.reader == Reader::Shell && text.contains(['$', '~', '%', '`', '*'])
        };
        let is_tail = lined.left.first().is_none_or(|first| *first == tail);
        if self.server.extra_args && is_tail && !given[tail..].iter().any(needs_shell) {
            self.fit.extra_args = given[tail..].to_vec();
        } else {
            self.leftovers
                .extend(arguments::named(given, &lined.left, "argument"));
        }
    }

    fn container(&mut self, approved: &[Template]) {
        let (identity, server) = (self.identity, self.server);
        let given = &identity.options.container;
        let lined = arguments::line_up(approved, given, arguments::ENGINE_ALIASES);
        self.bind_all(lined.captures, self.reader);
        self.leftovers
            .extend(arguments::named(given, &lined.left, "engine option"));
        for (name, value) in &identity.options.container_env {
            let (value, reader) = match value {
                Some(value) => (value.clone(), self.reader),
                None => (format!("${{{name}}}"), Reader::Launcher),
            };
            let template = server.launch.env.get(name);
            let fits = template.is_some_and(|template| {
                let resolved = self.resolve(&value, reader);
                resolved.is_some_and(|(value, reader)| self.take(template, &value, reader))
            });
            if !fits {
                self.used.insert(name.clone());
                self.leave_variable(name);
            }
        }
    }

    fn environment(&mut self, program: &Program) {
        let (identity, server) = (self.identity, self.server);
        let wanted = needs::of(server);
        let declared = |name: &str| {
            server
                .launch
                .env
                .get(name)
                .filter(|_| identity.kind != Kind::Oci)
        };
        let forwarded = program
            .forwarded
            .iter()
            .filter(|name| !identity.env.contains_key(*name));
        let forwarded = forwarded.map(|name| (name, format!("${{{name}}}"), Reader::Launcher));
        let written = identity.env.iter().map(|(name, value)| {
            let is_the_hosts = program.env.get(name) == Some(value);
            (
                name,
                value.clone(),
                if is_the_hosts {
                    Reader::Host
                } else {
                    self.reader
                },
            )
        });
        for (name, value, reader) in Vec::from_iter(written.chain(forwarded)) {
            let is_base = system::is_base_variable(name.as_ref())
                && (!redirection::steers(name) || variables::passes_on(name, &value));
            if declared(name).is_some_and(|template| self.take(template, &value, reader)) {
                continue;
            }
            if declared(name).is_none() && self.used.contains(name) {
                continue;
            }
            if declared(name).is_none() && (is_base || wanted.contains_key(name.as_str())) {
                self.bind(name, &value, reader);
            } else {
                self.leave_variable(name);
            }
        }
        if program.env_file.is_some() {
            self.leftovers
                .push("the variables in its `envFile`".to_owned());
        }
    }

    /// Whether `text` is `template`. If so, the values go into the fit.
    fn take(&mut self, template: &Template, text: &str, reader: Reader) -> bool {
        let pattern = Pattern::of(template);
        if let Some(captures) = pattern.capture(text) {
            self.bind_all(captures, reader);
            return true;
        }
        // `Authorization:${HEADER}`, with the scheme in the variable.
        let resolved = self.resolve(text, reader);
        let captures = resolved.and_then(|(text, reader)| Some((pattern.capture(&text)?, reader)));
        captures
            .map(|(captures, reader)| self.bind_all(captures, reader))
            .is_some()
    }

    fn bind_all(&mut self, captures: Captures, reader: Reader) {
        for (name, value) in captures {
            self.bind(&name, &value, reader);
        }
    }

    fn bind(&mut self, name: &str, value: &str, reader: Reader) {
        let is_home = ["HOME", "USERPROFILE"].contains(&name)
            && (value == "${userHome}" || Path::new(value) == self.home);
        if is_home {
            return;
        }
        let value = match self.resolve(value, reader) {
            Some((value, Reader::Host)) => Some(value),
            Some((value, _)) if variables::passes_on(name, &value) => {
                self.fit.passed.insert(name.to_owned());
                return;
            }
            Some((value, _)) => self.in_the_hosts_words(&value),
            None => None,
        };
        let known = self.fit.env.get(name);
        let why = match value {
            None => "which only its shell or launcher can work out",
            Some(value) if known.is_some_and(|known| *known != value) => "since it has two",
            Some(value) if self.would_redirect(name, &value) => "which would redirect the shim",
            Some(value) => return drop(self.fit.env.insert(name.to_owned(), value)),
        };
        self.leftovers
            .push(format!("its value for `{}`, {why}", excerpt(name)));
    }

    /// `text` with the entry's own variables filled in, and who must read the rest. None if only a shell can.
    fn resolve(&mut self, text: &str, reader: Reader) -> Option<(String, Reader)> {
        let references = variables::find(text);
        let is_shell_code = text.starts_with('~')
            || text.contains(['`', '*'])
            || text.matches('%').count() > 1
            || text.matches('$').count() > references.len();
        if reader == Reader::Shell && is_shell_code {
            return None;
        }
        let (mut resolved, mut next) = (text.to_owned(), Reader::Host);
        for found in references.iter().rev().filter(|_| reader != Reader::Host) {
            let is_the_launchers = text[found.span.clone()]
                .trim_start_matches(['$', '{'])
                .starts_with(found.name)
                && !["workspaceFolder", "userHome"].contains(&found.name);
            match self.identity.env.get(found.name) {
                Some(value) if is_the_launchers => {
                    resolved.replace_range(found.span.clone(), value);
                    self.used.insert(found.name.to_owned());
                }
                None if is_the_launchers => {
                    next = Reader::Launcher;
                    self.used.insert(found.name.to_owned());
                }
                _ => {}
            }
        }
        Some((resolved, next))
    }

    /// `text` with each reference in the host's syntax, if it has one.
    fn in_the_hosts_words(&self, text: &str) -> Option<String> {
        let (host, mut written) = (self.entry.host, text.to_owned());
        for found in variables::find(text).into_iter().rev() {
            if found
                .syntax
                .is_some_and(|it| !host.references.contains(&it))
                && self.used.contains(found.name)
            {
                let reference = host
                    .reference(found.name)
                    .filter(|_| found.default.is_none())?;
                written.replace_range(found.span, &reference);
            }
        }
        Some(written)
    }

    fn would_redirect(&self, name: &str, value: &str) -> bool {
        let shim = Identity {
            env: [(name.to_owned(), value.to_owned())].into(),
            ..Identity::of_argv(&["roster", "router"].map(str::to_owned))
        };
        !redirection::differences(&shim, Some(self.server)).is_empty()
    }

    fn leave_variable(&mut self, name: &str) {
        let name = excerpt(&crate::hosts::secrets::mask(name));
        self.leftovers.push(format!("the variable `{name}`"));
    }
}

fn starts_in_a_shell(program: &Program) -> bool {
    let mut args = program.args.iter();
    is_shell(&program.command)
        || (program_name(&program.command) == "env" && args.any(|it| is_shell(it)))
}
