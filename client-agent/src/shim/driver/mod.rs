//! The driver: the threads, pipes and processes around the shim's state machine.
//!
//! One blocking thread reads each peer, takes the lock, lets the shim decide, and writes the result
//! itself. A call therefore crosses no queue and wakes no other thread.

mod outlet;
mod surroundings;
mod titles;
mod voice;

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, mpsc},
    thread,
    time::Duration,
};

use mcp_roster_platform::{pipe, tree::Stopper};
use mcp_roster_policy::{Denial, ServerName, VerifiedPolicy, limits, report::Fact};

use outlet::{Outlet, Sink, Turn};
pub use surroundings::ThisMachine;
pub use titles::titles;
use voice::Voice;
pub use voice::{Note, notes};

use super::{
    event::{Action, Event, Job},
    machine::Shim,
};
use crate::{
    clock::{self, Millis, SECOND},
    error::{Error, Result},
    home::Home,
    launch::{self, Abandon, Program, Setback, Spec, upkeep},
    mcp::Frames,
    reports::Reporter,
    sync::{Follower, Grant, Nudge, Standing, Update},
};

/// With this much waiting for the host, reading stops until it catches up.
const HOST_BACKLOG: usize = 8 << 20;
/// With this much waiting for a server, it is taken for hung. Reading from the host cannot stop
/// for it, or the host's leaving would go unseen.
const SERVER_BACKLOG: usize = 2 * limits::MESSAGE_BYTES;
/// How often the store is looked at after a failed install.
const STORE_GLANCE: Duration = Duration::from_secs(1);

struct Driver {
    state: Mutex<State>,
    /// The follower's last word. It is locked before `state`.
    standing: Mutex<Option<Standing>>,
    /// Wakes the timer when the deadline comes nearer, or it is time to exit.
    timer: Condvar,
    host: OnceLock<Arc<Outlet>>,
    voice: Voice,
    reporter: Reporter,
    nudge: Nudge,
    home: Home,
    name: ServerName,
    extra_args: Vec<OsString>,
}

struct State {
    shim: Shim,
    server: Option<(Arc<Outlet>, Stopper)>,
    preparation: Option<Abandon>,
    /// When the timer will next wake.
    alarm: Millis,
    finished: bool,
    /// The `serverInfo` that has been saved.
    info: String,
}

/// Which outlet the current thread may write to directly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direct {
    ToHost,
    ToServer,
    Neither,
}

/// Serves the host on stdin and stdout until it leaves.
pub fn run(home: Home, name: ServerName, extra_args: Vec<OsString>) -> Result<()> {
    let stdio = |error| Error::failure(format_args!("cannot use stdin and stdout: {error}"));
    let (input, output) = (
        pipe::standard_input().map_err(stdio)?,
        pipe::standard_output().map_err(stdio)?,
    );
    let runtime = crate::runtime()?;
    let (follower, nudge) = Follower::new(&home);
    let shim = Shim::new(
        name.clone(),
        !extra_args.is_empty(),
        Box::new(ThisMachine(home.clone())),
        clock::now(),
    );
    let state = Mutex::new(State {
        shim,
        server: None,
        preparation: None,
        alarm: 0,
        finished: false,
        info: String::new(),
    });
    let voice = Voice::new(&home, &name);
    let driver = Arc::new(Driver {
        state,
        standing: Mutex::default(),
        timer: Condvar::new(),
        host: OnceLock::new(),
        voice,
        reporter: Reporter::start(&home),
        nudge,
        home,
        name,
        extra_args,
    });

    let (flushed, wait_for_flush) = mpsc::channel();
    let leaving = driver.clone();
    let host = driver.host.get_or_init(|| {
        Outlet::new(output, move || {
            let _ = flushed.send(());
            leaving.handle(Event::HostLeft, Direct::Neither);
        })
    });
    driver.spawn(move |driver| {
        runtime.block_on(follower.run(|update| match update {
            Update::Standing(standing) => driver.judge(Some(standing), Event::Policy),
            Update::Refreshed(standing) => driver.judge(Some(standing), Event::Refreshed),
            Update::Synced => driver.spawn(|driver| {
                upkeep::tend(&driver.home, std::slice::from_ref(&driver.name));
            }),
            Update::Warning(warning) => driver.voice.log(warning),
        }));
    });
    driver.spawn(move |driver| {
        driver.read(input, None);
        driver.handle(Event::HostLeft, Direct::Neither);
    });
    driver.keep_time();

    host.close();
    let _ = wait_for_flush.recv_timeout(Duration::from_secs(1));
    driver.voice.close();
    driver.reporter.close();
    Ok(())
}

impl Driver {
    fn handle(self: &Arc<Self>, event: Event<'_>, direct: Direct) {
        let mut state = self.lock();
        let mut turn = None;
        for action in state.shim.handle(event, clock::now()) {
            turn = self.perform(action, &mut state, direct).or(turn);
        }
        if let Some(info) = state.shim.server_info().filter(|info| *info != state.info) {
            let info = info.to_owned();
            state.info.clone_from(&info);
            self.spawn(move |driver| titles::save(&driver.home, &driver.name, &info));
        }
        if state.finished || state.shim.deadline() < state.alarm {
            state.alarm = 0;
            self.timer.notify_one();
        }
        drop(state);
        turn.into_iter().for_each(Turn::write);
    }

    /// Tells the shim what `news` grants, or else what the last standing does now.
    fn judge(
        self: &Arc<Self>,
        news: Option<&Standing>,
        event: fn(Result<Grant>) -> Event<'static>,
    ) {
        let mut last = self.standing.lock().unwrap_or_else(PoisonError::into_inner);
        *last = news.cloned().or(last.take());
        if let Some(standing) = &*last {
            let verdict = standing.grant(&self.name, clock::now().wall);
            self.handle(event(verdict), Direct::Neither);
            self.reporter.follow(standing);
        }
    }

