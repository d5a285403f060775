//! Learns the registry's present key and CA, starting from what this machine already trusts.
//!
//! The answer is believed for its signatures alone, so it may come over any connection. No token
//! goes with the question.

use mcp_roster_policy::{CaStatement, Digest, Trust, wire::Keys};
use reqwest::Method;

use crate::registry::{self, Fault, Registry};

/// What `/v1/keys` answered, as yet unchecked.
pub struct Offer {
    pub keys: Keys,
    nonce: String,
}

impl Offer {
    pub async fn fetch(registry: &Registry) -> Result<Self, Fault> {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).expect("the system has a random number generator");
        let nonce = Digest::of(random).to_string();
        let request = registry.request(Method::GET, "v1/keys");
        let keys = registry::json(request.query(&[("nonce", &nonce)])).await?;
        Ok(Self { keys, nonce })
    }

    /// The signed word on the offered CA, if `trust`'s key gave it in this very answer.
    pub fn ca_statement(&self, trust: &Trust) -> Option<CaStatement> {
        trust.ca_statement(&self.keys, &self.nonce)
    }
}
