//! `roster admin exception`.

use std::collections::BTreeSet;

use mcp_roster_policy::{
    ServerName, Tools,
    wire::{ExceptionRecord, ExceptionStatus},
};
use reqwest::Method;
use serde_json::json;

use super::{
    calls,
    console::Console,
    login,
    request::{answer, listing, server_and_tool},
};
use crate::error::{Error, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the requests that wait and the exceptions in force
    List {
        /// Also those that are declined, revoked or lapsed
        #[arg(long)]
        all: bool,
    },
    /// Grant a request
    Grant {
        /// The request's number
        id: u64,
        /// The server's name in the policy; needed if the request is for a host's entry
        #[arg(long)]
        server: Option<ServerName>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Refuse a request
    Decline {
        /// The request's number
        id: u64,
        /// Why, for the developer
        #[arg(long)]
        reason: String,
    },
    /// Grant an exception that nobody asked for
    #[command(group(clap::ArgGroup::new("grantee").required(true)))]
    Add {
        #[arg(value_name = "SERVER[/TOOL]")]
        wanted: String,
        /// The user that it is for, on all of their machines
        #[arg(long, group = "grantee")]
        user: Option<String>,
        /// The id of the one device that it is for
        #[arg(long, group = "grantee")]
        device: Option<String>,
        /// Why it is needed
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// End an exception before its time
    Revoke {
        /// Its number
        id: u64,
    },
}

#[derive(clap::Args)]
pub struct Terms {
    /// A date, whose end in UTC is meant; a time such as 2030-01-31T17:00:00Z; or a span such as 7d
    #[arg(long, visible_alias = "for", value_name = "WHEN")]
    until: String,
    /// `read`, `all`, or tools separated by commas [default: the tool that is named, else all]
    #[arg(long, value_delimiter = ',')]
    tools: Vec<String>,
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    let registry = login::registry()?;
    let post = |route: String, body| {
        registry
            .request(Method::POST, &format!("v1/exceptions{route}"))
            .json(&body)
    };
    let request = match command {
        Command::List { all } => {
            let mut records: Vec<ExceptionRecord> = Vec::new();
            let statuses = if all {
                &[None][..]
            } else {
                &["pending", "proposed", "granted"].map(Some)
            };
            for status in statuses {
                let filter = status.map(|status| ("status", status));
                records.extend(calls::list(&registry, "v1/exceptions", filter.as_slice()).await?);
            }
            let words = listing(&records)
                .unwrap_or_else(|| "There are no requests and no exceptions.".to_owned());
            console.print(&json!({"exceptions": records}), words);
            return Ok(());
        }
        Command::Grant { id, server, terms } => post(
            format!("/{id}/grant"),
            json!({"server": server, "tools": terms.tools(), "until": terms.until}),
        ),
        Command::Decline { id, reason } => {
            post(format!("/{id}/decline"), json!({"reason": reason.trim()}))
        }
        Command::Add {
            wanted,
            user,
            device,
            reason,
            terms,
        } => {
            let (server, tool) = server_and_tool(&wanted)?;
            let tools = match (tool, terms.tools()) {
                (Some(_), Some(_)) => {
                    return Err(Error::bad_input("give SERVER/TOOL or `--tools`, not both"));
                }
                (Some(tool), None) => Some(Tools::Listed([tool].into())),
                (None, tools) => tools,
            };
            post(
                String::new(),
                json!({"user": user, "device": device, "server": server, "tools": tools, "until": terms.until, "reason": reason.trim()}),
            )
        }
        Command::Revoke { id } => registry.request(Method::DELETE, &format!("v1/exceptions/{id}")),
    };
    let record: ExceptionRecord = calls::send(&registry, request).await?;
    console.print(&json!(record), answer(&record));
    if let (ExceptionStatus::Proposed, Some(id)) = (record.status, record.proposal) {
        console.tell(format_args!(
            "Others must approve it: `roster admin proposal approve {id}`."
        ));
    }
    Ok(())
}

impl Terms {
    fn tools(&self) -> Option<Tools> {
        let tools = self.tools.iter().map(|tool| tool.trim().to_owned());
        Some(match &self.tools[..] {
            [] => return None,
            [word] if word.trim().eq_ignore_ascii_case("read") => Tools::Read,
            [word] if word.trim().eq_ignore_ascii_case("all") => Tools::All,
            _ => Tools::Listed(BTreeSet::from_iter(tools.filter(|tool| !tool.is_empty()))),
        })
    }
}
