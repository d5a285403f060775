//! `roster policy`.

use std::path::{Path, PathBuf};

use mcp_roster_policy::{Policy, Problem, Syntax, limits};
use reqwest::Method;
use serde_json::json;

use super::{
    console::{Console, count},
    publish::Base,
};
use crate::{
    error::{Error, Result},
    text,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file; needs no registry
    Check {
        /// A YAML or JSON file, or `-` for stdin
        file: PathBuf,
    },
    /// Publish a policy file in place of the policy in force
    Apply {
        /// A YAML or JSON file, or `-` for stdin
        file: PathBuf,
    },
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Check { file } => {
            let policy = read(&file, console)?;
            let tools: usize = policy
                .servers
                .values()
                .map(|server| {
                    server
                        .tools
                        .keys()
                        .filter(|tool| server.allows(tool))
                        .count()
                })
                .sum();
            let words = format!(
                "The policy is valid: {}, {}.",
                count(policy.servers.len(), "server"),
                count(tools, "allowed tool")
            );
            console.print(
                &json!({"valid": true, "errors": [], "policy": policy}),
                words,
            );
            Ok(())
        }
        Command::Apply { file } => {
            let policy = read(&file, console)?;
            let base = Base::fetch().await?;
            base.publish(
                &policy,
                base.registry
                    .request(Method::PUT, "v1/policy")
                    .json(&policy),
                console,
            )
            .await
        }
    }
}

pub fn read(file: &Path, console: Console) -> Result<Policy> {
    let is_json = file.extension().is_some_and(|extension| {
        ["json", "jsonc"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    });
    let syntax = if is_json { Syntax::Json } else { Syntax::Yaml };
    Policy::read(&text::read_bytes(file, limits::POLICY_BYTES)?, syntax).map_err(|problems| {
        let message = format!("{} is not a valid policy:\n{problems}", file.display());
        console.print(
            &json!({"valid": false, "errors": Vec::<Problem>::from(problems)}),
            "",
        );
        Error::bad_input(message)
    })
}
