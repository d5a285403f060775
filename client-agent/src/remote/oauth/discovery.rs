//! Finds out who issues a server's tokens (RFC 9728), and that issuer's endpoints (RFC 8414, OpenID Connect).

use mcp_roster_policy::Transport;
use reqwest::{Client, Method, StatusCode, header::HeaderMap};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use url::Url;

use super::{
    Server,
    challenge::{Challenge, Scopes},
    http,
};
use crate::{
    error::{Error, Result},
    text::excerpt,
};

pub struct Discovery {
    /// The server's own name for itself, which tokens are to be issued for.
    pub resource: String,
    /// The scopes that the server suggests.
    pub scopes: Scopes,
    pub issuer: Issuer,
}

/// An issuer whose metadata is its own, and whose endpoints may be used.
pub struct Issuer {
    pub id: String,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub device_endpoint: Option<Url>,
    pub features: Features,
}

#[derive(Default, Deserialize)]
pub struct Features {
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Scopes>,
}

#[derive(Deserialize)]
struct IssuerMetadata {
    issuer: String,
    authorization_endpoint: Option<String>,
    token_endpoint: String,
    registration_endpoint: Option<String>,
    revocation_endpoint: Option<String>,
    device_authorization_endpoint: Option<String>,
    #[serde(flatten)]
    features: Features,
}

/// `wanted` is what the server has asked a shim for. Some servers ask only when a tool is called.
pub async fn discover(
    client: &Client,
    server: &Server,
    wanted: Option<&Challenge>,
) -> Result<Discovery> {
    let (url, probed) = (&server.url, probe(client, server).await?);
    let challenges = || probed.iter().chain(wanted);
    let named = challenges().find_map(|challenge| challenge.resource_metadata.as_deref());
    let named = named.map(|text| http::endpoint(text, url)).transpose()?;
    let addresses = named.into_iter().chain(resource_addresses(url));
    let found = first::<ResourceMetadata>(client, server, addresses).await?;
    let mut scopes = probed
        .iter()
        .flat_map(|asked| asked.scopes.clone())
        .collect();
    let Some((metadata, source)) = found else {
        let issuer = own_issuer(client, server, challenges().next().is_some()).await?;
        let resource = format!("{}{}", http::origin(url), url.path());
        let is_root = url.path() == "/";
        return Ok(Discovery {
            resource: if is_root { http::origin(url) } else { resource },
            scopes,
            issuer,
        });
    };
    if !covers(&metadata.resource, url) {
        let what = format!(
            "claims to be another resource, {}, and would get that one's tokens",
            excerpt(&metadata.resource)
        );
        return Err(http::misbehaves(url, &what));
    }
    if scopes.is_empty() {
        scopes = metadata.scopes_supported.unwrap_or_default();
    }
    let mut issuer = Err(http::misbehaves(url, "names no authorisation server"));
    for id in metadata
        .authorization_servers
        .unwrap_or_default()
        .iter()
        .take(5)
    {
        issuer = named_issuer(client, server, id, &source).await;
        if issuer.is_ok() {
            break;
        }
    }
    Ok(Discovery {
        resource: metadata.resource,
        scopes,
        issuer: issuer?,
    })
}

/// Whether a list in an issuer's metadata is there and has `word`.
pub fn lists(list: &Option<Vec<String>>, word: &str) -> bool {
    list.iter().flatten().any(|item| item == word)
}

/// The server's challenge to a request with no token. Unlike `initialize`, it opens no session.
async fn probe(client: &Client, server: &Server) -> Result<Option<Challenge>> {
    let ask = async |url: &Url| {
        let request = match server.transport {
            Transport::Sse => client.get(url.clone()),
            _ => client
                .post(url.clone())
                .json(&json!({"jsonrpc": "2.0", "id": 0, "method": "tools/list"})),
        };
        let request = request
            .headers(server.headers.clone())
            .header("accept", "application/json, text/event-stream")
            .timeout(http::PATIENCE);
        let response = request.send().await;
        response.map_err(|error| http::unreachable(url, &error))
    };
    let mut response = ask(&server.url).await?;
    // Many frameworks redirect to add or drop a last slash.
    if let Some(next) = http::location(&response).filter(|to| to.origin() == server.url.origin()) {
        response = ask(&next).await?;
    }
    let challenge = Challenge::of(response.headers());
    let asks = response.status() == StatusCode::UNAUTHORIZED || challenge != Challenge::default();
    Ok(asks.then_some(challenge))
}

async fn named_issuer(client: &Client, server: &Server, id: &str, source: &Url) -> Result<Issuer> {
    let url = http::endpoint(id, source)?;
    match first::<IssuerMetadata>(client, server, issuer_addresses(&url)).await? {
        Some((metadata, source)) => metadata.accept(id, &source),
        None => Err(http::misbehaves(
            &url,
            "publishes no OAuth or OpenID metadata",
        )),
    }
}

/// In revision 2025-03-26 a server's origin is its issuer, and may have only the default endpoints.
async fn own_issuer(client: &Client, server: &Server, asks: bool) -> Result<Issuer> {
    let (id, root) = (http::origin(&server.url), at(&server.url, ""));
    if let Some((metadata, source)) =
        first::<IssuerMetadata>(client, server, issuer_addresses(&root)).await?
    {
        // That revision lets the document at the root speak for an issuer under a path.
        let is_below = metadata.issuer.starts_with(root.as_str());
        let id = if is_below {
            metadata.issuer.clone()
        } else {
            id
        };
        return metadata.accept(&id, &source);
    }
    if !asks {
        let name = &server.name;
        return Err(Error::failure(format_args!(
            "`{name}` does not ask for a sign-in, and names no authorisation server"
        ))
        .hint(
            "use it as it is; if it takes a fixed key, that goes under `headers` in the policy",
        ));
    }
    Ok(Issuer {
        id,
        authorization_endpoint: Some(at(&root, "/authorize")),
        token_endpoint: at(&root, "/token"),
        registration_endpoint: Some(at(&root, "/register")),
        revocation_endpoint: None,
        device_endpoint: None,
        features: Features {
            // That revision requires it of every server.
            code_challenge_methods_supported: Some(vec!["S256".to_owned()]),
            ..Features::default()
        },
    })
}

