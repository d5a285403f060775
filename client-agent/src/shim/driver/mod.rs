//! The driver: the threads, pipes and processes around the shim's state machine, or the router's.
//!
//! One blocking thread reads each peer, takes the lock, lets the shim decide, and writes the result
//! itself. A call therefore crosses no queue and wakes no other thread.

mod errands;
mod outlet;
mod seat;
mod surroundings;
mod titles;
mod voice;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io::{self, PipeReader, PipeWriter, Read, Write},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use mcp_roster_platform::pipe;
use mcp_roster_policy::{ServerName, limits};

use outlet::{Outlet, Sink, Turn};
use seat::{Post, Seat};
pub use surroundings::ThisMachine;
pub use titles::titles;
pub use voice::{Note, notes};

use super::{
    event::{Action, Actions, Event, Job},
    machine::Shim,
    router::{Errand, Manner, Router},
};
use crate::{
    clock::{self, Millis, Now},
    error::{Error, Result},
    home::Home,
    launch::upkeep,
    mcp::Frames,
    reports::Reporter,
    sync::{Follower, Nudge, Standing, Update},
};

/// With this much waiting for the host, reading stops until it catches up.
const HOST_BACKLOG: usize = 8 << 20;

struct Driver {
    state: Mutex<State>,
    /// The follower's last word. It is locked before `state`.
    standing: Mutex<Option<Standing>>,
    /// Wakes the timer when the deadline comes nearer, or it is time to exit.
    timer: Condvar,
    host: OnceLock<Arc<Outlet>>,
    /// The shim's server, or the router itself.
    own: Arc<Post>,
    reporter: Reporter,
    nudge: Nudge,
    home: Home,
    extra_args: Vec<OsString>,
}

struct State {
    machine: Machine,
    seats: BTreeMap<ServerName, Seat>,
    /// When the timer will next wake.
    alarm: Millis,
    finished: bool,
    /// The `serverInfo` that has been saved.
    info: String,
    /// Writes that an exit waits for.
    writers: Vec<JoinHandle<()>>,
}

enum Machine {
    Shim(Box<Shim>),
    Router(Box<Router>),
}

/// Which outlet the current thread may write to directly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direct {
    ToHost,
    ToServer,
    Neither,
}

/// Serves `name` to the host on stdin and stdout, until it leaves.
pub fn run(home: Home, name: ServerName, extra_args: Vec<OsString>) -> Result<()> {
    let surroundings = Box::new(ThisMachine(home.clone()));
    let shim = Shim::new(
        name.clone(),
        !extra_args.is_empty(),
        surroundings,
        clock::now(),
    );
    let (input, output) = stdio()?;
    let own = Post::new(&home, name, false);
    serve(
        home,
        own,
        Machine::Shim(shim.into()),
        extra_args,
        input,
        output,
    )
}

/// Serves every granted server in the same way.
pub fn route(home: Home, manner: Manner) -> Result<()> {
    let (input, output) = stdio()?;
    serve_router(home, manner, input, output)
}

/// The same for `roster tools`, which is its own host.
pub fn route_for_shell(home: Home, input: PipeReader, output: PipeWriter) -> Result<()> {
    serve_router(home, Manner::Shell, input, output)
}

fn stdio() -> Result<(pipe::Stream, pipe::Stream)> {
    let streams = pipe::standard_input().and_then(|input| Ok((input, pipe::standard_output()?)));
    streams.map_err(|error| Error::failure(format_args!("cannot use stdin and stdout: {error}")))
}

fn serve_router(
    home: Home,
    manner: Manner,
    input: impl Read + Send + 'static,
    output: impl Sink,
) -> Result<()> {
    let (name, place) = ("router".parse().expect("it is a name"), home.clone());
    let surroundings = Box::new(move || Box::new(ThisMachine(place.clone())) as _);
    let router = Router::new(manner, surroundings, clock::now());
    let own = Post::new(&home, name, manner == Manner::Shell);
    serve(
        home,
        own,
        Machine::Router(router.into()),
        Vec::new(),
        input,
        output,
    )
}

