//! OAuth for remote servers, as the MCP specification has it: signing in, and staying signed in.

mod authorizer;
mod challenge;
mod http;
mod store;
mod token;

use std::collections::BTreeSet;

use mcp_roster_policy::{Oauth, Template};
use serde::{Deserialize, Serialize};

pub use authorizer::Authorizer;

use crate::error::Result;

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
