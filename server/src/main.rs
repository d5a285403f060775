//! The Roster registry: publishes which MCP servers an organisation's AI tools may run.

mod address;
mod admin_token;
mod api;
mod auth;
mod catalogue;
mod cli;
mod clock;
mod console;
mod distribution;
mod identity;
mod listener;
mod lobby;
mod logging;
mod metrics;
mod operations;
mod publishing;
mod random;
mod reports;
mod review;
mod serve;
mod sso;
mod store;
mod tasks;
mod tls;
mod webhooks;

use std::process::ExitCode;

use anyhow::Context;
use cli::Command;

/// The system's allocator took a sixth of the time of a revocation, and more of a review's query.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    match cli::parse() {
        Command::Serve(options) => {
            logging::start();
            serve::run(options)
                .await
                .inspect_err(|error| tracing::error!("{}", logging::causes(error)))
        }
        Command::Operate(storage, operation) => return operations::run(&storage, operation).await,
        Command::Health(options) => return operations::health::run(&options).await,
        Command::AdminToken(storage, options) => said(admin_token::run(&storage, &options).await),
        Command::Completions(shell) => said(cli::print_completions(shell).context("cannot print")),
        Command::ManPages(folder) => said(
            cli::write_man_pages(&folder)
                .with_context(|| format!("cannot write in {}", folder.display())),
        ),
    }
    .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn said(outcome: anyhow::Result<()>) -> anyhow::Result<()> {
    outcome.inspect_err(|error| eprintln!("error: {}", logging::causes(error)))
}
