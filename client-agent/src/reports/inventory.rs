//! The configured servers, in a form that is fit to leave the machine.

use std::path::{Path, PathBuf};

use mcp_roster_policy::{
    VerifiedPolicy,
    report::{Fact, Sighting},
};
use url::Url;

use crate::hosts::{Catalogue, Entry, Findings, Identity, Judgement, Kind, Machine, secrets};

/// An inventory is one event, which must fit in one request.
const LARGEST: usize = 400 << 10;
const LONGEST_FIELD: usize = 256;
const MOST_PROJECTS: usize = 200;

/// The entries of this user's files, of the current project and of `projects`, which becomes the
/// list of those that have any. Without it, a project's entries would come and go with the working folder.
pub fn take(mut machine: Machine, projects: &mut Vec<PathBuf>, policy: &VerifiedPolicy) -> Fact {
    projects.retain(|project| !machine.projects.contains(project));
    machine.projects.append(projects);
    let Findings { entries, .. } = machine
        .config_files()
        .iter()
        .map(|file| file.read())
        .collect();
    let has_entries = |folder: &PathBuf| {
        entries
            .iter()
            .any(|entry| entry.project.as_ref() == Some(folder))
    };
    projects.extend(
        machine
            .projects
            .iter()
            .filter(|folder| has_entries(folder))
            .take(MOST_PROJECTS)
            .cloned(),
    );

    let mut entries = sightings(&entries, &Catalogue::new(policy), &machine.home);
    // Should some not fit, the governed ones are of least interest.
    entries.sort_by(|a, b| (a.verdict == "governed", a).cmp(&(b.verdict == "governed", b)));
    entries.dedup();
    let mut size = 0;
    let fitting = entries.iter().take_while(|entry| {
        size += serde_json::to_vec(entry).map_or(0, |json| json.len());
        size <= LARGEST
    });
    let left_out = entries.split_off(fitting.count()).len() as u64;
    Fact::Inventory { entries, left_out }
}

/// Those of `entries` that are switched on. `home` is the user's home folder.
pub fn sightings(entries: &[Entry], catalogue: &Catalogue<'_>, home: &Path) -> Vec<Sighting> {
    let switched_on = entries.iter().filter(|entry| !entry.disabled);
    Vec::from_iter(switched_on.map(|entry| {
        let identity = entry.identity();
        sighting(Some(entry), &identity, &catalogue.judge(&identity), home)
    }))
}

pub fn sighting(
    entry: Option<&Entry>,
    identity: &Identity,
    judgement: &Judgement,
    home: &Path,
) -> Sighting {
    let of_entry = |field: &dyn Fn(&Entry) -> String| {
        entry
            .map(|entry| shortened(&field(entry)))
            .unwrap_or_default()
    };
    let file = |entry: &Entry| match entry.file.strip_prefix(home) {
        Ok(rest) => Path::new("~").join(rest).display().to_string(),
        Err(_) => entry.file.display().to_string(),
    };
    let identifier = match identity.kind {
        Kind::Remote => identity.identifier.as_deref().map(without_credentials),
        _ => identity.canonical(),
    };
    Sighting {
        host: of_entry(&|entry| entry.host.id.to_owned()),
        file: of_entry(&file),
        name: of_entry(&|entry| secrets::mask(&entry.name())),
        kind: identity.kind.as_str().to_owned(),
        identifier: identifier.as_deref().map(shortened),
        version: identity.version.as_deref().map(shortened),
        verdict: judgement.verdict.as_str().to_owned(),
        server: judgement.server().cloned(),
    }
}

/// Masking knows only the secrets that look like one, so the places where any would be are left out whole.
fn without_credentials(address: &str) -> String {
    match Url::parse(address) {
        Ok(url) if url.has_host() => {
            format!("{}{}", url.origin().ascii_serialization(), url.path())
        }
        _ => "(an address that cannot be read)".to_owned(),
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_FIELD).collect()
}
