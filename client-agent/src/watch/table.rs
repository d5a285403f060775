//! Takes snapshots of this user's processes, and stops some of them.

use std::{collections::HashMap, iter::successors, path::PathBuf};

use mcp_roster_platform::{
    paths,
    processes::{self, Process},
    system,
};

use super::{
    installed,
    running::{CommandLine, Id, Running},
};
use crate::{
    error::{Error, Result},
    hosts::program_name,
};

pub struct Table {
    snapshot: Vec<Running>,
    own_program: Option<PathBuf>,
    own_ancestors: Vec<Id>,
}

impl Table {
    pub fn new() -> Self {
        let own = Process::find(std::process::id());
        Self {
            snapshot: Vec::new(),
            own_program: system::own_program().and_then(paths::real).ok(),
            own_ancestors: own.map(ancestors).unwrap_or_default(),
        }
    }

    /// Reads the table again. A process is studied afresh only if its command line has changed.
    pub fn refresh(&mut self) -> Result<()> {
        let earlier = self.snapshot.drain(..).map(|running| (running.id, running));
        let mut earlier: HashMap<_, _> = earlier.collect();
        let living = processes::list().map_err(unreadable)?.into_iter();
        let snapshot = living.map(|process| {
            let (words, folder) = (process.arguments(), process.folder());
            match earlier.remove(&id(process)) {
                Some(known) if known.command.words == words => Running { folder, ..known },
                _ => self.study(process, words, folder),
            }
        });
        self.snapshot = snapshot.collect();
        Ok(())
    }

    pub fn snapshot(&self) -> &[Running] {
        &self.snapshot
    }

    /// Ends `roots` and their descendants, but for Roster's own. Answers whether each root is gone.
    pub fn stop(&self, roots: &[Id]) -> Result<impl Fn(Id) -> bool + use<>> {
        let roots: Vec<_> = roots.iter().copied().filter_map(find).collect();
        if !roots.is_empty() {
            let is_spared = |it| self.is_roster(it) || self.own_ancestors.contains(&id(it));
            processes::stop(&roots, is_spared).map_err(unreadable)?;
        }
        Ok(|root| find(root).is_none())
    }

    fn study(&self, process: Process, words: Vec<String>, folder: Option<PathBuf>) -> Running {
        let command = CommandLine::new(words);
        Running {
            id: id(process),
            ancestors: ancestors(process),
            installed: installed::package(&command, folder.as_deref()),
            is_roster: self.is_roster(process),
            is_out_of_reach: process.is_contained() || self.own_ancestors.contains(&id(process)),
            reads_terminal: process.reads_terminal(),
            folder,
            command,
        }
    }

    /// By the system's word, not the command line's. An upgrade leaves shims of another install running.
    fn is_roster(&self, process: Process) -> bool {
        process.program().is_some_and(|program| {
            program_name(&program.to_string_lossy()) == "roster"
                || Some(&program) == self.own_program.as_ref()
        })
    }
}

fn id(process: Process) -> Id {
    Id(process.id(), process.started())
}

fn find(wanted: Id) -> Option<Process> {
    Process::find(wanted.0).filter(|process| id(*process) == wanted)
}

fn ancestors(process: Process) -> Vec<Id> {
    // Start times are coarse, so reused ids could close a circle.
    const DEEPEST: usize = 1_000;
    let line = successors(process.parent(), |elder| elder.parent());
    line.take(DEEPEST).map(id).collect()
}

fn unreadable(error: std::io::Error) -> Error {
    Error::failure(format_args!("cannot list the processes: {error}"))
}
