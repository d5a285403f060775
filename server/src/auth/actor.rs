//! The person behind a request.

use mcp_roster_platform::system;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Label;
use crate::store::{AuditEvent, Person, TokenRecord};

/// The person behind a write, and the token that they used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    /// The name to show. Two people may share one, so compare `identity`.
    pub person: String,
    pub identity: PersonId,
    pub token_id: Option<String>,
}

/// One person, the same for all of their tokens: `name:NAME`, or `oidc:ISSUER#SUBJECT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PersonId(String);

impl Actor {
    /// Whoever runs this process.
    pub fn operator() -> Self {
        let account = system::user_name().filter(|name| name.parse::<Label>().is_ok());
        Self::named(account.as_deref().unwrap_or("operator"))
    }

    /// Someone whom the registry knows only by a name that it was given.
    pub fn named(name: &str) -> Self {
        Self {
            person: name.to_owned(),
            identity: PersonId::named(name),
            token_id: None,
        }
    }

    /// The audit row for making `target`, which the JSON in `after` describes.
    pub fn event(&self, action: &str, target: &str, after: String, at: u64) -> AuditEvent {
        AuditEvent {
            at,
            actor: self.person.clone(),
            token_id: self.token_id.clone(),
            action: action.to_owned(),
            target: target.to_owned(),
            revision: None,
            before: "null".to_owned(),
            after,
        }
    }

    /// The audit row for changing `target`.
    pub fn change<T: Serialize>(
        &self,
        action: &str,
        target: &str,
        before: &T,
        after: &T,
        at: u64,
    ) -> AuditEvent {
        AuditEvent {
            before: json!(before).to_string(),
            ..self.event(action, target, json!(after).to_string(), at)
        }
    }
}

impl From<&TokenRecord> for Actor {
    fn from(token: &TokenRecord) -> Self {
        let identity = token.identity.clone().map(PersonId);
        Self {
            person: token.person.clone(),
            identity: identity.unwrap_or_else(|| PersonId::named(&token.person)),
            token_id: Some(token.id.clone()),
        }
    }
}

impl From<&Person> for Actor {
    fn from(person: &Person) -> Self {
        Self {
            person: person.name.clone(),
            identity: PersonId(person.identity.clone()),
            token_id: None,
        }
    }
}

impl PersonId {
    /// An issuer has no fragment, so no two pairs give one text.
    pub fn subject(issuer: &str, subject: &str) -> Self {
        Self(format!("oidc:{issuer}#{subject}"))
    }

    /// Letter case does not make a second person.
    pub fn named(name: &str) -> Self {
        Self(format!("name:{}", name.to_lowercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
