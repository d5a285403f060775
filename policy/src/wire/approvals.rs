//! The bodies of plans, proposals, and requests for exceptions.

use std::{fmt, time::UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::Impact;
use crate::{
    ServerName, Span, Tools,
    read::{has_credential, is_tool_name},
    transition::visible,
};

const LONGEST_TEXT: usize = 500;
const KINDS: [&str; 5] = ["npm", "pypi", "oci", "remote", "local"];

/// What publishing a policy would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Plan {
    /// The revision that it was compared with.
    pub revision: u64,
    /// The change in words. It is empty if nothing would change.
    pub steps: Vec<Step>,
    /// How many other people would have to approve it. With 0 it applies at once.
    pub approvals_needed: u32,
    /// The edits made outside the file that it would undo.
    pub reverts: Vec<Revert>,
    /// Its blast radius, unless nothing would change.
    pub impact: Option<Impact>,
}

/// One edit, made outside the policy file, that the file would undo.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Revert {
    /// The key at the top of the document, such as `servers`.
    pub section: String,
    /// The member of that section, if it is a map.
    pub name: Option<String>,
    /// The edit in words.
    pub edit: String,
}

/// One part of a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Step {
    /// What it happens to, such as `server files`.
    pub subject: String,
    /// What happens, on one line, with invisible characters spelt out.
    pub change: String,
    /// Why it needs a security review, if it does.
    pub review: Option<String>,
    /// Whether it would apply at once if it came alone.
    pub narrows: bool,
}

/// A change that waits for other people's approval, or once did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Proposal {
    /// Its number.
    pub id: u64,
    /// Where it stands.
    pub status: ProposalStatus,
    /// What it does, in brief.
    pub summary: String,
    /// The SHA-256 of its content, which never changes. An approval names it.
    pub digest: String,
    /// The person who proposed it.
    pub author: String,
    /// Where they say that it comes from.
    #[serde(flatten)]
    pub provenance: Provenance,
    /// When they did, in RFC 3339 form.
    pub created_at: String,
    /// The revision that it was compared with.
    pub base_revision: u64,
    /// How many other people must approve it.
    pub approvals_needed: u32,
    /// Those who have.
    pub approved_by: Vec<String>,
    /// Who declined or withdrew it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_by: Option<String>,
    /// Why it was declined, or is outdated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The revision that it made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The whole change in words. Only a read of this one proposal has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// Its blast radius as things stand now, which the digest does not cover. Only a read of this one
    /// proposal has it, while it is pending and would change the policy or a device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<Impact>,
}

/// Where a proposal stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProposalStatus {
    /// It waits for approval.
    #[default]
    Pending,
    /// It is an invite that has its approvals, and that its author has yet to ask for again.
    Approved,
    /// It was carried out.
    Applied,
    /// An approver refused it.
    Declined,
    /// Its author took it back.
    Withdrawn,
    /// Something that it changes or rests on has changed since.
    Outdated,
}

/// What a publisher says of a policy file's origin. The registry records it and decides nothing by it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Provenance {
    /// Who wrote the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit_author: Option<String>,
    /// The commit that holds the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// What a developer asks for. Give either `server` or `entry`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AccessRequest {
    /// A server's name in the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub server: Option<ServerName>,
    /// One of its tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// A server that is not in the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<RequestedEntry>,
    /// Why they need it. It may be left out with `entry`.
    pub reason: String,
}

/// What an entry in a host's settings launches, and no more of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RequestedEntry {
    /// Its key there.
    pub name: String,
    /// `npm`, `pypi`, `oci`, `remote` or `local`.
    pub kind: String,
    /// The package, the image or the address. A local program has none.
    pub identifier: Option<String>,
    /// The version, if it is exact.
    pub version: Option<String>,
}

/// A request for an exception with its answer, or an exception that nobody asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ExceptionRecord {
    /// Its number.
    pub id: u64,
    /// Where it stands.
    pub status: ExceptionStatus,
    /// The user that it is for, on all of their devices.
    pub user: Option<String>,
    /// The device that asked or, without `user`, the one that it is for.
    pub device: Option<String>,
    /// The server's name in the policy.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub server: Option<ServerName>,
    /// `read`, `all` or a list of tools: what was asked for and, once it is granted, what was given.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<serde_json::Value>))]
    pub tools: Option<Tools>,
    /// What was asked for, if that was no server of the policy.
    pub entry: Option<RequestedEntry>,
    /// Why it is needed.
    pub reason: String,
    /// When it was asked for, in RFC 3339 form.
    pub created_at: String,
    /// The person who answered.
    pub decided_by: Option<String>,
    /// Why they declined it.
    pub answer: Option<String>,
    /// When the exception lapses, in RFC 3339 form.
    pub until: Option<String>,
    /// The proposal that grants it, if it needed one.
    pub proposal: Option<u64>,
}

