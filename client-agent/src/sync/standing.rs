//! What this machine knows of its policy, and what follows from it for one server.

use std::sync::Arc;

use mcp_roster_policy::{Denial, Mode, Position, Server, ServerName, Settings, VerifiedPolicy};

use super::{Device, journal::Journal};
use crate::{
    clock::{Millis, SECOND, date},
    error::{Error, Result},
};

/// More than delays on the way can explain.
const NOTABLE_SKEW: u64 = 300 * SECOND;

#[derive(Clone)]
pub struct Standing {
    pub device: Result<Device>,
    pub policy: Option<Arc<VerifiedPolicy>>,
    /// The highest position that any process on this machine has accepted.
    pub floor: Option<Position>,
    pub journal: Journal,
    /// Why the cache on disk was refused.
    pub cache_fault: Option<String>,
    /// Why the last write to disk failed.
    pub disk_fault: Option<String>,
}

/// A verified policy's word that a server may run, for as long as its lease holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub name: ServerName,
    pub server: Arc<Server>,
    pub settings: Settings,
    pub revision: u64,
    pub issued_at: Millis,
    pub expires_at: Millis,
    /// The refusal once the lease has expired.
    pub lapse: Error,
}

impl Standing {
    pub fn new(device: Result<Device>) -> Self {
        Self {
            device,
            policy: None,
            floor: None,
            journal: Journal::default(),
            cache_fault: None,
            disk_fault: None,
        }
    }

    /// Whether this process lacks the newest policy that the machine has seen.
    pub fn is_behind(&self) -> bool {
        self.policy
            .as_ref()
            .is_none_or(|policy| Some(policy.lease().claims().position) < self.floor)
    }

    /// The policy in force. Having none is a failure, never a refusal by policy.
    pub fn current(&self, now: Millis) -> Result<&VerifiedPolicy> {
        let device = self.device.as_ref().map_err(Clone::clone)?;
        let Some(policy) = &self.policy else {
            let lack = match &self.cache_fault {
                Some(fault) => format!("the cached policy was refused ({fault})"),
                None => "this machine has no policy yet".to_owned(),
            };
            return Err(self.out_of_touch(device, &lack));
        };
        if now >= policy.lease().claims().expires_at * SECOND {
            return Err(self.lapse(device, policy));
        }
        Ok(policy)
    }

    pub fn grant(&self, name: &ServerName, now: Millis) -> Result<Grant> {
        let about = |error: Error| Error {
            message: format!("`{name}` cannot run: {}", error.message),
            ..error
        };
        let policy = self.current(now).map_err(about)?;
        let lease = policy.lease().claims();
        let revision = lease.position.revision;
        let server = policy.server_at(name, now / SECOND).map_err(|denial| {
            Error::refused(format_args!(
                "`{name}` is not granted: {denial} (revision {revision})"
            ))
            .hint(match denial {
                Denial::NotListed => {
                    "`roster status` lists the granted servers; ask your admin to add this one"
                }
                Denial::Unlocked => {
                    "ask your admin to run `roster policy lock` and apply the policy again"
                }
                Denial::Unsupported(_) => "upgrade roster",
                _ => "ask your admin",
            })
        })?;
        let device = self.device.as_ref().map_err(Clone::clone)?;
        Ok(Grant {
            name: name.clone(),
            server: Arc::new(server),
            settings: policy.settings().clone(),
            revision,
            issued_at: lease.issued_at * SECOND,
            expires_at: lease.expires_at * SECOND,
            lapse: about(self.lapse(device, policy)),
        })
    }

    /// What is amiss without stopping anything yet.
    pub fn warnings(&self, now: Millis) -> Vec<String> {
        let mut warnings = Vec::new();
        warnings.extend(
            self.cache_fault
                .iter()
                .map(|fault| format!("the cached policy was refused: {fault}")),
        );
        warnings.extend(
            self.disk_fault
                .iter()
                .map(|fault| format!("the policy is applied but not saved: {fault}")),
        );
        let (Ok(device), Ok(policy)) = (&self.device, self.current(now)) else {
            return warnings;
        };
        let lease = policy.lease().claims();
        let (issued_at, expires_at) = (lease.issued_at * SECOND, lease.expires_at * SECOND);
        if let Some(trouble) = self.trouble(device) {
            warnings.push(format!(
                "{trouble}; the cached policy holds until {}",
                date(expires_at)
            ));
        }
        if expires_at - now < expires_at.saturating_sub(issued_at) / 4 {
            warnings.push(format!(
                "the lease has not been renewed since {}; servers will stop at {}",
                date(issued_at),
                date(expires_at)
            ));
        }
        if self.journal.skew.unsigned_abs() > NOTABLE_SKEW {
            warnings.push(format!(
                "this machine's clock is {} the registry's; set it right",
                self.skew_in_words()
            ));
        }
        warnings
    }

