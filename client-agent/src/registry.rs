//! HTTP to the registry, for devices and admins alike: addresses, TLS, limits and problem documents.

use std::{fmt, time::Duration};

use mcp_roster_platform::system;
use mcp_roster_policy::{
    Digest, is_secure, limits,
    wire::{CLIENT_HEADER, ProblemDocument},
};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, StatusCode, header};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde::de::DeserializeOwned;
use url::Url;

use crate::{
    error::{Error, Result},
    home::Home,
    network,
};

/// How long an ordinary exchange may take, from connecting to the last byte.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// The same for one that carries a whole policy.
pub const POLICY_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Registry {
    client: Client,
    address: String,
    token: Option<String>,
}

/// A successful or not-modified answer, read in full.
pub struct Answer {
    pub status: StatusCode,
    pub etag: Option<String>,
    pub body: Vec<u8>,
}

/// Why an exchange gave no [`Answer`].
#[derive(Debug)]
pub enum Fault {
    /// No usable answer came.
    Network(String),
    /// An error status came, from the registry or from something on the way.
    Status {
        status: StatusCode,
        url: Box<Url>,
        problem: Option<Box<ProblemDocument>>,
        retry_after: Option<u64>,
    },
}

impl Registry {
    /// `ca` is PEM, trusted beside the system's roots.
    pub fn new(address: &str, ca: Option<&str>, token: Option<&str>) -> Result<Self> {
        let roots = ca.map(certificates).transpose()?.unwrap_or_default();
        Self::build(address, token, |home| network::client_trusting(home, roots))
    }

    /// Accepts any certificate, so it carries no token. It is for fetching the public keys, which
    /// the caller then checks against a key that it trusts.
    pub fn unverified(address: &str) -> Result<Self> {
        Self::build(address, None, network::unverified_client)
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// `route` has no leading slash, so that the address's path prefix is kept.
    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let request = self
            .client
            .request(method, format!("{}/{route}", self.address()))
            .timeout(PATIENCE);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// As [`Registry::request`], for a route with a rate limit, which is then this account's own.
    pub fn introduced(&self, method: Method, route: &str) -> RequestBuilder {
        let names = [system::host_name(), system::user_name()].map(Option::unwrap_or_default);
        let client = Digest::of(names.join("\n")).to_string();
        self.request(method, route).header(CLIENT_HEADER, client)
    }

    fn build(
        address: &str,
        token: Option<&str>,
        https: impl FnOnce(&Home) -> Result<ClientBuilder>,
    ) -> Result<Self> {
        let address = normalise(address)?;
        if token.is_some_and(|token| {
            token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic())
        }) {
            return Err(Error::bad_input("the token is empty or is not one word")
                .hint("give the token alone"));
        }
        let client = network::build(if address.starts_with("https:") {
            https(&Home::locate()?)?
        } else {
            network::loopback_client()
        })?;
        Ok(Self {
            client,
            address,
            token: token.map(str::to_owned),
        })
    }
}

/// Sends `request` and reads an answer of at most `limit` bytes.
pub async fn exchange(request: RequestBuilder, limit: usize) -> Result<Answer, Fault> {
    let network = |error: reqwest::Error| Fault::Network(network::cause(&error));
    let mut response = request.send().await.map_err(network)?;
    let status = response.status();
    let succeeded = status.is_success() || status == StatusCode::NOT_MODIFIED;
    let limit = if succeeded {
        limit
    } else {
        limits::REQUEST_BYTES
    };
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(network)? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::Network(format!(
                "the answer is longer than the limit of {limit} bytes"
            )));
        }
        body.extend_from_slice(&chunk);
    }
    let text = |name| response.headers().get(name)?.to_str().ok();
    if succeeded {
        return Ok(Answer {
            status,
            etag: text(header::ETAG).map(str::to_owned),
            body,
        });
    }
    let mut url = Box::new(response.url().clone());
    url.set_query(None);
    let retry_after = text(header::RETRY_AFTER).and_then(|seconds| seconds.parse().ok());
    Err(Fault::Status {
        status,
        url,
        problem: serde_json::from_slice(&body).ok(),
        retry_after,
    })
}

/// Sends `request` and reads a small JSON answer.
pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Fault> {
    exchange(request, limits::REQUEST_BYTES).await?.json()
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body)
            .map_err(|_| Fault::Network("the answer is not a Roster registry's; a proxy or a sign-in page may be in the way".to_owned()))
    }
}

impl Fault {
    /// Whether the TLS handshake failed over the other end's certificate.
    pub fn is_distrust(&self) -> bool {
        // The libraries keep this error's type to themselves.
        matches!(self, Self::Network(cause) if cause.contains("certificate"))
    }

    /// Whether the registry says that it signs nothing until an admin has run `recover`.
    pub fn is_suspension(&self) -> bool {
        matches!(self, Self::Status { problem: Some(problem), .. } if problem.kind == "urn:roster:problem:suspended")
    }

    /// Why the registry itself, and no proxy, does not accept the token, with what to do.
    pub fn rejection(&self) -> Option<&str> {
        match self {
            Self::Status {
                status: StatusCode::UNAUTHORIZED,
                problem: Some(problem),
                ..
            } if problem.kind.starts_with("urn:roster:problem:") => Some(&problem.detail),
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(cause) => f.write_str(cause),
            Self::Status {
                status,
                url,
                problem,
                ..
            } => {
                write!(f, "{url} answered {status}")?;
                problem
                    .iter()
                    .try_for_each(|problem| write!(f, ": {}", problem.detail.trim_end_matches('.')))
            }
        }
    }
}

/// `address` in the one form in which it is stored and compared.
pub fn normalise(address: &str) -> Result<String> {
    let invalid = |why: &str| {
        Error::bad_input(format_args!("the registry's address {why}"))
            .hint("write it like https://roster.example.com")
    };
    let url = Url::parse(address.trim()).map_err(|_| invalid("is not a URL"))?;
    if !is_secure(&url) {
        return Err(invalid(
            "must use https, since tokens are sent to it; http is for loopback only",
        ));
    }
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err(invalid("must have no credentials, query or fragment"));
    }
    // Every route brings its own version segment.
    let address = url.as_str().trim_end_matches('/');
    Ok(address.strip_suffix("/v1").unwrap_or(address).to_owned())
}

fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let roots = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|roots| !roots.is_empty());
    roots.ok_or_else(|| Error::bad_input("the CA is not a certificate in PEM form"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_prefix_is_kept_and_the_version_added_once() {
        for address in [
            "http://127.0.0.1:1/org/a",
            "http://127.0.0.1:1/org/a/",
            " http://127.0.0.1:1/org/a/v1/\n",
        ] {
            let request = Registry::new(address, None, None)
                .unwrap()
                .request(Method::GET, "v1/keys")
                .build()
                .unwrap();
            assert_eq!(request.url().as_str(), "http://127.0.0.1:1/org/a/v1/keys");
        }
    }

    #[test]
    fn tokens_travel_in_the_clear_only_on_loopback() {
        assert!(
            normalise("http://roster.example.com")
                .unwrap_err()
                .message
                .contains("must use https")
        );
        assert!(normalise("http://localhost:8080").is_ok());
    }
}
