//! One direction's output: written by the thread that has the message if nothing is ahead of it,
//! and otherwise queued for a thread of its own.
//!
//! The direct write is what keeps a call as quick as a bare relay. The queue is what keeps a peer
//! that does not read from holding up a revocation.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
};

use crate::mcp::Line;

pub trait Sink: Send + Sync + 'static {
    /// Writes as much as the thread that read the message may spend time on.
    fn write_directly(&self, bytes: &[u8]) -> io::Result<usize>;
    fn write_all(&self, bytes: &[u8]) -> io::Result<()>;
}

pub struct Outlet {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// None once closed, or after a failed write.
    sink: Option<Arc<dyn Sink>>,
    queue: VecDeque<Vec<u8>>,
    backlog: usize,
    /// Some thread is writing, so nobody else may.
    taken: bool,
    closing: bool,
}

/// The right to write one message directly, once the shim's lock is released.
pub struct Turn<'a> {
    outlet: Arc<Outlet>,
    sink: Arc<dyn Sink>,
    line: Line<'a>,
}

impl Outlet {
    /// `ended` runs once nothing more can be written.
    pub fn new(sink: impl Sink, ended: impl FnOnce() + Send + 'static) -> Arc<Self> {
        let state = State {
            sink: Some(Arc::new(sink)),
            queue: VecDeque::new(),
            backlog: 0,
            taken: false,
            closing: false,
        };
        let outlet = Arc::new(Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let writer = outlet.clone();
        thread::spawn(move || {
            writer.write_queued();
            ended();
        });
        outlet
    }

    /// Gives `line` its place in the order. With `direct`, the caller may get the turn to write it.
    pub fn send<'a>(self: &Arc<Self>, line: Line<'a>, direct: bool) -> Option<Turn<'a>> {
        let mut state = self.lock();
        let sink = state.sink.clone()?;
        if direct && !state.taken && state.queue.is_empty() {
            state.taken = true;
            return Some(Turn {
                outlet: self.clone(),
                sink,
                line,
            });
        }
        let bytes = line.into_bytes();
        state.backlog += bytes.len();
        state.queue.push_back(bytes);
        self.changed.notify_all();
        None
    }

    /// Bytes queued.
    pub fn backlog(&self) -> usize {
        self.lock().backlog
    }

    pub fn wait_for_backlog_under(&self, limit: usize) {
        drop(self.changed.wait_while(self.lock(), |state| {
            state.backlog >= limit && state.sink.is_some()
        }));
    }

    /// Closes after what is queued.
    pub fn close(&self) {
        self.lock().closing = true;
        self.changed.notify_all();
    }

    /// Closes without writing what is queued.
    pub fn abandon(&self) {
        self.end_turn(self.lock(), false);
    }

    fn write_queued(&self) {
        loop {
            let idle = |state: &mut State| {
                state.sink.is_some() && (state.taken || (state.queue.is_empty() && !state.closing))
            };
            let mut state = self
                .changed
                .wait_while(self.lock(), idle)
                .unwrap_or_else(PoisonError::into_inner);
            let (Some(sink), Some(bytes)) = (state.sink.clone(), state.queue.pop_front()) else {
                return self.end_turn(state, false);
            };
            state.taken = true;
            drop(state);
            let written = sink.write_all(&bytes).is_ok();
            let mut state = self.lock();
            state.backlog = state.backlog.saturating_sub(bytes.len());
            self.end_turn(state, written);
            self.changed.notify_all();
        }
    }

    fn end_turn(&self, mut state: MutexGuard<'_, State>, usable: bool) {
        state.taken = false;
        if !usable {
            (state.sink, state.queue, state.backlog) = (None, VecDeque::new(), 0);
        }
        // Waking costs a system call, which the usual message must not pay.
        if !usable || state.closing || !state.queue.is_empty() {
            self.changed.notify_all();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    pub fn write(self) {
        let mut rest = Vec::new();
        let written = self.line.pieces().try_for_each(|piece| {
            let length = if rest.is_empty() {
                self.sink.write_directly(piece)?
            } else {
                0
            };
            rest.extend_from_slice(&piece[length..]);
            io::Result::Ok(())
        });
        let mut state = self.outlet.lock();
        if !rest.is_empty() && state.sink.is_some() {
            state.backlog += rest.len();
            state.queue.push_front(rest);
        }
        self.outlet.end_turn(state, written.is_ok());
    }
}
