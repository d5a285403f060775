//! `roster review`.

use super::{audit, console::Console, query};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Who may use a server, tool or package, who did, and which variables it got
    Who(query::Arguments),
    /// Which unapproved servers are configured or running, where, and since when
    Shadow(query::Arguments),
    /// Which machines are behind, refusing policy, silent or off the pin
    Drift(query::Arguments),
    /// Which grants nobody has used
    Unused(query::Arguments),
    /// Read the audit log, or check that it has not been altered
    Audit(audit::Arguments),
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Who(arguments) => query::run("who", arguments, console).await,
        Command::Shadow(arguments) => query::run("shadow", arguments, console).await,
        Command::Drift(arguments) => query::run("drift", arguments, console).await,
        Command::Unused(arguments) => query::run("unused", arguments, console).await,
        Command::Audit(arguments) => audit::run(arguments, console).await,
    }
}
