//! One server's pipes, process and preparation.

use std::{
    sync::{Arc, PoisonError},
    time::Duration,
};

use mcp_roster_platform::tree::Stopper;
use mcp_roster_policy::{Denial, ServerName, VerifiedPolicy, limits, report::Fact};

use super::{
    Direct, Driver,
    outlet::{Outlet, Turn},
    voice::Voice,
};
use crate::{
    clock::{self, SECOND},
    home::Home,
    launch::{self, Abandon, Program, Setback, Spec, upkeep},
    shim::event::{Action, Event, Job},
};

/// With this much waiting for a server, it is taken for hung. Reading from the host cannot stop
/// for it, or the host's leaving would go unseen.
const SERVER_BACKLOG: usize = 2 * limits::MESSAGE_BYTES;
/// How often the store is looked at after a failed install.
const STORE_GLANCE: Duration = Duration::from_secs(1);

pub struct Seat {
    pub post: Arc<Post>,
    server: Option<(Arc<Outlet>, Stopper)>,
    preparation: Option<Abandon>,
}

/// What the threads that work for a server share.
pub struct Post {
    pub name: ServerName,
    pub voice: Voice,
    /// A command prints its own errors, so only installs are told on stderr.
    pub is_quiet: bool,
}

impl Seat {
    pub fn new(post: Arc<Post>) -> Self {
        Self {
            post,
            server: None,
            preparation: None,
        }
    }
}

impl Post {
    pub fn new(home: &Home, name: ServerName, is_quiet: bool) -> Arc<Self> {
        Arc::new(Self {
            voice: Voice::new(home, &name),
            name,
            is_quiet,
        })
    }

    fn report(&self, state: String) {
        match self.is_quiet {
            true => self.voice.note(state),
            false => self.voice.report(state),
        }
    }
}

impl Driver {
    pub(super) fn perform_at<'a>(
        self: &Arc<Self>,
        seat: &mut Seat,
        action: Action<'a>,
        direct: Direct,
    ) -> Option<Turn<'a>> {
        let post = &seat.post;
        match (action, &seat.server) {
            (Action::ToServer(_), Some((input, stopper))) if input.backlog() > SERVER_BACKLOG => {
                post.voice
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
            (Action::Prepare(job, spec), _) => {
                seat.preparation = Some(self.prepare(post.clone(), job, spec))
            }
            (Action::AbandonPreparation, _) => seat.preparation = None,
            (Action::Start(job, program), _) => {
                seat.server = self.start(post.clone(), job, program)
            }
            (Action::Log(text), _) if !post.is_quiet => post.voice.log(&text),
            (Action::Report(text), _) => post.report(text),
            (Action::Record(fact), _) => {
                match &*fact {
                    Fact::Launch { run, .. } => post.voice.running(Some(run.clone())),
                    Fact::Stop { .. } => post.voice.running(None),
                    _ => {}
                }
                self.reporter.record(*fact, clock::now().wall);
            }
            _ => {}
        }
        None
    }

    fn prepare(self: &Arc<Self>, post: Arc<Post>, job: Job, spec: Arc<Spec>) -> Abandon {
        let (abandon, watch) = Abandon::new();
        self.spawn(move |driver| {
            let (home, extra_args) = (&driver.home, &driver.extra_args);
            let progress = |text| post.voice.report(text);
            let prepare = || launch::prepare(home, &spec, extra_args, &watch, &progress);
            let outcome = prepare();
            let is_on_hand = || upkeep::is_on_hand(home, &spec.launch);
            let mut is_lacking = outcome.is_err() && !is_on_hand();
            driver.prepared(&post.name, job, outcome);
            // Another process may manage what this one could not, as with a terminal's PATH and credentials.
            while is_lacking && watch.rest(STORE_GLANCE).is_ok() {
                if is_on_hand() {
                    is_lacking = false;
                    driver.prepared(&post.name, job, prepare());
                }
            }
        });
        abandon
    }

    /// An install shows what a server with no lock depends on, so the grant is judged again first.
    fn prepared(self: &Arc<Self>, name: &ServerName, job: Job, outcome: Result<Program, Setback>) {
        self.judge(None, false);
        self.handle(Some(name), Event::Prepared(job, outcome), Direct::Neither);
    }

    fn start(
        self: &Arc<Self>,
        post: Arc<Post>,
        job: Job,
        program: Program,
    ) -> Option<(Arc<Outlet>, Stopper)> {
        let tree = match program.spawn() {
            Ok(tree) => tree,
            Err(error) => {
                let exit = Event::Exited(job, error.message);
                self.spawn(move |driver| driver.handle(Some(&post.name), exit, Direct::Neither));
                return None;
            }
        };
        post.report(format!("running {} as process {}", program.label, tree.id));
        let (input, stopper) = (Outlet::new(tree.input, || ()), tree.stopper);
        let server = (input.clone(), stopper.clone());
        let (output, waiter) = (tree.output, tree.waiter);
        self.spawn(move |driver| {
            driver.read(output, Some((&post.name, job)));
            // A server that closes its output can serve nobody.
            stopper.stop();
            input.abandon();
            let how = waiter
                .wait()
                .map_or_else(|error| error.to_string(), |exit| exit.to_string());
            driver.release(&post.name, program);
            driver.handle(Some(&post.name), Event::Exited(job, how), Direct::Neither);
        });
        Some(server)
    }

    /// The sync that brought a block could not remove an install that was still in use.
    fn release(&self, name: &ServerName, program: Program) {
        let contents = program.contents.clone();
        drop(program);
        let last = self.standing.lock().unwrap_or_else(PoisonError::into_inner);
        let policy = last.as_ref().and_then(|standing| standing.policy.clone());
        drop(last);
        let is_blocked = |policy: Arc<VerifiedPolicy>| {
            let entry = policy.server_at(name, clock::now().wall / SECOND);
            matches!(entry, Err(Denial::Blocked(_))) || policy.blocks().find_in(&contents).is_some()
        };
        if policy.is_some_and(is_blocked) {
            self.tend();
        }
    }
}
