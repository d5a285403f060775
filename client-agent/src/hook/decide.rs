//! The one decision: what the policy says of a call, whichever host made it.

use std::path::{Path, PathBuf};

use mcp_roster_policy::{Guard, GuardDecision, Mode, report::Fact};

use super::{
    deed::{self, Deed},
    dialect::{Dialect, Event},
    guards::{Fit, Subject},
    minutes::Minutes,
    payload::Call,
    routed,
    servers::{self, Known},
};
use crate::{
    clock::Millis,
    error::{Error, Result},
    shim::Surroundings,
    sync::Standing,
};

/// All that a decision depends on, beside the call.
pub struct Scene<'a> {
    pub dialect: Dialect,
    pub standing: &'a Standing,
    pub now: Millis,
    /// The working folder.
    pub folder: &'a Path,
    /// The servers in the host's settings.
    pub known: &'a [Known],
    pub machine: &'a dyn Surroundings,
    pub exists: &'a dyn Fn(&Path) -> bool,
}

/// By default there is no objection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub denial: Option<String>,
    /// What the user must agree to. There is none beside a denial.
    pub question: Option<String>,
    /// For the user.
    pub warnings: Vec<String>,
    /// For the model.
    pub notes: Vec<String>,
    /// For the model, which should mend them.
    pub failures: Vec<String>,
    /// For the host's log.
    pub reports: Vec<String>,
    pub checks: Vec<Check>,
    /// For the registry.
    pub facts: Vec<Fact>,
}

/// An `after` check that is due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub guard: Guard,
    pub folder: PathBuf,
    pub files: Vec<PathBuf>,
}

/// It fails only where there is no policy to go by.
pub fn decide(event: Event, call: &Call, scene: &Scene<'_>) -> Result<Outcome> {
    let mut minutes = Minutes::default();
    let mut outcome = weigh(event, call, scene, &mut minutes)?;
    if event == Event::PreTool {
        outcome.facts = minutes.facts(call, scene.dialect, &outcome);
    }
    Ok(outcome)
}

fn weigh(event: Event, call: &Call, scene: &Scene<'_>, minutes: &mut Minutes) -> Result<Outcome> {
    // Guards outlive the lease: with the registry down, they must neither lapse nor stop all work.
    let policy = match &scene.standing.policy {
        Some(policy) => policy,
        None => scene.standing.current(scene.now)?,
    };
    let guards = policy
        .guards()
        .map_err(|denial| Error::failure(denial).hint("upgrade roster"))?;
    let is_audit = policy.settings().mode == Mode::Audit;
    let is_before = event == Event::PreTool;

    let mut outcome = Outcome::default();
    let (mut denials, mut questions) = (Vec::new(), Vec::new());
    let mut names = vec![call.tool.clone()];
    let ruling = servers::judge(call, policy, scene);
    let inner = ruling.as_ref().filter(|it| it.is_wrapped).map(|_| Call {
        input: call.input["arguments"].clone(),
        ..call.clone()
    });
    let mut deeds = deed::deeds(
        inner.as_ref().unwrap_or(call),
        ruling.is_some(),
        scene.folder,
    );
    // `roster tools call` is an MCP call too.
    let mut commands = deeds.iter().filter(|_| !guards.is_empty());
    if let Some(command) = commands.find_map(Deed::as_tool_call) {
        let called = routed::in_command(&command.texts, policy);
        deeds.extend((!called.is_empty()).then_some(command));
        names.extend(called);
    }
    if let Some(ruling) = ruling {
        minutes.objection = ruling.objection.as_ref().map(Into::into);
        minutes.needs_consent = ruling.question.is_some();
        minutes.target = ruling.target;
        names.extend(ruling.names);
        match ruling.objection.filter(|_| is_before) {
            Some(objection) if objection.holds_in_audit => {
                return Ok(Outcome::denying(&objection.error));
            }
            Some(objection) if !call.comes_again => denials.push(objection.error.to_string()),
            _ => questions.extend(ruling.question.filter(|_| is_before)),
        }
    }

    let subject = Subject::new(scene, names, deeds);
    let takes_notes = scene.dialect.takes_notes_at() == event;
    let is_due = |guard: &&Guard| match guard.decision {
        None => !is_before,
        Some(GuardDecision::Warn) => is_before || takes_notes,
        Some(GuardDecision::Context) => takes_notes,
        Some(_) => is_before,
    };
    for guard in guards.iter().filter(is_due) {
        let (folder, doubt) = match subject.fit(guard) {
            Fit::No => continue,
            Fit::Yes(folder) => (Some(folder), String::new()),
            Fit::Doubt(why) => (None, format!(" ({why})")),
        };
        minutes.guards.extend(
            guard
                .decision
                .map(|decision| (guard.name.clone(), decision)),
        );
        let said = |verb: &str| {
            let message = guard.message.as_ref().map(|text| format!(": {text}"));
            let (name, message) = (&guard.name, message.unwrap_or_default());
            format!("your organisation's guard `{name}` {verb} this call{doubt}{message}")
        };
        match (guard.decision, folder) {
            (Some(GuardDecision::Ask), _) => questions.push(said("needs the user's consent to")),
            (None | Some(GuardDecision::Warn | GuardDecision::Context), None) => {
                outcome.reports.push(said("cannot judge"));
            }
            (None | Some(GuardDecision::Warn | GuardDecision::Context), _) if is_audit => {
                outcome
                    .reports
                    .push(format!("audit mode: {}", said("applies to")));
            }
            (Some(GuardDecision::Warn), _) => {
                let warning = format!("Roster: {}", said("warns about"));
                outcome.warnings.extend(is_before.then(|| warning.clone()));
                outcome.notes.extend(takes_notes.then_some(warning));
            }
            (Some(GuardDecision::Context), _) => outcome.notes.extend(guard.message.clone()),
            (None, Some(folder)) => outcome.checks.push(Check {
                guard: guard.clone(),
                folder,
                files: subject.files(),
            }),
            (Some(_), _) if guard.message.is_some() => denials.push(said("refuses")),
            (Some(_), _) => denials.push(format!(
                "{}. Next: do without it, or ask your admin to change the guard",
                said("refuses")
            )),
        }
    }

    if is_audit {
        let relaxed = denials.iter().chain(&questions);
        let relaxed = relaxed.map(|why| format!("audit mode let this through: {why}"));
        outcome.reports.extend(relaxed);
    } else if !denials.is_empty() {
        return Ok(Outcome::denying(&denials.join("\n")));
    } else if !questions.is_empty() && !call.comes_again {
        let question = questions.join("\n");
        if !call.can_ask {
            return Ok(Outcome::denying(&format!(
                "{question}\nThis host cannot ask for consent here, so the call is refused. Next: ask the user to do it themselves"
            )));
        }
        outcome.question = Some(format!("Roster: {question}"));
    }
    Ok(outcome)
}

impl Outcome {
    pub fn denying(why: &dyn std::fmt::Display) -> Self {
        Self {
            denial: Some(format!("Roster: {why}")),
            ..Self::default()
        }
    }
}
