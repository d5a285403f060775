//! `roster review`.

use super::{
    audit, budget,
    console::Console,
    query::{self, without},
    report,
};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Which outside services agents can reach, through which server, and who
    #[command(mut_args = without(&["tool", "package"]))]
    Reach(query::Arguments),
    /// Who may use a server, tool or package, who did, and which variables it got
    Who(query::Arguments),
    /// Which unapproved servers are configured or running, where, and since when
    #[command(mut_args = without(&["tool"]))]
    Shadow(query::Arguments),
    /// Which machines are behind, refusing policy, silent or off the pin
    #[command(mut_args = without(&["server", "tool", "package"]))]
    Drift(query::Arguments),
    /// Which grants nobody has used
    #[command(mut_args = without(&["package"]))]
    Unused(query::Arguments),
    /// Whose servers combine private data, untrusted content and outbound reach, and what to remove
    #[command(mut_args = without(&["server", "tool", "package", "since"]))]
    Trifecta(query::Arguments),
    /// How many tokens of tool definitions each profile loads
    #[command(mut_args = without(&["tool", "package", "since", "check"]))]
    Budget(budget::Arguments),
    /// How servers' permissions changed, who approved that, and what was in force on a date
    #[command(mut_args = without(&["tool", "package", "check"]))]
    History(query::Arguments),
    /// Every answer as one HTML file, for an auditor
    #[command(mut_args = without(&["server", "tool", "package"]))]
    Report(report::Arguments),
    /// Read the audit log, or check that it has not been altered
    Audit(audit::Arguments),
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Reach(arguments) => query::run("reach", arguments, console).await,
        Command::Who(arguments) => query::run("who", arguments, console).await,
        Command::Shadow(arguments) => query::run("shadow", arguments, console).await,
        Command::Drift(arguments) => query::run("drift", arguments, console).await,
        Command::Unused(arguments) => query::run("unused", arguments, console).await,
        Command::Trifecta(arguments) => query::run("trifecta", arguments, console).await,
        Command::Budget(arguments) => budget::run(arguments, console).await,
        Command::History(arguments) => query::run("history", arguments, console).await,
        Command::Report(arguments) => report::run(arguments, console).await,
        Command::Audit(arguments) => audit::run(arguments, console).await,
    }
}
