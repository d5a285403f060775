//! The device flow (RFC 8628): the user types a short code into a browser anywhere.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{
    Settings,
    challenge::{Scopes, scope_list},
    http,
    token::{Issuance, Tokens, seconds},
};
use crate::{error::Result, text::excerpt};

pub const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// The RFC's default pause between polls, and its step when told to slow down.
const PAUSE: Duration = Duration::from_secs(5);

/// A request that the issuer has accepted, and the user has yet to approve.
pub struct Pending {
    device_code: String,
    pause: Duration,
    pub instructions: String,
}

#[derive(Deserialize)]
struct Started {
    device_code: String,
    user_code: String,
    #[serde(alias = "verification_url")]
    verification_uri: String,
    #[serde(default)]
    interval: Value,
}

impl Pending {
    pub async fn start(
        http: &reqwest::Client,
        issuance: &Issuance,
        settings: &Settings,
        endpoint: &Url,
        scopes: &Scopes,
    ) -> Result<Self> {
        let scope = scope_list(scopes);
        let mut form = vec![("resource", issuance.resource.as_str())];
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        let answer = issuance.post(http, settings, endpoint, &form).await;
        let started = answer.map_err(|denial| denial.error)?.json::<Started>();
        let started = started.ok_or_else(|| http::misbehaves(endpoint, "gave no device code"))?;
        Ok(Self {
            device_code: started.device_code,
            pause: seconds(&started.interval)
                .map_or(PAUSE, |pause| Duration::from_secs(pause.clamp(1, 600))),
            instructions: instructions(&started.user_code, &started.verification_uri, endpoint)?,
        })
    }

    pub async fn finish(
        mut self,
        http: &reqwest::Client,
        issuance: &Issuance,
        settings: &Settings,
    ) -> Result<(Tokens, Scopes)> {
        const MOST_FAULTS: u32 = 3;
        let grant = [
            ("grant_type", GRANT_TYPE),
            ("device_code", &self.device_code),
        ];
        let mut faults = 0;
        loop {
            tokio::time::sleep(self.pause).await;
            let denial = match issuance.request(http, settings, &grant).await {
                Ok(issued) => return Ok(issued),
                Err(denial) => denial,
            };
            match denial.code.as_deref() {
                Some("authorization_pending") => faults = 0,
                Some("slow_down") => self.pause += PAUSE,
                None if faults < MOST_FAULTS => faults += 1,
                _ => return Err(denial.error),
            }
        }
    }
}

/// What to tell the user, if `named_by` may send them to `page`.
pub fn instructions(user_code: &str, page: &str, named_by: &Url) -> Result<String> {
    let (code, page) = (excerpt(user_code), http::endpoint(page, named_by)?);
    Ok(format!(
        "Open this address in a browser on any device, and enter the code {code}\n\n  {page}\n"
    ))
}
