//! The bridge: takes the shim's messages as they come, and gives each request exactly one answer.

mod handshake;
mod listening;
mod tools;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use reqwest::header::HeaderMap;
use tokio::{
    sync::{Mutex, Semaphore, watch},
    task::{AbortHandle, spawn_local},
    time::{sleep, timeout},
};

use super::{
    backoff::Backoff,
    catalogue::Catalogue,
    endpoint::Endpoint,
    failure::Failure,
    inbox::{Answer, Inbox},
    memory::Memory,
    outgoing::{Outgoing, Request},
    session::Session,
};
use crate::{
    error::Error,
    mcp::{self, Id, Incoming, Line, Message, Object, RpcError, code},
};

/// Each takes a connection, and macOS allows a process 256 descriptors.
const MOST_AT_ONCE: usize = 200;
/// How long later messages wait for one that they should not overtake.
const PRECEDENCE: Duration = Duration::from_secs(5);
/// For whatever no host waits on, and so none would cancel.
const PATIENCE: Duration = Duration::from_secs(30);
/// For ending the session. A shim that is in a hurry kills the bridge sooner.
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Bridge {
    endpoint: Rc<Endpoint>,
    inbox: Rc<Inbox>,
    stateless: Rc<Session>,
    /// The session of the latest handshake. It is locked while another is being opened.
    current: Mutex<Option<Rc<Session>>>,
    /// The session that the server's questions come from, even while it is being opened.
    asking: RefCell<Option<Rc<Session>>>,
    /// Held by the task that opens a session when no request does.
    reconnector: Mutex<()>,
    reconnecting: RefCell<Backoff>,
    memory: RefCell<Memory>,
    catalogue: RefCell<Catalogue>,
    in_flight: RefCell<HashMap<String, InFlight>>,
    /// A fair queue, held by a message that changes how later ones are understood.
    order: Mutex<()>,
    slots: Semaphore,
    last_id: Cell<u64>,
    /// Set when only a new bridge, and the shim's probing, can go on.
    spent: watch::Sender<Option<Error>>,
}

struct InFlight {
    task: AbortHandle,
    is_stateless: bool,
}

impl Bridge {
    pub fn new(endpoint: Endpoint, inbox: Inbox) -> Rc<Self> {
        let (endpoint, inbox) = (Rc::new(endpoint), Rc::new(inbox));
        Rc::new(Self {
            stateless: Rc::new(Session::streamable(&endpoint, &inbox)),
            endpoint,
            inbox,
            current: Mutex::default(),
            asking: RefCell::default(),
            reconnector: Mutex::default(),
            reconnecting: RefCell::default(),
            memory: RefCell::default(),
            catalogue: RefCell::default(),
            in_flight: RefCell::default(),
            order: Mutex::default(),
            slots: Semaphore::new(MOST_AT_ONCE),
            last_id: Cell::new(0),
            spent: watch::Sender::default(),
        })
    }

    pub fn handle(self: &Rc<Self>, message: Outgoing) {
        match message {
            Outgoing::Request(request) => {
                let (id, is_stateless) =
                    (request.id.json().to_owned(), request.stateless.is_some());
                let task = spawn_local(self.clone().serve(request)).abort_handle();
                self.in_flight
                    .borrow_mut()
                    .insert(id, InFlight { task, is_stateless });
            }
            Outgoing::Cancellation { of, body } => {
                let Some(request) = self.in_flight.borrow_mut().remove(of.json()) else {
                    return;
                };
                // Closing its stream is all that a stateless server expects.
                request.task.abort();
                if !request.is_stateless {
                    self.tell(body);
                }
            }
            Outgoing::Notification { method, body } if method == "notifications/initialized" => {
                let bridge = self.clone();
                spawn_local(async move { bridge.ahead_of_others(bridge.begin(body)).await });
            }
            Outgoing::Notification { body, .. } => self.tell(body),
            Outgoing::Response { to, body } if self.inbox.close_question(&to) => self.tell(body),
            Outgoing::Response { .. } => {}
            Outgoing::Refused { id, why } => {
                let why = format_args!("the request was not sent: {why}");
                self.refuse(&id, RpcError::new(code::INVALID_REQUEST, why));
            }
        }
    }

