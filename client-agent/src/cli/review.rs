//! `roster review`.

use super::{audit, console::Console};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read the audit log, or check that it has not been altered
    Audit(audit::Arguments),
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Audit(arguments) => audit::run(arguments, console).await,
    }
}
