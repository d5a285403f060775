//! What an admin must see before a suspension ends: all that grants anything, and all that is
//! known to be missing.

use std::{collections::BTreeMap, fmt};

use mcp_roster_policy::{Profile, ProfileName};
use serde::Serialize;
use serde_json::json;

use crate::{
    clock,
    store::{Credential, LostWrite, MOST_LOST_WRITES, Store, Suspension, Write},
};

#[derive(Serialize)]
pub struct Review {
    suspended: bool,
    since: String,
    reason: String,
    revision: u64,
    #[serde(skip)]
    pub highest_epoch: u64,
    /// The highest revision that a device has shown a lease for, if it is above `revision`.
    revision_seen: Option<u64>,
    devices_ahead: usize,
    /// Devices whose generation the database has lost.
    regrouped_or_revoked: Vec<String>,
    lost: Vec<LostWrite>,
    servers: Vec<Entry>,
    /// None if everyone gets every server.
    profiles: Option<BTreeMap<ProfileName, Profile>>,
    exceptions: Vec<String>,
    blocks: Vec<String>,
    pub credentials: Vec<Credential>,
    webhooks: Vec<String>,
    devices: u64,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    runs: String,
    tools: Vec<String>,
}

impl Review {
    /// `write` keeps the database still meanwhile.
    pub async fn gather(
        store: &Store,
        write: &mut Write,
        suspension: Suspension,
    ) -> anyhow::Result<Self> {
        let (head, ahead) = (store.head().await?, write.devices_ahead().await?);
        let (policy, overrides) = store.content_at(head.revision).await?;
        let now = clock::now();
        let exceptions = overrides
            .exceptions
            .values()
            .filter(|it| it.expires_at > now);
        let servers = policy.servers.iter().map(|(name, server)| Entry {
            name: name.to_string(),
            runs: server.launch.to_string(),
            tools: (server
                .tools
                .keys()
                .filter(|tool| server.allows(tool))
                .cloned())
            .collect(),
        });
        let epochs = ahead.iter().map(|device| device.shown.epoch);
        let revisions = ahead.iter().map(|device| device.shown.revision);
        let changed = ahead
            .iter()
            .filter(|it| it.shown.generation > it.generation);
        let webhooks = store.webhooks().await?.into_iter();
        let webhooks = webhooks.map(|it| format!("{}  {}, by {}", it.id, it.origin, it.created_by));
        Ok(Self {
            suspended: true,
            since: clock::rfc3339(suspension.since_ms / 1000),
            reason: suspension.reason,
            revision: head.revision,
            highest_epoch: epochs.fold(head.epoch.max(suspension.replaced_epoch), u64::max),
            revision_seen: revisions.max().filter(|seen| *seen > head.revision),
            devices_ahead: ahead.len(),
            regrouped_or_revoked: changed.map(|device| device.id.clone()).collect(),
            lost: suspension.lost,
            servers: servers.collect(),
            profiles: policy.profiles,
            exceptions: exceptions.map(ToString::to_string).collect(),
            blocks: overrides.blocks.values().map(ToString::to_string).collect(),
            credentials: write.credentials(now).await?,
            webhooks: webhooks.collect(),
            devices: write.device_count().await?,
        })
    }

    fn clues(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(seen) = self.revision_seen {
            writeln!(
                f,
                "Machines have had revision {seen}, and the database is at {}.",
                self.revision
            )?;
        }
        if !self.regrouped_or_revoked.is_empty() {
            let title = "Devices whose regrouping or revocation is lost, and which will be revoked";
            section(f, title, self.regrouped_or_revoked.iter().cloned())?;
        }
        if self.lost.is_empty() {
            return writeln!(
                f,
                "There is no record here of later writes. Compare what follows with your policy file and your log collector."
            );
        }
        let more =
            (self.lost.len() == MOST_LOST_WRITES).then(|| "(earlier ones are left out)".to_owned());
        let writes = self.lost.iter().map(|write| {
            format!(
                "{}  {} {}, by {}",
                write.at, write.action, write.target, write.actor
            )
        });
        section(
            f,
            "Writes that came after the backup; only blocks, revocations, regroupings and keys were kept",
            more.into_iter().chain(writes),
        )
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "The registry has been suspended since {}: {}.",
            self.since, self.reason
        )?;
        self.clues(f)?;
        let servers = (self.servers.iter()).map(|server| {
            format!(
                "{}  {}  ({})",
                server.name,
                server.runs,
                server.tools.join(", ")
            )
        });
        section(
            f,
            &format!("Servers that revision {} allows", self.revision),
            servers,
        )?;
        if let Some(profiles) = &self.profiles {
            let line = |(name, profile)| format!("{name}  {}", json!(profile));
            section(f, "Profiles", profiles.iter().map(line))?;
        }
        section(f, "Exceptions", self.exceptions.iter().cloned())?;
        section(f, "Blocks", self.blocks.iter().cloned())?;
        let credentials = self.credentials.iter().map(|it| {
            let expiry = it.expires_at.as_deref().unwrap_or("never");
            format!("{}  {} of {}, expires {expiry}", it.id, it.kind, it.person)
        });
        section(f, "Tokens and invites that work", credentials)?;
        section(f, "Webhooks", self.webhooks.iter().cloned())?;
        write!(
            f,
            "\nDevices that would get a lease: {}. Any that enrolled after the backup must enrol again.\n\n\
             Before leases resume, revoke tokens and devices and add blocks with `roster admin` as usual.\n\
             To remove a server or change the policy, run `roster-server recover --allow-edits` and publish.",
            self.devices
        )
    }
}

fn section(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    lines: impl Iterator<Item = String>,
) -> fmt::Result {
    writeln!(f, "\n{title}:")?;
    let mut lines = lines.peekable();
    if lines.peek().is_none() {
        writeln!(f, "  none")?;
    }
    // Names are their users' text, which must not drive the terminal.
    lines.try_for_each(|line| writeln!(f, "  {}", line.replace(char::is_control, "\u{fffd}")))
}
