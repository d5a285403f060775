//! Looks a server up by name in a registry that speaks the official API.

use std::path::Path;

use mcp_roster_policy::is_registry_name;
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::{Listing, Way};
use crate::{
    error::{Error, Result},
    hosts::Format,
    import::{LARGEST, Offer, Origin, shown},
    registry::{self, Fault, Registry},
};

pub const OFFICIAL: &str = "https://registry.modelcontextprotocol.io";

/// `NAME` or `NAME@VERSION`.
pub struct Wanted<'a> {
    name: &'a str,
    version: &'a str,
}

impl<'a> Wanted<'a> {
    /// None for a path, even one that is mistyped, since that must not leave the machine.
    pub fn of(argument: &'a Path) -> Option<Self> {
        let text = argument.to_str()?.trim();
        let (name, version) = text.split_once('@').unwrap_or((text, "latest"));
        let (namespace, _) = name.split_once('/')?;
        let is_config = [".json", ".jsonc", ".toml", ".yaml", ".yml"]
            .iter()
            .any(|ending| text.to_lowercase().ends_with(ending));
        let is_path =
            namespace.starts_with('.') || !namespace.contains('.') || Path::new(namespace).exists();
        let is_version = version.contains(|c: char| c.is_ascii_alphanumeric());
        (is_registry_name(name) && is_version && !is_config && !is_path)
            .then_some(Self { name, version })
    }

    /// An offer that says why `registry` did not give it.
    pub fn missed(&self, registry: &Registry, reason: String) -> Offer {
        Offer {
            origin: Origin {
                file: registry.address().to_owned(),
                name: self.name.to_owned(),
            },
            candidate: Err(reason),
        }
    }
}

/// It is sent no token. `address` may end in the API's version, as some clients' settings do.
pub fn connect(address: &str, ca: Option<&str>) -> Result<Registry> {
    let base = address.trim().trim_end_matches('/');
    let endings = ["/v0.1/servers", "/v0/servers", "/v0.1", "/v0"];
    let base = endings
        .iter()
        .find_map(|ending| base.strip_suffix(ending))
        .unwrap_or(base);
    Registry::new(&format!("{base}/v0.1"), ca, None)
}

/// A name that the registry does not have is an offer that says so.
pub async fn look_up(
    registry: &Registry,
    wanted: &Wanted<'_>,
    preferred: Option<Way>,
) -> Result<Vec<Offer>> {
    let [name, version] = [wanted.name, wanted.version].map(|text| {
        String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes())).replace('+', "%20")
    });
    let route = format!("servers/{name}/versions/{version}");
    let url = format!("{}/{route}", registry.address());
    let failure = |cause: &dyn std::fmt::Display| {
        Error::failure(format_args!("cannot look up `{}`: {cause}", wanted.name))
            .hint("`--registry URL` names a registry that needs no token, and ROSTER_CA its private CA; or import the server's server.json")
    };
    let answer = match registry::exchange(registry.request(Method::GET, &route), 4 * LARGEST).await
    {
        Ok(answer) => answer,
        Err(Fault::Status {
            status: StatusCode::NOT_FOUND,
            ..
        }) => {
            let reason =
                format!("{url} answered 404; check the name, its letter case and the version");
            return Ok(vec![wanted.missed(registry, reason)]);
        }
        Err(Fault::Network(cause)) => return Err(failure(&format_args!("{url}: {cause}"))),
        Err(fault) => return Err(failure(&fault)),
    };
    let document = Format::Json.parse(&answer.body).unwrap_or(Value::Null);
    let server = Listing::of(&document).server;
    let [name, version] = ["name", "version"].map(|key| server.get(key).as_str());
    let Some((name, version)) = name
        .zip(version)
        .filter(|_| super::items(&document) == [document.clone()])
    else {
        return Err(failure(&format_args!("{url} did not answer with a server")));
    };
    if name != wanted.name || !["latest", version].contains(&wanted.version) {
        let other = shown(&format!("{name}@{version}"));
        return Err(failure(&format_args!(
            "{url} answered with another server, `{other}`"
        )));
    }
    Ok(super::read(registry.address(), &document, preferred))
}
