//! What the host is told without having asked: freely after a handshake, and in the stateless
//! revision only through `subscriptions/listen`, which the shim serves itself so that it outlives
//! any one server.

use std::collections::BTreeSet;

use crate::{
    mcp::{Id, Line, Object, RpcError, code, meta, quote},
    shim::{
        event::{Action, Actions},
        request::Topic,
    },
};

const MOST_LISTENERS: usize = 1_000;
const MOST_DEFERRED: usize = 256;

#[derive(Default)]
pub struct Notices {
    channel: Channel,
    subscriptions: BTreeSet<String>,
    listeners: Vec<Listener>,
}

/// Whether a handshake host can be spoken to.
#[derive(Default)]
enum Channel {
    #[default]
    Absent,
    /// It has sent `initialize` and nothing since.
    Opening(Vec<Line<'static>>),
    Open,
}

struct Listener {
    id: Id,
    topics: Vec<Topic>,
    uris: BTreeSet<String>,
}

impl Notices {
    /// Notes a message from a handshake host.
    pub fn handshake_seen(&mut self, opening: bool, out: &mut Actions<'_>) {
        let next = if opening {
            Channel::Opening(Vec::new())
        } else {
            Channel::Open
        };
        if let Channel::Opening(deferred) = std::mem::replace(&mut self.channel, next) {
            out.extend(deferred.into_iter().map(Action::ToHost));
        }
    }

    /// Sends `line` to a handshake host, once its handshake is over.
    pub fn volunteer<'a>(&mut self, line: Line<'a>, out: &mut Actions<'a>) {
        match &mut self.channel {
            Channel::Absent => {}
            Channel::Opening(deferred) if deferred.len() < MOST_DEFERRED => {
                deferred.push(line.into_owned())
            }
            Channel::Opening(_) | Channel::Open => out.push(Action::ToHost(line)),
        }
    }

    pub fn subscribe(&mut self, uri: &str, subscribed: bool) {
        if subscribed {
            self.subscriptions.insert(uri.to_owned());
        } else {
            self.subscriptions.remove(uri);
        }
    }

    pub fn subscriptions(&self) -> BTreeSet<String> {
        self.listeners
            .iter()
            .flat_map(|listener| &listener.uris)
            .chain(&self.subscriptions)
            .cloned()
            .collect()
    }

    /// Accepts all that is asked for, since a later policy or server may have it to tell.
    pub fn listen(
        &mut self,
        id: &Id,
        params: &Object<'_>,
        out: &mut Actions<'_>,
    ) -> Result<(), RpcError> {
        if self.listeners.len() >= MOST_LISTENERS {
            return Err(RpcError::new(
                code::INTERNAL,
                format_args!("{MOST_LISTENERS} subscriptions are already open; cancel some"),
            ));
        }
        let filter = params.object("notifications").unwrap_or_default();
        let topics: Vec<Topic> = Topic::ALL
            .into_iter()
            .filter(|topic| filter.is_true(topic.filter()))
            .collect();
        let uris: BTreeSet<String> = filter
            .get("resourceSubscriptions")
            .and_then(|uris| serde_json::from_str(uris).ok())
            .unwrap_or_default();
        let mut accepted = topics.iter().fold(Object::default(), |accepted, topic| {
            accepted.with(topic.filter(), "true")
        });
        if !uris.is_empty() {
            accepted.set("resourceSubscriptions", quote(&uris));
        }
        let listener = Listener {
            id: id.clone(),
            topics,
            uris,
        };
        listener.tell(
            "notifications/subscriptions/acknowledged",
            Object::default().with("notifications", accepted.to_string()),
            out,
        );
        self.listeners.push(listener);
        Ok(())
    }

    pub fn stop_listening(&mut self, id: &Id) -> bool {
        self.listeners
            .extract_if(.., |listener| listener.id == *id)
            .count()
            > 0
    }

    pub fn list_changed(&mut self, topic: Topic, out: &mut Actions<'_>) {
        self.volunteer(Line::notification(topic.changed(), &Object::default()), out);
        for listener in self
            .listeners
            .iter()
            .filter(|listener| listener.topics.contains(&topic))
        {
            listener.tell(topic.changed(), Object::default(), out);
        }
    }

    pub fn resource_updated<'a>(&mut self, params: Object<'a>, out: &mut Actions<'a>) {
        const METHOD: &str = "notifications/resources/updated";
        let uri = params.text("uri").unwrap_or_default();
        // A server may report a part of the resource that was subscribed to.
        for listener in self.listeners.iter().filter(|listener| {
            listener
                .uris
                .iter()
                .any(|known| uri.starts_with(known.as_str()))
        }) {
            listener.tell(METHOD, params.clone(), out);
        }
        self.volunteer(Line::notification(METHOD, &params), out);
    }
}

impl Listener {
    fn tell<'a>(&self, method: &str, mut params: Object<'a>, out: &mut Actions<'a>) {
        params.edit("_meta", |details| {
            details.set(meta::SUBSCRIPTION, self.id.json().to_owned())
        });
        out.push(Action::ToHost(Line::notification(method, &params)));
    }
}