/// Where a request for an exception stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExceptionStatus {
    /// It waits for an answer.
    #[default]
    Pending,
    /// An approver has granted it, and others must approve that.
    Proposed,
    /// It is in force.
    Granted,
    /// It was refused.
    Declined,
    /// It was taken away before its time.
    Revoked,
    /// Its time is up.
    Lapsed,
}

impl Step {
    /// A step that does not only narrow.
    pub fn new(subject: &str, change: &str, review: Option<&str>) -> Self {
        Self {
            subject: visible(subject),
            change: visible(change),
            review: review.map(visible),
            narrows: false,
        }
    }
}

impl AccessRequest {
    /// Says what is wrong with it, if anything. Both ends ask, so that a secret is never sent.
    pub fn check(&self) -> Result<(), String> {
        match (&self.server, &self.tool, &self.entry) {
            (Some(_), tool, None) if tool.as_deref().is_none_or(is_tool_name) => {}
            (Some(_), _, None) => {
                return Err(
                    "`tool` is not one tool's name; leave it out to ask for the whole server"
                        .to_owned(),
                );
            }
            (None, None, Some(entry)) if self.reason.is_empty() => return entry.check(),
            (None, None, Some(entry)) => entry.check()?,
            _ => return Err("give `server`, with or without `tool`, or else `entry`".to_owned()),
        }
        check_reason(&self.reason)
    }
}

impl RequestedEntry {
    fn check(&self) -> Result<(), String> {
        if !KINDS.contains(&self.kind.as_str()) {
            return Err(format!("`kind` is one of {}", KINDS.join(", ")));
        }
        let mut texts = self
            .identifier
            .iter()
            .chain(&self.version)
            .chain([&self.name]);
        texts.try_for_each(|text| check_text("the entry's name, identifier or version", text))
    }
}

impl Provenance {
    /// Checks both. Blank ones count as absent, since a pipeline's unset variable gives those.
    pub fn new(commit_author: Option<&str>, commit: Option<&str>) -> Result<Self, String> {
        let checked = |what, text: Option<&str>| {
            let text = text.map(str::trim).filter(|text| !text.is_empty());
            text.map(|text| check_text(what, text).map(|()| text.to_owned()))
                .transpose()
        };
        Ok(Self {
            commit_author: checked("the author", commit_author)?,
            commit: checked("the commit", commit)?,
        })
    }
}

impl fmt::Display for ProposalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for ExceptionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The first second in which an exception that is given `until` no longer holds. That is a date,
/// whose end in UTC is meant; a time in UTC; or a length of time from `now`.
pub fn lapse_of(until: &str, now: u64) -> Result<u64, String> {
    const DAY: u64 = 86_400;
    let time = |text: String| {
        let time = humantime::parse_rfc3339(&text.to_uppercase()).ok()?;
        Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())
    };
    let until = until.trim();
    let lapse = time(until.replace("+00:00", "Z"))
        .or_else(|| Some(time(format!("{until}T00:00:00Z"))? + DAY))
        .or_else(|| Some(now + until.parse::<Span>().ok()?.seconds()));
    match lapse {
        None => Err(
            "write a date such as `2030-01-31`, a time in UTC such as `2030-01-31T17:00:00Z`, \
                     or a length of time such as `90m` or `7d`"
                .to_owned(),
        ),
        Some(lapse) if lapse <= now => Err("that has passed; give a later one".to_owned()),
        Some(lapse) if lapse > now + 3_650 * DAY => Err("give one within ten years".to_owned()),
        Some(lapse) => Ok(lapse),
    }
}

/// Says what is wrong with a reason that one person gives another, if anything.
pub fn check_reason(reason: &str) -> Result<(), String> {
    check_text("the reason", reason)
}

fn check_text(what: &str, text: &str) -> Result<(), String> {
    let deceives =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.trim().is_empty() || text.chars().count() > LONGEST_TEXT || text.contains(deceives) {
        Err(format!(
            "write {what} as one line of 1 to {LONGEST_TEXT} characters"
        ))
    } else if has_credential(text) {
        Err(format!(
            "{what} holds what looks like a credential; take that out"
        ))
    } else {
        Ok(())
    }
}