    /// An install shows what a server with no lock depends on, so the grant is judged again first.
    fn prepared(self: &Arc<Self>, job: Job, outcome: Result<Program, Setback>) {
        self.judge(None, Event::Policy);
        self.handle(Event::Prepared(job, outcome), Direct::Neither);
    }

    /// The sync that brought a block could not remove an install that was still in use.
    fn release(&self, program: Program) {
        let contents = program.contents.clone();
        drop(program);
        let last = self.standing.lock().unwrap_or_else(PoisonError::into_inner);
        let policy = last.as_ref().and_then(|standing| standing.policy.clone());
        drop(last);
        let is_blocked = |policy: Arc<VerifiedPolicy>| {
            let entry = policy.server_at(&self.name, clock::now().wall / SECOND);
            matches!(entry, Err(Denial::Blocked(_))) || policy.blocks().find_in(&contents).is_some()
        };
        if policy.is_some_and(is_blocked) {
            upkeep::tend(&self.home, std::slice::from_ref(&self.name));
        }
    }

    /// Runs under the lock, so that starts, stops and messages keep the shim's order. Nothing here
    /// waits for a peer.
    fn perform<'a>(
        self: &Arc<Self>,
        action: Action<'a>,
        state: &mut State,
        direct: Direct,
    ) -> Option<Turn<'a>> {
        match (action, &state.server) {
            (Action::ToHost(line), _) => {
                return self.host.get()?.send(line, direct == Direct::ToHost);
            }
            (Action::ToServer(_), Some((input, stopper))) if input.backlog() > SERVER_BACKLOG => {
                self.voice
                    .log("the server is not reading its input; stopping it");
                stopper.stop();
            }
            (Action::ToServer(line), Some((input, _))) => {
                return input.send(line, direct == Direct::ToServer);
            }
            (Action::CloseInput, Some((input, _))) => input.close(),
            (Action::Stop, Some((input, stopper))) => {
                stopper.stop();
                input.abandon();
            }
            (Action::ToServer(_) | Action::CloseInput | Action::Stop, None) => {}
            (Action::Prepare(job, spec), _) => state.preparation = Some(self.prepare(job, spec)),
            (Action::AbandonPreparation, _) => state.preparation = None,
            (Action::Start(job, program), _) => state.server = self.start(job, program),
            (Action::Refresh, _) => self.nudge.woke(),
            (Action::Log(text), _) => self.voice.log(&text),
            (Action::Report(text), _) => self.voice.report(text),
            (Action::Record(fact), _) => {
                match &*fact {
                    Fact::Launch { run, .. } => self.voice.running(Some(run.clone())),
                    Fact::Stop { .. } => self.voice.running(None),
                    _ => {}
                }
                self.reporter.record(*fact, clock::now().wall);
            }
            (Action::Exit, _) => state.finished = true,
        }
        None
    }

    fn prepare(self: &Arc<Self>, job: Job, spec: Arc<Spec>) -> Abandon {
        let (abandon, watch) = Abandon::new();
        self.spawn(move |driver| {
            let Self {
                home,
                extra_args,
                voice,
                ..
            } = &**driver;
            let progress = |text| voice.report(text);
            let prepare = || launch::prepare(home, &spec, extra_args, &watch, &progress);
            let outcome = prepare();
            let is_on_hand = || upkeep::is_on_hand(home, &spec.launch);
            let mut is_lacking = outcome.is_err() && !is_on_hand();
            driver.prepared(job, outcome);
            // Another process may manage what this one could not, as with a terminal's PATH and credentials.
            while is_lacking && watch.rest(STORE_GLANCE).is_ok() {
                if is_on_hand() {
                    is_lacking = false;
                    driver.prepared(job, prepare());
                }
            }
        });
        abandon
    }

    fn start(self: &Arc<Self>, job: Job, program: Program) -> Option<(Arc<Outlet>, Stopper)> {
        let tree = match program.spawn() {
            Ok(tree) => tree,
            Err(error) => {
                self.spawn(move |driver| {
                    driver.handle(Event::Exited(job, error.message), Direct::Neither)
                });
                return None;
            }
        };
        self.voice
            .report(format!("running {} as process {}", program.label, tree.id));
        let (input, stopper) = (Outlet::new(tree.input, || ()), tree.stopper);
        let server = (input.clone(), stopper.clone());
        let (output, waiter) = (tree.output, tree.waiter);
        self.spawn(move |driver| {
            driver.read(output, Some(job));
            // A server that closes its output can serve nobody.
            stopper.stop();
            input.abandon();
            let how = waiter
                .wait()
                .map_or_else(|error| error.to_string(), |exit| exit.to_string());
            driver.release(program);
            driver.handle(Event::Exited(job, how), Direct::Neither);
        });
        Some(server)
    }

    /// Reads the host, or the server of `job`, to the end.
    fn read(self: &Arc<Self>, input: impl Read, job: Option<Job>) {
        let mut frames = Frames::new(input, limits::MESSAGE_BYTES);
        while let Ok(Some(frame)) = frames.next() {
            match job {
                Some(job) => self.handle(Event::Server(job, frame), Direct::ToHost),
                None => self.handle(Event::Host(frame), Direct::ToServer),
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
            state.alarm = state.shim.deadline();
            match state.alarm.saturating_sub(clock::now().steady) {
                0 => {
                    drop(state);
                    self.handle(Event::Tick, Direct::Neither);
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
