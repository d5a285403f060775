//! `roster admin block`.

use std::fmt::Write;

use mcp_roster_policy::{
    Block,
    wire::{BlockOutcome, BlockRecord, BlockRequest, Published},
};
use reqwest::Method;
use serde_json::json;

use super::{
    calls::{self, Written},
    console::{Console, count},
    login, proposal,
};
use crate::error::{Error, Result};

/// More names than this in one sentence help nobody; `--json` has them all.
const MOST_NAMES: usize = 20;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    add: Add,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a block; the word `add` may be left out
    Add(Add),
    /// List the blocks in force
    List,
    /// Lift a block
    #[command(visible_alias = "remove")]
    Lift {
        /// Its id, as `list` shows it
        id: String,
    },
}

#[derive(clap::Args)]
struct Add {
    /// An npm package, anywhere in a dependency tree
    #[arg(long, value_name = "NAME")]
    npm: Option<String>,
    /// A PyPI package, anywhere in a dependency tree
    #[arg(long, value_name = "NAME")]
    pypi: Option<String>,
    /// An image, with no tag
    #[arg(long, value_name = "IMAGE")]
    oci: Option<String>,
    /// An origin, with an optional path prefix
    #[arg(long)]
    url: Option<String>,
    /// A version, tag or digest, or a range such as '>=1.2.0 <1.4.1' [default: all]
    #[arg(long, value_name = "RANGE")]
    versions: Option<String>,
    /// What developers are told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Show what it would stop, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    match arguments.command.unwrap_or(Command::Add(arguments.add)) {
        Command::Add(arguments) => add(arguments, console).await,
        Command::List => list(console).await,
        Command::Lift { id } => lift(id.trim(), console).await,
    }
}

async fn add(arguments: Add, console: Console) -> Result<()> {
    let mut block = BlockRequest::default();
    (block.npm, block.pypi) = (arguments.npm, arguments.pypi);
    (block.oci, block.url) = (arguments.oci, arguments.url);
    (block.versions, block.reason) = (arguments.versions, arguments.reason);
    Block::try_from(&block).map_err(Error::bad_input)?;
    let registry = login::registry()?;
    let route = format!("v1/blocks?dry_run={}", arguments.dry_run);
    let request = registry.request(Method::POST, &route).json(&block);
    let outcome: BlockOutcome = calls::send(&registry, request).await?;
    console.print(&json!(outcome), words(&outcome));
    Ok(())
}

async fn list(console: Console) -> Result<()> {
    let registry = login::registry()?;
    let mut blocks: Vec<BlockRecord> = calls::list(&registry, "v1/blocks", &[]).await?;
    blocks.sort_by_key(|block| block.revision);
    let mut text = format!("{} in force.\n", count(blocks.len(), "block"));
    for block in &blocks {
        let (id, blocked) = (&block.id, &block.blocked);
        let (author, at) = (&block.author, &block.created_at);
        let _ = writeln!(text, "{id}  {blocked}  by {author} at {at}");
        if !block.reason.is_empty() {
            let _ = writeln!(text, "  {}", block.reason);
        }
    }
    console.print(&json!({"blocks": blocks}), text);
    Ok(())
}

async fn lift(id: &str, console: Console) -> Result<()> {
    let digits = id.strip_prefix("blk_");
    if !digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return Err(
            Error::bad_input("a block is lifted by its id, which starts with `blk_`")
                .hint("`roster admin block list` shows the ids"),
        );
    }
    let registry = login::registry()?;
    console.confirm_at_terminal(format_args!("This lets what {id} stops run again"))?;
    let request = registry.request(Method::DELETE, &format!("v1/blocks/{id}"));
    let written = calls::write(request).await;
    let Published { revision, .. } =
        match written.map_err(|fault| login::explain(&registry, fault))? {
            Written::Done(published) => published,
            Written::Held(held) => {
                console.print(
                    &json!({"id": id, "proposal": held}),
                    proposal::standing(&held),
                );
                return Ok(());
            }
        };
    console.print(
        &json!({"id": id, "revision": revision}),
        format_args!("Lifted {id}; revision {revision} is in force."),
    );
    Ok(())
}

fn words(outcome: &BlockOutcome) -> String {
    let (blocked, id, revision) = (&outcome.blocked, &outcome.id, outcome.revision);
    let mut text = match outcome.dry_run {
        true => format!("Nothing was changed. Blocking {blocked} would stop"),
        false => format!("Blocked {blocked} as {id}, in revision {revision}. It stops"),
    };
    let _ = writeln!(
        text,
        " {} of the policy.",
        count(outcome.stops.len(), "pin")
    );
    for pin in &outcome.stops {
        let name = format!("{} {}", pin.server, pin.version);
        let _ = writeln!(text, "  {}: {}", name.trim_end(), pin.found);
    }
    let unlocked = &outcome.unlocked;
    if !unlocked.is_empty() {
        let _ = writeln!(
            text,
            "Each machine checks its own install of {} with no lock: {}{}",
            count(unlocked.len(), "server"),
            unlocked[..unlocked.len().min(MOST_NAMES)].join(", "),
            if unlocked.len() > MOST_NAMES {
                ", ..."
            } else {
                ""
            }
        );
    }
    text
}
