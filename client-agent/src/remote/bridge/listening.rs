//! Keeps open the stream on which a server speaks unasked, in either era.

use std::{rc::Rc, time::Duration};

use tokio::{
    sync::oneshot,
    task::spawn_local,
    time::{Instant, sleep, timeout},
};

use super::{Bridge, result};
use crate::remote::{
    backoff::Backoff, endpoint::Break, events::Bookmark, failure::Failure, inbox::Answer,
    outgoing::Request, session::Session,
};

/// A server drops what it says before its stream is open, so requests wait for that. The wait is
/// short, since some servers send no headers before their first event.
const OPENING: Duration = Duration::from_millis(300);

impl Bridge {
    /// Listens for as long as `session` lasts.
    pub(super) async fn listen(self: &Rc<Self>, session: &Rc<Session>) {
        let (tried, first_try) = oneshot::channel();
        let (bridge, session) = (self.clone(), session.clone());
        spawn_local(async move {
            let began = Instant::now();
            if session.is_sse() {
                drop(tried);
                session.ending().await;
            } else {
                tokio::select! {
                    () = bridge.read_stream(&session, tried) => {}
                    _ = session.ending() => {}
                }
            }
            if session.has_ended() {
                bridge.reconnect(began.elapsed()).await;
            }
        });
        let _ = timeout(OPENING, first_try).await;
    }

    /// The shim's `subscriptions/listen` stays pending while the stream behind it comes and goes.
    pub(super) async fn subscribe(self: &Rc<Self>, request: &Request) -> Answer {
        let mut backoff = Backoff::default();
        loop {
            let opened = Instant::now();
            match self.forward_stateless(request).await {
                Ok(answer) if result(&answer).is_none() => return Ok(answer),
                Err(Failure::Rejected(rejection)) if rejection.is_final() => {
                    return Err(Failure::Rejected(rejection));
                }
                _ => backoff.ended(false, opened.elapsed()),
            }
            // Nothing that is said in the gap is sent again.
            self.inbox.announce_lists_once_acknowledged();
            sleep(backoff.pause(None)).await;
        }
    }

    /// Returns if the server has no such stream.
    async fn read_stream(&self, session: &Session, tried: oneshot::Sender<()>) {
        let (mut bookmark, mut backoff) = (Bookmark::default(), Backoff::default());
        let (mut tried, mut has_opened, mut has_missed) = (Some(tried), false, false);
        loop {
            let attempt = session.get(bookmark.clone()).await;
            tried.take();
            match attempt {
                Ok(mut stream) => {
                    has_opened = true;
                    if std::mem::take(&mut has_missed) {
                        self.inbox.announce_lists();
                    }
                    let opened = Instant::now();
                    let why = loop {
                        match stream.next().await {
                            Ok(event) => session.receive(event),
                            Err(why) => break why,
                        }
                    };
                    backoff.ended(
                        stream.bookmark().last_id != bookmark.last_id,
                        opened.elapsed(),
                    );
                    bookmark = stream.bookmark().clone();
                    if matches!(why, Break::TooLong) {
                        self.inbox.log(why);
                        // Resuming would bring the same message again.
                        (bookmark.last_id, has_missed) = (None, true);
                    }
                }
                // A server with no route for GET also says 404, so only a stream that was once
                // open shows that the session is lost.
                Err(failure) if has_opened && session.is_lost(&failure) => return,
                Err(Failure::Rejected(rejection)) if rejection.is_final() && !has_opened => {
                    return;
                }
                Err(failure) => {
                    if matches!(failure, Failure::Rejected(rejection) if rejection.is_final()) {
                        bookmark.last_id = None;
                    }
                    has_missed = true;
                    backoff.failed();
                }
            }
            sleep(backoff.pause(bookmark.retry)).await;
        }
    }

    /// Opens the next session without waiting for a request, so that subscriptions go on.
    async fn reconnect(self: &Rc<Self>, lasted: Duration) {
        self.reconnecting.borrow_mut().ended(false, lasted);
        // A session that failed while being opened leaves the task to the one that is trying.
        let Ok(_only) = self.reconnector.try_lock() else {
            return;
        };
        loop {
            let pause = self.reconnecting.borrow().pause(None);
            sleep(pause).await;
            if self
                .session()
                .await
                .is_ok_and(|session| !session.has_ended())
            {
                return;
            }
            self.reconnecting.borrow_mut().failed();
        }
    }
}