fn serve(
    home: Home,
    own: Arc<Post>,
    machine: Machine,
    extra_args: Vec<OsString>,
    input: impl Read + Send + 'static,
    output: impl Sink,
) -> Result<()> {
    let runtime = crate::runtime()?;
    let (follower, nudge) = Follower::new(&home);
    let state = Mutex::new(State {
        machine,
        seats: BTreeMap::from([(own.name.clone(), Seat::new(own.clone()))]),
        alarm: 0,
        finished: false,
        info: String::new(),
        writers: Vec::new(),
    });
    let driver = Arc::new(Driver {
        state,
        standing: Mutex::default(),
        timer: Condvar::new(),
        host: OnceLock::new(),
        own,
        reporter: Reporter::start(&home),
        nudge,
        home,
        extra_args,
    });

    let (flushed, wait_for_flush) = mpsc::channel();
    let leaving = driver.clone();
    let host = driver.host.get_or_init(|| {
        Outlet::new(output, move || {
            let _ = flushed.send(());
            leaving.handle(None, Event::HostLeft, Direct::Neither);
        })
    });
    driver.spawn(move |driver| {
        runtime.block_on(follower.run(|update| match update {
            Update::Standing(standing) => driver.judge(Some(standing), false),
            Update::Refreshed(standing) => driver.judge(Some(standing), true),
            Update::Synced => driver.spawn(|driver| driver.tend()),
            Update::Warning(warning) => driver.own.voice.log(warning),
        }));
    });
    driver.spawn(move |driver| {
        driver.read(input, None);
        driver.handle(None, Event::HostLeft, Direct::Neither);
    });
    driver.keep_time();

    host.close();
    let _ = wait_for_flush.recv_timeout(Duration::from_secs(1));
    driver.posts().iter().for_each(|post| post.voice.close());
    let writers = std::mem::take(&mut driver.lock().writers);
    writers.into_iter().for_each(|writer| drop(writer.join()));
    driver.reporter.close();
    Ok(())
}

impl Driver {
    /// `about` is the server whose event it is, if it is one's.
    fn handle(self: &Arc<Self>, about: Option<&ServerName>, event: Event<'_>, direct: Direct) {
        self.decide(direct, |machine, now| match machine {
            Machine::Shim(shim) => shim.handle(event, now),
            Machine::Router(router) => router.handle(about, event, now),
        });
    }

