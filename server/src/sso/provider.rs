//! HTTP to the identity provider: its description, its keys, and its token and user endpoints.

use std::{
    fs,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Context;
use mcp_roster_policy::{limits, wire::DeviceChallenge};
use reqwest::{Certificate, Client, RequestBuilder, redirect};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Url, form_urlencoded::byte_serialize};

use super::{
    Settings, SsoError,
    id_token::{self, Expected, Flaw},
    settings::address,
};
use crate::logging;

const PATIENCE: Duration = Duration::from_secs(10);
/// So a key that the provider withdraws is believed for this long at most.
const BELIEVED_FOR: Duration = Duration::from_secs(600);
const USUAL_SCOPES: [&str; 4] = ["email", "profile", "groups", "offline_access"];

type Result<T> = std::result::Result<T, SsoError>;

pub struct Provider {
    pub issuer: String,
    pub client_id: String,
    secret: Option<String>,
    http: Client,
    known: Mutex<Option<(Instant, Arc<Description>)>>,
}

/// The discovery document, with the keys that it points to.
#[derive(Deserialize)]
pub struct Description {
    issuer: String,
    pub authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    pub device_authorization_endpoint: Option<Url>,
    scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    #[serde(skip)]
    keys: Vec<Value>,
}

/// It has no `Debug`, since it holds secrets.
#[derive(Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub id_token: Option<String>,
    pub refresh_token: Option<String>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Provider {
    /// `None` if there is no provider. It is not asked yet, so the registry starts without it.
    pub fn new(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let Some((issuer, client_id)) = settings.issuer.clone().zip(settings.client_id.clone())
        else {
            return Ok(None);
        };
        let mut http = Client::builder()
            .timeout(PATIENCE)
            .redirect(redirect::Policy::none());
        if let Some(file) = &settings.ca {
            let unusable = || format!("--oidc-ca {} is not a PEM certificate", file.display());
            let pem = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            let roots = Certificate::from_pem_bundle(&pem).ok();
            http = http.tls_certs_merge(roots.filter(|it| !it.is_empty()).with_context(unusable)?);
        } else if address(&issuer).is_some_and(|url| url.scheme() == "http") {
            http = http.no_proxy().tls_certs_only([]);
        }
        let secret = settings.client_secret.as_deref().map(str::trim);
        Ok(Some(Self {
            issuer,
            client_id,
            secret: secret.filter(|it| !it.is_empty()).map(str::to_owned),
            http: http
                .build()
                .context("cannot set up HTTPS for the provider")?,
            known: Mutex::default(),
        }))
    }

    pub async fn description(&self) -> Result<Arc<Description>> {
        let known = (self.known.lock().unwrap_or_else(PoisonError::into_inner)).clone();
        match known {
            Some((at, description)) if at.elapsed() < BELIEVED_FOR => Ok(description),
            _ => self.discover().await,
        }
    }

    /// Trades a code or a refresh token for tokens.
    pub async fn redeem(&self, grant: &[(&str, &str)]) -> Result<Tokens> {
        let description = self.description().await?;
        answer(self.post(&description, &description.token_endpoint, grant)).await
    }

    pub async fn challenge(&self, scopes: Option<&str>) -> Result<DeviceChallenge> {
        let description = self.description().await?;
        let endpoint = description.device_authorization_endpoint.as_ref();
        let endpoint = endpoint.ok_or_else(|| SsoError::refused("it has no device flow"))?;
        let scope = description.scopes(scopes).join(" ");
        answer(self.post(&description, endpoint, &[("scope", &scope)])).await
    }

    /// The claims of an ID token that this provider made for this registry.
    pub async fn verify(&self, token: &str, nonce: Option<&str>) -> Result<Value> {
        let expected = Expected {
            issuer: &self.issuer,
            audience: &self.client_id,
            nonce,
        };
        let mut outcome = id_token::verify(token, &self.description().await?.keys, &expected);
        // Only the provider hands us tokens, so no stranger can make this fetch happen.
        if outcome == Err(Flaw::Signature) {
            outcome = id_token::verify(token, &self.discover().await?.keys, &expected);
        }
        outcome.map_err(|flaw| SsoError::refused(format!("its ID token {flaw}")))
    }

    /// `None` if it has no such endpoint.
    pub async fn user_info(&self, access_token: &str) -> Result<Option<Value>> {
        let Some(endpoint) = self.description().await?.userinfo_endpoint.clone() else {
            return Ok(None);
        };
        let request = self.http.get(endpoint).bearer_auth(access_token);
        answer(request).await.map(Some)
    }

    async fn discover(&self) -> Result<Arc<Description>> {
        let base = self.issuer.trim_end_matches('/');
        let url = format!("{base}/.well-known/openid-configuration");
        let mut found: Description = answer(self.http.get(url)).await?;
        if found.issuer != self.issuer {
            return Err(SsoError::Unavailable(format!(
                "it names itself {:?}, and --oidc-issuer is {:?}",
                found.issuer, self.issuer
            )));
        }
        let is_secure = base.starts_with("https:");
        let is_fit =
            |url: &Url| address(url.as_str()).is_some() && (url.scheme() == "https" || !is_secure);
        let required = [
            &found.authorization_endpoint,
            &found.token_endpoint,
            &found.jwks_uri,
        ];
        let optional = [
            &found.userinfo_endpoint,
            &found.device_authorization_endpoint,
        ];
        if !(required.into_iter().chain(optional.into_iter().flatten())).all(is_fit) {
            return Err(SsoError::Unavailable(
                "it names an endpoint that is not https".to_owned(),
            ));
        }
        let published: KeySet = answer(self.http.get(found.jwks_uri.clone())).await?;
        found.keys = published.keys;
        let found = Arc::new(found);
        *self.known.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((Instant::now(), found.clone()));
        Ok(found)
    }

    fn post(&self, description: &Description, to: &Url, form: &[(&str, &str)]) -> RequestBuilder {
        let (mut request, mut form) = (self.http.post(to.clone()), form.to_vec());
        form.push(("client_id", &self.client_id));
        let methods = description.token_endpoint_auth_methods_supported.as_ref();
        match &self.secret {
            Some(secret)
                if methods.is_none_or(|all| all.iter().any(|it| it == "client_secret_basic")) =>
            {
                // RFC 6749, section 2.3.1: each is form-encoded first.
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(&self.client_id), Some(encode(secret)));
            }
            Some(secret) => form.push(("client_secret", secret)),
            None => {}
        }
        request.form(&form)
    }
}

