//! Finds the last revision that took something away.

use mcp_roster_policy::{Block, Exception, Profile, Server, Tools};
use serde::de::DeserializeOwned;

use crate::store::{Edit, Result, Store};

/// Edits to look back through. Machines that old ones have not reached are behind in any case.
const FURTHEST: usize = 5_000;

pub struct Revocation {
    pub revision: u64,
    pub published_at: u64,
    /// One thing that it took, in words.
    pub what: String,
}

impl Revocation {
    /// The last one up to `revision`.
    pub async fn last(store: &Store, revision: u64) -> Result<Option<Self>> {
        let mut offset = 0;
        while offset < FURTHEST {
            let edits = store.edits(revision, offset).await?;
            let Some(found) = edits.iter().find_map(Self::of) else {
                offset += if edits.is_empty() {
                    FURTHEST
                } else {
                    edits.len()
                };
                continue;
            };
            // Removing a server also edits the profiles that granted it, which say less.
            let same = edits
                .iter()
                .filter(|it| it.revision == found.revision && it.kind == "server");
            return Ok(same.filter_map(Self::of).next().or(Some(found)));
        }
        Ok(None)
    }

    fn of(edit: &Edit) -> Option<Self> {
        let name = &edit.name;
        let what = match edit.kind.as_str() {
            "block" => format!("blocked {}", forms::<Block>(edit).1?),
            "exception" => match forms::<Exception>(edit) {
                (Some(old), None) if old.expires_at > edit.published_at => {
                    format!("ended exception {name}")
                }
                _ => return None,
            },
            "server" => match forms::<Server>(edit) {
                (Some(old), Some(new)) => {
                    let tool = old
                        .tools
                        .keys()
                        .find(|tool| old.allows(tool) && !new.allows(tool))?;
                    format!("withdrew {name}/{tool}")
                }
                _ => format!("removed {name}"),
            },
            // Nobody had anything before the first.
            _ if edit.revision == 1 => return None,
            "profiles" => "limited everyone to their profiles".to_owned(),
            _ => {
                let (old, new) = forms::<Profile>(edit);
                narrows(&old.unwrap_or_default(), &new.unwrap_or_default())
                    .then(|| format!("narrowed profile {name}"))?
            }
        };
        Some(Self {
            revision: edit.revision,
            published_at: edit.published_at,
            what,
        })
    }
}

fn forms<T: DeserializeOwned>(edit: &Edit) -> (Option<T>, Option<T>) {
    let read = |body: &Option<String>| serde_json::from_str(body.as_deref()?).ok();
    (read(&edit.before), read(&edit.after))
}

/// Whether anyone may have lost something by it.
fn narrows(old: &Profile, new: &Profile) -> bool {
    let reaches_all_of = |wide: &Profile, narrow: &Profile| {
        let is_for_all = |it: &Profile| it.groups.is_empty() && it.users.is_empty();
        is_for_all(wide)
            || (!is_for_all(narrow)
                && narrow.groups.is_subset(&wide.groups)
                && narrow.users.is_subset(&wide.users))
    };
    let keeps_grants = old.servers.iter().all(|(server, grant)| {
        match (
            &grant.tools,
            new.servers.get(server).map(|grant| &grant.tools),
        ) {
            (_, Some(Tools::All)) => true,
            (Tools::Listed(before), Some(Tools::Listed(after))) => before.is_subset(after),
            (before, after) => Some(before) == after,
        }
    });
    !keeps_grants
        || !new.deny.is_subset(&old.deny)
        || (!old.servers.is_empty() && !reaches_all_of(new, old))
        || (!new.deny.is_empty() && !reaches_all_of(old, new))
}
