//! Gets a client id: the policy's, a metadata document's address, or one from dynamic registration (RFC 7591).

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{
    Settings,
    challenge::{Scopes, scope_list},
    discovery::{Features, Issuer, lists},
    http::{self, Objection},
    token::{Client, Proof},
};
use crate::error::{Error, Result};

const PRE_REGISTER: &str = "ask your admin to register Roster there, and to set `oauth.client_id` for this server in the policy; \
                            a server that takes a fixed key instead needs it under `headers`";

/// The ways to prove a client that Roster has, the best for a program on a laptop first.
const PROOFS: [(&str, Proof); 3] = [
    ("none", Proof::None),
    ("client_secret_basic", Proof::ClientSecretBasic),
    ("client_secret_post", Proof::ClientSecretPost),
];

/// What the client is going to do.
pub struct Purpose<'a> {
    pub grant_type: &'a str,
    pub redirect_uri: Option<&'a str>,
    pub scopes: &'a Scopes,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

/// Each sign-in registers anew. An issuer that has forgotten a client tells only the browser, so
/// reusing one could leave the user waiting for ever.
pub async fn client(
    http: &reqwest::Client,
    issuer: &Issuer,
    settings: &Settings,
    purpose: Purpose<'_>,
) -> Result<Client> {
    if let Some(client) = from_policy(issuer, settings) {
        return Ok(client);
    }
    let Some(endpoint) = &issuer.registration_endpoint else {
        let message = format!("{} does not let clients register themselves", issuer.id);
        return Err(Error::failure(message).hint(PRE_REGISTER));
    };
    let features = &issuer.features;
    let supported = &features.token_endpoint_auth_methods_supported;
    let proof = PROOFS.iter().find(|(name, _)| lists(supported, name));
    let (method, proof) = *proof.unwrap_or(&PROOFS[0]);
    let mut grant_types = vec![purpose.grant_type];
    if features.grant_types_supported.is_none()
        || lists(&features.grant_types_supported, "refresh_token")
    {
        grant_types.push("refresh_token");
    }
    let mut request = json!({
        "client_name": "Roster",
        "application_type": "native",
        "software_version": env!("CARGO_PKG_VERSION"),
        "token_endpoint_auth_method": method,
        "grant_types": grant_types,
        "redirect_uris": purpose.redirect_uri.as_slice(),
        "response_types": purpose.redirect_uri.map(|_| "code").as_slice(),
    });
    if !purpose.scopes.is_empty() {
        request["scope"] = scope_list(purpose.scopes).into();
    }
    let answer = http::send(http, Method::POST, endpoint, |post, _| post.json(&request)).await?;
    let Some(registered) = answer
        .json::<Registered>()
        .filter(|_| answer.status.is_success())
    else {
        let objection = answer.json::<Objection>();
        let reason = objection.map_or_else(|| answer.status.to_string(), |o| o.in_words(&[]));
        let message = format!("{} did not register Roster: {reason}", issuer.id);
        return Err(Error::failure(message).hint(PRE_REGISTER));
    };
    let secret = registered.client_secret.filter(|secret| !secret.is_empty());
    let assigned = registered.token_endpoint_auth_method.as_deref();
    let proof = match PROOFS.iter().find(|(name, _)| Some(*name) == assigned) {
        Some((_, assigned)) => *assigned,
        None if secret.is_some() && proof == Proof::None => with_secret(features),
        None => proof,
    };
    Ok(Client {
        id: registered.client_id,
        proof,
        issued_secret: secret,
        pre_registered: false,
    })
}

/// The policy's client, unless it is a metadata document that the issuer would not read.
fn from_policy(issuer: &Issuer, settings: &Settings) -> Option<Client> {
    let (id, has_secret) = (
        settings.client_id.clone()?,
        settings.client_secret.is_some(),
    );
    let is_document = !has_secret
        && Url::parse(&id).is_ok_and(|url| url.scheme() == "https" && url.path() != "/");
    let reads_documents = issuer.features.client_id_metadata_document_supported == Some(true);
    if is_document && !reads_documents && issuer.registration_endpoint.is_some() {
        return None;
    }
    Some(Client {
        id,
        proof: if has_secret {
            with_secret(&issuer.features)
        } else {
            Proof::None
        },
        issued_secret: None,
        pre_registered: !is_document,
    })
}

/// Basic is RFC 8414's default.
fn with_secret(features: &Features) -> Proof {
    let supported = &features.token_endpoint_auth_methods_supported;
    if lists(supported, "client_secret_post") && !lists(supported, "client_secret_basic") {
        Proof::ClientSecretPost
    } else {
        Proof::ClientSecretBasic
    }
}
