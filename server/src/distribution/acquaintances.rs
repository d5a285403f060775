//! The devices whose tokens were checked lately, so that their next requests need no database.

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::Digest;

use crate::{
    auth::Actor,
    store::{Device, Head},
};

/// A device whose token passed its check.
pub struct Acquaintance {
    pub device: Device,
    pub actor: Actor,
    /// When the check must be made again, in seconds since 1970.
    pub until: u64,
}

/// How things stood before a token was looked up. What was read may be kept only if they still do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Era {
    /// How often any have been forgotten.
    changes: u64,
    /// The epoch and the suspension, since a restore replaces every device.
    database: (u64, Option<u64>),
}

#[derive(Default)]
pub struct Acquaintances {
    era: Era,
    by_token: HashMap<Digest, Arc<Acquaintance>>,
    tokens: HashMap<String, Digest>,
}

impl Acquaintances {
    /// Forgets all if `head` is that of a restored database.
    pub fn era(&mut self, head: Head) -> Era {
        let database = (head.epoch, head.suspended_ms);
        if std::mem::replace(&mut self.era.database, database) != database {
            self.forget_all();
        }
        self.era
    }

    pub fn get(&self, token: Digest, now: u64) -> Option<Arc<Acquaintance>> {
        self.by_token
            .get(&token)
            .filter(|it| now < it.until)
            .cloned()
    }

    /// Keeps what was read in `era`, unless a change since then may have outdated it.
    pub fn keep(&mut self, era: Era, token: Digest, it: Arc<Acquaintance>) {
        if era == self.era {
            self.tokens.insert(it.device.id.clone(), token);
            self.by_token.insert(token, it);
        }
    }

    pub fn forget(&mut self, device: &str) {
        self.era.changes += 1;
        if let Some(token) = self.tokens.remove(device) {
            self.by_token.remove(&token);
        }
    }

    pub fn forget_all(&mut self) {
        self.era.changes += 1;
        self.by_token.clear();
        self.tokens.clear();
    }

    pub fn prune(&mut self, now: u64) {
        self.by_token.retain(|_, it| now < it.until);
        self.tokens
            .retain(|_, token| self.by_token.contains_key(token));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: Head = Head {
        epoch: 1,
        revision: 7,
        keys: 2,
        suspended_ms: None,
    };

    fn acquaintance() -> Arc<Acquaintance> {
        let device = Device {
            id: "dev_1".to_owned(),
            generation: 1,
            user: None,
            groups: Vec::new(),
            revoked: false,
            expires_at: None,
            invite_id: None,
            machine: Default::default(),
            barred: false,
        };
        let (actor, until) = (Actor::operator(), 100);
        Arc::new(Acquaintance {
            device,
            actor,
            until,
        })
    }

    #[test]
    fn a_device_is_forgotten_when_it_or_the_database_changes_even_while_it_is_being_read() {
        let changes: [fn(&mut Acquaintances); 4] = [
            |it| it.forget("dev_1"),
            |it| it.forget_all(),
            |it| _ = it.era(Head { epoch: 2, ..HEAD }),
            |it| {
                _ = it.era(Head {
                    suspended_ms: Some(5),
                    ..HEAD
                })
            },
        ];
        for change in changes {
            let (mut known, token) = (Acquaintances::default(), Digest::of("token"));
            let era = known.era(HEAD);
            known.keep(era, token, acquaintance());
            known.era(Head {
                revision: 8,
                ..HEAD
            });
            assert!(known.get(token, 99).is_some() && known.get(token, 100).is_none());
            change(&mut known);
            known.keep(era, token, acquaintance());
            assert!(known.get(token, 99).is_none());
        }
    }
}
