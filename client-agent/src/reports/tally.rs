//! The facts that wait in memory for the next write.

use mcp_roster_policy::report::{Event, Fact};

const MOST: usize = 4_096;
/// How far back a call looks for its like.
const RECENT: usize = 32;

#[derive(Default)]
pub struct Tally {
    events: Vec<Event>,
    dropped: u64,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Calls that differ in nothing become one event, so a busy host costs no more than a quiet one.
    pub fn add(&mut self, event: Event) {
        if let Fact::Call {
            server,
            tool,
            decision,
            count,
        } = &event.fact
        {
            for earlier in self.events.iter_mut().rev().take(RECENT) {
                match &mut earlier.fact {
                    Fact::Call {
                        server: s,
                        tool: t,
                        decision: d,
                        count: total,
                    } => {
                        if (earlier.at, &*s, &*t, &*d) == (event.at, server, tool, decision) {
                            return *total = total.saturating_add(*count);
                        }
                    }
                    // The server may have been replaced in between.
                    _ => break,
                }
            }
        }
        if self.events.len() < MOST {
            self.events.push(event);
        } else {
            self.dropped += 1;
        }
    }

    /// Takes back what could not be written.
    pub fn put_back(&mut self, events: Vec<Event>) {
        let later = std::mem::take(&mut self.events);
        for event in events.into_iter().chain(later) {
            match event.fact {
                Fact::Dropped { events } => self.dropped += events,
                _ => self.add(event),
            }
        }
    }

    pub fn take(&mut self) -> Vec<Event> {
        let Self {
            mut events,
            dropped,
        } = std::mem::take(self);
        if let Some(at) = events.last().map(|last| last.at).filter(|_| dropped > 0) {
            events.push(Event {
                at,
                fact: Fact::Dropped { events: dropped },
            });
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use mcp_roster_policy::report::CallDecision::{Allowed, Denied};

    use super::*;
    use crate::reports::call;

    #[test]
    fn like_calls_are_counted_and_a_flood_of_unlike_ones_is_bounded() {
        let mut tally = Tally::default();
        for decision in [Allowed, Denied, Allowed, Allowed] {
            tally.add(Event {
                at: 1,
                fact: call("files", "read", decision),
            });
        }
        for number in 0..MOST {
            tally.add(Event {
                at: 1,
                fact: call("files", &number.to_string(), Denied),
            });
        }
        let unwritten = tally.take();
        tally.put_back(unwritten);
        let events = tally.take();
        assert!(matches!(
            events[0].fact,
            Fact::Call {
                decision: Allowed,
                count: 3,
                ..
            }
        ));
        assert!(matches!(
            events[1].fact,
            Fact::Call {
                decision: Denied,
                count: 1,
                ..
            }
        ));
        assert_eq!(
            events[MOST..],
            [Event {
                at: 1,
                fact: Fact::Dropped { events: 2 }
            }]
        );
        assert!(tally.is_empty());
    }
}
