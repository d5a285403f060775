//! The enrolment: which registry this machine follows, and as whom.

use std::time::{Duration, UNIX_EPOCH};

use mcp_roster_policy::Trust;
use serde::{Deserialize, Serialize};

use crate::{
    clock::Millis,
    error::{Error, Result},
    home::{self, Home},
    managed::{self, Binding},
    registry::Registry,
};

/// It has no `Debug`, since it holds a token.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    pub url: String,
    pub ca: Option<String>,
    pub trust: Trust,
    pub token: String,
    pub user: Option<String>,
    pub groups: Vec<String>,
    /// When a short-lived device ends, in RFC 3339 form.
    pub expires_at: Option<String>,
}

impl Device {
    /// On a managed machine, an enrolment with any other registry is refused.
    pub fn load(home: &Home) -> Result<Self> {
        let binding = managed::binding()?;
        let enrol = managed::how_to_enrol(binding.as_ref());
        match home::read_record(&home.device()) {
            Ok(Some(device)) => binding.iter().try_fold(device, Self::bound_by),
            Ok(None) => Err(Error::failure(format_args!(
                "this machine is not enrolled (nothing in {})",
                home.root().display()
            ))
            .hint(enrol)),
            Err(error) if error.hint.is_none() => Err(error.hint(enrol)),
            Err(error) => Err(error),
        }
    }

    /// Whether `other` is this enrolment, though perhaps with another key or CA.
    pub fn is_same_enrolment(&self, other: &Self) -> bool {
        (&self.url, &self.trust.device, &self.token)
            == (&other.url, &other.trust.device, &other.token)
    }

    pub fn has_ended(&self, now: Millis) -> bool {
        let end = self.expires_at.as_deref().map(humantime::parse_rfc3339);
        matches!(end, Some(Ok(end)) if end <= UNIX_EPOCH + Duration::from_millis(now))
    }

    pub fn registry(&self) -> Result<Registry> {
        Registry::new(&self.url, self.ca.as_deref(), Some(&self.token))
    }

    fn bound_by(self, binding: &Binding) -> Result<Self> {
        binding.admit_address(&self.url)?;
        let trust = self.trust.pinned_to(binding.key);
        let trust = trust.ok_or_else(|| binding.refusal("one with another signing key"))?;
        Ok(Self { trust, ..self })
    }
}