    fn decide<'a>(
        self: &Arc<Self>,
        direct: Direct,
        decision: impl FnOnce(&mut Machine, Now) -> Actions<'a>,
    ) {
        let mut state = self.lock();
        // One turn at most, though a batch may be for several servers.
        let (mut turn, mut subject) = (None, None);
        for action in decision(&mut state.machine, clock::now()) {
            let direct = if turn.is_none() {
                direct
            } else {
                Direct::Neither
            };
            match action {
                Action::For(name) => subject = name,
                action => {
                    let name = subject.as_ref().unwrap_or(&self.own.name);
                    turn = self.perform(action, name, &mut state, direct).or(turn);
                }
            }
        }
        let (deadline, info) = match &state.machine {
            Machine::Shim(shim) => (shim.deadline(), shim.server_info()),
            Machine::Router(router) => (router.deadline(), None),
        };
        if let Some(info) = info.filter(|info| *info != state.info).map(str::to_owned) {
            state.info.clone_from(&info);
            self.spawn(move |driver| titles::save(&driver.home, &driver.own.name, &info));
        }
        if state.finished || deadline < state.alarm {
            state.alarm = 0;
            self.timer.notify_one();
        }
        drop(state);
        turn.into_iter().for_each(Turn::write);
    }

    /// Tells the machine what `news` grants, or else what the last standing does now.
    fn judge(self: &Arc<Self>, news: Option<&Standing>, is_refresh: bool) {
        let mut last = self.standing.lock().unwrap_or_else(PoisonError::into_inner);
        *last = news.cloned().or(last.take());
        if let Some(standing) = &*last {
            self.decide(Direct::Neither, |machine, now| match machine {
                Machine::Shim(shim) => {
                    let verdict = standing.grant(&self.own.name, now.wall);
                    shim.handle(Event::policy(verdict, is_refresh), now)
                }
                Machine::Router(router) => router.follow(standing, is_refresh, now),
            });
            self.reporter.follow(standing);
            // Its next tick now counts from here. Left alone, it would wake once more to find that out.
            self.timer.notify_one();
        }
    }

    /// Keeps the store in step with the policy, but for the servers that this process looks after.
    fn tend(&self) {
        let own = Vec::from_iter(self.posts().iter().map(|post| post.name.clone()));
        upkeep::tend(&self.home, &own);
    }

    fn posts(&self) -> Vec<Arc<Post>> {
        Vec::from_iter(self.lock().seats.values().map(|seat| seat.post.clone()))
    }

    /// Runs under the lock, so that starts, stops and messages keep the machine's order. Nothing
    /// here waits for a peer.
    fn perform<'a>(
        self: &Arc<Self>,
        action: Action<'a>,
        name: &ServerName,
        state: &mut State,
        direct: Direct,
    ) -> Option<Turn<'a>> {
        match action {
            Action::ToHost(line) => return self.host.get()?.send(line, direct == Direct::ToHost),
            Action::Refresh => self.nudge.woke(),
            Action::Errand(errand) => {
                let (writes, driver) = (matches!(*errand, Errand::Remember(..)), self.clone());
                let worker = thread::spawn(move || driver.run_errand(*errand));
                state.writers.retain(|writer| !writer.is_finished());
                state.writers.extend(writes.then_some(worker));
            }
            Action::Exit => state.finished = true,
            action => {
                if !state.seats.contains_key(name) {
                    let post = Post::new(&self.home, name.clone(), self.own.is_quiet);
                    state.seats.insert(name.clone(), Seat::new(post));
                }
                return self.perform_at(state.seats.get_mut(name)?, action, direct);
            }
        }
        None
    }

    /// Reads the host, or the server of that job, to the end.
    fn read(self: &Arc<Self>, input: impl Read, server: Option<(&ServerName, Job)>) {
        let mut frames = Frames::new(input, limits::MESSAGE_BYTES);
        while let Ok(Some(frame)) = frames.next() {
            match server {
                Some((name, job)) => {
                    self.handle(Some(name), Event::Server(job, frame), Direct::ToHost)
                }
                None => self.handle(None, Event::Host(frame), Direct::ToServer),
            }
            self.host.wait().wait_for_backlog_under(HOST_BACKLOG);
        }
    }

    fn keep_time(self: &Arc<Self>) {
        loop {
            let mut state = self.lock();
            if state.finished {
                return;
            }
            state.alarm = match &state.machine {
                Machine::Shim(shim) => shim.deadline(),
                Machine::Router(router) => router.deadline(),
            };
            match state.alarm.saturating_sub(clock::now().steady) {
                0 => {
                    drop(state);
                    self.handle(None, Event::Tick, Direct::Neither);
                }
                wait => drop(self.timer.wait_timeout(state, Duration::from_millis(wait))),
            }
        }
    }

    fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let driver = self.clone();
        thread::spawn(move || work(&driver));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Only the thread that reads the server writes here directly. Blocking it is back-pressure.
impl Sink for pipe::Stream {
    fn write_directly(&self, bytes: &[u8]) -> io::Result<usize> {
        Sink::write_all(self, bytes).map(|()| bytes.len())
    }

    fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        Write::write_all(&mut &*self, bytes)
    }
}

impl Sink for pipe::Writer {
    fn write_directly(&self, bytes: &[u8]) -> io::Result<usize> {
        self.try_write(bytes)
    }

    fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        Self::write_all(self, bytes)
    }
}

impl Sink for PipeWriter {
    fn write_directly(&self, bytes: &[u8]) -> io::Result<usize> {
        Sink::write_all(self, bytes).map(|()| bytes.len())
    }

    fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        Write::write_all(&mut &*self, bytes)
    }
}
