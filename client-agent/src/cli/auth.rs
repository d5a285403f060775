//! `roster auth`.

use std::{path::PathBuf, time::Duration};

use mcp_roster_policy::{ServerName, Source, Span, UrlSource};
use reqwest::header::AUTHORIZATION;
use serde_json::json;

use super::{console::Console, policy};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    launch::Environment,
    remote::{
        self,
        oauth::{self, Flow, Server},
    },
    sync::Replica,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's name in the policy
    name: ServerName,
    /// Take the server from this policy file, as before `roster policy lock`; needs no enrolment
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Print an address to open elsewhere, and read the one that it ends on from stdin
    #[arg(long, group = "how")]
    no_browser: bool,
    /// Print a short code to enter on another device, if the issuer has that flow
    #[arg(long, group = "how")]
    device: bool,
    /// Forget this server's tokens, and ask the issuer to revoke them
    #[arg(long, group = "how", alias = "logout")]
    sign_out: bool,
    /// How long to wait for you
    #[arg(long, value_name = "TIME", default_value = "10m")]
    timeout: Span,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let (home, name) = (Home::locate()?, &arguments.name);
    let tell = |words| console.tell(words);
    let server = find(&home, &arguments, console).await;
    if arguments.sign_out {
        // A server that is no longer granted can still be signed out of.
        let settings = server.map(|server| server.settings).unwrap_or_default();
        let outcome = oauth::sign_out(&home, name, &settings, &tell).await?;
        let revoked = outcome.forgotten > 0 && outcome.revoked == outcome.forgotten;
        let words = match outcome.forgotten {
            0 => format!("You were not signed in to `{name}`."),
            _ if revoked => format!("Signed out of `{name}`. The issuer has revoked the tokens."),
            _ => format!(
                "Signed out of `{name}`. The tokens are gone from this machine, but the issuer has not revoked them."
            ),
        };
        console.print(
            &json!({"server": name, "signed_in": false, "revoked": revoked}),
            words,
        );
        return Ok(());
    }
    let flow = match (arguments.no_browser, arguments.device) {
        (true, _) => Flow::Paste,
        (_, true) => Flow::Device,
        _ => Flow::Best,
    };
    let patience = Duration::from_secs(arguments.timeout.seconds());
    let done = oauth::sign_in(&home, &server?, flow, patience, &tell).await?;
    let caveat = if done.renewable {
        ""
    } else {
        " The issuer gave no refresh token, so you will have to sign in again when this one expires."
    };
    console.print(
        &json!({"server": name, "signed_in": true, "issuer": done.issuer, "scopes": done.scopes, "renewable": done.renewable}),
        format_args!("Signed in to `{name}`.{caveat}"),
    );
    Ok(())
}

async fn find(home: &Home, arguments: &Arguments, console: Console) -> Result<Server> {
    let name = &arguments.name;
    let launch = if let Some(file) = &arguments.policy {
        let entry = policy::draft(file, console)?.policy.servers.remove(name);
        let entry = entry.ok_or_else(|| {
            Error::bad_input(format_args!("{} has no server `{name}`", file.display()))
                .hint("give one of the names under `servers`")
        })?;
        entry.launch.clone()
    } else {
        let mut replica = Replica::load(home);
        replica.freshen().await;
        let grant = replica.standing().grant(name, clock::now().wall)?;
        grant.server.launch.clone()
    };
    match &launch.source {
        Source::Url(source) => expand(home, name, source),
        _ => Err(Error::bad_input(format_args!(
            "`{name}` runs on this machine, and only a remote server has a sign-in"
        ))
        .hint(format_args!(
            "`roster explain {name}` shows the variables that it takes"
        ))),
    }
}

/// By the bridge's own code, so that both find the same tokens.
fn expand(home: &Home, name: &ServerName, source: &UrlSource) -> Result<Server> {
    let expanded = remote::Settings::expand(name, source, &Environment::of_this_process(home)?);
    let expanded = expanded.map_err(|error| {
        error.hint("give it the same value in this terminal as in your host's MCP settings")
    })?;
    let headers = expanded.header_map()?;
    if headers.contains_key(AUTHORIZATION) {
        return Err(Error::bad_input(format_args!(
            "`{name}` has no sign-in: the policy gives it an Authorization header"
        ))
        .hint("set that header's variable in this entry of your host's MCP settings"));
    }
    Ok(Server {
        name: name.clone(),
        url: expanded.url,
        transport: expanded.transport,
        headers,
        settings: expanded.oauth,
    })
}