    /// Completes when the bridge can do no more.
    pub async fn spent(&self) -> Error {
        let mut spent = self.spent.subscribe();
        let error = spent
            .wait_for(Option::is_some)
            .await
            .map(|error| error.clone());
        error.ok().flatten().expect("the bridge holds the sender")
    }

    pub async fn close(&self) {
        if let Some(session) = self.asking.take() {
            let _ = timeout(FAREWELL, session.close()).await;
        }
        self.endpoint.settle().await;
    }

    async fn serve(self: Rc<Self>, request: Request) {
        let answer = match &*request.method {
            "initialize" => self.initialize(&request).await,
            "subscriptions/listen" => self.subscribe(&request).await,
            _ if Memory::keeps(&request) => {
                let answer = self.ahead_of_others(self.forward(&request)).await;
                self.memory.borrow_mut().note(&request);
                answer
            }
            _ => {
                drop(self.order.lock().await);
                let _slot = self.slots.acquire().await;
                self.forward(&request).await
            }
        };
        self.in_flight.borrow_mut().remove(request.id.json());
        match answer {
            Ok(answer) if request.method == "tools/list" => self.relay_tools(&request, answer),
            Ok(answer) => self.inbox.write(answer),
            Err(failure) => self.refuse(
                &request.id,
                failure.into_answer(matches!(&*request.method, "initialize" | "server/discover")),
            ),
        }
    }

    /// A request is sent a second time only after the server has said that it did not run it.
    async fn forward(self: &Rc<Self>, request: &Request) -> Answer {
        if request.stateless.is_some() {
            return self.forward_stateless(request).await;
        }
        let checked = self.definition(request);
        let mut may_retry = true;
        loop {
            let session = self.session().await?;
            self.require_definition(request, checked)?;
            match session.exchange(request, HeaderMap::new()).await {
                Err(Failure::SessionLost) if may_retry => may_retry = false,
                answer => return answer,
            }
        }
    }

    /// Separate requests can arrive in any order.
    async fn ahead_of_others<T>(&self, work: impl Future<Output = T>) -> T {
        let turn = self.order.lock().await;
        tokio::pin!(work);
        tokio::select! {
            outcome = &mut work => return outcome,
            () = sleep(PRECEDENCE) => drop(turn),
        }
        work.await
    }

    /// What is said to one session would mean nothing to the next, so it is never sent again.
    fn tell(self: &Rc<Self>, body: Bytes) {
        let Some(session) = self
            .asking
            .borrow()
            .clone()
            .filter(|session| !session.has_ended())
        else {
            return;
        };
        let inbox = self.inbox.clone();
        spawn_local(async move {
            if let Err(failure @ (Failure::Fault(_) | Failure::Rejected(_))) =
                patiently(session.tell(&body)).await
            {
                let why = failure.into_error().message;
                inbox.log(format_args!("a message did not reach the server: {why}"));
            }
        });
    }

    /// Makes a request of the bridge's own.
    fn request(&self, method: &str, params: &Object<'_>) -> Request {
        self.last_id.set(self.last_id.get() + 1);
        Request::own(self.last_id.get(), method, params)
    }

    fn refuse(&self, id: &Id, error: RpcError) {
        self.inbox.say(Line::response(Some(id), &Err(error)));
    }

    /// Has the shim start over, and find out what the server speaks now.
    fn give_up(&self) -> Failure {
        let error =
            Error::failure("the server no longer speaks the protocol revision of this connection");
        self.spent.send_replace(Some(error.clone()));
        error.hint("try again; Roster is connecting afresh").into()
    }
}

async fn patiently<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| {
        let why = format_args!("the server did not answer within {} s", PATIENCE.as_secs());
        Err(Error::failure(why).hint("try again later").into())
    })
}

/// The `result` of an answer, unless it is an error.
fn result(answer: &[u8]) -> Option<Object<'_>> {
    match mcp::parse(answer) {
        Incoming::One(Message::Response { outcome, .. }) => outcome.ok(),
        _ => None,
    }
}
