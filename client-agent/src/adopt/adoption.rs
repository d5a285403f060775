//! Decides what becomes of each entry in a host's file.

use std::collections::{BTreeMap, BTreeSet};

use mcp_roster_platform::system;
use mcp_roster_policy::{ServerName, VerifiedPolicy};
use serde_json::{Value, json};

use super::{
    Action, Change, Decision, Edit, Plan, Survey, admitted, agent, body,
    document::{Syntax, tree},
    file::Snapshot,
    fit,
};
use crate::{
    error::Result,
    home::Home,
    hosts::{
        Catalogue, ConfigFile, Entry, Findings, Format, Identity, Judgement, Kind, Machine,
        Problem, Scope, Switch, Verdict,
    },
};

/// Differences that make a launch do something else than the approved one. The shim puts all others right.
const OTHER_USES: &[&str] = &["bin", "with", "extras"];
pub(super) const HOME_VARIABLE: &str = "ROSTER_HOME";

pub struct Adoption<'a> {
    pub catalogue: Catalogue<'a>,
    /// The absolute path of `roster`.
    pub program: String,
    pub(super) machine: &'a Machine,
    pub(super) home: &'a Home,
    /// Managed settings admit `program` and no other path.
    pub(super) is_prescribed: bool,
    /// By host: the keys that its managed settings admit, if they match by name.
    admitted: BTreeMap<&'static str, BTreeSet<String>>,
}

/// A file, read once.
pub(super) struct Opened<'a> {
    pub file: &'a ConfigFile,
    pub findings: Findings,
    /// As a [`Change`] sees it. Null if it cannot be edited.
    pub data: Value,
    /// Teammates use it too, so nothing of this machine goes into it.
    pub is_shared: bool,
}

impl<'a> Adoption<'a> {
    pub fn new(policy: &'a VerifiedPolicy, machine: &'a Machine, home: &'a Home) -> Result<Self> {
        let program = agent::locate(policy.settings())?;
        Ok(Self {
            catalogue: Catalogue::new(policy),
            is_prescribed: policy.settings().agent_path_on(system::NAME) == Some(&program),
            program,
            machine,
            home,
            admitted: admitted::keys(machine),
        })
    }

    /// Decides on every entry of `file`, and adds the changes to `plan`. It writes nothing.
    pub fn file(&self, file: &ConfigFile, plan: &mut Plan) -> Survey {
        let opened = self.open(file);
        let mut taken = BTreeSet::new();
        let entries = opened.findings.entries.iter();
        Survey {
            decisions: entries
                .map(|entry| self.entry(&opened, entry, &mut taken, plan))
                .collect(),
            problems: opened.findings.problems,
        }
    }

