//! OAuth for remote servers, as the MCP specification has it: signing in, and staying signed in.

mod authorizer;
mod callback;
mod challenge;
mod code;
mod device;
mod discovery;
mod http;
mod organisation;
mod registration;
mod sign_in;
mod store;
mod token;

use std::collections::BTreeSet;

use mcp_roster_policy::{Oauth, ServerName, Template, Transport};
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use url::Url;

pub use authorizer::Authorizer;
#[cfg(feature = "fuzzing")]
pub use challenge::Challenge;
pub use device::instructions;
pub use organisation::earn_proof;
pub use sign_in::{Flow, sign_in, sign_out};

use crate::error::Result;

/// A server to sign in to, with its variables expanded.
pub struct Server {
    pub name: ServerName,
    pub url: Url,
    pub transport: Transport,
    pub headers: HeaderMap,
    pub settings: Settings,
}

/// A policy's `oauth`, with its variables expanded. It has no `Debug`, since it holds a secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: BTreeSet<String>,
    pub callback_port: Option<u16>,
}

impl Settings {
    pub fn expand(oauth: &Oauth, expand: impl Fn(&Template) -> Result<String>) -> Result<Self> {
        let text = |template: &Option<Template>| -> Result<_> {
            let text = template.as_ref().map(&expand).transpose()?;
            Ok(text.filter(|text| !text.is_empty()))
        };
        Ok(Self {
            client_id: text(&oauth.client_id)?,
            client_secret: text(&oauth.client_secret)?,
            scopes: oauth.scopes.clone(),
            callback_port: oauth.callback_port,
        })
    }
}
