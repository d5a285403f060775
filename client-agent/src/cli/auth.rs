//! `roster auth`.

use std::{path::PathBuf, time::Duration};

use mcp_roster_policy::{ServerName, Source, Span, Template, UrlSource};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::json;

use super::{console::Console, policy};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    remote::oauth::{self, Flow, Server, Settings},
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
        Source::Url(source) => expand_source(name, source),
        _ => Err(Error::bad_input(format_args!(
            "`{name}` runs on this machine, and only a remote server has a sign-in"
        ))
        .hint(format_args!(
            "`roster explain {name}` shows the variables that it takes"
        ))),
    }
}

fn expand_source(name: &ServerName, source: &UrlSource) -> Result<Server> {
    let unusable = |what: &str| {
        Error::bad_input(format_args!(
            "{what} of `{name}` is not valid once its variables are expanded"
        ))
        .hint("check their values")
    };
    let mut headers = HeaderMap::new();
    for (header, value) in &source.headers {
        let unusable = || unusable(&format!("the header {header}"));
        let header = HeaderName::try_from(header).map_err(|_| unusable())?;
        if header == AUTHORIZATION {
            return Err(Error::bad_input(format_args!(
                "`{name}` has no sign-in: the policy gives it an Authorization header"
            ))
            .hint("set that header's variable in this entry of your host's MCP settings"));
        }
        headers.insert(
            header,
            HeaderValue::try_from(expand(value)?).map_err(|_| unusable())?,
        );
    }
    Ok(Server {
        name: name.clone(),
        url: expand(&source.url)?
            .parse()
            .map_err(|_| unusable("the URL"))?,
        transport: source.transport,
        headers,
        settings: Settings::expand(&source.oauth, expand)?,
    })
}

fn expand(template: &Template) -> Result<String> {
    template
        .expand(|name| std::env::var(name).ok())
        .map_err(|unset| {
            Error::failure(&unset).hint(format_args!(
                "set {} in this terminal, to the value that it has in your host's MCP settings",
                unset.name()
            ))
        })
}
