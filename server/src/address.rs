//! The address at which machines reach the registry.

use std::{fmt, net::SocketAddr, str::FromStr};

use url::{Host, Url};

/// An http or https URL with at most a path after its host. It prints without a final slash.
#[derive(Clone)]
pub struct PublicUrl(Url);

impl PublicUrl {
    /// The best guess when none is given. Nobody can connect to a wildcard address, so it stands
    /// for `host_name`, or for loopback where tokens would otherwise cross the network in clear.
    pub fn guess(scheme: &str, bound: SocketAddr, host_name: Option<&str>) -> Self {
        let at = |host: &str| format!("{scheme}://{host}:{}", bound.port()).parse().ok();
        let known = match bound {
            _ if bound.ip().is_unspecified() => {
                host_name.filter(|_| scheme == "https").and_then(at)
            }
            SocketAddr::V4(address) => at(&address.ip().to_string()),
            SocketAddr::V6(address) => at(&format!("[{}]", address.ip())),
        };
        known
            .or_else(|| at("localhost"))
            .expect("localhost with a port is a URL")
    }

    /// The host as a certificate names it: an IPv6 address has no brackets.
    pub fn host(&self) -> String {
        match self.0.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            _ => self
                .0
                .host_str()
                .unwrap_or_default()
                .trim_end_matches('.')
                .to_owned(),
        }
    }

    /// The path under which a proxy serves the registry: empty, or such as `/roster`.
    pub fn prefix(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }
}

impl FromStr for PublicUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
                && url.fragment().is_none()
        };
        Url::parse(text).ok().filter(is_plain).map(Self).ok_or(
            "--public-url is an http or https address with no credentials or query, \
             such as https://roster.example.com",
        )
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_address_never_reaches_an_invite() {
        for (scheme, bound, host_name, expected) in [
            ("https", "0.0.0.0:81", Some("Box"), "https://box:81"),
            ("https", "[::]:81", Some("no good"), "https://localhost:81"),
            ("https", "[::]:81", None, "https://localhost:81"),
            ("http", "0.0.0.0:81", Some("box"), "http://localhost:81"),
            ("https", "[::1]:81", Some("box"), "https://[::1]:81"),
        ] {
            let guess = PublicUrl::guess(scheme, bound.parse().unwrap(), host_name);
            assert_eq!(guess.to_string(), expected);
        }
    }
}
