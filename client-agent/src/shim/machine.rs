//! The shim as a whole: events in, actions out, and the time as an argument.

use mcp_roster_policy::ServerName;

use super::{
    event::{Action, Actions, Event},
    gate::Surroundings,
    host::{HostSession, Presence},
    lane::Lane,
};
use crate::clock::{Millis, Now};

pub struct Shim {
    host: HostSession,
    presence: Presence,
    lane: Lane,
}

impl Shim {
    pub fn new(
        name: ServerName,
        has_extra_args: bool,
        machine: Box<dyn Surroundings>,
        now: Now,
    ) -> Self {
        Self {
            host: HostSession::default(),
            presence: Presence::default(),
            lane: Lane::new(name, has_extra_args, machine, now),
        }
    }

    pub fn handle<'a>(&mut self, event: Event<'a>, now: Now) -> Actions<'a> {
        let (mut out, presence) = (Vec::new(), &mut self.presence);
        self.lane
            .step(&mut self.host, now, &mut out, |lane, host, out| {
                match event {
                    Event::Host(frame) => {
                        for news in host.receive(frame, out) {
                            lane.on_host_news(host, news, out);
                        }
                    }
                    Event::HostLeft => presence.leave(now.steady),
                    Event::Tick => {
                        for news in host.forget_abandoned(now.steady, out) {
                            lane.on_host_news(host, news, out);
                        }
                        lane.on_event(host, Event::Tick, out);
                    }
                    event => lane.on_event(host, event, out),
                }
                if presence.ends(host, now.steady, out) {
                    lane.close(out);
                }
            });
        if self.presence == Presence::Gone && !self.lane.has_process() {
            out.push(Action::Exit);
        }
        out
    }

    /// When [`Event::Tick`] is next due, on the steady clock.
    pub fn deadline(&self) -> Millis {
        self.lane.deadline().min(self.presence.deadline())
    }

    /// The running server's `serverInfo`, as JSON text.
    pub fn server_info(&self) -> Option<&str> {
        self.lane.server_info()
    }
}
