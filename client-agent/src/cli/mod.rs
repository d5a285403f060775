//! The command line.

mod admin;
mod adopt;
mod audit;
mod auth;
mod block;
mod budget;
mod calls;
mod console;
mod credentials;
mod doctor;
mod enroll;
mod exception;
mod explain;
mod export;
mod export_binding;
mod import;
mod lock;
mod log;
mod login;
mod manual;
mod plan;
mod policy;
mod proposal;
mod publish;
mod query;
mod report;
mod request;
mod review;
mod scan;
mod sso;
mod status;
mod sync;
mod tools;
mod watch;
mod webhook;

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use mcp_roster_policy::ServerName;

use console::Console;

use crate::{error::Result, home::Home, hook, launch::background, remote, shim};

/// Runs only the MCP servers, versions and tools that your organisation approved.
#[derive(Parser)]
#[command(
    name = "roster",
    version,
    after_help = "Exit status: 0 fine, 1 failure, 2 bad usage or input, 3 refused by policy."
)]
struct Arguments {
    #[command(flatten)]
    console: Console,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Enrol this machine with an invite from your admin, or by single sign-on
    Enroll(enroll::Arguments),
    /// Run an approved server; put this in your AI tool's MCP settings
    Run {
        /// The server's name in the policy
        name: ServerName,
        /// Arguments to append, if the policy has `extra_args`
        #[arg(last = true)]
        args: Vec<OsString>,
    },
    /// Run every granted server behind one entry; `roster adopt --router` puts this in your AI tools
    Router {
        /// Offer only search, describe and call, which keeps the model's context small
        #[arg(long)]
        discover: bool,
    },
    /// Find, describe and call granted tools from a shell
    #[command(subcommand)]
    Tools(tools::Command),
    /// Fetch the policy now
    Sync(sync::Arguments),
    /// Show the enrolment, the lease, the granted servers and the running shims
    Status,
    /// Show what this machine has recorded and reported: launches, calls and configured servers
    Log(log::Arguments),
    /// Say whether a server or one of its tools is granted, and why
    Explain(explain::Arguments),
    /// Keep hosts' files adopted, and stop servers that run outside the shim against the policy
    Watch(watch::Arguments),
    /// Ask for a server or a tool that you are not granted, or see the answers
    Request(request::Arguments),
    /// Sign in to a remote server, or out of it
    Auth(auth::Arguments),
    /// List the servers in your AI tools' settings, with what each launches and its verdict
    Scan(scan::Arguments),
    /// Judge a tool call for an AI tool; `roster adopt` puts this in its settings
    #[command(name = hook::COMMAND, override_usage = "roster hook <HOST> <EVENT>")]
    Hook {
        /// A host, as in claude-code, then session-start, pre-tool or post-tool. Its JSON is read from stdin
        #[arg(value_name = "HOST EVENT")]
        words: Vec<OsString>,
    },
    /// Make your AI tools run their servers through Roster, in a way that can be undone
    Adopt(adopt::Arguments),
    /// Find what keeps a granted server from working, or escapes the policy, and say how to fix it
    Doctor,
    /// Check, lock and publish a policy file
    #[command(subcommand)]
    Policy(policy::Command),
    /// Administer the registry
    #[command(subcommand)]
    Admin(admin::Command),
    /// Answer a security review
    #[command(subcommand)]
    Review(review::Command),
    /// Print the script by which a shell completes these commands
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    #[command(name = background::COMMAND, hide = true)]
    Install { names: Vec<ServerName> },
    /// Speak to a remote server for `roster run`
    #[command(name = remote::SUBCOMMAND, hide = true)]
    Bridge,
}

pub fn main() -> ExitCode {
    // Before the parser, which a hook has no time for, and whose errors a host would not understand.
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [command, rest @ ..] = &words[..]
        && command == hook::COMMAND
        && !rest.iter().any(|word| word == "--help" || word == "-h")
    {
        hook::run(rest);
    }
    let Arguments { console, command } = Arguments::parse();
    match execute(command, console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console.fail(&error);
            ExitCode::from(error.status as u8)
        }
    }
}

fn execute(command: Command, console: Console) -> Result<()> {
    match command {
        Command::Run { name, args } => shim::run(Home::locate()?, name, args),
        Command::Router { discover: false } => shim::route(Home::locate()?, shim::Manner::Listed),
        Command::Router { discover: true } => {
            shim::route(Home::locate()?, shim::Manner::Discovered)
        }
        Command::Tools(command) => tools::run(command, console),
        Command::Install { names } => background::work(&Home::locate()?, &names),
        Command::Bridge => block_on(remote::run()),
        Command::Hook { words } => hook::run(&words),
        Command::Watch(arguments) => watch::run(arguments, console),
        Command::Log(arguments) => log::run(arguments, console),
        Command::Completions { shell } => manual::print_completions(shell, console),
        Command::ManPages { folder } => manual::write_pages(&folder),
        Command::Status => status::run(console),
        Command::Enroll(arguments) => block_on(enroll::run(arguments, console)),
        Command::Sync(arguments) => sync::run(arguments, console),
        Command::Explain(arguments) => block_on(explain::run(arguments, console)),
        Command::Request(arguments) => block_on(request::run(arguments, console)),
        Command::Auth(arguments) => block_on(auth::run(arguments, console)),
        Command::Scan(arguments) => block_on(scan::run(arguments, console)),
        Command::Doctor => block_on(doctor::run(console)),
        Command::Adopt(arguments) => block_on(adopt::run(arguments, console)),
        Command::Policy(command) => policy::run(command, console),
        Command::Admin(command) => block_on(admin::run(command, console)),
        Command::Review(command) => block_on(review::run(command, console)),
    }
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = crate::runtime()?;
    let outcome = runtime.block_on(command);
    // A name look-up that timed out may still be running.
    runtime.shutdown_background();
    outcome
}
