//! `roster scan`. It reads hosts' files, and changes and starts nothing.

use std::{
    collections::BTreeMap,
    fmt::Write,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::console::{Console, count};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    hosts::{Catalogue, Entry, Findings, Identity, Judgement, Machine, Problem, Scope, Verdict},
    sync::Replica,
    text::visible,
};

/// A longer name pushes its own row aside, and no other.
const WIDEST_NAME: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// Hosts' config files, or projects' folders; by default this user's files and the current project's
    files: Vec<PathBuf>,
}

struct Row<'a> {
    entry: &'a Entry,
    identity: Identity,
    judgement: Option<Judgement>,
    secrets: Vec<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let machine = Machine::current()?;
    let files = match &arguments.files[..] {
        [] => machine.config_files(),
        paths => machine.named_files(paths),
    };
    let Findings { entries, problems } = files.iter().map(|file| file.read()).collect();

    let home = Home::locate()?;
    let mut replica = Replica::load(&home);
    replica.freshen().await;
    super::sync::report(&home, &replica, console).await;
    let (standing, now) = (replica.standing(), clock::now().wall);
    // An expired policy is still the best word on what is approved.
    let catalogue = standing.policy.as_deref().map(Catalogue::new);
    let rows: Vec<Row<'_>> = entries
        .iter()
        .map(|entry| Row::new(entry, catalogue.as_ref()))
        .collect();

    let data = json!({"entries": Vec::from_iter(rows.iter().map(Row::data)), "problems": problems});
    let is_enrolled = home.device().exists();
    let mut words = table(&rows, &problems, &machine.home);
    words += &summary(&rows, files.len(), is_enrolled);
    console.print(&data, words);
    for warning in standing.warnings(now) {
        console.tell(format_args!("warning: {warning}"));
    }
    if is_enrolled {
        standing.current(now)?;
    }
    outcome(&rows, &problems, !arguments.files.is_empty())
}

impl<'a> Row<'a> {
    fn new(entry: &'a Entry, catalogue: Option<&Catalogue<'_>>) -> Self {
        let identity = entry.identity();
        Self {
            entry,
            judgement: catalogue.map(|catalogue| catalogue.judge(&identity)),
            secrets: entry.secrets(),
            identity,
        }
    }

    fn verdict(&self) -> Option<Verdict> {
        self.judgement.as_ref().map(|judgement| judgement.verdict)
    }

    fn is_finding(&self) -> bool {
        !self.entry.disabled && self.verdict().is_some_and(Verdict::is_finding)
    }

    fn data(&self) -> Value {
        let (entry, identity, judgement) = (self.entry, &self.identity, self.judgement.as_ref());
        json!({
            "host": entry.host.id,
            "file": entry.file.display().to_string(),
            "name": entry.name(),
            "kind": identity.kind,
            "identifier": identity.identifier,
            "version": identity.version,
            "verdict": self.verdict(),
            "reason": judgement.map(|judgement| &judgement.reason),
            "server": judgement.and_then(Judgement::server),
            "differences": judgement.map_or(&[][..], |judgement| &judgement.differences),
            "launches": identity.to_string(),
            "scope": entry.scope,
            "project": entry.project.as_ref().map(|folder| folder.display().to_string()),
            "plugin": entry.plugin,
            "disabled": entry.disabled,
            "secrets": self.secrets,
        })
    }

    fn heading(&self, home: &Path) -> String {
        let entry = self.entry;
        let scope = match (entry.scope, &entry.project, &entry.plugin) {
            (Scope::Local, Some(project), _) => format!("only in {}", shown(project, home)),
            (_, _, Some(plugin)) => format!("plugin {}", visible(plugin)),
            (scope, ..) => scope.as_str().to_owned(),
        };
        let file = shown(&entry.file, home);
        format!("{} ({scope}): {file}", entry.host.name)
    }
}

