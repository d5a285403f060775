//! `roster adopt`.

use std::{fmt::Write, path::PathBuf};

use mcp_roster_platform::system;
use mcp_roster_policy::ServerName;
use serde_json::{Value, json};

use super::console::{Console, count};
use crate::{
    adopt::{self, Action, Addition, Adoption, Outcome, Plan, Survey},
    clock,
    error::{Error, Result},
    home::Home,
    hook,
    hosts::{ConfigFile, HOSTS, Machine},
    sync::{Replica, Standing},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Hosts' config files, or projects' folders; by default this user's files, the current project's, and the hooks
    files: Vec<PathBuf>,
    /// Show the changes as a diff, with secrets masked, and make none
    #[arg(long)]
    dry_run: bool,
    /// Reverse what adopting did, and remove the hooks
    #[arg(long, conflicts_with_all = ["add", "router", "discover"])]
    undo: bool,
    /// Only put this granted server into each host that is found
    #[arg(long, value_name = "NAME")]
    add: Vec<ServerName>,
    /// Only put the router, one entry for every granted server, into each host that is found
    #[arg(long)]
    router: bool,
    /// The same with `router --discover`, which keeps the model's context small
    #[arg(long)]
    discover: bool,
}

#[derive(Default)]
struct Report {
    survey: Survey,
    outcomes: Vec<Outcome>,
    warnings: Vec<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let (home, machine) = (Home::locate()?, Machine::current()?);
    let named = machine.named_files(&arguments.files);
    if named.is_empty() && !arguments.files.is_empty() {
        return Err(Error::bad_input(
            "there is no host's config file in the folders that you named",
        )
        .hint("name a project's top folder, or the file itself"));
    }
    let mut report = Report::default();
    let is_shown_first = arguments.dry_run || !console.is_agreed();
    if arguments.undo {
        let only = Vec::from_iter(named.into_iter().map(|file| file.path));
        if is_shown_first {
            report.outcomes = adopt::undo(&home, &only, true)?;
        }
        if !arguments.dry_run {
            report.confirm(&arguments, console)?;
            report.outcomes = adopt::undo(&home, &only, false)?;
        }
    } else {
        let mut replica = Replica::load(&home);
        replica.freshen().await;
        let plan = report.plan(&arguments, replica.standing(), (&home, &machine), named)?;
        if is_shown_first {
            report.outcomes = plan.preview();
        }
        if !arguments.dry_run {
            report.confirm(&arguments, console)?;
            report.outcomes = plan.apply(&home);
        }
    }
    console.print(
        &report.data(&arguments),
        report.words(&arguments, arguments.dry_run),
    );
    for warning in &report.warnings {
        console.tell(format_args!("warning: {warning}"));
    }
    report.status()
}

impl Report {
    fn plan(
        &mut self,
        arguments: &Arguments,
        standing: &Standing,
        (home, machine): (&Home, &Machine),
        named: Vec<ConfigFile>,
    ) -> Result<Plan> {
        let now = clock::now().wall;
        let policy = standing.current(now)?;
        let (adoption, mut plan) = (Adoption::new(policy, machine, home)?, Plan::default());
        self.warnings = standing.warnings(now);
        if let Some(path) = policy
            .settings()
            .agent_path_on(system::NAME)
            .filter(|it| *it != adoption.program)
        {
            self.warnings.push(format!(
                "the policy expects roster at {path}, where it is not, so entries get {}; managed settings will refuse that path",
                adoption.program
            ));
        }
        let has_router = arguments.router || arguments.discover;
        let is_whole = arguments.add.is_empty() && !has_router;
        let files = match (named.is_empty(), is_whole) {
            (false, _) => named,
            (true, true) => machine.config_files(),
            (true, false) => adoption.user_files(),
        };
        let mut surveys = Vec::new();
        for name in &arguments.add {
            let server = standing.grant(name, now)?.server;
            if server.launch.is_connector() {
                return Err(Error::bad_input(format_args!(
                    "`{name}` is a connector, which has no entry"
                ))
                .hint("turn it on in the host"));
            }
            surveys.extend(
                files
                    .iter()
                    .map(|file| adoption.add(Addition::Server(name, &server), file, &mut plan)),
            );
        }
        if !is_whole && files.is_empty() {
            return Err(Error::failure("no host was found on this machine")
                .hint("start your AI tool once, or name its config file"));
        }
        if has_router {
            let discovers = arguments.discover;
            let router = Addition::Router { discovers };
            surveys.extend(
                files
                    .iter()
                    .map(|file| adoption.add(router, file, &mut plan)),
            );
        }
        if is_whole {
            surveys.extend(files.iter().map(|file| adoption.file(file, &mut plan)));
        }
        if is_whole && arguments.files.is_empty() {
            let is_used = |host| {
                machine.has(host)
                    || files
                        .iter()
                        .any(|file| file.host == host && !file.read().entries.is_empty())
            };
            for host in HOSTS.iter().filter(|host| is_used(host)) {
                self.warnings.extend(hook::install::plan(
                    machine,
                    host,
                    &adoption.program,
                    &mut plan,
                ));
            }
        }
        self.survey = surveys.into_iter().collect();
        Ok(plan)
    }

