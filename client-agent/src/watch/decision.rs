//! Which processes to stop and which to report, from a snapshot, the entries and the policy.

use std::collections::HashMap;

use mcp_roster_policy::{Artifact, Blocks, Hit, Mode, VerifiedPolicy};

use super::{
    configs::Known,
    running::{Id, Running, package_of},
};
use crate::hosts::{Catalogue, Entry, Identity, Kind, Verdict, program_name, secrets};

#[derive(Debug)]
pub struct Decision<'a> {
    pub process: Id,
    pub action: Action,
    /// What it runs, with nothing from its arguments.
    pub identity: Identity,
    /// The entry that it matches.
    pub entry: Option<&'a Entry>,
    /// None for a mere likeness.
    pub verdict: Option<Verdict>,
    pub reason: String,
}

/// From the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    Report,
    /// Only audit mode keeps it running.
    WouldStop,
    Stop,
}

/// One decision for each server outside a shim, about the topmost of its processes.
pub fn decide<'a>(
    snapshot: &[Running],
    entries: &[&'a Known],
    policy: &VerifiedPolicy,
    catalogue: &Catalogue<'_>,
) -> Vec<Decision<'a>> {
    let by_id: HashMap<_, _> = snapshot.iter().map(|it| (it.id, it)).collect();
    let stop = match policy.settings().mode {
        Mode::Audit => Action::WouldStop,
        _ => Action::Stop,
    };
    let decide_one = |process: &Running| {
        let elders = process.ancestors.iter().filter_map(|id| by_id.get(id));
        let line: Vec<&Running> = [process].into_iter().chain(elders.copied()).collect();
        if process.is_out_of_reach || line.iter().any(|it| it.is_roster) {
            return None;
        }
        let mut decision = blocked(process, policy.blocks())
            .or_else(|| configured(&line, entries, catalogue))
            .or_else(|| alike(process, entries, catalogue))?;
        if decision.verdict.is_some_and(Verdict::is_finding) {
            decision.action = stop;
        }
        Some(decision)
    };
    let mut decisions: Vec<_> = snapshot.iter().filter_map(decide_one).collect();
    let weight = |it: &Decision<'_>| (it.action, it.verdict.is_some());
    let weights: HashMap<_, _> = (decisions.iter().map(|it| (it.process, weight(it)))).collect();
    decisions.retain(|decision| {
        let mut elders = by_id[&decision.process].ancestors.iter();
        !elders.any(|elder| weights.get(elder) >= Some(&weight(decision)))
    });
    decisions
}

fn blocked<'a>(process: &Running, blocks: &Blocks) -> Option<Decision<'a>> {
    let mut all = process.packages().chain(&process.command.launches);
    let (identity, hit) = all.find_map(|it| Some((it, sure_hit(it, blocks)?)))?;
    let reason = secrets::mask(&hit.to_string());
    Some(Decision {
        verdict: Some(Verdict::Blocked),
        ..report(process, bare(identity), reason)
    })
}

/// A launcher that names no version may have started one that is not blocked. Its child will tell.
fn sure_hit(identity: &Identity, blocks: &Blocks) -> Option<Hit> {
    let (name, version) = (identity.identifier.as_ref()?, identity.version.as_deref());
    let hit = blocks.find(match identity.kind {
        Kind::Npm => Artifact::Npm(name, version),
        Kind::Pypi => Artifact::Pypi(name, version),
        Kind::Oci => Artifact::Oci(name, version),
        Kind::Remote => Artifact::Url(identity.location.as_ref()?),
        Kind::Local | Kind::Roster => return None,
    })?;
    (version.is_some() || hit.block.versions.is_none()).then_some(hit)
}

/// `line` is the process and its ancestors. Of several entries that fit, one that may run counts.
fn configured<'a>(
    line: &[&Running],
    entries: &[&'a Known],
    catalogue: &Catalogue<'_>,
) -> Option<Decision<'a>> {
    let folders: Vec<_> = line.iter().filter_map(|it| it.folder.as_deref()).collect();
    let fitting = entries
        .iter()
        .filter(|it| it.pattern.fits(line[0], &folders));
    let (known, judgement) = fitting
        .map(|known| (*known, catalogue.judge(&known.identity)))
        .min_by_key(|(_, judgement)| judgement.verdict.is_finding())?;
    Some(Decision {
        entry: Some(&known.entry),
        verdict: Some(judgement.verdict),
        ..report(line[0], known.identity.clone(), judgement.reason)
    })
}

/// It is about what a process runs. A name among its other arguments, as an editor has, is not even a likeness.
fn alike<'a>(
    process: &Running,
    entries: &[&Known],
    catalogue: &Catalogue<'_>,
) -> Option<Decision<'a>> {
    let says_mcp = |name: &str| {
        let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
        words.any(|word| ["mcp", "modelcontextprotocol"].contains(&word))
    };
    let is_alike = |package: &&Identity| {
        let mut configured = entries.iter().filter_map(|it| package_of(&it.identity));
        let name = package.canonical().unwrap_or_default();
        says_mcp(&name)
            || configured.any(|it| it.kind == package.kind && it.canonical() == package.canonical())
            || catalogue.judge(package).server().is_some()
    };
    let program = process.command.forms.last().map(|form| &form[..1]);
    let identity = process.packages().find(is_alike).map(bare).or_else(|| {
        let program = program.filter(|program| says_mcp(&program_name(&program[0])));
        program.map(Identity::of_argv)
    })?;
    let reason = "its name is like an MCP server's, but no host's entry starts it this way";
    Some(report(process, identity, reason.to_owned()))
}

fn report<'a>(process: &Running, identity: Identity, reason: String) -> Decision<'a> {
    Decision {
        process: process.id,
        action: Action::Report,
        identity,
        entry: None,
        verdict: None,
        reason,
    }
}

/// A process's own URL has had its variables expanded, so only the origin is kept.
fn bare(identity: &Identity) -> Identity {
    let url = identity.location.as_deref().map(url::Url::parse);
    match (identity.kind, url) {
        (Kind::Remote, Some(Ok(url))) => Identity::of_url(&url.origin().ascii_serialization()),
        _ => identity.clone(),
    }
}
