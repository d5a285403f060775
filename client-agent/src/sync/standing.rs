//! What this machine knows of its policy, and what follows from it for one server.

use std::sync::Arc;

use mcp_roster_policy::{
    Denial, Entitlement, Explanation, Hit, Launch, Position, ServerName, VerifiedPolicy,
};

use super::{
    Device, Grant, grant,
    journal::{Journal, SUSPENDED},
};
use crate::{
    clock::{Millis, SECOND, date},
    error::{Error, Result},
    home::Home,
    launch::screen,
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
    /// Where the installs are, in which a block may find what no lock shows.
    pub home: Option<Home>,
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
            home: None,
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
        let refusal = |denial| grant::refusal(name, &denial, revision);
        let entitlement = self.entitlement(policy, name).map_err(refusal)?;
        let as_of = policy.no_earlier_than_issue(now / SECOND);
        let server = entitlement.at(as_of).map_err(|denial| match denial {
            // The policy sends no entry that it knows to be blocked, so this is the install.
            Denial::Blocked(_) if policy.server_at(name, as_of).is_ok() => refusal(denial).hint(
                "`roster sync --install` resolves its dependencies afresh; if that finds the same, ask your admin",
            ),
            denial => refusal(denial),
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
            entitlement: Arc::new(entitlement),
            as_of,
            blocks: policy.blocks().clone(),
        })
    }

    /// The grounds of [`Standing::grant`]. None if no rule is the cause of a refusal.
    pub fn explain(
        &self,
        name: &ServerName,
        tool: Option<&str>,
        now: Millis,
    ) -> Option<Explanation> {
        let policy = self.current(now).ok()?;
        let entitlement = self.entitlement(policy, name).ok()?;
        Some(policy.explain(name, entitlement, tool, now / SECOND))
    }

    /// The block that stops what this machine installed for `launch`.
    pub fn block_in_install(&self, launch: &Launch) -> Option<Hit> {
        screen::hit(self.home.as_ref()?, self.policy.as_ref()?.blocks(), launch)
    }

    /// What is amiss without stopping anything yet.
    pub fn warnings(&self, now: Millis) -> Vec<String> {
        let concerns = self.concerns(now).into_iter();
        concerns.map(|(_, concern)| concern.message).collect()
    }

    /// The same, each with its subject, `lease` or `clock`, and its fix.
    pub fn concerns(&self, now: Millis) -> Vec<(&'static str, Error)> {
        let reconnect = format!("{}; `roster sync` tries again now", self.remedy());
        let mut concerns = Vec::new();
        let mut note = |subject, message: String, fix: &str| {
            concerns.push((subject, Error::failure(message).hint(fix)))
        };
        if let Some(fault) = &self.cache_fault {
            note(
                "lease",
                format!("the cached policy was refused: {fault}"),
                "run `roster sync`",
            );
        }
        if let Some(fault) = &self.disk_fault {
            let message = format!("the policy is applied but not saved: {fault}");
            note(
                "lease",
                message,
                "free some space or mend the folder's permissions",
            );
        }
        let (Ok(device), Ok(policy)) = (&self.device, self.current(now)) else {
            return concerns;
        };
        let lease = policy.lease().claims();
        let (issued_at, expires_at) = (lease.issued_at * SECOND, lease.expires_at * SECOND);
        if policy.is_revoked() {
            note("lease", Denial::Revoked.to_string(), "ask your admin");
        }
        if let Some(trouble) = self.trouble(device) {
            let message = format!(
                "{trouble}; the cached policy holds until {}",
                date(expires_at)
            );
            note("lease", message, &reconnect);
        }
        if expires_at - now < expires_at.saturating_sub(issued_at) / 4 {
            let message = format!(
                "the lease has not been renewed since {}; servers will stop at {}",
                date(issued_at),
                date(expires_at)
            );
            note("lease", message, &reconnect);
        }
        if self.journal.skew.unsigned_abs() > NOTABLE_SKEW {
            let message = format!(
                "this machine's clock is {} the registry's; set it right",
                self.skew_in_words()
            );
            note("clock", message, "turn on the system's automatic time");
        }
        concerns
    }

    fn entitlement(
        &self,
        policy: &VerifiedPolicy,
        name: &ServerName,
    ) -> Result<Entitlement<'static>, Denial> {
        let mut entitlement = policy.entitlement(name)?;
        entitlement.screen(|launch| self.block_in_install(launch));
        Ok(entitlement)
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
        let remedy = self.remedy();
        Error::failure(format_args!("{lack}, and {trouble}"))
            .hint(format_args!("{remedy}; servers start by themselves once a sync succeeds, and `roster sync` tries one now"))
    }

    fn remedy(&self) -> &'static str {
        match &self.journal.failure {
            Some(failure) if failure.suspended => "tell your admin",
            Some(failure) if failure.rejected => "do as the registry says, or tell your admin",
            _ => "check the network or VPN",
        }
    }

    fn trouble(&self, device: &Device) -> Option<String> {
        let failure = self.journal.failure.as_ref()?;
        let (url, since, cause) = (&device.url, date(failure.since), &failure.cause);
        Some(if failure.refused {
            format!("answers from the registry at {url} have been refused since {since}: {cause}")
        } else if failure.rejected {
            format!("the registry at {url} has given this machine no lease since {since}: {cause}")
        } else if failure.suspended {
            format!("the registry at {url} has suspended leases since {since}: {SUSPENDED}")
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

#[cfg(test)]
impl Standing {
    /// A machine that synced `document` at `now`.
    pub fn example(document: &str, now: Millis) -> Self {
        Self::example_with(document, &Default::default(), now)
    }

    /// The same, with blocks and exceptions. The device's id is `device`.
    pub fn example_with(
        document: &str,
        overrides: &mcp_roster_policy::Overrides,
        now: Millis,
    ) -> Self {
        use mcp_roster_policy::{
            Digest, Directory, Lease, Policy, SigningKey, Subject, Syntax, Trust,
        };

        let key = SigningKey::from_pkcs8(&SigningKey::generate().unwrap()).unwrap();
        let trust = Trust::new("registry", "device", key.public().clone());
        let policy = Policy::read(document.as_bytes(), Syntax::Yaml).unwrap();
        let (directory, mut subject) = (
            Directory::new(&policy, overrides, |_| None),
            Subject::default(),
        );
        subject.device = Some("device".to_owned());
        let (blob, position) = (
            policy.effective_for(&directory, &directory.audience(&subject, now / SECOND)),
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
            expires_at: None,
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
