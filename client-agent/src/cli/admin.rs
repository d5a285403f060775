//! `roster admin`.

use mcp_roster_policy::{
    Policy, Span,
    wire::{InviteRequest, InviteResponse},
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    block,
    calls::{self, Written},
    console::Console,
    credentials, exception, login, proposal,
    publish::{self, Base},
};
use crate::error::{Error, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save the registry's address and your token for the other admin commands
    Login(login::Arguments),
    /// Revoke the saved token, and forget it
    Logout,
    /// Make, list and revoke API tokens
    #[command(subcommand)]
    Token(credentials::TokenCommand),
    /// List, regroup and revoke enrolled machines
    #[command(subcommand)]
    Device(credentials::DeviceCommand),
    /// Make an invite for `roster enroll`; or list, regroup and revoke invites
    #[command(args_conflicts_with_subcommands = true)]
    Invite {
        #[command(subcommand)]
        existing: Option<credentials::InviteCommand>,
        /// Whose machines these are
        #[arg(long)]
        user: Option<String>,
        /// A group for the machines; repeat it, or separate names with commas
        #[arg(
            long = "group",
            visible_alias = "groups",
            value_name = "GROUP",
            value_delimiter = ','
        )]
        groups: Vec<String>,
        /// How many machines may enrol with it [default: 1]
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
        uses: Option<u32>,
        /// How long it can be used, such as 24h [default: 7d]
        #[arg(long, value_name = "SPAN")]
        expires_in: Option<Span>,
        /// For CI: each device stops working this long after it enrols, and is then deleted
        #[arg(long, value_name = "SPAN")]
        ephemeral: Option<Span>,
    },
    /// Stop a package, an image or an address on every machine, at once
    Block(Box<block::Arguments>),
    /// Tell another system of requests, proposals and publishes
    #[command(subcommand)]
    Webhook(super::webhook::Command),
    /// Answer developers' requests, and end exceptions
    #[command(subcommand)]
    Exception(exception::Command),
    /// Read and decide on the changes that wait for approval
    #[command(subcommand)]
    Proposal(proposal::Command),
    /// Publish an earlier revision's policy again, as a new revision
    Rollback {
        /// The revision to go back to [default: the one before the current]
        revision: Option<u64>,
    },
}

#[derive(Deserialize)]
struct Revision {
    policy: Policy,
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Login(arguments) => login::run(arguments, console).await,
        Command::Logout => login::logout(console).await,
        Command::Token(command) => credentials::token(command, console).await,
        Command::Device(command) => credentials::device(command, console).await,
        Command::Invite {
            existing: Some(command),
            ..
        } => credentials::invite(command, console).await,
        Command::Invite {
            existing: None,
            ephemeral,
            user,
            groups,
            uses,
            expires_in,
        } => {
            let mut request = InviteRequest::default();
            (
                request.user,
                request.groups,
                request.uses,
                request.expires_in,
            ) = (user, groups, uses, expires_in);
            request.ephemeral = ephemeral;
            invite(&request, console).await
        }
        Command::Block(arguments) => block::run(*arguments, console).await,
        Command::Webhook(command) => super::webhook::run(command, console).await,
        Command::Exception(command) => exception::run(command, console).await,
        Command::Proposal(command) => proposal::run(command, console).await,
        Command::Rollback { revision } => rollback(revision, console).await,
    }
}

async fn invite(request: &InviteRequest, console: Console) -> Result<()> {
    let registry = login::registry()?;
    let request = registry.request(Method::POST, "v1/invites").json(request);
    let written = calls::write(request).await;
    let answer: InviteResponse = match written.map_err(|fault| login::explain(&registry, fault))? {
        Written::Done(answer) => answer,
        Written::Held(held) => {
            // A script takes what is printed for the invite.
            console.print(&json!({"proposal": held}), "");
            let standing = proposal::standing(&held);
            return Err(
                Error::refused(format_args!("this invite needs approval. {standing}"))
                    .hint("once it is approved, run this command again"),
            );
        }
    };
    console.tell(format_args!(
        "Pass this privately to `roster enroll`. It expires at {}.",
        answer.expires_at
    ));
    console.print(&json!(answer), &answer.invite);
    Ok(())
}

async fn rollback(revision: Option<u64>, console: Console) -> Result<()> {
    let base = Base::fetch().await?;
    let revision = revision.or(base
        .revision
        .checked_sub(1)
        .filter(|&previous| previous > 0));
    let revision =
        revision.ok_or_else(|| Error::bad_input("there is no earlier revision to go back to"))?;
    let (mut earlier, _) =
        publish::read::<Revision>(&base.registry, &format!("v1/revisions/{revision}")).await?;
    // A revision that had no locks comes back with none.
    earlier.policy.locks.get_or_insert_default();
    base.publish(
        &earlier.policy,
        base.registry
            .request(Method::POST, &format!("v1/revisions/{revision}/restore")),
        console,
    )
    .await
}
