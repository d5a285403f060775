//! Brings a server in line with the host's standing wishes, in the server's era. For a new server,
//! this is the replay of the session's state.

use super::{Pending, ServerSession};
use crate::{
    mcp::{Object, quote},
    shim::{
        event::Actions,
        request::{Method, Topic, Wishes},
    },
};

impl ServerSession {
    pub fn grant_wishes(&mut self, mut wishes: Wishes, out: &mut Actions<'_>) {
        let Some(facts) = self.facts() else { return };
        if !facts.supports(Topic::Resources, "subscribe") {
            wishes.subscriptions.clear();
        }
        if !facts.capabilities.has("logging") {
            wishes.log_level = None;
        }
        if facts.revision.is_stateless() {
            let topics: Vec<Topic> = Topic::ALL
                .into_iter()
                .filter(|topic| facts.supports(*topic, "listChanged"))
                .collect();
            self.listen(&topics, &wishes, out);
        } else {
            self.tell_differences(&wishes, out);
        }
        self.told = wishes;
    }

    fn listen(&mut self, topics: &[Topic], wishes: &Wishes, out: &mut Actions<'_>) {
        let is_listening = |pending: &Pending| matches!(pending, Pending::Listening);
        if self.pending.values().any(is_listening)
            && self.told.subscriptions == wishes.subscriptions
        {
            return;
        }
        self.cancel_where(is_listening, out);
        let mut filter = topics.iter().fold(Object::default(), |filter, topic| {
            filter.with(topic.filter(), "true")
        });
        if !wishes.subscriptions.is_empty() {
            filter.set("resourceSubscriptions", quote(&wishes.subscriptions));
        }
        if !filter.is_empty() {
            let params =
                self.stateless(Object::default().with("notifications", filter.to_string()));
            self.request("subscriptions/listen", &params, Pending::Listening, out);
        }
    }

    fn tell_differences(&mut self, wishes: &Wishes, out: &mut Actions<'_>) {
        let told = std::mem::take(&mut self.told);
        if let Some(level) = wishes
            .log_level
            .clone()
            .filter(|_| wishes.log_level != told.log_level)
        {
            self.request(
                "logging/setLevel",
                &Object::default().with("level", level),
                Pending::Replayed,
                out,
            );
        }
        let added = wishes
            .subscriptions
            .difference(&told.subscriptions)
            .map(|uri| (Method::Subscribe, uri));
        let dropped = told
            .subscriptions
            .difference(&wishes.subscriptions)
            .map(|uri| (Method::Unsubscribe, uri));
        for (method, uri) in added.chain(dropped) {
            self.request(
                method.name(),
                &Object::default().with("uri", quote(uri)),
                Pending::Replayed,
                out,
            );
        }
    }
}
