//! Gives the bridge its `Authorization` header, and renews the token once for all who share it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use mcp_roster_policy::ServerName;
use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderValue},
};
use tokio::sync::Mutex;
use url::Url;

use super::{
    Settings,
    challenge::{Challenge, scope_list},
    store::Store,
    token::Tokens,
};
use crate::{
    clock::{self, Millis, SECOND},
    error::{Error, Result},
    home::Home,
    network,
    text::excerpt,
};

/// After a failed renewal, only the server's refusal of the token prompts another for this long.
const QUIET_AFTER_FAILURE: Millis = 30 * SECOND;

/// The verdicts after which a refresh token will never work again.
const FINAL_VERDICTS: [&str; 2] = ["invalid_grant", "unsupported_grant_type"];

/// It reads the store each time, so a sign-in or a sign-out takes effect in running shims.
#[derive(Clone)]
pub struct Authorizer(Arc<Shared>);

struct Shared {
    home: Home,
    name: ServerName,
    settings: Settings,
    store: Store,
    /// Held from the moment a refresh token is sent until its successor is saved.
    exchanging: Mutex<()>,
    quiet_until: AtomicU64,
}

impl Authorizer {
    pub fn new(home: &Home, name: &ServerName, url: &Url, settings: Settings) -> Self {
        Self(Arc::new(Shared {
            home: home.clone(),
            name: name.clone(),
            settings,
            store: Store::of(home, name, url),
            exchanging: Mutex::default(),
            quiet_until: AtomicU64::default(),
        }))
    }

    /// The `Authorization` header for the server's own origin, if the user has signed in.
    pub async fn header(&self) -> Option<HeaderValue> {
        let tokens = self.0.store.read().ok()?.session?.tokens;
        let now = clock::now();
        let may_try = now.steady >= self.0.quiet_until.load(Ordering::Relaxed);
        if tokens.is_due(now.wall) && tokens.refresh.is_some() && may_try {
            // If this fails the server is the judge of the old token, and `recover` explains.
            if let Ok(renewed) = self.renew(tokens.header()).await {
                return renewed.header();
            }
        }
        tokens.header()
    }

    /// Deals with a 401 or 403 to a request that carried `used`. `Ok` means: retry once, with a
    /// fresh [`header`](Self::header).
    pub async fn recover(
        &self,
        status: StatusCode,
        response_headers: &HeaderMap,
        used: Option<&HeaderValue>,
    ) -> Result<()> {
        let (name, challenge) = (&self.0.name, Challenge::of(response_headers));
        if challenge.insufficient_scope {
            let session = self.0.store.read().ok().and_then(|record| record.session);
            if session.is_some_and(|session| session.tokens.header().as_ref() != used) {
                return Ok(());
            }
            let scopes = excerpt(&scope_list(&challenge.scopes));
            let ceiling = &self.0.settings.scopes;
            if !ceiling.is_empty() && !challenge.scopes.is_subset(ceiling) {
                let message = format!(
                    "`{name}` needs more access for this than the policy allows ({scopes})"
                );
                return Err(Error::refused(message).hint(format_args!(
                    "ask your admin to add that to `oauth.scopes`, then run `roster auth {name}`"
                )));
            }
            self.0.note(challenge).await?;
            return Err(self.0.sign_in(format_args!(
                "`{name}` needs more access for this than your sign-in gave ({scopes})"
            )));
        }
        if status != StatusCode::UNAUTHORIZED {
            let message = format!("`{name}` answered {status}");
            return Err(Error::failure(message).hint(format_args!(
                "ask its owner for access, or sign in to another account with `roster auth {name}`"
            )));
        }
        let outcome = self.renew(used.cloned()).await;
        if outcome.is_err() {
            // The first failure is the one to report.
            let _ = self.0.note(challenge).await;
        }
        outcome.map(drop)
    }

    /// Waits for a renewal in flight. A process that exits during one loses the sign-in, since the
    /// old refresh token is spent and the new one is not yet saved.
    pub async fn settle(&self) {
        drop(self.0.exchanging.lock().await);
    }

    /// A task of its own, so that a cancelled request does not cancel the renewal.
    async fn renew(&self, stale: Option<HeaderValue>) -> Result<Tokens> {
        let shared = Arc::clone(&self.0);
        let renewal = tokio::spawn(async move { shared.renew(stale).await });
        renewal.await.map_err(Error::failure)?
    }
}

impl Shared {
    async fn renew(&self, stale: Option<HeaderValue>) -> Result<Tokens> {
        let name = &self.name;
        let held = self.store.hold().await?;
        let mut record = self
            .store
            .read()
            .map_err(|error| self.sign_in(error.message))?;
        let Some(session) = &record.session else {
            return Err(self.sign_in(format_args!("`{name}` needs you to sign in")));
        };
        if session.tokens.header() != stale {
            return Ok(session.tokens.clone());
        }
        let Some(refresh) = session.tokens.refresh.clone() else {
            return Err(self.sign_in(format_args!("your sign-in to `{name}` has ended")));
        };
        let http = network::build(network::client(&self.home)?)?;
        // The token is spent only if its successor can be saved.
        held.write(&record)?;

        let _exchanging = self.exchanging.lock().await;
        let grant = [("grant_type", "refresh_token"), ("refresh_token", &refresh)];
        let outcome = session
            .issuance
            .request(&http, &self.settings, &grant)
            .await;
        let mut tokens = session.tokens.clone();
        let outcome = match outcome {
            Ok((issued, _)) => {
                tokens = issued;
                tokens.refresh.get_or_insert(refresh);
                Ok(tokens.clone())
            }
            Err(denial)
                if denial
                    .code
                    .as_deref()
                    .is_some_and(|code| FINAL_VERDICTS.contains(&code)) =>
            {
                tokens.refresh = None;
                let cause = denial.error.message;
                Err(self.sign_in(format_args!("your sign-in to `{name}` has ended: {cause}")))
            }
            Err(denial) => {
                let until = clock::now().steady + QUIET_AFTER_FAILURE;
                self.quiet_until.store(until, Ordering::Relaxed);
                let cause = denial.error.message;
                let message = format!("cannot renew your sign-in to `{name}`: {cause}");
                return Err(Error::failure(message).hint(format_args!(
                    "try again; if it persists, run `roster auth {name}`"
                )));
            }
        };
        if let Some(session) = &mut record.session {
            session.tokens = tokens;
        }
        held.write(&record)?;
        outcome
    }

    /// Leaves what the server asked for where `roster auth` will find it.
    async fn note(&self, mut challenge: Challenge) -> Result<()> {
        let held = self.store.hold().await?;
        let mut record = self.store.read()?;
        if let Some(earlier) = record.wanted.take() {
            challenge.scopes.extend(earlier.scopes);
            challenge.resource_metadata = challenge.resource_metadata.or(earlier.resource_metadata);
        }
        record.wanted = Some(challenge);
        held.write(&record)
    }

    fn sign_in(&self, why: impl std::fmt::Display) -> Error {
        let name = &self.name;
        Error::failure(why).hint(format_args!(
            "run `roster auth {name}` in a terminal, then try again"
        ))
    }
}