    pub(super) fn open<'f>(&self, file: &'f ConfigFile) -> Opened<'f> {
        let is_installed = || {
            self.machine.possible_files(file.host).iter().any(|it| {
                let plugin = it.path.parent().map(|it| {
                    if it.ends_with(".claude-plugin") {
                        it.with_file_name("")
                    } else {
                        it.to_owned()
                    }
                });
                it.scope == Scope::Plugin
                    && plugin.is_some_and(|plugin| file.path.starts_with(plugin))
            })
        };
        let mut opened = Opened {
            file,
            findings: Findings::default(),
            data: Value::Null,
            is_shared: file.scope == Scope::Project
                || (file.scope == Scope::Plugin && !is_installed()),
        };
        let Ok(Snapshot {
            text: Some(text), ..
        }) = Snapshot::take(&file.path)
        else {
            opened.findings = file.read();
            return opened;
        };
        opened.findings = file.parse(text.as_bytes());
        if file.format() != Format::Yaml
            && opened.findings.problems.iter().all(|it| it.name.is_some())
        {
            match Syntax::of(&file.path).read(&text) {
                Ok(data) => opened.data = data,
                Err(message) => opened.findings.problems.push(Problem {
                    file: file.path.display().to_string(),
                    line: None,
                    name: None,
                    message,
                }),
            }
        }
        opened
    }

    /// `taken` has the places that entries before this one are renamed to.
    pub(super) fn entry(
        &self,
        opened: &Opened<'_>,
        entry: &Entry,
        taken: &mut BTreeSet<Vec<String>>,
        plan: &mut Plan,
    ) -> Decision {
        let old = tree::get(&opened.data, &entry.path);
        let entry = &Entry {
            body: old.unwrap_or(&entry.body).clone(),
            ..entry.clone()
        };
        let identity = entry.identity();
        let judgement = self.catalogue.judge(&identity);
        let untouched = Decision::on(entry, &judgement);
        let (mut decision, new) = match judgement.verdict {
            Verdict::Development => return untouched,
            _ if identity.kind == Kind::Roster => {
                self.repair(opened, entry, &identity, untouched.clone())
            }
            Verdict::Approved | Verdict::Drifted => {
                self.adopt(opened, entry, &identity, &judgement)
            }
            _ => take_out(entry, untouched.clone()),
        };
        let mut path = entry.path.clone();
        if let Some(key) = self.admitted_key(opened, entry, &decision) {
            let renamed = [&path[..path.len() - 1], std::slice::from_ref(&key)].concat();
            if tree::get(&opened.data, &renamed).is_none() && taken.insert(renamed.clone()) {
                path = renamed;
                decision.reason +=
                    &format!(", under the key `{key}`, which alone the managed settings admit");
                if decision.action == Action::None {
                    decision.action = Action::Repair;
                }
            }
        }
        // What is switched off, or governed, is no finding even if it cannot be put right.
        let is_harmless = entry.disabled || judgement.verdict == Verdict::Governed;
        let obstacle = obstacle(entry, old.is_some());
        match (decision.action, obstacle) {
            (Action::None, _) => decision,
            (Action::Leave, _) | (_, Some(_)) if is_harmless => untouched,
            (_, Some((why, hint))) => untouched.leave(format!("{}; {why}", judgement.reason), hint),
            (Action::Leave, None) => decision,
            (_, None) => {
                let mut edits =
                    Vec::from_iter(new.clone().map(|body| Edit::Set(path.clone(), body)));
                edits.extend(
                    (new.is_none() || path != entry.path).then(|| Edit::remove(&entry.path)),
                );
                let mut change =
                    Change::new(decision.words(), edits).expecting(&entry.path, old.cloned());
                if path != entry.path {
                    change = change.expecting(&path, None);
                }
                plan.edit(&opened.file.path, change);
                decision
            }
        }
    }

    fn adopt(
        &self,
        opened: &Opened<'_>,
        entry: &Entry,
        identity: &Identity,
        judgement: &Judgement,
    ) -> (Decision, Option<Value>) {
        let mut decision = Decision::on(entry, judgement);
        let servers = judgement
            .servers
            .iter()
            .filter_map(|name| Some((name, self.catalogue.server(name)?)));
        let fits = servers.map(|(name, server)| {
            (
                name,
                server,
                fit::fit(entry, identity, server, &self.machine.home),
            )
        });
        // Of several that fit, the one that it is named after, or else the one that asks for the least beyond it.
        let best = fits.min_by_key(|(name, server, fit)| {
            let beyond = fit.as_ref().map(|fit| {
                (
                    fit.extra_args.len(),
                    name.as_str() != entry.key,
                    server.launch.args.len().abs_diff(identity.args.len()),
                )
            });
            beyond.map_err(Vec::len)
        });
        let Some((name, server, fit)) = best else {
            return take_out(entry, decision);
        };
        decision.server = Some(name.clone());
        let other_uses = judgement
            .differences
            .iter()
            .filter(|it| OTHER_USES.contains(&it.field.as_str()));
        decision.leftovers = fit.as_ref().err().cloned().unwrap_or_default();
        decision
            .leftovers
            .extend(other_uses.map(|it| format!("`{}` ({})", it.field, it.found)));
        let Some(mut fit) = fit.ok().filter(|_| decision.leftovers.is_empty()) else {
            let reason = format!(
                "the policy's `{name}` has no place for {}",
                decision.leftovers.join(", ")
            );
            let hint = "dropping that could widen access: remove it yourself, or ask your admin to put it in the policy";
            return (decision.leave(reason, hint), None);
        };
        decision.hint = self.pass_on(opened, server, &mut fit);
        if identity.kind == Kind::Remote
            && identity.options.headers.is_empty()
            && fit.passed.iter().all(|it| it == HOME_VARIABLE)
        {
            decision
                .hint
                .get_or_insert(format!("if it needs a sign-in, run `roster auth {name}`"));
        }
        let mut argv = self.argv(opened, name);
        if !fit.extra_args.is_empty() {
            argv.extend(["--".to_owned()].into_iter().chain(fit.extra_args.clone()));
        }
        decision.action = Action::Adopt;
        decision.reason = format!("runs `{name}` through the shim");
        if judgement.differences.iter().any(|it| it.field == "version") {
            decision.reason += &format!(", at the approved version {}", server.launch.version);
        }
        (
            decision,
            Some(body::give_time(
                entry.host,
                body::rewritten(entry, &argv, &fit),
            )),
        )
    }

    pub(super) fn argv(&self, opened: &Opened<'_>, name: &ServerName) -> Vec<String> {
        vec![self.command(opened), "run".to_owned(), name.to_string()]
    }

    pub(super) fn command(&self, opened: &Opened<'_>) -> String {
        if opened.is_shared {
            agent::BARE
        } else {
            &self.program
        }
        .to_owned()
    }

    /// The key that a shim's entry must have, if it has another.
    fn admitted_key(
        &self,
        opened: &Opened<'_>,
        entry: &Entry,
        decision: &Decision,
    ) -> Option<String> {
        let admitted = self
            .admitted
            .get(entry.host.id)
            .filter(|_| !opened.is_shared && entry.scope != Scope::Plugin)?;
        let server = decision.server.as_ref().map(ServerName::as_str);
        let name = server.or(entry.identity().router_key())?.to_owned();
        let is_shim = matches!(
            decision.action,
            Action::None | Action::Adopt | Action::Repair
        );
        (is_shim && entry.key != name && admitted.contains(&name)).then_some(name)
    }
}

