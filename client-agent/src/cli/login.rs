//! An admin's credentials: `roster admin login`, and the variables that stand in for it.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use mcp_roster_policy::wire::SignedIn;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use super::{
    console::{Console, variable},
    sso,
};
use crate::{
    error::{Error, Result},
    home::{self, Home},
    registry::{self, Fault, Registry},
    text,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The registry's address [default: $ROSTER_URL]
    url: Option<String>,
    /// A file with the token, such as the registry's admin.token [default: $ROSTER_TOKEN, else stdin]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The registry's CA, such as its ca.pem, if the system does not trust it [default: $ROSTER_CA]
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Sign in through your organisation's identity provider, in place of giving a token
    #[arg(long, conflicts_with = "token_file")]
    sso: bool,
    #[command(flatten)]
    manner: sso::Manner,
}

#[derive(Serialize, Deserialize)]
struct Login {
    url: String,
    token: String,
    ca: Option<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let url = arguments.url.or_else(|| variable("ROSTER_URL"));
    let url = url.ok_or_else(|| {
        Error::bad_input("no address was given")
            .hint("run `roster admin login https://roster.example.com`")
    })?;
    let ca = read_ca(arguments.ca)?;
    let anonymous = Registry::new(&url, ca.as_deref(), None)?;
    let (home, url) = (Home::locate()?, anonymous.address().to_owned());
    let (mut data, mut words) = (json!({"registry": url}), format!("Signed in to {url}."));
    let token = if arguments.sso {
        let done: SignedIn =
            sso::sign_in(&anonymous, "v1/sso/login", &arguments.manner, console).await?;
        let (person, roles, end) = (done.person, done.roles, done.expires_at);
        words = format!(
            "Signed in to {url} as {person} ({}), until {end}.",
            roles.join(", ")
        );
        data = json!({"registry": url, "person": person, "roles": roles, "expires_at": end});
        done.token
    } else {
        let token = read_token(arguments.token_file)?;
        let registry = Registry::new(&url, ca.as_deref(), Some(&token))?;
        registry::json::<IgnoredAny>(registry.introduced(Method::GET, "v1/session"))
            .await
            .map_err(|fault| explain(&registry, fault))?;
        token
    };
    home.create()?;
    home::write_record(&home.login(), &Login { url, token, ca })?;
    console.print(&data, words);
    Ok(())
}

/// Revokes the saved token, and only then forgets it.
pub async fn logout(console: Console) -> Result<()> {
    let file = Home::locate()?.login();
    let Some(saved) = home::read_record::<Login>(&file)? else {
        console.print(&json!({"registry": null}), "You were not signed in.");
        return Ok(());
    };
    let url = &saved.url;
    console.confirm_at_terminal(format_args!(
        "This revokes your saved token for {url}, wherever else it is used"
    ))?;
    let ca = read_ca(None)?.or(saved.ca);
    let registry = Registry::new(url, ca.as_deref(), Some(&saved.token))?;
    match registry::json::<IgnoredAny>(registry.request(Method::DELETE, "v1/session")).await {
        Ok(_) => {}
        // It has stopped working already.
        Err(Fault::Status {
            status: StatusCode::UNAUTHORIZED,
            problem: Some(_),
            ..
        }) => {}
        Err(fault) => return Err(explain(&registry, fault)),
    }
    fs::remove_file(&file).map_err(Error::file("remove", &file))?;
    console.print(
        &json!({"registry": url}),
        format_args!("Signed out of {url}."),
    );
    Ok(())
}

/// The registry as an admin reaches it. The variables win over what was saved.
pub fn registry() -> Result<Registry> {
    let unknown = |what: &str| {
        Error::bad_input(format_args!("no {what} is known"))
            .hint("run `roster admin login URL`, or set ROSTER_URL and ROSTER_TOKEN")
    };
    let chosen = variable("ROSTER_URL")
        .map(|url| registry::normalise(&url))
        .transpose()?;
    let saved =
        Home::locate().map_or(Ok(None), |home| home::read_record::<Login>(&home.login()))?;
    // A saved token goes only to the registry that it was saved for.
    let saved = saved.filter(|saved| chosen.as_ref().is_none_or(|url| *url == saved.url));
    let url = chosen
        .or(saved.as_ref().map(|saved| saved.url.clone()))
        .ok_or_else(|| unknown("registry"))?;
    let token = variable("ROSTER_TOKEN")
        .or(saved.as_ref().map(|saved| saved.token.clone()))
        .ok_or_else(|| unknown("token for this registry"))?;
    let ca = read_ca(None)?.or(saved.and_then(|saved| saved.ca));
    Registry::new(&url, ca.as_deref(), Some(&token))
}

/// An admin's failed request, with what to do about it.
pub fn explain(registry: &Registry, fault: Fault) -> Error {
    let Fault::Status {
        status,
        problem: Some(problem),
        ..
    } = fault
    else {
        let cause = fault.to_string();
        let hint = if cause.contains("certificate") {
            "if it has its own CA, give its ca.pem through `--ca` or ROSTER_CA"
        } else {
            "check the address and the network"
        };
        return Error::failure(format_args!(
            "cannot reach the registry at {}: {cause}",
            registry.address()
        ))
        .hint(hint);
    };
    let particulars = problem
        .errors
        .iter()
        .map(ToString::to_string)
        .chain(problem.changes.iter().cloned());
    let message = std::iter::once(problem.detail.clone())
        .chain(particulars)
        .collect::<Vec<_>>()
        .join("\n");
    // Another token would help with no other refusal.
    let kinds = [":role-too-low", ":wrong-kind-of-token"];
    let is_about_token = kinds.iter().any(|kind| problem.kind.ends_with(kind));
    match status {
        StatusCode::CONFLICT => Error::refused(message),
        StatusCode::FORBIDDEN if !is_about_token => Error::refused(message),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Error::failure(message).hint("sign in with an admin token: `roster admin login URL`")
        }
        StatusCode::BAD_REQUEST
        | StatusCode::NOT_FOUND
        | StatusCode::PAYLOAD_TOO_LARGE
        | StatusCode::UNPROCESSABLE_ENTITY => Error::bad_input(message),
        _ => Error::failure(message),
    }
}

/// The CA in `file`, or else in the file that ROSTER_CA names.
pub fn read_ca(file: Option<PathBuf>) -> Result<Option<String>> {
    file.or_else(|| variable("ROSTER_CA").map(PathBuf::from))
        .map(|file| text::read_small(&file))
        .transpose()
}

fn read_token(file: Option<PathBuf>) -> Result<String> {
    Ok(match (file, variable("ROSTER_TOKEN")) {
        (Some(file), _) => text::read_small(&file)?,
        (None, Some(token)) => token,
        (None, None) if io::stdin().is_terminal() => rpassword::prompt_password("Token: ")
            .map_err(Error::failure)?
            .trim()
            .to_owned(),
        (None, None) => text::read_small(Path::new("-"))?,
    })
}