fn table(rows: &[Row<'_>], problems: &[Problem], home: &Path) -> String {
    let names: Vec<String> = rows.iter().map(|row| visible(&row.entry.name())).collect();
    let widths = names.iter().map(|name| name.chars().count());
    let width = widths.filter(|width| *width <= WIDEST_NAME).max();
    let width = width.unwrap_or_default();
    let (mut text, mut heading) = (String::new(), String::new());
    for (row, name) in rows.iter().zip(&names) {
        if heading != row.heading(home) {
            heading = row.heading(home);
            let _ = writeln!(text, "{}{heading}", if text.is_empty() { "" } else { "\n" });
        }
        let verdict = row.verdict().map(|it| format!("{:<13}", it.as_str()));
        let verdict = verdict.unwrap_or_default();
        let off = if row.entry.disabled { " (off)" } else { "" };
        let _ = writeln!(text, "  {name:<width$}  {verdict}{}{off}", row.identity);
        let secrets = (!row.secrets.is_empty())
            .then(|| format!("! literal secret in {}", visible(&row.secrets.join(", "))));
        let reason = row.judgement.iter().map(|it| it.reason.clone());
        for remark in reason.chain(secrets) {
            let _ = writeln!(text, "{:1$}{remark}", "", width + verdict.len() + 4);
        }
    }
    if !problems.is_empty() {
        text += if text.is_empty() { "" } else { "\n" };
        text += "Not read:\n";
    }
    for problem in problems {
        let _ = writeln!(text, "  {}", visible(&problem.to_string()));
    }
    text + if rows.is_empty() && problems.is_empty() {
        ""
    } else {
        "\n"
    }
}

fn summary(rows: &[Row<'_>], files: usize, is_enrolled: bool) -> String {
    if rows.is_empty() {
        return format!(
            "No MCP server was found in {}.",
            count(files, "config file")
        );
    }
    let mut verdicts: BTreeMap<Verdict, usize> = BTreeMap::new();
    for verdict in rows.iter().filter_map(Row::verdict) {
        *verdicts.entry(verdict).or_default() += 1;
    }
    let those = |holds: fn(&Row<'_>) -> bool| rows.iter().filter(|row| holds(row)).count();
    let others = [
        ("not pinned", those(|row| row.identity.floats())),
        (
            "with a literal secret",
            those(|row| !row.secrets.is_empty()),
        ),
    ];
    let parts: Vec<String> = verdicts
        .into_iter()
        .map(|(verdict, number)| (verdict.as_str(), number))
        .chain(others)
        .filter(|(_, number)| *number > 0)
        .map(|(what, number)| format!("{number} {what}"))
        .collect();
    let next = match is_enrolled {
        true => "",
        false => {
            "\nThis machine is not enrolled, so there are no verdicts. `roster policy import FILE…` drafts a policy from these files."
        }
    };
    format!(
        "{} in {}{}{}.{next}",
        count(rows.len(), "server"),
        count(files, "config file"),
        if parts.is_empty() { "" } else { ": " },
        parts.join(", ")
    )
}

fn outcome(rows: &[Row<'_>], problems: &[Problem], were_named: bool) -> Result<()> {
    let unread = problems.iter().find(|problem| problem.name.is_none());
    if let Some(problem) = unread.filter(|_| were_named) {
        return Err(Error::bad_input(problem).hint("mend the file, and scan again"));
    }
    match (rows.iter().filter(|row| row.is_finding()).count(), problems) {
        (0, []) => Ok(()),
        (0, [problem, ..]) => Err(Error::refused(problem)
            .hint("mend it, since a server in what was not read has no verdict")),
        (findings, _) => Err(Error::refused(format_args!(
            "the policy does not allow {} as configured",
            count(findings, "server")
        ))
        .hint("`roster adopt --dry-run` shows the fix; to ask for a server, run `roster request --entry FILE:KEY`")),
    }
}

fn shown(path: &Path, home: &Path) -> String {
    let short = path
        .strip_prefix(home)
        .map(|rest| Path::new("~").join(rest));
    visible(&short.as_deref().unwrap_or(path).display().to_string())
}
