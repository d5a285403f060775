//! Makes a draft policy from other tools' files.
//!
//! Each input format has a module that turns its entries into [`Candidate`]s. The rest is common to all:
//! merging, naming, checking and writing.

mod candidate;
pub mod catalogue;
pub mod host;
mod names;
#[cfg(test)]
mod tests;
mod tools;
mod values;
mod yaml;

use std::collections::{HashMap, HashSet};

use mcp_roster_policy::{Draft, Problem, Syntax};
use serde::Serialize;

pub use candidate::Candidate;

use crate::{hosts::secrets, text::excerpt};

/// People add these for servers that want them, and Roster always sends them.
const USUAL_HEADERS: &[&str] = &["accept", "content-type"];

/// Far more than a real entry, and little enough to translate at once.
const LARGEST: usize = 256 << 10;

/// One entry of an input file: what it would be in a policy, or why it cannot be.
pub struct Offer {
    pub origin: Origin,
    pub candidate: Result<Candidate, String>,
}

/// Fit to print.
#[derive(Clone, Debug, Serialize)]
pub struct Origin {
    pub file: String,
    pub name: String,
}

#[derive(Serialize)]
pub struct Import {
    /// The policy, as YAML.
    pub draft: String,
    pub servers: Vec<Imported>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Imported {
    pub name: String,
    pub from: Vec<Origin>,
    /// What `lock --fill` has to write: `version`, `tools`.
    pub needs: Vec<&'static str>,
    /// What a reviewer should know.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Skipped {
    #[serde(flatten)]
    pub origin: Origin,
    pub reason: String,
}

/// Entries that launch the same thing.
struct Group {
    candidate: Candidate,
    from: Vec<Origin>,
}

pub fn draft(mut offers: Vec<Offer>) -> Import {
    refuse_rival_mirrors(&mut offers);
    let (mut groups, mut skipped) = (Vec::<Group>::new(), Vec::new());
    let mut alike: HashMap<String, Vec<usize>> = HashMap::new();
    for Offer { origin, candidate } in offers {
        let candidate = match candidate.and_then(checked) {
            Ok(candidate) => candidate,
            Err(reason) => {
                skipped.push(Skipped { origin, reason });
                continue;
            }
        };
        let positions = alike.entry(candidate.likeness.clone()).or_default();
        match (positions.iter()).find(|at| groups[**at].candidate.agrees_with(&candidate)) {
            Some(at) => {
                groups[*at].candidate.absorb(candidate);
                groups[*at].from.push(origin);
            }
            None => {
                positions.push(groups.len());
                let from = vec![origin];
                groups.push(Group { candidate, from });
            }
        }
    }

    let wishes = groups.iter().map(|Group { candidate, .. }| names::Wish {
        key: &candidate.key,
        launch: format!("{}{:?}", candidate.likeness, candidate.version),
    });
    let names = names::assign(&wishes.collect::<Vec<_>>());
    let mut servers: Vec<_> = (names.into_iter().zip(groups))
        .map(|(name, Group { candidate, from })| {
            let mut notes = candidate.notes.clone();
            notes.extend(candidate.tools.notes());
            let needs = candidate.needs();
            let imported = Imported {
                name,
                from,
                needs,
                notes,
            };
            (imported, candidate)
        })
        .collect();
    servers.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
    Import {
        draft: yaml::document(&servers, &skipped),
        servers: servers.into_iter().map(|(imported, _)| imported).collect(),
        skipped,
    }
}

/// A policy has one mirror of each kind, and a package of the same name elsewhere may be another.
fn refuse_rival_mirrors(offers: &mut [Offer]) {
    let mut sources: HashMap<&str, HashSet<_>> = HashMap::new();
    for candidate in offers.iter().flat_map(|offer| &offer.candidate) {
        let of_its_kind = sources.entry(candidate.fields[0].0).or_default();
        of_its_kind.insert(candidate.mirror.clone());
    }
    for offer in offers {
        if let Ok(candidate) = &offer.candidate
            && let Some((setting, address)) = &candidate.mirror
            && sources[candidate.fields[0].0].len() > 1
        {
            offer.candidate = Err(format!(
                "it comes from the registry {}, and other servers come from elsewhere; set `{setting}` and add it yourself",
                shown(address)
            ));
        }
    }
}

fn too_large() -> String {
    format!("it is larger than the limit of {} KiB", LARGEST >> 10)
}

/// An input's text, fit for a message.
fn shown(text: &str) -> String {
    excerpt(&secrets::mask(text))
}

/// The policy's own reader has the last word, so that a draft never holds what `lock --fill` refuses.
fn checked(candidate: Candidate) -> Result<Candidate, String> {
    let document = format!(
        "{}servers:\n  it:\n{}",
        yaml::settings([&candidate]),
        yaml::entry(&candidate)
    );
    let Err(problems) = Draft::read(document.as_bytes(), Syntax::Yaml) else {
        return Ok(candidate);
    };
    let reasons = Vec::<Problem>::from(problems).into_iter().map(|problem| {
        let key = problem
            .path
            .trim_start_matches("servers.it")
            .trim_start_matches('.');
        format!(
            "`{}`: {}",
            secrets::mask(key),
            secrets::mask(&problem.message)
        )
    });
    Err(format!(
        "a policy cannot have its {}",
        reasons.collect::<Vec<_>>().join("; ")
    ))
}
