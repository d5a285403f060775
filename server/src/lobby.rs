//! The connections that have shown no token yet. When room is short the oldest are closed, so that
//! strangers who send or read slowly cannot keep devices and admins out.

use std::{
    collections::BTreeMap,
    future::pending,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

/// Enough for a fleet that reconnects all at once.
const SEATS: usize = 16_384;
/// Newcomers need time to show a token, even when those who have one fill the registry.
const FEWEST_SEATS: usize = 32;
/// How long the lobby stays small after descriptors ran out.
const SHORTAGE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Lobby(Arc<Mutex<Room>>);

/// A connection's place, which it gives up once a request on it carries a known token.
#[derive(Clone)]
pub struct Seat(Arc<Place>);

/// Tells a connection that it must make room.
pub struct Dismissal {
    call: watch::Receiver<()>,
    seat: Seat,
}

#[derive(Default)]
struct Room {
    /// By order of arrival.
    seated: BTreeMap<u64, watch::Sender<()>>,
    arrivals: u64,
    /// How many seats there are, and until when.
    shortage: Option<(usize, Instant)>,
}

struct Place {
    lobby: Lobby,
    number: u64,
    is_taken: AtomicBool,
}

impl Lobby {
    /// Seats a new connection, if need be in place of the oldest.
    pub async fn enter(&self) -> (Seat, Dismissal) {
        let (sender, call) = watch::channel(());
        let number = {
            let mut room = self.room();
            room.arrivals += 1;
            let number = room.arrivals;
            room.seated.insert(number, sender);
            number
        };
        self.make_room().await;
        let seat = Seat(Arc::new(Place {
            lobby: self.clone(),
            number,
            is_taken: AtomicBool::new(true),
        }));
        (seat.clone(), Dismissal { call, seat })
    }

    /// Halves the seats for a while, which also leaves descriptors for the database. Answers how many it closed.
    pub async fn shrink(&self) -> usize {
        {
            let mut room = self.room();
            let seats = (room.seated.len() / 2).max(FEWEST_SEATS);
            room.shortage = Some((seats, Instant::now() + SHORTAGE));
        }
        self.make_room().await
    }

    /// Returns once their descriptors are free.
    async fn make_room(&self) -> usize {
        let dismissed = self.room().take_excess();
        for connection in &dismissed {
            connection.send_replace(());
        }
        for connection in &dismissed {
            connection.closed().await;
        }
        dismissed.len()
    }

    fn room(&self) -> MutexGuard<'_, Room> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Room {
    fn take_excess(&mut self) -> Vec<watch::Sender<()>> {
        self.shortage.take_if(|(_, until)| *until <= Instant::now());
        let seats = self.shortage.map_or(SEATS, |(seats, _)| seats);
        let excess = self.seated.len().saturating_sub(seats);
        let oldest = std::iter::from_fn(|| self.seated.pop_first()).take(excess);
        oldest.map(|(_, connection)| connection).collect()
    }
}

impl Seat {
    pub fn is_taken(&self) -> bool {
        self.0.is_taken.load(Relaxed)
    }

    pub fn vacate(&self) {
        if self.0.is_taken.swap(false, Relaxed) {
            self.0.lobby.room().seated.remove(&self.0.number);
        }
    }
}

impl Dismissal {
    /// Runs the connection until it ends or is dismissed. A future as the argument would be stored twice.
    pub async fn or_end_of<F: Future<Output = ()>>(mut self, connection: impl FnOnce() -> F) {
        let dismissed = async {
            if self.call.changed().await.is_err() {
                // It has left the lobby.
                pending().await
            }
        };
        tokio::select! {
            () = connection() => {}
            () = dismissed => {}
        }
    }
}

impl Drop for Dismissal {
    fn drop(&mut self) {
        self.seat.vacate();
    }
}
