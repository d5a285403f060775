//! Registries' formats as an input: a `server.json` of any published schema, an answer of the
//! official API, and the registry file of Amazon Q and Kiro.

mod fields;
mod inputs;
mod package;
mod remote;
#[cfg(test)]
mod tests;
pub mod upstream;

use std::path::Path;

use mcp_roster_policy::{
    export::catalogue::{META, NAMESPACE},
    is_registry_name,
};
use serde_json::Value;

use fields::Fields;
use inputs::{Dialect, Inputs};

use super::{Candidate, LARGEST, Offer, Origin, names, shown, too_large};

const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

/// A way to run a server, of which a `server.json` may give several.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Way {
    Npm,
    Pypi,
    Oci,
    Remote,
}

/// One server of a document, with what its registry says of it.
struct Listing<'a> {
    server: Fields<'a>,
    meta: &'a Value,
}

/// Whether a document is in one of these formats, and not a host's config.
pub fn recognises(path: &Path, document: &Value) -> bool {
    let is_listing = |item: &Value| {
        let server = Listing::of(item).server;
        let has = |key| !server.get(key).is_null();
        let schema = server.get("$schema").as_str().unwrap_or_default();
        ["packages", "remotes"]
            .iter()
            .any(|key| server.get(key).is_array())
            || schema.ends_with("/server.schema.json")
            || (item["server"].is_object() && has("name") && has("version"))
    };
    let is_named_so = path
        .file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("server.json"));
    items(document).iter().any(is_listing) || (is_named_so && document.get("name").is_some())
}

/// An offer for each server in `document`, which came from `place`.
pub fn read(place: &str, document: &Value, preferred: Option<Way>) -> Vec<Offer> {
    let offer = |name, candidate| Offer {
        origin: Origin {
            file: place.to_owned(),
            name,
        },
        candidate,
    };
    let items = items(document);
    let offers = items.iter().zip(1..).map(|(item, number)| {
        let listing = Listing::of(item);
        let name = listing.server.get("name").as_str();
        let candidate = match listing.official("isLatest") {
            _ if item.to_string().len() > LARGEST => Err(too_large()),
            Value::Bool(false) if items.len() > 1 => Err(format!(
                "its version {} is not the latest, and a policy has one pin",
                shown(&listing.server.get("version").to_string())
            )),
            _ => listing.candidate(preferred),
        };
        offer(name.map_or(format!("server {number}"), shown), candidate)
    });
    let cursor = Fields(&document["metadata"]).get("nextCursor").as_str();
    let rest = cursor.filter(|cursor| !cursor.is_empty()).map(|_| {
        let reason = "this is one page of a longer list; import its other pages too";
        offer("nextCursor".to_owned(), Err(reason.to_owned()))
    });
    offers.chain(rest).collect()
}

fn items(document: &Value) -> &[Value] {
    let list = Fields(document).get("servers").as_array();
    (list.or(document.as_array())).map_or(std::slice::from_ref(document), Vec::as_slice)
}

impl<'a> Listing<'a> {
    fn of(item: &'a Value) -> Self {
        let wrapped = Fields(item).get("server");
        Self {
            server: Fields(if wrapped.is_object() { wrapped } else { item }),
            meta: &item["_meta"],
        }
    }

    /// The oldest schemas have these in the server itself.
    fn official(&self, key: &str) -> &'a Value {
        let places = [
            &self.meta[OFFICIAL],
            self.server.0,
            self.server.get("versionDetail"),
        ];
        let mut values = places.into_iter().map(|place| Fields(place).get(key));
        values
            .find(|value| !value.is_null())
            .unwrap_or(&Value::Null)
    }

    fn candidate(&self, preferred: Option<Way>) -> Result<Candidate, String> {
        let name = self.server.word("name")?.ok_or("it has no `name`")?;
        let status = self.official("status").as_str().unwrap_or_default().trim();
        if status.eq_ignore_ascii_case("deleted") {
            return Err("its registry has deleted it, as is done with malware and spam".to_owned());
        }
        let own = &self.meta[META];
        let key = own["name"].as_str().unwrap_or(name);
        let dialect = Dialect {
            is_q: !name.contains('/'),
            is_own: own.is_object(),
        };
        let mut candidate = self.best_way(&names::plain(key), dialect, preferred)?;
        candidate.key = key.to_owned();
        candidate.likeness = format!("{name}{:?}{:?}", candidate.fields, candidate.mirror);
        let description = self.server.text("description")?;
        candidate.set(
            "description",
            description.filter(|text| !text.trim().is_empty()),
        );
        if is_registry_name(name) && !name.starts_with(NAMESPACE) {
            candidate.set("registry_name", name);
        }
        if let Some(rules) = own["tools"].as_object().filter(|rules| !rules.is_empty()) {
            candidate.rules = Some(rules.clone());
            candidate.note(
                "its tools and their rules are what the input claims under `_meta`; check them",
            );
        }
        if status.eq_ignore_ascii_case("deprecated") {
            candidate.note("its registry marks it as deprecated");
        }
        Ok(candidate)
    }

    /// The first that a policy can hold: of the preferred kind, else a pinned package, else any.
    fn best_way(
        &self,
        name: &str,
        dialect: Dialect,
        preferred: Option<Way>,
    ) -> Result<Candidate, String> {
        let version = match self.server.version()? {
            None => Fields(self.server.get("versionDetail")).version()?,
            version => version,
        };
        let mut ways = Vec::new();
        for package in self.server.list("packages")? {
            let (label, way) = package::kind(package);
            let read = package::candidate(package, version, Inputs::new(name, dialect));
            ways.push((format!("its {label} package"), way, read));
        }
        for remote in self.server.list("remotes")? {
            let read = remote::candidate(remote, version, Inputs::new(name, dialect));
            ways.push(("its remote".to_owned(), Some(Way::Remote), read));
        }
        ways.sort_by_key(|(_, way, read)| {
            let is_unpinned = read.as_ref().is_ok_and(Candidate::lacks_version);
            (
                preferred.is_some() && *way != preferred,
                *way == Some(Way::Remote),
                is_unpinned,
            )
        });
        let (mut chosen, mut faults, mut others) = (None, Vec::new(), Vec::new());
        for (label, way, read) in ways {
            match read.and_then(super::checked) {
                Err(fault) => faults.push(format!("{label}: {fault}")),
                Ok(candidate) if chosen.is_none() => chosen = Some((way, candidate)),
                Ok(_) => others.extend(way.map(Way::name)),
            }
        }
        let Some((way, mut candidate)) = chosen else {
            faults.extend(faults.is_empty().then(|| {
                "it has no `packages` and no `remotes`, so nothing says how to run it".to_owned()
            }));
            return Err(faults.join("; "));
        };
        faults
            .iter()
            .for_each(|fault| candidate.note(format!("passed over {fault}")));
        others.dedup();
        if !others.is_empty() {
            let others = others.join(", ");
            candidate.note(format!(
                "it can also be run as: {others}; `--prefer` chooses the kind"
            ));
        }
        if let Some(preferred) = preferred.filter(|it| Some(*it) != way) {
            candidate.note(format!(
                "it has no {} source that a policy can hold",
                preferred.name()
            ));
        }
        Ok(candidate)
    }
}

impl Way {
    fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Oci => "oci",
            Self::Remote => "remote",
        }
    }
}
