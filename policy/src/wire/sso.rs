//! The bodies of single sign-on. Those with a secret have no `Debug`.

use serde::{Deserialize, Serialize};

/// How to begin a sign-in at the organisation's identity provider.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SsoOffer {
    /// The provider.
    pub issuer: String,
    /// Where to send the browser, with PKCE (S256), and the verifier's SHA-256 in hex as `nonce`.
    pub authorization_endpoint: String,
    /// The registry's client at the provider.
    pub client_id: String,
    /// The scopes to ask for.
    pub scopes: Vec<String>,
    /// Whether the provider's redirect must carry `iss`.
    pub names_issuer: bool,
    /// Whether the provider has the device flow.
    pub device_flow: bool,
    /// The loopback port to be redirected to, if the provider takes only one.
    pub callback_port: Option<u16>,
}

/// A sign-in that waits for a person to enter a code.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DeviceChallenge {
    /// The proof to poll with.
    pub device_code: String,
    /// What the person enters.
    pub user_code: String,
    /// Where they enter it.
    #[serde(alias = "verification_url")]
    pub verification_uri: String,
    /// The seconds between polls. The default is 5.
    pub interval: Option<u64>,
}

/// What the provider gave a person who signed in, for the registry to redeem.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    expecting = "give `code`, `code_verifier` and `redirect_uri`, or else `device_code`"
)]
#[non_exhaustive]
pub enum SignInProof {
    /// From a browser's redirect.
    Code {
        /// The authorisation code.
        code: String,
        /// The PKCE secret.
        code_verifier: String,
        /// Where the browser was sent back to.
        redirect_uri: String,
    },
    /// From the device flow.
    Device {
        /// That of the challenge.
        device_code: String,
    },
}

/// The answer while the person has yet to enter the code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SignInPending {
    /// Whether to wait 5 seconds longer between polls.
    pub slow_down: bool,
}

/// A person who has signed in to administer the registry.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SignedIn {
    /// Their bearer token. It is shown once.
    pub token: String,
    /// Their name.
    pub person: String,
    /// The roles that their groups give them now.
    pub roles: Vec<String>,
    /// When the token expires, in RFC 3339 form.
    pub expires_at: String,
}