    fn lapse(&self, device: &Device, policy: &VerifiedPolicy) -> Error {
        let expires_at = policy.lease().claims().expires_at * SECOND;
        let expired = format!("this machine's lease expired at {}", date(expires_at));
        if self.journal.failure.is_none() && self.journal.synced_at >= Some(expires_at) {
            return Error::failure(format_args!(
                "{expired}, though it was just synced; the likely cause is this machine's clock"
            ))
            .hint("set the clock right; if it is right, a proxy is replaying old answers");
        }
        self.out_of_touch(device, &expired)
    }

    fn out_of_touch(&self, device: &Device, lack: &str) -> Error {
        let trouble = self
            .trouble(device)
            .unwrap_or_else(|| match self.journal.synced_at {
                Some(at) => format!(
                    "the registry at {} is unreachable or slow: it last answered at {}",
                    device.url,
                    date(at)
                ),
                None => format!(
                    "the registry at {} is unreachable or slow: it has not answered yet",
                    device.url
                ),
            });
        Error::failure(format_args!("{lack}, and {trouble}"))
            .hint("check the network or VPN; servers start by themselves once a sync succeeds, and `roster sync` tries one now")
    }

    fn trouble(&self, device: &Device) -> Option<String> {
        let failure = self.journal.failure.as_ref()?;
        let (url, since, cause) = (&device.url, date(failure.since), &failure.cause);
        Some(if failure.refused {
            format!("answers from the registry at {url} have been refused since {since}: {cause}")
        } else {
            format!("the registry at {url} has been unreachable since {since}: {cause}")
        })
    }

    fn skew_in_words(&self) -> String {
        let minutes = self.journal.skew.unsigned_abs() / (60 * SECOND);
        format!(
            "{minutes} minutes {}",
            if self.journal.skew > 0 {
                "ahead of"
            } else {
                "behind"
            }
        )
    }
}

impl Grant {
    /// Whether the host gets to see and call `tool`. In audit mode that is every tool.
    pub fn exposes(&self, tool: &str) -> bool {
        self.settings.mode == Mode::Audit || self.server.allows(tool)
    }

    /// Refuses a tool that the entry does not allow.
    pub fn permit_tool(&self, name: &ServerName, tool: &str) -> Result<()> {
        if self.server.allows(tool) {
            return Ok(());
        }
        let why = if self.server.tools.contains_key(tool) {
            "denies it"
        } else {
            "does not list it"
        };
        let tool = crate::text::excerpt(tool);
        Err(Error::refused(format_args!(
            "`{tool}` on `{name}` is not granted: your organisation's policy {why} (revision {})",
            self.revision
        ))
        .hint(format_args!(
            "`roster explain {name}` lists the granted tools; ask {} to allow this one",
            self.contact()
        )))
    }

    /// Whom to ask for more.
    pub fn contact(&self) -> &str {
        self.server.owner.as_deref().unwrap_or("your admin")
    }
}

#[cfg(test)]
impl Standing {
    /// A machine that synced `document` at `now`.
    pub fn example(document: &str, now: Millis) -> Self {
        use mcp_roster_policy::{Digest, Lease, Policy, SigningKey, Syntax, Trust};

        let key = SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap();
        let trust = Trust::new("registry", "device", key.public().clone());
        let policy = Policy::read(document.as_bytes(), Syntax::Yaml).unwrap();
        let (blob, position) = (
            policy.effective(),
            Position {
                epoch: 1,
                revision: 1,
                generation: 1,
            },
        );
        let valid = now / SECOND..now / SECOND + policy.settings.valid_for.seconds();
        let token = key
            .sign(&Lease::new(
                "registry",
                "device",
                position,
                Digest::of(&blob),
                valid,
            ))
            .unwrap();
        let policy = VerifiedPolicy::new(trust.verify(&token, None).unwrap(), blob).unwrap();
        let device = Device {
            url: "https://roster.example".into(),
            ca: None,
            trust,
            token: String::new(),
            user: None,
            groups: Vec::new(),
        };
        let journal = Journal {
            synced_at: Some(now),
            ..Journal::default()
        };
        Self {
            policy: Some(Arc::new(policy)),
            floor: Some(position),
            journal,
            ..Self::new(Ok(device))
        }
    }
}
