//! Requests that a client makes in its own name: for tokens, and to revoke them.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{
    Method,
    header::{AUTHORIZATION, HeaderValue},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded::byte_serialize};

use super::{
    Settings,
    challenge::{Scopes, scopes},
    http::{self, Answer, Objection},
};
use crate::{
    clock::{self, Millis, SECOND},
    error::{Error, Result},
};

/// Fields of a form whose values no message may show.
const SECRET_FIELDS: [&str; 5] = [
    "code",
    "code_verifier",
    "device_code",
    "refresh_token",
    "token",
];

/// Who issues a server's tokens, and to whom. It is fixed at sign-in, so that nothing the server
/// says later can send a refresh token elsewhere.
#[derive(Clone, Serialize, Deserialize)]
pub struct Issuance {
    pub issuer: String,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub resource: String,
    pub client: Client,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub proof: Proof,
    /// From dynamic registration. A pre-registered client's stays in its variable.
    pub issued_secret: Option<String>,
    pub pre_registered: bool,
}

/// How a client proves who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// A little before the access token expires, if the issuer said when that is.
    pub renew_at: Option<Millis>,
}

/// Why an issuer gave nothing.
pub struct Denial {
    /// Its error code, if it gave a verdict rather than failed.
    pub code: Option<String>,
    pub error: Error,
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    token_type: Option<String>,
    refresh_token: Option<String>,
    #[serde(default)]
    expires_in: Value,
    #[serde(default)]
    scope: Value,
}

impl Issuance {
    /// Trades `grant` for tokens, and gives the scopes that the issuer says they have.
    pub async fn request(
        &self,
        http: &reqwest::Client,
        settings: &Settings,
        grant: &[(&str, &str)],
    ) -> Result<(Tokens, Scopes), Denial> {
        let form = [grant, &[("resource", &self.resource)]].concat();
        let asked_at = clock::now().wall;
        let answer = self
            .post(http, settings, &self.token_endpoint, &form)
            .await?;
        let issued = answer
            .json::<Issued>()
            .ok_or("answered without an access token");
        issued
            .and_then(|issued| issued.accept(asked_at))
            .map_err(|what| http::misbehaves(&answer.url, what).into())
    }

    pub async fn post(
        &self,
        http: &reqwest::Client,
        settings: &Settings,
        endpoint: &Url,
        form: &[(&str, &str)],
    ) -> Result<Answer, Denial> {
        let (client, mut form, mut basic) = (&self.client, form.to_vec(), None);
        let secret = client.secret(settings);
        match (client.proof, secret) {
            (Proof::ClientSecretBasic, Some(secret)) => {
                // RFC 6749, section 2.3.1: each is form-encoded first.
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                let pair = format!("{}:{}", encode(&client.id), encode(secret));
                basic = Some(BASE64_STANDARD.encode(pair));
            }
            (Proof::ClientSecretPost, Some(secret)) => {
                form.extend([("client_id", &*client.id), ("client_secret", secret)]);
            }
            _ => form.push(("client_id", &client.id)),
        }
        let answer = http::send(http, Method::POST, endpoint, |request, _| match &basic {
            Some(basic) => request
                .header(AUTHORIZATION, format!("Basic {basic}"))
                .form(&form),
            None => request.form(&form),
        })
        .await?;
        // Some issuers, GitHub among them, send their refusals with status 200.
        let objection = answer.json::<Objection>();
        if answer.status.is_success() && objection.is_none() {
            return Ok(answer);
        }
        let sent = form.iter().filter(|(name, _)| SECRET_FIELDS.contains(name));
        let secrets = sent
            .map(|(_, value)| *value)
            .chain(secret)
            .chain(basic.as_deref());
        let reason = match &objection {
            Some(objection) => objection.in_words(&Vec::from_iter(secrets)),
            None => answer.status.to_string(),
        };
        let is_verdict = !answer.status.is_server_error();
        Err(Denial {
            code: objection.map(|o| o.error).filter(|_| is_verdict),
            error: Error::failure(format_args!("{} answered {reason}", http::origin(endpoint))),
        })
    }
}

impl Client {
    fn secret<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        let is_the_policys = self.pre_registered && settings.client_id.as_ref() == Some(&self.id);
        let given = settings.client_secret.as_deref().filter(|_| is_the_policys);
        self.issued_secret.as_deref().or(given)
    }
}

impl Tokens {
    pub fn header(&self) -> Option<HeaderValue> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", self.access)).ok()?;
        header.set_sensitive(true);
        Some(header)
    }

    pub fn is_due(&self, now: Millis) -> bool {
        self.renew_at.is_some_and(|moment| moment <= now)
    }
}

impl From<Error> for Denial {
    fn from(error: Error) -> Self {
        Self { code: None, error }
    }
}

impl Issued {
    fn accept(self, asked_at: Millis) -> Result<(Tokens, Scopes), &'static str> {
        if self
            .token_type
            .is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer"))
        {
            return Err("issued a token that is not a bearer token");
        }
        let lifetime = seconds(&self.expires_in).map(|seconds| seconds.saturating_mul(SECOND));
        let usable_for = lifetime.map(|lifetime| lifetime - (lifetime / 10).min(60 * SECOND));
        let tokens = Tokens {
            access: self.access_token,
            refresh: self.refresh_token.filter(|token| !token.is_empty()),
            renew_at: usable_for.map(|span| asked_at.saturating_add(span)),
        };
        if tokens.access.is_empty() || tokens.header().is_none() {
            return Err("issued a token that cannot be sent in a header");
        }
        Ok((tokens, scopes(self.scope.as_str().unwrap_or_default())))
    }
}

/// Issuers write a number of seconds as a whole number, a fraction or text.
pub fn seconds(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    Some(number as u64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn accepted(answer: Value) -> Result<Option<Millis>, &'static str> {
        let issued: Issued = serde_json::from_value(answer).unwrap();
        issued.accept(5).map(|(tokens, _)| tokens.renew_at)
    }

    #[test]
    fn a_token_is_renewed_shortly_before_it_expires() {
        for (lifetime, renew_at) in [
            (json!(3600), Some(3_540_005)),
            (json!("10"), Some(9_005)),
            (json!(-1), Some(5)),
            (json!(null), None),
        ] {
            let answer = json!({"access_token": "a", "expires_in": lifetime});
            assert_eq!(accepted(answer), Ok(renew_at));
        }
    }

    #[test]
    fn a_token_that_cannot_be_used_is_refused() {
        assert!(accepted(json!({"access_token": "a\r\nX: y"})).is_err());
        assert!(accepted(json!({"access_token": "a", "token_type": "DPoP"})).is_err());
    }
}
