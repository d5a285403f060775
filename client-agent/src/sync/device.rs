//! The enrolment: which registry this machine follows, and as whom.

use mcp_roster_policy::Trust;
use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    home::{self, Home},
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
}

impl Device {
    pub fn load(home: &Home) -> Result<Self> {
        const ENROL: &str = "ask your admin for an invite and run `roster enroll INVITE`";
        match home::read_record(&home.device()) {
            Ok(Some(device)) => Ok(device),
            Ok(None) => Err(Error::failure(format_args!(
                "this machine is not enrolled (nothing in {})",
                home.root().display()
            ))
            .hint(ENROL)),
            Err(error) if error.hint.is_none() => Err(error.hint(ENROL)),
            Err(error) => Err(error),
        }
    }

    /// Whether `other` is this enrolment, though perhaps with another key or CA.
    pub fn is_same_enrolment(&self, other: &Self) -> bool {
        (&self.url, &self.trust.device, &self.token)
            == (&other.url, &other.trust.device, &other.token)
    }

    pub fn registry(&self) -> Result<Registry> {
        Registry::new(&self.url, self.ca.as_deref(), Some(&self.token))
    }
}
