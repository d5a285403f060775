//! Signs the user in to a server by whichever flow suits the machine and the issuer, and out again.

use std::time::Duration;

use mcp_roster_platform::browser;
use mcp_roster_policy::ServerName;
use url::Url;

use super::{
    Server, Settings,
    callback::Callback,
    challenge::Scopes,
    code::Attempt,
    device::{self, Pending},
    discovery::{self, Discovery, lists},
    registration::{self, Purpose},
    store::{Record, Session, Store},
    token::{Issuance, Tokens},
};
use crate::{
    error::{Error, Result},
    home::Home,
    network,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// A browser on this machine, else the device flow, else a pasted address.
    Best,
    Paste,
    Device,
}

/// What may be shown of a sign-in.
pub struct SignedIn {
    pub issuer: String,
    pub scopes: Scopes,
    pub renewable: bool,
}

/// What signing out came to.
#[derive(Default)]
pub struct SignedOut {
    pub forgotten: usize,
    pub revoked: usize,
}

struct Dialogue<'a> {
    http: reqwest::Client,
    settings: &'a Settings,
    found: Discovery,
    scopes: Scopes,
    tell: &'a dyn Fn(String),
}

/// Tokens, whom they are from, and the scopes that the issuer says they have.
type Earned = (Issuance, (Tokens, Scopes));

/// An earlier sign-in stays in force until this one has succeeded.
pub async fn sign_in(
    home: &Home,
    server: &Server,
    flow: Flow,
    patience: Duration,
    tell: &dyn Fn(String),
) -> Result<SignedIn> {
    let (name, store) = (&server.name, Store::of(home, &server.name, &server.url));
    // Found out before the user goes to any trouble.
    drop(store.hold().await?);
    // Signing in is how a damaged record is mended.
    let record = store.read().unwrap_or_default();
    let http = network::build(network::client(home)?)?;
    let found = discovery::discover(&http, server, record.wanted.as_ref()).await?;
    check_binding(server, &found, &record)?;
    let dialogue = Dialogue {
        scopes: choose_scopes(&server.settings, &found, &record),
        http,
        settings: &server.settings,
        found,
        tell,
    };
    tell(format!(
        "Signing in to `{name}` at {}.",
        dialogue.found.issuer.id
    ));
    let earned = tokio::time::timeout(patience, dialogue.run(flow)).await;
    let (issuance, (tokens, granted)) = earned
        .unwrap_or_else(|_| Err(Error::failure("the sign-in was not finished in time")))
        .map_err(|error| match error.hint {
            Some(_) => error,
            None if error.message.contains("invalid_scope") => error.hint(format_args!(
                "`roster auth {name} --sign-out` forgets the scopes asked for so far; your admin can set `oauth.scopes`"
            )),
            None => error.hint(format_args!("run `roster auth {name}` again")),
        })?;
    let scopes = dialogue.scopes;
    let signed_in = SignedIn {
        issuer: issuance.issuer.clone(),
        scopes: if granted.is_empty() {
            scopes.clone()
        } else {
            granted
        },
        renewable: tokens.refresh.is_some(),
    };
    store.hold().await?.write(&Record {
        session: Some(Session {
            issuance,
            scopes,
            tokens,
        }),
        wanted: None,
    })?;
    Ok(signed_in)
}

/// Forgets the tokens, then asks the issuer to revoke them (RFC 7009).
pub async fn sign_out(
    home: &Home,
    name: &ServerName,
    settings: &Settings,
    tell: &dyn Fn(String),
) -> Result<SignedOut> {
    let mut outcome = SignedOut::default();
    for store in Store::all(home, name) {
        let held = store.hold().await?;
        let session = store.read().unwrap_or_default().session;
        held.remove()?;
        drop(held);
        let Some(session) = session else { continue };
        outcome.forgotten += 1;
        if let Some(endpoint) = &session.issuance.revocation_endpoint {
            match revoke(home, &session, settings, endpoint).await {
                Ok(()) => outcome.revoked += 1,
                Err(error) => tell(format!(
                    "warning: the tokens were not revoked: {}",
                    error.message
                )),
            }
        }
    }
    Ok(outcome)
}

