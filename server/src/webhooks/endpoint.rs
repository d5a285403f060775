//! Where a webhook's events go, and the secret that signs them.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::STANDARD};
use mcp_roster_policy::is_secure;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{identity::KeyFile, random};

const LONGEST_URL: usize = 2_000;

/// Chat services put a credential in the URL's path, so all of this is secret but the origin.
#[derive(Serialize, Deserialize)]
pub struct Endpoint {
    pub url: Url,
    key: [u8; 32],
}

impl Endpoint {
    /// An endpoint with a new secret. The error never quotes `url`.
    pub fn new(url: &str) -> Result<Self, String> {
        if url.len() > LONGEST_URL {
            return Err(format!(
                "it is longer than the limit of {LONGEST_URL} bytes"
            ));
        }
        let url = Url::parse(url).map_err(|fault| format!("{fault}; give a whole https URL"))?;
        if !is_secure(&url) {
            return Err(
                "events would travel in the clear; use https, or http on loopback".to_owned(),
            );
        }
        Ok(Self {
            url,
            key: random::bytes(),
        })
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The secret, as Standard Webhooks libraries take it.
    pub fn secret(&self) -> String {
        format!("whsec_{}", STANDARD.encode(self.key))
    }

    /// The `webhook-signature` header of Standard Webhooks.
    pub fn signature(&self, id: &str, timestamp: u64, body: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.key);
        let tag = hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes());
        format!("v1,{}", STANDARD.encode(tag))
    }

    pub fn seal(&self, webhook: &str, key_file: &KeyFile) -> anyhow::Result<String> {
        key_file.seal(webhook, &serde_json::to_vec(self)?)
    }

    pub fn open(sealed: &str, webhook: &str, key_file: &KeyFile) -> anyhow::Result<Self> {
        Ok(serde_json::from_slice(&key_file.open(webhook, sealed)?)?)
    }
}
