//! Single sign-on. The registry is the provider's only client: it redeems what a person's browser
//! earned, keeps the refresh token, and asks again and again who that person still is.

mod claims;
mod id_token;
mod provider;
mod recheck;
mod settings;

use std::sync::Arc;

use mcp_roster_policy::{
    Digest,
    wire::{DeviceChallenge, SignInProof, SsoOffer},
};
use serde_json::Value;

use provider::{Provider, Tokens};
pub use settings::Settings;

use crate::{
    auth, clock,
    identity::KeyFile,
    random,
    store::{Person, Store, StoreError, Write},
};

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

pub struct Sso {
    settings: Settings,
    provider: Provider,
    store: Store,
    key_file: Arc<KeyFile>,
}

/// A person for whom the provider has just vouched. Only a sign-in makes one.
pub struct Vouched {
    person: Person,
    is_renewable: bool,
}

/// Why nobody was signed in. Each text ends a sentence about the provider.
#[derive(Debug, thiserror::Error)]
pub enum SsoError {
    /// Its error code.
    #[error("it answered `{0}`")]
    Denied(String),
    /// What it said is not accepted.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T> = std::result::Result<T, SsoError>;

impl Sso {
    /// `None` if the operator has named no provider.
    pub fn new(
        settings: Settings,
        store: Store,
        key_file: Arc<KeyFile>,
    ) -> anyhow::Result<Option<Self>> {
        Ok(Provider::new(&settings)?.map(|provider| Self {
            settings,
            provider,
            store,
            key_file,
        }))
    }

    pub async fn offer(&self) -> Result<SsoOffer> {
        let found = self.provider.description().await?;
        let mut offer = SsoOffer::default();
        offer.issuer.clone_from(&self.provider.issuer);
        offer.client_id.clone_from(&self.provider.client_id);
        offer.authorization_endpoint = found.authorization_endpoint.to_string();
        offer.scopes = found.scopes(self.settings.scopes.as_deref());
        offer.names_issuer = found.authorization_response_iss_parameter_supported == Some(true);
        offer.device_flow = found.device_authorization_endpoint.is_some();
        offer.callback_port = self.settings.callback_port;
        Ok(offer)
    }

    pub async fn challenge(&self) -> Result<DeviceChallenge> {
        self.provider
            .challenge(self.settings.scopes.as_deref())
            .await
    }

    /// Redeems `proof`, and brings all that follows its person up to date.
    pub async fn sign_in(&self, proof: SignInProof) -> Result<Vouched> {
        let (tokens, nonce) = self.redeem(proof).await?;
        if tokens.id_token.is_none() {
            return Err(SsoError::refused("it gave no ID token"));
        }
        let person = self.identify(&tokens, nonce.as_deref()).await?;
        let refresh_token = tokens.refresh_token.as_deref();
        let sealed = refresh_token.map(|token| self.seal(&person.identity, token));
        let mut write = self.store.write().await?;
        let is_allowed = self.believe(&mut write, &person).await?;
        if let Some(sealed) = sealed.transpose()? {
            write.set_refresh_token(&person.identity, &sealed).await?;
        }
        let is_renewable = write.refresh_token(&person.identity).await?.is_some();
        write.commit().await?;
        if !is_allowed {
            return Err(SsoError::refused(
                "it lists you in none of the groups that may sign in",
            ));
        }
        Ok(Vouched {
            person,
            is_renewable,
        })
    }

    /// The tokens, and the nonce that they must have.
    async fn redeem(&self, proof: SignInProof) -> Result<(Tokens, Option<String>)> {
        match &proof {
            SignInProof::Code {
                code,
                code_verifier,
                redirect_uri,
            } => {
                let grant = [
                    ("grant_type", "authorization_code"),
                    ("code", code),
                    ("code_verifier", code_verifier),
                    ("redirect_uri", redirect_uri),
                ];
                // So a stolen code is useless even at a provider that ignores PKCE.
                let nonce = Digest::of(code_verifier).to_string();
                Ok((self.provider.redeem(&grant).await?, Some(nonce)))
            }
            SignInProof::Device { device_code } => {
                let grant = [("grant_type", DEVICE_GRANT), ("device_code", device_code)];
                Ok((self.provider.redeem(&grant).await?, None))
            }
            _ => Err(SsoError::refused("it gave an unknown kind of proof")),
        }
    }

    async fn identify(&self, tokens: &Tokens, nonce: Option<&str>) -> Result<Person> {
        let mut claims = match &tokens.id_token {
            Some(token) => self.provider.verify(token, nonce).await?,
            None => Value::Null,
        };
        if !claims::suffice(&claims, &self.settings)
            && let Some(Value::Object(more)) = self.provider.user_info(&tokens.access_token).await?
        {
            if !claims.is_null() && claims.get("sub") != more.get("sub") {
                return Err(SsoError::refused("its user info is about someone else"));
            }
            for (name, value) in more {
                if claims[&name].is_null() {
                    claims[&name] = value;
                }
            }
        }
        claims::person(&self.provider.issuer, &claims, &self.settings).map_err(SsoError::Refused)
    }

    /// Acts on the provider's word. Answers whether `person` still belongs.
    async fn believe(&self, write: &mut Write, person: &Person) -> Result<bool> {
        if !claims::is_allowed(person, &self.settings) {
            auth::dismiss(write, &person.identity, "not in an allowed group").await?;
            return Ok(false);
        }
        let (now, recheck) = (clock::now(), self.settings.recheck.seconds());
        // Earlier only, and enough to spread out those who all signed in on one morning.
        let jitter = u64::from_le_bytes(random::bytes()) % (recheck / 10 + 1);
        let until = now + self.settings.grace.seconds();
        auth::vouch(write, person, until, now + recheck - jitter).await?;
        Ok(true)
    }

    fn seal(&self, identity: &str, refresh_token: &str) -> Result<String> {
        let sealed = (self.key_file).seal(&self.purpose(identity), refresh_token.as_bytes());
        Ok(sealed.map_err(|error| StoreError::Unexpected(error.to_string()))?)
    }

    /// Under other settings a token does not open, so it never reaches another provider, and a
    /// mistyped client does not make leavers of everyone.
    fn purpose(&self, identity: &str) -> String {
        let (issuer, client) = (&self.provider.issuer, &self.provider.client_id);
        format!("refresh {issuer} {client} {identity}")
    }
}

impl Vouched {
    pub fn person(&self) -> &Person {
        &self.person
    }

    /// Whether the provider can be asked about them again.
    pub fn is_renewable(&self) -> bool {
        self.is_renewable
    }
}

impl SsoError {
    pub fn refused(why: impl Into<String>) -> Self {
        Self::Refused(why.into())
    }
}
