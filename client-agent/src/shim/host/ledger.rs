//! The host's open requests. Each leaves the ledger once, which is why it gets exactly one answer.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    mcp::{Id, Line, Outcome, RpcError, code},
    shim::{
        event::{Action, Actions},
        request::{Client, Method, Ticket},
    },
};

/// Bounds the memory that a server which never answers can cost.
pub const MOST_OPEN: usize = 10_000;

pub type Batch = u64;

pub struct Entry {
    pub id: Id,
    pub method: Method,
    pub client: Arc<Client>,
    pub batch: Option<Batch>,
    pub wants_logs: bool,
    /// A stateless request's progress token, as JSON text.
    pub progress: Option<String>,
    /// The token that the server knows, once the host has repeated the request.
    pub first_progress: Option<String>,
}

#[derive(Default)]
pub struct Ledger {
    last_number: u64,
    entries: BTreeMap<Ticket, Entry>,
    batches: BTreeMap<Batch, Gathering>,
}

/// A batch's answers, which go back together.
struct Gathering {
    /// One for each open request, and one while the batch is being read.
    holds: usize,
    answers: Vec<Line<'static>>,
}

impl Ledger {
    pub fn open(&mut self, entry: Entry) -> Result<Ticket, RpcError> {
        if self.entries.len() >= MOST_OPEN {
            return Err(RpcError::new(
                code::INTERNAL,
                format_args!(
                    "{MOST_OPEN} requests are already open; wait for answers, or cancel some"
                ),
            ));
        }
        if let Some(gathering) = entry.batch.and_then(|batch| self.batches.get_mut(&batch)) {
            gathering.holds += 1;
        }
        self.last_number += 1;
        self.entries.insert(self.last_number, entry);
        Ok(self.last_number)
    }

    pub fn open_batch(&mut self) -> Batch {
        self.last_number += 1;
        self.batches.insert(
            self.last_number,
            Gathering {
                holds: 1,
                answers: Vec::new(),
            },
        );
        self.last_number
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Entry> {
        self.entries.get(&ticket)
    }

    pub fn entries(&self) -> impl Iterator<Item = (Ticket, &Entry)> {
        self.entries.iter().map(|(ticket, entry)| (*ticket, entry))
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<Entry> {
        self.entries.remove(&ticket)
    }

    /// Puts a repeat of a request in its place.
    pub fn repeat(&mut self, ticket: Ticket, retry: Entry) {
        if let Some(entry) = self.entries.get_mut(&ticket) {
            *entry = Entry {
                first_progress: entry.first_progress.take().or(entry.progress.take()),
                batch: None,
                ..retry
            };
        }
    }

    /// Forgets the requests with that id, which then get no answer.
    pub fn cancel(
        &mut self,
        id: &Id,
        spared: impl Fn(Ticket) -> bool,
        out: &mut Actions<'_>,
    ) -> Vec<Ticket> {
        let cancelled: Vec<_> = self
            .entries
            .extract_if(.., |ticket, entry| entry.id == *id && !spared(*ticket))
            .collect();
        cancelled
            .iter()
            .for_each(|(_, entry)| self.release_entry(entry, out));
        cancelled.into_iter().map(|(ticket, _)| ticket).collect()
    }

    pub fn send<'a>(
        &mut self,
        id: Option<&Id>,
        batch: Option<Batch>,
        outcome: &Outcome<'a>,
        out: &mut Actions<'a>,
    ) {
        let line = Line::response(id, outcome);
        match batch.and_then(|batch| self.batches.get_mut(&batch)) {
            Some(gathering) => gathering.answers.push(line.into_owned()),
            None => out.push(Action::ToHost(line)),
        }
    }

    pub fn release_entry(&mut self, entry: &Entry, out: &mut Actions<'_>) {
        if let Some(batch) = entry.batch {
            self.release(batch, out);
        }
    }

    /// Lets go of one hold on a batch, and sends its answers after the last.
    pub fn release(&mut self, batch: Batch, out: &mut Actions<'_>) {
        let Some(mut gathering) = self.batches.remove(&batch) else {
            return;
        };
        gathering.holds -= 1;
        if gathering.holds > 0 {
            self.batches.insert(batch, gathering);
        } else if !gathering.answers.is_empty() {
            out.push(Action::ToHost(Line::batch(gathering.answers)));
        }
    }
}
