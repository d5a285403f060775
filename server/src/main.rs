//! The Roster registry: publishes which MCP servers an organisation's AI tools may run.

mod address;
mod admin_token;
mod api;
mod auth;
mod cli;
mod clock;
mod console;
mod distribution;
mod identity;
mod listener;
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

use cli::Command;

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
        Command::AdminToken(storage, options) => admin_token::run(&storage, &options)
            .await
            .inspect_err(|error| eprintln!("error: {}", logging::causes(error))),
    }
    .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
