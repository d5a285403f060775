//! Private data, untrusted content and outbound reach in one agent, which lets an outsider's text steal the data.

use serde::{Deserialize, Serialize};

use super::Holdings;
use crate::{Risk, ServerName};

/// The servers that bring each of the three risks to one audience.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Trifecta {
    /// Those that read private data.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub private_data: Vec<ServerName>,
    /// Those that return what outsiders wrote.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub untrusted_content: Vec<ServerName>,
    /// Those that can send data out.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub outbound: Vec<ServerName>,
}

impl Trifecta {
    /// None unless `holdings` have all three. A server through which nothing can be done brings no risk.
    pub fn of(holdings: &Holdings<'_>) -> Option<Self> {
        let usable = holdings
            .iter()
            .filter(|(_, it)| it.server().risk.is_some() && it.access().is_some());
        let usable = Vec::from_iter(usable);
        let bringing = |risk| {
            let servers = usable
                .iter()
                .filter(|(_, it)| it.server().risk.iter().any(|all| all.contains(&risk)));
            let names = Vec::from_iter(servers.map(|(name, _)| (**name).clone()));
            (!names.is_empty()).then_some(names)
        };
        Some(Self {
            private_data: bringing(Risk::PrivateData)?,
            untrusted_content: bringing(Risk::UntrustedContent)?,
            outbound: bringing(Risk::Outbound)?,
        })
    }

    /// The fewest servers without which it is broken, and the risk that goes with them.
    ///
    /// A removal breaks it only by taking every server of one risk, so the shortest list is the
    /// smallest of all. Among equals the way out goes first: without it, nothing leaks.
    pub fn smallest_removal(&self) -> (Risk, &[ServerName]) {
        let mut smallest = (Risk::Outbound, &self.outbound[..]);
        for (risk, servers) in [
            (Risk::UntrustedContent, &self.untrusted_content),
            (Risk::PrivateData, &self.private_data),
        ] {
            if servers.len() < smallest.1.len() {
                smallest = (risk, servers);
            }
        }
        smallest
    }
}
