//! `roster explain`. It decides as a launch would, after the same brief sync, or asks the registry
//! what someone else gets.

use std::fmt::Write;

use mcp_roster_policy::{Explanation, Mode, Server, ServerName, limits};
use reqwest::Method;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{console::Console, login};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    registry,
    sync::Replica,
    text::excerpt,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's name in the policy, or SERVER/TOOL
    server: String,
    /// One of its tools
    tool: Option<String>,
    /// For admins: explain it for this user, not for this machine
    #[arg(long)]
    user: Option<String>,
    /// For admins: explain it for a member of this group; repeat it, or separate names with commas
    #[arg(long = "group", value_name = "GROUP", value_delimiter = ',')]
    groups: Vec<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let (name, tool) = match (arguments.server.split_once('/'), arguments.tool.as_deref()) {
        (Some((name, tool)), None) => (name, Some(tool)),
        (_, tool) => (arguments.server.as_str(), tool),
    };
    let name: ServerName = name.parse().map_err(Error::bad_input)?;
    if arguments.user.is_some() || !arguments.groups.is_empty() {
        return for_another(&arguments, &name, tool, console).await;
    }
    let mut replica = Replica::load(&Home::locate()?);
    replica.freshen().await;
    let (standing, now) = (replica.standing(), clock::now().wall);
    standing
        .warnings(now)
        .iter()
        .for_each(|warning| console.tell(format_args!("warning: {warning}")));

    let verdict = standing.grant(&name, now).and_then(|grant| {
        tool.iter()
            .filter(|tool| !grant.exposes(tool))
            .try_for_each(|tool| grant.permit_tool(&name, tool))
    });
    let revision = standing.policy.as_ref();
    let revision = revision.map(|policy| policy.lease().claims().position.revision);
    let data = json!({"server": name, "tool": tool, "revision": revision, "entry": null});
    let explanation = standing.explain(&name, tool, now);
    show(data, explanation.as_ref(), verdict, console)
}

async fn for_another(
    arguments: &Arguments,
    name: &ServerName,
    tool: Option<&str>,
    console: Console,
) -> Result<()> {
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("server", name.as_str())
        .extend_pairs(tool.map(|tool| ("tool", tool)))
        .extend_pairs(arguments.user.iter().map(|user| ("user", user.trim())))
        .extend_pairs(arguments.groups.iter().map(|group| ("group", group.trim())))
        .finish();
    let registry = login::registry()?;
    let request = registry.request(Method::GET, &format!("v1/explain?{query}"));
    let explanation: Explanation = registry::exchange(request, limits::POLICY_BYTES)
        .await
        .and_then(|answer| answer.json())
        .map_err(|fault| login::explain(&registry, fault))?;
    if arguments.groups.is_empty() && explanation.profiles.is_some() {
        console.tell(
            "note: this is for a device in no group; name the user's groups with `--group`, as `roster admin device list` shows them",
        );
    }
    let verdict = match explanation.ruling.granted || is_let_through(&explanation) {
        true => Ok(()),
        false => Err(Error::refused(headline(&explanation))),
    };
    show(json!({}), Some(&explanation), verdict, console)
}

/// `data` is what is known without an explanation, as when the lease has expired.
fn show(
    data: Value,
    explanation: Option<&Explanation>,
    verdict: Result<()>,
    console: Console,
) -> Result<()> {
    let mut data = explanation.map_or(data, |explanation| json!(explanation));
    let (headline, details) = explanation
        .map(|explanation| (headline(explanation), details(explanation)))
        .unwrap_or_default();
    data["granted"] = json!(verdict.is_ok());
    match verdict {
        Ok(()) => {
            data["reason"] = json!(headline);
            let details = details.replace('\n', "\n  ");
            console.print(&data, headline + &details + closing(explanation));
            Ok(())
        }
        Err(mut refusal) => {
            data["reason"] = json!(refusal.message);
            console.print(&data, "");
            refusal.message += &details;
            Err(refusal)
        }
    }
}

fn is_let_through(explanation: &Explanation) -> bool {
    !explanation.ruling.granted && explanation.mode == Mode::Audit && explanation.entry.is_some()
}

fn headline(explanation: &Explanation) -> String {
    let Explanation {
        server,
        ruling,
        revision,
        ..
    } = explanation;
    let subject = match &explanation.tool {
        Some(tool) => format!("`{}` on `{server}`", excerpt(tool)),
        None => format!("`{server}`"),
    };
    let outcome = match (ruling.granted, is_let_through(explanation)) {
        (true, _) => "is granted",
        (_, true) => "is not granted, but audit mode lets it through and reports it",
        _ => "is not granted",
    };
    format!("{subject} {outcome}: {ruling} (revision {revision})")
}

/// Rows that each start with a line break.
fn details(explanation: &Explanation) -> String {
    let beaten = explanation.ruling.beat.iter();
    let mut rows = Vec::from_iter(beaten.map(|rule| ("beats", rule.to_string())));
    rows.extend(
        explanation
            .profiles
            .iter()
            .map(|profiles| match &profiles[..] {
                [] => ("profiles", "none applies".to_owned()),
                _ => ("profiles", joined(profiles, ", ")),
            }),
    );
    let chooser = explanation.mode_set_by.iter();
    rows.extend(chooser.map(|by| {
        (
            "mode",
            format!("{}, set by profile `{by}`", explanation.mode),
        )
    }));
    match (&explanation.entry, &explanation.tool) {
        (Some(entry), None) => rows.extend(entry_rows(entry, explanation)),
        (Some(entry), Some(tool)) if explanation.ruling.granted => {
            rows.extend(
                entry
                    .tools
                    .get(tool)
                    .map(|rule| ("listed as", rule.to_string())),
            );
        }
        _ => {}
    }
    let mut text = String::new();
    for (label, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
        let _ = write!(text, "\n{label:<12}  {}", value.trim());
    }
    text
}

fn entry_rows(server: &Server, explanation: &Explanation) -> [(&'static str, String); 7] {
    let pinned = explanation.pinned_by.iter();
    let pinned: String = pinned
        .map(|by| format!(", pinned by profile `{by}`"))
        .collect();
    let more = match server.extra_args {
        true => " (you may add more after `--`)",
        false => "",
    };
    let variables = server.launch.env.iter();
    let variables = variables.map(|(name, value)| format!("{name}={value}"));
    let tools = server.tools.iter();
    let tools = tools.map(|(tool, rule)| format!("{tool} ({rule})"));
    [
        ("about", server.description.clone().unwrap_or_default()),
        ("owner", server.owner.clone().unwrap_or_default()),
        ("runs", format!("{}{pinned}", server.launch)),
        ("arguments", joined(&server.launch.args, " ") + more),
        ("variables", joined(variables, " ")),
        ("capabilities", joined(&server.capabilities, ", ")),
        ("tools", joined(tools, ", ")),
    ]
}

fn closing(explanation: Option<&Explanation>) -> &'static str {
    match explanation.filter(|explanation| explanation.tool.is_none()) {
        None => "",
        Some(explanation) if explanation.mode == Mode::Audit => {
            "\nAudit mode: any other call goes through too, and is reported."
        }
        Some(_) => "\nAny other tool is denied.",
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}
