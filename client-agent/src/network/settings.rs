//! The proxy and CA settings as values: what the variables say, and which source wins.

use std::{ffi::OsString, fmt, path::PathBuf};

use url::Url;

use crate::error::{Error, Result};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub https_proxy: Option<ProxyAddress>,
    pub http_proxy: Option<ProxyAddress>,
    pub no_proxy: Vec<String>,
    /// Files and folders of certificates, by absolute path.
    pub ca: Vec<PathBuf>,
}

/// It prints without its user name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct ProxyAddress(String);

impl Settings {
    /// The proxy variables. As in curl, lower case wins.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let find = |name: &str| {
            [name.to_owned(), name.to_uppercase()]
                .into_iter()
                .find_map(|name| Some((lookup(&name).filter(|v| !v.trim().is_empty())?, name)))
        };
        let proxy = |name| {
            let parse = |(value, name): (String, String)| {
                ProxyAddress::parse(&value).map_err(|why| {
                    Error::bad_input(format_args!("the variable {name} {why}"))
                        .hint(ProxyAddress::HINT)
                })
            };
            find(name).or_else(|| find("all_proxy")).map(parse)
        };
        Ok(Self {
            https_proxy: proxy("https_proxy").transpose()?,
            http_proxy: proxy("http_proxy").transpose()?,
            no_proxy: find("no_proxy").map_or_else(Vec::new, |(list, _)| hosts(&list)),
            ca: Vec::new(),
        })
    }

    /// Each proxy setting of `self` replaces that of `weaker`. The CAs add up.
    pub fn over(self, weaker: Self) -> Self {
        let mut ca = self.ca;
        ca.extend(weaker.ca);
        ca.sort();
        ca.dedup();
        Self {
            https_proxy: self.https_proxy.or(weaker.https_proxy),
            http_proxy: self.http_proxy.or(weaker.http_proxy),
            no_proxy: if self.no_proxy.is_empty() {
                weaker.no_proxy
            } else {
                self.no_proxy
            },
            ca,
        }
    }

    /// Both spellings of each, since programs differ on which they read.
    pub fn proxy_variables(&self) -> Vec<(OsString, OsString)> {
        let address = |proxy: &Option<ProxyAddress>| Some(proxy.as_ref()?.0.clone());
        let exempt = Some(self.no_proxy.join(",")).filter(|list| !list.is_empty());
        let mut variables = Vec::new();
        for (name, value) in [
            ("https_proxy", address(&self.https_proxy)),
            ("http_proxy", address(&self.http_proxy)),
            ("no_proxy", exempt),
        ] {
            if let Some(value) = value {
                variables.push((name.into(), (&value).into()));
                variables.push((name.to_uppercase().into(), value.into()));
            }
        }
        if self.https_proxy.is_some() || self.http_proxy.is_some() {
            // Node's own `fetch` ignores the others without it.
            variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
        }
        variables
    }
}

impl ProxyAddress {
    pub const HINT: &str = "write it like http://proxy.example.com:3128 or http://USER:PASSWORD@proxy.example.com:3128, \
                            with `/`, `?`, `#` and `\\` in either as %2F, %3F, %23 and %5C";

    /// The error never quotes `text`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{text}")).ok().filter(|url| {
            // Anything after the port is likely to be the rest of a password.
            let is_bare = url.path().len() <= 1 && url.query().or(url.fragment()).is_none();
            url.has_host() && is_bare
        });
        let url = url.ok_or("is not a proxy's address")?;
        let known = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
        if !known.contains(&url.scheme()) {
            return Err("must start with http://, https://, socks5:// or socks5h://");
        }
        // curl and git would take a missing port for 1080.
        let port = match (url.port(), url.port_or_known_default()) {
            (None, Some(port)) => format!(":{port}"),
            _ => String::new(),
        };
        Ok(Self(format!(
            "{}{port}",
            url.as_str().trim_end_matches('/')
        )))
    }

    pub fn with_password(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProxyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.rsplit(['@', '/']).next().unwrap_or_default())
    }
}

impl fmt::Debug for ProxyAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The hosts in a list, whichever way it separates them.
pub fn hosts(list: &str) -> Vec<String> {
    list.split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .filter(|host| !host.is_empty())
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::from_variables(|name| {
            let (_, value) = variables.iter().find(|(other, _)| *other == name)?;
            Some((*value).to_owned())
        })
    }

    #[test]
    fn a_variable_replaces_only_its_own_setting() {
        let saved = given(&[("ALL_PROXY", "saved:1"), ("NO_PROXY", "a, b")]).unwrap();
        let now = given(&[("https_proxy", ""), ("HTTPS_PROXY", "http://now:80/")]).unwrap();
        let expected = [
            ("https_proxy", "http://now:80"),
            ("http_proxy", "http://saved:1"),
            ("no_proxy", "a,b"),
        ];
        assert_eq!(now.over(saved), given(&expected).unwrap());
    }

    #[test]
    fn a_password_is_never_printed() {
        for address in [
            "http://me:hunter2@proxy:1",
            "me:hunter2@x@proxy:1",
            "http://me:hunter2/x@proxy:1",
            "http://me:123#hunter2@proxy:1",
            "ftp://me:hunter2@proxy:1",
        ] {
            let printed = format!("{:?}", given(&[("HTTPS_PROXY", address)]));
            assert!(!printed.contains("hunter2"), "{printed}");
            assert!(printed.contains("Some(proxy:1)") || printed.contains("HTTPS_PROXY"));
        }
    }
}
