//! `roster admin proposal`.

use mcp_roster_policy::wire::{Proposal, ProposalStatus};
use reqwest::Method;
use serde_json::json;

use super::{
    calls,
    console::{Console, count},
    login, plan,
};
use crate::{
    error::{Error, Result},
    registry::Registry,
};

/// Enough of a digest to tell one content from another.
const SHORT_DIGEST: usize = 12;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the proposals that wait
    List {
        /// Also those that are closed
        #[arg(long)]
        all: bool,
    },
    /// Show all that a proposal does
    Show { id: u64 },
    /// Show a proposal and approve it; the last approval carries it out
    Approve {
        id: u64,
        /// The digest that `show` printed, in place of reading and agreeing again
        #[arg(long)]
        digest: Option<String>,
    },
    /// Refuse a proposal
    Decline {
        id: u64,
        /// Why, for its author
        #[arg(long)]
        reason: String,
    },
    /// Take back a proposal of your own
    Withdraw { id: u64 },
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    let registry = login::registry()?;
    let request =
        |method, route: String| registry.request(method, &format!("v1/proposals/{route}"));
    let request = match command {
        Command::List { all } => return list(&registry, all, console).await,
        Command::Show { id } => {
            let proposal = calls::send(&registry, request(Method::GET, id.to_string())).await?;
            console.print(&json!(proposal), in_full(&proposal));
            return Ok(());
        }
        Command::Approve { id, digest } => {
            let seen = calls::send(&registry, request(Method::GET, id.to_string())).await?;
            agree(&seen, digest, console)?;
            request(Method::POST, format!("{id}/approve")).json(&json!({"digest": seen.digest}))
        }
        Command::Decline { id, reason } => {
            request(Method::POST, format!("{id}/decline")).json(&json!({"reason": reason.trim()}))
        }
        Command::Withdraw { id } => request(Method::DELETE, id.to_string()),
    };
    let proposal = calls::send(&registry, request).await?;
    console.print(&json!(proposal), standing(&proposal));
    Ok(())
}

/// Where a proposal stands, and what comes next, in a sentence or two.
pub fn standing(proposal: &Proposal) -> String {
    let id = proposal.id;
    match (proposal.status, proposal.revision) {
        (ProposalStatus::Pending, _) => {
            let missing =
                (proposal.approvals_needed as usize).saturating_sub(proposal.approved_by.len());
            format!(
                "Proposal {id} waits for {}: `roster admin proposal approve {id}`.",
                count(missing, "more approval")
            )
        }
        (ProposalStatus::Approved, _) => format!(
            "Proposal {id} is approved. {} gets the invite by asking for it again.",
            proposal.author
        ),
        (_, Some(revision)) => format!("Proposal {id} is applied, as revision {revision}."),
        (status, _) => {
            let by = proposal
                .closed_by
                .iter()
                .map(|person| format!(" by {person}"));
            let reason = proposal.reason.iter().map(|reason| format!(": {reason}"));
            format!(
                "Proposal {id} is {status}{}.",
                String::from_iter(by.chain(reason))
            )
        }
    }
}

fn agree(seen: &Proposal, digest: Option<String>, console: Console) -> Result<()> {
    match digest.map(|digest| digest.trim().to_lowercase()) {
        Some(digest) if digest.len() < SHORT_DIGEST => Err(Error::bad_input(format_args!(
            "give at least {SHORT_DIGEST} characters of the digest"
        ))),
        Some(digest) if !seen.digest.starts_with(&digest) => Err(Error::refused(format_args!(
            "proposal {} has another digest, so it is not what you read",
            seen.id
        ))
        .hint(format_args!(
            "read it with `roster admin proposal show {}`",
            seen.id
        ))),
        None if seen.status == ProposalStatus::Pending => {
            console.tell(in_full(seen));
            console.confirm(format_args!("This approves proposal {}", seen.id))
        }
        _ => Ok(()),
    }
}

async fn list(registry: &Registry, all: bool, console: Console) -> Result<()> {
    let status = (!all).then_some(("status", "pending"));
    let proposals: Vec<Proposal> = calls::list(registry, "v1/proposals", status.as_slice()).await?;
    let lines = proposals.iter().map(|it| {
        let (given, needed) = (it.approved_by.len(), it.approvals_needed);
        format!(
            "{:>4}  {:<9}  {given}/{needed}  {}  {}\n",
            it.id, it.status, it.author, it.summary
        )
    });
    let words = match String::from_iter(lines) {
        text if !text.is_empty() => text,
        _ if all => "There are no proposals.".to_owned(),
        _ => "No proposal waits.".to_owned(),
    };
    console.print(&json!({"proposals": proposals}), words);
    Ok(())
}

fn in_full(proposal: &Proposal) -> String {
    let approvers = Some(proposal.approved_by.join(", ")).filter(|names| !names.is_empty());
    let rows = [
        (
            "proposed by",
            Some(format!("{}, at {}", proposal.author, proposal.created_at)),
        ),
        ("written by", proposal.provenance.commit_author.clone()),
        ("commit", proposal.provenance.commit.clone()),
        (
            "against",
            Some(format!("revision {}", proposal.base_revision)),
        ),
        ("approved by", approvers),
        ("digest", Some(proposal.digest.clone())),
    ];
    let rows = rows
        .iter()
        .filter_map(|(label, value)| Some(format!("  {label:<11}  {}\n", value.as_ref()?)));
    let (rows, steps) = (
        String::from_iter(rows),
        plan::steps_in_words(&proposal.steps) + &plan::impact_in_words(proposal.impact.as_ref()),
    );
    format!("{}\n{rows}\n{steps}", standing(proposal))
}
