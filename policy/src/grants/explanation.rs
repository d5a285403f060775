//! A decision with all that someone needs to understand it, from a machine or from the registry.

use serde::{Deserialize, Serialize};

use super::{Directory, Entitlement, Ruling, Subject};
use crate::{Mode, Policy, ProfileName, Server, ServerName, VerifiedPolicy};

/// The decision on a server, or on one of its tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The server.
    pub server: ServerName,
    /// The tool.
    pub tool: Option<String>,
    /// The revision that decides.
    pub revision: u64,
    /// The decision, before audit mode relaxes it.
    #[serde(flatten)]
    pub ruling: Ruling,
    /// The profiles that apply, highest priority first. None if the policy has no `profiles`.
    pub profiles: Option<Vec<ProfileName>>,
    /// The mode.
    pub mode: Mode,
    /// The profile that chose it, if one did.
    pub mode_set_by: Option<ProfileName>,
    /// The profile that chose the version, if one did.
    pub pinned_by: Option<ProfileName>,
    /// The server's entry as it is granted, if it is.
    pub entry: Option<Server>,
}

impl Policy {
    /// What a device would decide at `now`. The revision is left for the caller to fill in.
    pub fn explain(
        &self,
        directory: &Directory,
        subject: &Subject,
        server: &ServerName,
        tool: Option<&str>,
        now: u64,
    ) -> Explanation {
        let audience = directory.audience(subject, now);
        let mut entitlements = self.entitlements(directory, &audience);
        let entitlement = entitlements.remove(server).unwrap_or_default();
        let (mode, mode_set_by) = self.mode_of(&audience);
        let names = self
            .matching(&audience)
            .into_iter()
            .map(|(name, _)| name.clone());
        Explanation {
            server: server.clone(),
            tool: tool.map(str::to_owned),
            revision: 0,
            ruling: entitlement.explain(tool, now),
            profiles: self.profiles.is_some().then(|| names.collect()),
            mode,
            mode_set_by: mode_set_by.cloned(),
            entry: entitlement.at(now).ok(),
            pinned_by: entitlement.pinned_by,
        }
    }
}

impl VerifiedPolicy {
    /// What this device decides at `now`, given its entitlement to `server`.
    pub fn explain(
        &self,
        server: &ServerName,
        entitlement: Entitlement<'_>,
        tool: Option<&str>,
        now: u64,
    ) -> Explanation {
        let now = self.no_earlier_than_issue(now);
        Explanation {
            server: server.clone(),
            tool: tool.map(str::to_owned),
            revision: self.lease().claims().position.revision,
            ruling: entitlement.explain(tool, now),
            profiles: self.profiles().map(<[_]>::to_vec),
            mode: self.settings().mode,
            mode_set_by: self.mode_set_by().cloned(),
            entry: entitlement.at(now).ok(),
            pinned_by: entitlement.pinned_by,
        }
    }
}