impl Description {
    /// `openid`, and the operator's choice or else the usual ones.
    pub fn scopes(&self, chosen: Option<&str>) -> Vec<String> {
        let listed = self.scopes_supported.as_ref();
        let is_listed = |scope: &&str| listed.is_none_or(|all| all.iter().any(|it| it == scope));
        let others: Vec<&str> = match chosen {
            Some(text) => text.split([' ', ',']).collect(),
            None => USUAL_SCOPES.into_iter().filter(is_listed).collect(),
        };
        let others = others.into_iter().filter(|it| !["", "openid"].contains(it));
        ["openid"]
            .into_iter()
            .chain(others)
            .map(str::to_owned)
            .collect()
    }
}

/// Of a refusal only the code is kept, since a description may repeat what was sent.
async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let unreachable =
        |error: reqwest::Error| SsoError::Unavailable(logging::causes(&error.without_url().into()));
    let request = request.header("accept", "application/json");
    let mut response = request.send().await.map_err(unreachable)?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    let unusable = |what: &str| SsoError::Unavailable(format!("{path} answered {status} {what}"));
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend_from_slice(&chunk);
        if body.len() > limits::REQUEST_BYTES {
            return Err(unusable("with more than 1 MiB"));
        }
    }
    let json: Value = serde_json::from_slice(&body).map_err(|_| unusable("without JSON"))?;
    match json["error"].as_str() {
        Some(code) if !status.is_server_error() => {
            let plain = code.chars().filter(char::is_ascii_graphic).take(40);
            Err(SsoError::Denied(plain.collect()))
        }
        _ if status.is_success() => {
            T::deserialize(json).map_err(|_| unusable("but a field is missing"))
        }
        _ => Err(unusable("with no error code")),
    }
}
