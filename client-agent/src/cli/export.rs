//! `roster policy export`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use mcp_roster_policy::export::{Export, Format, Options};
use reqwest::Method;
use serde_json::json;

use super::{block_on, calls, console::Console, export_binding, login, plan, policy};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Arguments {
    /// The policy itself, a host's managed settings or Roster's own, a headless run's tools, the file for Amazon Q and Kiro, or a firewall's hosts
    #[arg(value_parser = PossibleValuesParser::new(Format::names().chain([export_binding::FORMAT])), ignore_case = true)]
    format: String,
    /// A policy file to export [default: the registry's policy]; `policy` brings outside edits into it
    file: Option<PathBuf>,
    /// For policy, rewrite FILE and its roster.lock in place of printing it
    #[arg(long, requires = "file")]
    write: bool,
    /// The machines' system: linux, macos or windows [default: linux]
    #[arg(long)]
    system: Option<String>,
    /// For allowed-tools, whose names to give: claude-code, codex, copilot, gemini or opencode [default: claude-code]
    #[arg(long)]
    host: Option<String>,
    /// For gemini, define the router in place of the servers: all or discover
    #[arg(long, value_name = "MODE")]
    router: Option<String>,
    /// For allowed-tools, q-registry and egress, only what someone in these profiles is granted; separate them by commas
    #[arg(long, value_name = "NAMES")]
    profile: Option<String>,
    #[command(flatten)]
    enrolment: export_binding::Enrolment,
}

pub fn run(arguments: Arguments, console: Console) -> Result<()> {
    let is_policy = arguments.format.eq_ignore_ascii_case("policy");
    if let Some(file) = arguments.file.as_ref().filter(|_| is_policy) {
        let others = [
            &arguments.system,
            &arguments.host,
            &arguments.router,
            &arguments.profile,
        ];
        if arguments.enrolment.is_given() || others.iter().any(|option| option.is_some()) {
            return Err(Error::bad_input(
                "the format `policy` takes no option but `--write`",
            ));
        }
        return block_on(plan::bring_in(file, arguments.write, console));
    }
    if arguments.write {
        return Err(Error::bad_input(
            "`--write` is only for the format `policy`",
        ));
    }
    let export = match arguments
        .format
        .eq_ignore_ascii_case(export_binding::FORMAT)
    {
        true => binding(arguments)?,
        false => of_policy(arguments, console)?,
    };
    console.print(&json!(export), &export.content);
    if let (Some(path), Some(ownership)) = (&export.path, &export.ownership) {
        console.tell(format_args!(
            "Install it as {path}, {ownership}. Replace it in one step, since a half-written file is an error."
        ));
    }
    for note in &export.notes {
        console.tell(format_args!("note: {note}"));
    }
    Ok(())
}

fn binding(arguments: Arguments) -> Result<Export> {
    let others = [&arguments.host, &arguments.router, &arguments.profile];
    if arguments.file.is_some() || others.iter().any(|option| option.is_some()) {
        return Err(
            Error::bad_input("machine.toml does not depend on the policy")
                .hint("give it only `--system`, and `--sso` or `--invite`"),
        );
    }
    block_on(export_binding::export(
        arguments.enrolment,
        arguments.system.as_deref(),
    ))
}

fn of_policy(arguments: Arguments, console: Console) -> Result<Export> {
    if arguments.enrolment.is_given() {
        return Err(Error::bad_input(
            "`--sso` and `--invite` are for machine.toml only",
        ));
    }
    let format: Format = arguments.format.parse().map_err(Error::bad_input)?;
    let mut options = Options::default();
    options.system = arguments.system;
    options.host = arguments.host;
    options.router = arguments.router;
    options.profile = arguments.profile;
    match &arguments.file {
        Some(file) => {
            let (policy, _) = policy::read(file, console)?;
            policy.export(format, &options).map_err(Error::bad_input)
        }
        None => block_on(fetch(format, &options)),
    }
}

async fn fetch(format: Format, options: &Options) -> Result<Export> {
    let registry = login::registry()?;
    let request = registry
        .request(Method::GET, &format!("v1/export/{format}?details=true"))
        .query(options);
    calls::send(&registry, request).await
}
