//! The browser's part in signing in to the registry, which redeems the code itself.

use mcp_roster_policy::{
    Digest,
    wire::{SignInProof, SsoOffer},
};
use url::Url;

use super::{Flow, callback::Callback, code::Attempt, http};
use crate::error::Result;

/// Sends the user to the provider that `registry` offers, and waits for the browser to come back.
pub async fn earn_proof(
    registry: &Url,
    offer: &SsoOffer,
    flow: Flow,
    tell: &dyn Fn(String),
) -> Result<SignInProof> {
    let endpoint = http::endpoint(&offer.authorization_endpoint, registry)?;
    let callback = Callback::listen(offer.callback_port).await?;
    let redirect_uri = callback.redirect_uri.clone();
    let attempt = Attempt::new(&offer.issuer, offer.names_issuer)?;
    let scopes = offer.scopes.iter().cloned().collect();
    let mut address = attempt.address(&endpoint, &offer.client_id, &redirect_uri, &scopes);
    let nonce = Digest::of(&attempt.verifier).to_string();
    address.query_pairs_mut().append_pair("nonce", &nonce);
    Ok(SignInProof::Code {
        code: callback.visit(&address, flow, &attempt, tell).await?,
        code_verifier: attempt.verifier,
        redirect_uri,
    })
}
