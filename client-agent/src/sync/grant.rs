//! A policy's word that one server may run, and the words in which the rest is refused.

use std::{fmt, sync::Arc};

use mcp_roster_policy::{Blocks, Denial, Entitlement, Mode, Rule, Server, ServerName, Settings};

use crate::{
    clock::{Millis, SECOND},
    error::{Error, Result},
    text::excerpt,
};

/// A verified policy's word that a server may run, for as long as its lease holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub name: ServerName,
    /// The entry, in which every tool that is not granted is denied.
    pub server: Arc<Server>,
    pub settings: Settings,
    pub revision: u64,
    pub issued_at: Millis,
    pub expires_at: Millis,
    /// The refusal once the lease has expired.
    pub lapse: Error,
    /// The rules from which `server` follows.
    pub entitlement: Arc<Entitlement<'static>>,
    /// The time for which it does, in whole seconds since 1970.
    pub as_of: u64,
    /// Every block in force. None stops this pin, but one may stop the pin before it.
    pub blocks: Arc<Blocks>,
}

impl Grant {
    /// Whether the host gets to see and call `tool`. In audit mode that is every tool.
    pub fn exposes(&self, tool: &str) -> bool {
        self.settings.mode == Mode::Audit || self.server.allows(tool)
    }

    /// Refuses a tool that is not granted.
    pub fn permit_tool(&self, name: &ServerName, tool: &str) -> Result<()> {
        if self.server.allows(tool) {
            return Ok(());
        }
        let ruling = self.entitlement.explain(Some(tool), self.as_of);
        let error = Error::refused(format_args!(
            "`{}` on `{name}` is not granted: {ruling} (revision {})",
            excerpt(tool),
            self.revision
        ));
        // The name comes from a model, and the hint is pasted into a shell.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
        let hint = match (1..=128).contains(&tool.len()) && tool.chars().all(is_plain) {
            true => request(format_args!("{name}/{tool}")),
            false => request(format_args!("{name}/TOOL")),
        };
        let error = match ruling.decided_by {
            Rule::EntryDenies | Rule::EntryOmits => error.hint(format_args!(
                "ask {} to allow it in the policy, or {hint}; `roster explain {name}` lists the granted tools",
                self.contact()
            )),
            _ => error.hint(hint),
        };
        if self.server.tools.contains_key(tool) {
            return Err(error);
        }
        let tools = self.server.tools.keys().map(|name| name.as_str());
        Err(error.or_meant(tool, tools.filter(|name| self.server.allows(name))))
    }

    /// Whom to ask for more.
    pub fn contact(&self) -> &str {
        self.server.owner.as_deref().unwrap_or("your admin")
    }

    /// When the lease or an exception next runs out.
    pub fn holds_until(&self) -> Millis {
        let lapse = self.entitlement.next_lapse(self.as_of);
        lapse.map_or(self.expires_at, |at| {
            at.saturating_mul(SECOND).min(self.expires_at)
        })
    }

    /// What is left of it at a later time, with no new policy.
    pub fn at(&self, now: Millis) -> Result<Self> {
        if now >= self.expires_at {
            return Err(self.lapse.clone());
        }
        let as_of = self.as_of.max(now / SECOND);
        let server = self.entitlement.at(as_of);
        let server = server.map_err(|denial| refusal(&self.name, &denial, self.revision))?;
        Ok(Self {
            server: Arc::new(server),
            as_of,
            ..self.clone()
        })
    }
}

/// Why `name` is not granted, and what to do about it.
pub fn refusal(name: &ServerName, denial: &Denial, revision: u64) -> Error {
    let error = Error::refused(format_args!(
        "`{name}` is not granted: {denial} (revision {revision})"
    ));
    match denial {
        Denial::NotListed | Denial::Denied(_) => error.hint(request(name)),
        Denial::Blocked(_) => {
            error.hint("no exception lifts a block; ask your admin for a version without it")
        }
        Denial::Unlocked => {
            error.hint("ask your admin to run `roster policy lock` and apply the policy again")
        }
        Denial::Unsupported(_) => error.hint("upgrade roster"),
        _ => error.hint("ask your admin"),
    }
}

fn request(target: impl fmt::Display) -> String {
    format!("ask for it with `roster request {target} --reason \"...\"`")
}
