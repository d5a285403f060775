//! Opens a session, and opens another like it when the server has forgotten the first.

use std::rc::Rc;

use bytes::Bytes;
use mcp_roster_policy::Transport;
use reqwest::header::HeaderMap;

use super::{Bridge, patiently, result};
use crate::{
    error::Error,
    mcp::code,
    remote::{
        failure::Failure, inbox::Answer, memory::Memory, outgoing::Request, session::Session,
    },
};

const INITIALIZED: &[u8] = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

/// Ends a session that was not opened to the full, however the attempt ends.
struct Unfinished(Option<Rc<Session>>);

impl Bridge {
    pub(super) async fn initialize(self: &Rc<Self>, request: &Request) -> Answer {
        let mut current = self.current.lock().await;
        let (session, answer) = self.shake_hands(request).await?;
        if let Some(revision) = revision(&answer) {
            session.speak(&revision);
            self.memory.replace(Memory::of_handshake(request, revision));
            *current = Some(session);
        }
        Ok(answer)
    }

    /// Ends the handshake that the shim began.
    pub(super) async fn begin(self: &Rc<Self>, initialized: Bytes) {
        let Some(session) = self.current.lock().await.clone() else {
            return;
        };
        if let Err(failure) = patiently(self.confirm(&session, &initialized)).await {
            // The next request opens another, and reports the cause if it lasts.
            session.end(failure.into_error().message);
        }
    }

    /// The session to use now. Of many requests that find it lost, one opens the next.
    pub(super) async fn session(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(session) if !session.has_ended() => Ok(session.clone()),
            Some(_) => Ok(current.insert(patiently(self.renew()).await?).clone()),
            None => Err(Error::failure("no session is open")
                .hint("send `initialize` first")
                .into()),
        }
    }

    async fn renew(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let request = self.request("initialize", self.memory.borrow().handshake());
        let (session, answer) = match self.shake_hands(&request).await {
            Err(Failure::Rejected(rejection))
                if rejection.is_final() && rejection.code().is_some_and(is_about_era) =>
            {
                return Err(self.give_up());
            }
            other => other?,
        };
        let mut unfinished = Unfinished(Some(session.clone()));
        match revision(&answer) {
            Some(revision) if Some(&*revision) == self.memory.borrow().revision() => {
                session.speak(&revision)
            }
            _ => return Err(self.give_up()),
        }
        self.confirm(&session, &Bytes::from_static(INITIALIZED))
            .await?;
        let replay = self.memory.borrow().replay();
        for (method, params) in replay {
            match session
                .exchange(&self.request(method, &params), HeaderMap::new())
                .await
            {
                Ok(_) | Err(Failure::Rejected(_)) => {}
                Err(failure) => return Err(failure),
            }
        }
        // A server most often forgets its sessions because another version has been deployed.
        if !self.catalogue.borrow().is_empty() {
            self.list_tools(&session, None).await?;
        }
        self.inbox
            .log("the server's session was lost; a new one is open");
        self.inbox.announce_lists();
        unfinished.0 = None;
        Ok(session)
    }

    async fn shake_hands(&self, request: &Request) -> Result<(Rc<Session>, Vec<u8>), Failure> {
        self.inbox.withdraw_questions();
        let open_sse = || patiently(Session::sse(&self.endpoint, &self.inbox));
        let greet = async |session: Rc<Session>| {
            self.asking.replace(Some(session.clone()));
            let answer = session.exchange(request, HeaderMap::new()).await?;
            Ok((session, answer))
        };
        if self.endpoint.settings().transport == Transport::Sse {
            return greet(open_sse().await?).await;
        }
        match greet(Rc::new(Session::streamable(&self.endpoint, &self.inbox))).await {
            Err(Failure::Rejected(rejection)) if rejection.may_be_another_transport() => {
                match open_sse().await {
                    Ok(session) => greet(session).await,
                    Err(Failure::Fault(error)) if error.status == crate::error::Status::Refused => {
                        Err(error.into())
                    }
                    Err(_) => Err(Failure::Rejected(rejection)),
                }
            }
            other => other,
        }
    }

    async fn confirm(
        self: &Rc<Self>,
        session: &Rc<Session>,
        initialized: &Bytes,
    ) -> Result<(), Failure> {
        match session.tell(initialized).await {
            // Some servers have no use for it, and say so with an error.
            Ok(()) | Err(Failure::Rejected(_)) => {}
            Err(failure) => return Err(failure),
        }
        self.listen(session).await;
        Ok(())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(session) = &self.0 {
            session.end("the session could not be opened".into());
        }
    }
}

fn revision(answer: &[u8]) -> Option<String> {
    result(answer)?.text("protocolVersion").map(Into::into)
}

/// How a server that has become stateless refuses a handshake.
fn is_about_era(code: i64) -> bool {
    [
        code::UNSUPPORTED_VERSION,
        code::HEADER_MISMATCH,
        code::UNKNOWN_METHOD,
        code::INVALID_PARAMS,
    ]
    .contains(&code)
}
