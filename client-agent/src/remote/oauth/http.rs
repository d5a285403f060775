//! HTTP to servers and issuers: which addresses may be used, which redirects are followed, and limits.

use std::{net::IpAddr, time::Duration};

use mcp_roster_policy::is_secure;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header::LOCATION};
use serde::{Deserialize, de::DeserializeOwned};
use url::{Host, Url};

use crate::{
    error::{Error, Result},
    network,
    text::excerpt,
};

pub const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_ANSWER: usize = 1 << 20;
const MOST_REDIRECTS: usize = 3;

pub struct Answer {
    pub status: StatusCode,
    /// Where it came from in the end.
    pub url: Url,
    body: Vec<u8>,
}

/// An issuer's reason for a refusal (RFC 6749, section 5.2).
#[derive(Deserialize)]
pub struct Objection {
    pub error: String,
    pub error_description: Option<String>,
}

/// `text` as an address that Roster may use, given who named it.
///
/// A remote party's names need no look-up: they must be https, and nothing on this machine has a
/// certificate for them.
pub fn endpoint(text: &str, named_by: &Url) -> Result<Url> {
    let refuse = |what: &str| {
        Error::failure(format_args!("{} names {what}", origin(named_by)))
            .hint("tell the server's owner; Roster sent nothing there")
    };
    let url = Url::parse(text).map_err(|_| refuse("a sign-in address that is not a URL"))?;
    let place = excerpt(&format!(
        "{}://{}",
        url.scheme(),
        url.host_str().unwrap_or_default()
    ));
    if is_local(&url) && !is_local(named_by) {
        return Err(refuse(&format!(
            "{place} for sign-in, but a remote server may not point Roster at this machine"
        )));
    }
    if !is_secure(&url) {
        return Err(refuse(&format!("{place} for sign-in, which is not https")));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse("a sign-in address with credentials in it"));
    }
    Ok(url)
}

/// Sends what `request` builds for `url`, and again for each redirect that is safe to follow.
pub async fn send(
    client: &Client,
    method: Method,
    url: &Url,
    request: impl Fn(RequestBuilder, &Url) -> RequestBuilder,
) -> Result<Answer> {
    let mut url = url.clone();
    for _ in 0..=MOST_REDIRECTS {
        let builder = client.request(method.clone(), url.clone());
        let builder = builder
            .header("accept", "application/json")
            .timeout(PATIENCE);
        let failed = |error| unreachable(&url, &error);
        let mut response = request(builder, &url).send().await.map_err(failed)?;
        let status = response.status();
        if let Some(next) = location(&response) {
            url = redirect(&method, status, &url, &next)?;
            continue;
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > LONGEST_ANSWER {
                return Err(misbehaves(&url, "sent an answer of more than 1 MiB"));
            }
        }
        return Ok(Answer { status, url, body });
    }
    Err(misbehaves(&url, "redirects too many times"))
}

/// Where `response` redirects to, if it does.
pub fn location(response: &Response) -> Option<Url> {
    let target = response.headers().get(LOCATION)?.to_str().ok()?;
    let next = response.url().join(target).ok();
    next.filter(|_| response.status().is_redirection())
}

pub fn unreachable(url: &Url, error: &reqwest::Error) -> Error {
    let cause = network::cause(error);
    Error::failure(format_args!("cannot reach {}: {cause}", origin(url)))
        .hint("check the network, then try again")
}

pub fn misbehaves(url: &Url, what: &str) -> Error {
    Error::failure(format_args!("{} {what}", origin(url))).hint("tell the server's owner")
}

/// All of an address that a message may show: a path or a query can hold a secret.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl Answer {
    /// The parser's own message is dropped, since it could quote a token.
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&encoding_rs::UTF_8.decode(&self.body).0).ok()
    }
}

impl Objection {
    /// Some issuers repeat what they were sent, so `secrets` are struck out.
    pub fn in_words(&self, secrets: &[&str]) -> String {
        let mut words = self.error.clone();
        if let Some(description) = &self.error_description {
            words = format!("{words}: {description}");
        }
        for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
            words = words.replace(secret, "[hidden]");
        }
        excerpt(&words)
    }
}

/// Only metadata is fetched with GET. Every POST carries a secret or earns one.
fn redirect(method: &Method, status: StatusCode, from: &Url, to: &Url) -> Result<Url> {
    let keeps_body = matches!(status.as_u16(), 307 | 308);
    if method == Method::GET || (keeps_body && from.origin() == to.origin()) {
        return endpoint(to.as_str(), from);
    }
    let what = format!(
        "answered {status} towards {}, and credentials do not follow such a redirect",
        origin(to)
    );
    Err(misbehaves(from, &what))
}

/// Every spelling of this machine, and the link-local range where clouds serve its credentials.
fn is_local(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Domain(name)) => {
            return name.trim_end_matches('.').rsplit('.').next() == Some("localhost");
        }
        Some(Host::Ipv4(address)) => IpAddr::V4(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        None => return false,
    };
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    address.is_loopback() || address.is_unspecified() || is_link_local
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_remote_server_cannot_name_this_machine() {
        let remote = url("https://mcp.example.com/mcp");
        for address in [
            "http://127.0.0.1:1/token",
            "https://LOCALHOST./",
            "https://a.localhost/",
            "https://2130706433/",
            "https://0.0.0.0/",
            "https://[::ffff:127.0.0.1]/",
            "https://[::1]/",
        ] {
            let error = endpoint(address, &remote).unwrap_err();
            assert!(error.message.contains("at this machine"), "{address}");
        }
        assert!(endpoint("https://login.example.com/a", &remote).is_ok());
        assert!(endpoint("http://localhost:2/a", &url("http://127.0.0.1:1")).is_ok());
    }

    #[test]
    fn an_endpoint_is_https_or_loopback() {
        for address in ["http://login.example.com", "file:///a", "javascript:a"] {
            let error = endpoint(address, &url("http://127.0.0.1:1")).unwrap_err();
            assert!(error.message.contains("not https"), "{address}");
        }
    }

    #[test]
    fn credentials_follow_a_redirect_only_within_the_origin() {
        let from = url("https://login.example.com/token");
        let follows =
            |method, to| redirect(&method, StatusCode::TEMPORARY_REDIRECT, &from, &url(to)).is_ok();
        assert!(follows(Method::POST, "https://login.example.com/token/"));
        assert!(!follows(
            Method::POST,
            "https://login.example.com:444/token"
        ));
        assert!(follows(Method::GET, "https://other.example.com/"));
        assert!(!follows(Method::GET, "https://localhost/"));
    }
}
