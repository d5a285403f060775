//! `roster policy export`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use mcp_roster_policy::{
    export::{Export, Format, Options},
    limits,
};
use reqwest::Method;
use serde_json::json;

use super::{block_on, console::Console, login, policy};
use crate::{
    error::{Error, Result},
    registry::{self, POLICY_PATIENCE},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A host's managed settings, or the tools that a headless run may call
    #[arg(value_parser = PossibleValuesParser::new(Format::names()), ignore_case = true)]
    format: String,
    /// A policy file to export [default: the registry's policy]
    file: Option<PathBuf>,
    /// The machines' system: linux, macos or windows [default: linux]
    #[arg(long)]
    system: Option<String>,
    /// For allowed-tools, whose names to give: claude-code, codex, copilot, gemini or opencode [default: claude-code]
    #[arg(long)]
    host: Option<String>,
    /// For gemini, define the router in place of the servers: all or discover
    #[arg(long, value_name = "MODE")]
    router: Option<String>,
}

pub fn run(arguments: Arguments, console: Console) -> Result<()> {
    let format: Format = arguments.format.parse().map_err(Error::bad_input)?;
    let mut options = Options::default();
    options.system = arguments.system;
    options.host = arguments.host;
    options.router = arguments.router;
    let export = match &arguments.file {
        Some(file) => {
            let (policy, _) = policy::read(file, console)?;
            policy.export(format, &options).map_err(Error::bad_input)?
        }
        None => block_on(fetch(format, &options))?,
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

async fn fetch(format: Format, options: &Options) -> Result<Export> {
    let registry = login::registry()?;
    let request = registry
        .request(Method::GET, &format!("v1/export/{format}?details=true"))
        .query(options)
        .timeout(POLICY_PATIENCE);
    let answer = registry::exchange(request, limits::POLICY_BYTES).await;
    answer
        .and_then(|answer| answer.json())
        .map_err(|fault| login::explain(&registry, fault))
}