impl Dialogue<'_> {
    async fn run(&self, flow: Flow) -> Result<Earned> {
        let issuer = &self.found.issuer;
        let has_device_flow = issuer.device_endpoint.is_some();
        let Some(endpoint) = issuer
            .authorization_endpoint
            .as_ref()
            .filter(|_| flow != Flow::Device)
        else {
            return self.finish_on_device(self.start_on_device().await?).await;
        };
        if flow == Flow::Best && has_device_flow && !browser::is_available() {
            match self.start_on_device().await {
                Ok(started) => return self.finish_on_device(started).await,
                // An issuer may keep the flow for some of its clients.
                Err(error) => (self.tell)(format!(
                    "The device flow is not open to Roster: {}",
                    error.message
                )),
            }
        }
        self.in_browser(endpoint, flow).await
    }

    async fn in_browser(&self, endpoint: &Url, flow: Flow) -> Result<Earned> {
        let (issuer, tell) = (&self.found.issuer, self.tell);
        if !lists(&issuer.features.code_challenge_methods_supported, "S256") {
            return Err(Error::failure(format_args!(
                "{} does not offer PKCE with S256, without which a stolen code would give access",
                issuer.id
            ))
            .hint("ask its owner to list S256 in `code_challenge_methods_supported`"));
        }
        let callback = Callback::listen(self.settings.callback_port).await?;
        let redirect_uri = callback.redirect_uri.clone();
        let issuance = self
            .issuance("authorization_code", Some(&redirect_uri))
            .await?;
        let expects_iss = issuer
            .features
            .authorization_response_iss_parameter_supported;
        let attempt = Attempt::new(&issuer.id, expects_iss == Some(true))?;
        let mut address =
            attempt.address(endpoint, &issuance.client.id, &redirect_uri, &self.scopes);
        address
            .query_pairs_mut()
            .append_pair("resource", &issuance.resource);
        let code = callback.visit(&address, flow, &attempt, tell).await?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", &attempt.verifier),
            ("redirect_uri", &redirect_uri),
        ];
        let issued = issuance.request(&self.http, self.settings, &grant).await;
        Ok((issuance, issued.map_err(|denial| denial.error)?))
    }

    async fn start_on_device(&self) -> Result<(Issuance, Pending)> {
        let issuer = &self.found.issuer;
        let endpoint =
            issuer
                .device_endpoint
                .as_ref()
                .ok_or_else(|| match issuer.authorization_endpoint {
                    Some(_) => Error::failure(format_args!("{} has no device flow", issuer.id))
                        .hint("use `--no-browser`, which works with any issuer"),
                    None => Error::failure(format_args!(
                        "{} has no way for a person to sign in",
                        issuer.id
                    ))
                    .hint("ask your admin; a fixed token goes under `headers` in the policy"),
                })?;
        let issuance = self.issuance(device::GRANT_TYPE, None).await?;
        let pending =
            Pending::start(&self.http, &issuance, self.settings, endpoint, &self.scopes).await?;
        Ok((issuance, pending))
    }

    async fn finish_on_device(&self, (issuance, pending): (Issuance, Pending)) -> Result<Earned> {
        (self.tell)(pending.instructions.clone());
        let issued = pending.finish(&self.http, &issuance, self.settings).await?;
        Ok((issuance, issued))
    }

    async fn issuance(&self, grant_type: &str, redirect_uri: Option<&str>) -> Result<Issuance> {
        let issuer = &self.found.issuer;
        let purpose = Purpose {
            grant_type,
            redirect_uri,
            scopes: &self.scopes,
        };
        Ok(Issuance {
            issuer: issuer.id.clone(),
            token_endpoint: issuer.token_endpoint.clone(),
            revocation_endpoint: issuer.revocation_endpoint.clone(),
            resource: self.found.resource.clone(),
            client: registration::client(&self.http, issuer, self.settings, purpose).await?,
        })
    }
}

/// A pre-registered client, and above all its secret, belongs to the issuer that it was first used with.
fn check_binding(server: &Server, found: &Discovery, record: &Record) -> Result<()> {
    let Some(Session { issuance, .. }) = &record.session else {
        return Ok(());
    };
    let (name, client) = (&server.name, &issuance.client);
    let is_kept = client.pre_registered && server.settings.client_id.as_ref() == Some(&client.id);
    if !is_kept || issuance.issuer == found.issuer.id {
        return Ok(());
    }
    Err(Error::failure(format_args!(
        "`{name}` now names the issuer {}, but its client in the policy is registered with {}",
        found.issuer.id, issuance.issuer
    ))
    .hint(format_args!(
        "ask your admin; if the client is right for the new issuer, run `roster auth {name} --sign-out` first"
    )))
}

/// The policy's scopes are a ceiling. Without them, a step-up keeps what was asked for before.
fn choose_scopes(settings: &Settings, found: &Discovery, record: &Record) -> Scopes {
    let mut scopes = settings.scopes.clone();
    if scopes.is_empty() {
        let earlier = record.session.iter();
        let earlier = earlier.filter(|session| session.issuance.issuer == found.issuer.id);
        scopes.extend(found.scopes.iter().cloned());
        scopes.extend(earlier.flat_map(|session| session.scopes.clone()));
        scopes.extend(
            record
                .wanted
                .iter()
                .flat_map(|wanted| wanted.scopes.clone()),
        );
    }
    // Alone, it would take the place of the issuer's default scopes.
    if !scopes.is_empty() && lists(&found.issuer.features.scopes_supported, "offline_access") {
        scopes.insert("offline_access".to_owned());
    }
    scopes
}

async fn revoke(home: &Home, session: &Session, settings: &Settings, endpoint: &Url) -> Result<()> {
    let http = network::build(network::client(home)?)?;
    // Revoking a refresh token ends the access tokens that came from it too.
    let form = match &session.tokens.refresh {
        Some(token) => [
            ("token", token.as_str()),
            ("token_type_hint", "refresh_token"),
        ],
        None => [
            ("token", session.tokens.access.as_str()),
            ("token_type_hint", "access_token"),
        ],
    };
    let answer = session
        .issuance
        .post(&http, settings, endpoint, &form)
        .await;
    answer.map(drop).map_err(|denial| denial.error)
}