/// The first of `addresses` to hold a `T`, and where that was in the end.
async fn first<T: DeserializeOwned>(
    client: &Client,
    server: &Server,
    addresses: impl IntoIterator<Item = Url>,
) -> Result<Option<(T, Url)>> {
    // An outage must not pass for an absence, which would choose a weaker way to sign in.
    let mut outage = None;
    for address in addresses {
        let answer = http::send(client, Method::GET, &address, |request, url| {
            // A gateway before the server may want the policy's headers here too.
            let is_the_servers = url.origin() == server.url.origin();
            request.headers(if is_the_servers {
                server.headers.clone()
            } else {
                HeaderMap::new()
            })
        });
        match answer.await {
            Ok(answer) if answer.status.is_server_error() => {
                let what = format!("answered {} for its sign-in metadata", answer.status);
                outage.get_or_insert(http::misbehaves(&address, &what).hint("try again later"));
            }
            Ok(answer) => {
                if let Some(found) = answer.json().filter(|_| answer.status.is_success()) {
                    return Ok(Some((found, answer.url)));
                }
            }
            Err(error) => drop(outage.get_or_insert(error)),
        }
    }
    outage.map_or(Ok(None), Err)
}

impl IssuerMetadata {
    fn accept(self, expected: &str, source: &Url) -> Result<Issuer> {
        // With or without a last slash, an issuer has its metadata at the same address.
        if self.issuer.trim_end_matches('/') != expected.trim_end_matches('/') {
            let what = format!(
                "publishes the metadata of the issuer {}, not of {}",
                excerpt(&self.issuer),
                excerpt(expected)
            );
            return Err(http::misbehaves(source, &what));
        }
        let optional = |text: Option<String>| {
            let text = text.filter(|text| !text.is_empty());
            text.map(|text| http::endpoint(&text, source)).transpose()
        };
        Ok(Issuer {
            id: self.issuer,
            authorization_endpoint: optional(self.authorization_endpoint)?,
            token_endpoint: http::endpoint(&self.token_endpoint, source)?,
            registration_endpoint: optional(self.registration_endpoint)?,
            revocation_endpoint: optional(self.revocation_endpoint)?,
            device_endpoint: optional(self.device_authorization_endpoint)?,
            features: self.features,
        })
    }
}

fn resource_addresses(server: &Url) -> Vec<Url> {
    let paths = [server.path(), server.path().trim_end_matches('/'), ""];
    let mut addresses: Vec<Url> = paths
        .into_iter()
        .filter(|path| *path != "/")
        .map(|path| {
            at(
                server,
                &format!("/.well-known/oauth-protected-resource{path}"),
            )
        })
        .collect();
    addresses.dedup();
    addresses
}

fn issuer_addresses(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut addresses = vec![
        at(
            issuer,
            &format!("/.well-known/oauth-authorization-server{path}"),
        ),
        at(issuer, &format!("/.well-known/openid-configuration{path}")),
        at(issuer, &format!("{path}/.well-known/openid-configuration")),
    ];
    addresses.dedup();
    addresses
}

/// Whether `resource` is `server`, or a whole-segment prefix of it.
fn covers(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource).is_ok_and(|resource| {
        resource.origin() == server.origin() && folder(server).starts_with(&folder(&resource))
    })
}

fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn metadata_is_looked_for_in_the_specifications_order() {
        let paths =
            |urls: Vec<Url>| Vec::from_iter(urls.iter().map(|url| url.as_str()[9..].to_owned()));
        assert_eq!(
            paths(resource_addresses(&url("https://a/b/mcp?key=secret"))),
            [
                "/.well-known/oauth-protected-resource/b/mcp",
                "/.well-known/oauth-protected-resource"
            ]
        );
        assert_eq!(
            paths(issuer_addresses(&url("https://a/t/"))),
            [
                "/.well-known/oauth-authorization-server/t",
                "/.well-known/openid-configuration/t",
                "/t/.well-known/openid-configuration"
            ]
        );
        assert_eq!(issuer_addresses(&url("https://a")).len(), 2);
    }

    #[test]
    fn a_server_cannot_claim_another_resource() {
        let server = url("https://a/team/mcp?x=1");
        for own in ["https://A:443", "https://a/team", "https://a/team/mcp/"] {
            assert!(covers(own, &server), "{own}");
        }
        for other in [
            "https://b/team/mcp",
            "https://a/te",
            "https://a/team/mcp/x",
            "a",
        ] {
            assert!(!covers(other, &server), "{other}");
        }
    }

    #[test]
    fn an_issuer_speaks_only_for_itself_and_never_names_this_machine() {
        let accept = |issuer, token| {
            let metadata = json!({"issuer": issuer, "token_endpoint": token});
            let metadata: IssuerMetadata = serde_json::from_value(metadata).unwrap();
            metadata.accept("https://a/", &url("https://a/x")).is_ok()
        };
        assert!(accept("https://a", "https://b/token"));
        assert!(!accept("https://b", "https://b/token"));
        assert!(!accept("https://a", "http://127.0.0.1/token"));
    }
}