    fn changed(&self) -> usize {
        self.outcomes
            .iter()
            .filter(|it| !it.done.is_empty())
            .count()
    }

    fn confirm(&self, arguments: &Arguments, console: Console) -> Result<()> {
        if self.changed() == 0 {
            return Ok(());
        }
        console.tell(self.words(arguments, true));
        console.confirm(format_args!(
            "This changes {}",
            count(self.changed(), "file")
        ))
    }

    fn data(&self, arguments: &Arguments) -> Value {
        let files = self.outcomes.iter().map(|outcome| {
            json!({
                "file": outcome.file.display().to_string(),
                "changes": outcome.done,
                "skipped": outcome.skipped,
                "diff": outcome.diff,
                "kept_in": outcome.kept_in.as_ref().map(|path| path.display().to_string()),
                "error": outcome.error.as_ref().map(Error::to_string),
            })
        });
        json!({
            "dry_run": arguments.dry_run,
            "entries": self.survey.decisions,
            "files": Value::from_iter(files),
            "problems": self.survey.problems,
            "warnings": self.warnings,
        })
    }

    fn words(&self, arguments: &Arguments, is_preview: bool) -> String {
        let mut lines = Vec::new();
        let undo = if arguments.undo { "undo " } else { "" };
        for outcome in &self.outcomes {
            lines.push(outcome.file.display().to_string());
            lines.extend(outcome.done.iter().map(|words| format!("  {undo}{words}")));
            lines.extend(
                outcome.skipped.iter().map(|words| {
                    format!("  skipped, since it was edited meanwhile: {undo}{words}")
                }),
            );
            lines.extend(
                outcome
                    .kept_in
                    .iter()
                    .map(|path| format!("  the old values are in {}", path.display())),
            );
            lines.extend(
                outcome
                    .error
                    .iter()
                    .map(|error| format!("  not changed: {error}")),
            );
            lines.push(
                outcome
                    .diff
                    .as_ref()
                    .map(|diff| format!("\n{}", diff.replace('\r', "")))
                    .unwrap_or_default(),
            );
        }
        let mut text = lines
            .into_iter()
            .fold(String::new(), |text, line| text + &line + "\n");
        for decision in &self.survey.decisions {
            let (file, name) = (&decision.file, crate::text::excerpt(&decision.name));
            let _ = match (decision.action, &decision.hint) {
                (Action::Leave, Some(hint)) => writeln!(
                    text,
                    "Not rewritten: {file}: {}\n  {hint}",
                    decision.words()
                ),
                (_, Some(hint)) => writeln!(text, "To do: {file}: `{name}`: {hint}"),
                (_, None) => Ok(()),
            };
        }
        for problem in &self.survey.problems {
            let _ = writeln!(text, "Left alone: {problem}");
        }
        let files = count(self.changed(), "file");
        text + &match (self.changed(), is_preview, arguments.undo) {
            (0, _, true) => "Nothing to undo.".to_owned(),
            (0, ..) => "Nothing to change.".to_owned(),
            (_, true, _) => format!("{files} would change."),
            (_, _, true) => format!("Restored {files}."),
            _ => format!(
                "Changed {files}. Run `roster sync --install`, and restart the hosts that are open. `roster adopt --undo` reverses this."
            ),
        }
    }

    fn status(&self) -> Result<()> {
        if let Some(error) = self
            .outcomes
            .iter()
            .find_map(|outcome| outcome.error.clone())
        {
            return Err(error);
        }
        if let Some(problem) = self
            .survey
            .problems
            .iter()
            .find(|problem| problem.name.is_none())
        {
            return Err(Error::bad_input(problem)
                .hint("that file was left alone; mend it, and run this again"));
        }
        let left = self
            .survey
            .decisions
            .iter()
            .filter(|it| it.action == Action::Leave)
            .count();
        let skipped: usize = self
            .outcomes
            .iter()
            .map(|outcome| outcome.skipped.len())
            .sum();
        match (left + self.survey.problems.len(), skipped) {
            (0, 0) => Ok(()),
            (0, _) => Err(Error::refused(format_args!(
                "skipped {}, so as to lose no edit",
                count(skipped, "change")
            ))
            .hint("`roster scan` shows how the entries stand")),
            (left, _) => Err(Error::refused(format_args!(
                "{} could not be put behind the shim",
                count(left, "server")
            ))
            .hint("each is named above, with what to do")),
        }
    }
}