/// Why Roster does not edit `entry`, and what to do instead.
fn obstacle(entry: &Entry, is_editable: bool) -> Option<(String, &'static str)> {
    const BY_HAND: &str = "remove it, or have it run `roster run NAME`, by hand";
    if entry.scope == Scope::Managed {
        Some((
            "the file is your administrator's".to_owned(),
            "tell your admin",
        ))
    } else if entry.host.read_only {
        Some((
            format!("Roster only reads {}'s files", entry.host.name),
            BY_HAND,
        ))
    } else {
        (!is_editable).then(|| {
            (
                "Roster edits only maps of servers in sound JSON or TOML".to_owned(),
                BY_HAND,
            )
        })
    }
}

fn take_out(entry: &Entry, mut decision: Decision) -> (Decision, Option<Value>) {
    // These hosts merge their files, so such an entry only adjusts one that is judged in its own place.
    let is_overlay =
        entry.is_adjustment() && ["opencode", "codex", "gemini"].contains(&entry.host.id);
    if entry.disabled || is_overlay {
        return (decision, None);
    }
    let mut body = entry.body.clone();
    match entry.host.switch {
        Switch::Disabled => body["disabled"] = json!(true),
        Switch::Enabled => body["enabled"] = json!(false),
        Switch::None => {}
    }
    let (action, done, body) = match entry.host.switch {
        Switch::None => (Action::Remove, "taken out", None),
        _ => (Action::Disable, "switched off", Some(body)),
    };
    decision.action = action;
    decision.reason = format!("{done} ({}), since {}", entry.identity(), decision.reason);
    (decision, body)
}
