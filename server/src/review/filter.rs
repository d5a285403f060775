//! What a question is narrowed to: as it was asked, and once it is checked.

use std::sync::Arc;

use mcp_roster_policy::{ProfileName, Span};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{DAY, Package, Query, Result, ReviewError, Window, budget::Breakdown, fleet::Fleets};

const DEFAULT_LIMIT: usize = 1_000;
const LONGEST_VALUE: usize = 512;
/// Seconds by which the clock of someone who asks about the present may be fast.
const CLOCK_SLACK: u64 = 120;

/// A question's parameters. An empty one counts as absent, which is how a form sends it.
// A misspelt filter would otherwise give the answer to another question.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Wish {
    /// Only the devices that this profile applies to.
    pub profile: Option<String>,
    /// Only the devices in this group.
    pub group: Option<String>,
    /// Only this person's devices.
    pub user: Option<String>,
    /// Only the device with this id or host name.
    pub device: Option<String>,
    /// Only this server.
    pub server: Option<String>,
    /// Only this tool. Without `server`, it may be `SERVER/TOOL`.
    pub tool: Option<String>,
    /// Only what holds this package at any depth: `NAME` or `NAME@VERSIONS`, after an optional
    /// `npm:`, `pypi:` or `oci:`.
    pub package: Option<String>,
    /// As things stood then: a date (its end, in UTC), an RFC 3339 time, or how long ago, such as `7d`.
    pub at: Option<String>,
    /// From when reports count, in the same forms.
    pub since: Option<String>,
    /// For `budget`, what a row stands for: `profile`, `server` (the default) or `tool`.
    pub by: Option<String>,
    /// For `budget`, the most tokens that a profile may load.
    pub max_tokens: Option<String>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// The most rows to answer. The default is 1000, and for CSV all.
    #[param(minimum = 1)]
    pub limit: Option<usize>,
    /// `json`, the default, or `csv`.
    pub format: Option<String>,
}

/// A filter that a query may heed. Every query heeds `at`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    Profile,
    Group,
    User,
    Device,
    Server,
    Tool,
    Package,
    Since,
    By,
    MaxTokens,
}

/// A checked question. Times are seconds since 1970.
#[derive(Clone, Default)]
pub struct Filter {
    pub profile: Option<ProfileName>,
    pub group: Option<String>,
    pub user: Option<String>,
    pub device: Option<String>,
    /// In lower case. Reports may name servers that no policy could.
    pub server: Option<String>,
    pub tool: Option<String>,
    pub package: Option<Package>,
    pub by: Breakdown,
    pub max_tokens: Option<u64>,
    /// The moment asked about, which is `now` unless the question is about the past.
    pub at: u64,
    pub since: Option<u64>,
    /// The start of the day, if `at` was given as a whole one.
    pub day: Option<u64>,
    /// Whether `at` was given as a time still to come.
    pub is_ahead: bool,
    /// When the first page was asked for.
    pub now: u64,
    /// Reports from before this are gone.
    pub kept_since: u64,
    pub offset: usize,
    pub limit: usize,
    pub(super) fleets: Arc<Fleets>,
}

impl Key {
    pub const ALL: &[Self] = &[
        Self::Profile,
        Self::Group,
        Self::User,
        Self::Device,
        Self::Server,
        Self::Tool,
        Self::Package,
        Self::Since,
        Self::By,
        Self::MaxTokens,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Profile => "profile",
            Self::Group => "group",
            Self::User => "user",
            Self::Device => "device",
            Self::Server => "server",
            Self::Tool => "tool",
            Self::Package => "package",
            Self::Since => "since",
            Self::By => "by",
            Self::MaxTokens => "max_tokens",
        }
    }
}

impl Wish {
    pub fn get(&self, key: Key) -> Option<&str> {
        given(match key {
            Key::Profile => &self.profile,
            Key::Group => &self.group,
            Key::User => &self.user,
            Key::Device => &self.device,
            Key::Server => &self.server,
            Key::Tool => &self.tool,
            Key::Package => &self.package,
            Key::Since => &self.since,
            Key::By => &self.by,
            Key::MaxTokens => &self.max_tokens,
        })
    }
}

impl Filter {
    /// The whole fleet, now.
    pub fn everything(now: u64) -> Self {
        Self {
            at: now,
            now,
            limit: usize::MAX,
            ..Self::default()
        }
    }

    pub(super) fn new(query: &Query, wish: Wish, now: u64, retention: Span) -> Result<Self> {
        Self::check(query, &wish, now, retention).map_err(ReviewError::Malformed)
    }

    /// The time that reports count from, which is `default` unless the question says.
    pub fn window(&self, default: u64) -> Window {
        Window {
            since: self.since.unwrap_or(default).max(self.kept_since),
            at: self.at,
        }
    }

    /// Whether it leaves some devices out.
    pub fn narrows_fleet(&self) -> bool {
        self.profile.is_some()
            || self.group.is_some()
            || self.user.is_some()
            || self.device.is_some()
    }

    pub fn admits_server(&self, name: &str) -> bool {
        (self.server.as_ref()).is_none_or(|wanted| wanted.eq_ignore_ascii_case(name))
    }

    pub fn admits_tool(&self, name: &str) -> bool {
        self.tool.as_ref().is_none_or(|wanted| wanted == name)
    }

    fn check(
        query: &Query,
        wish: &Wish,
        now: u64,
        retention: Span,
    ) -> std::result::Result<Self, String> {
        for &key in Key::ALL {
            let (Some(value), name) = (wish.get(key), key.name()) else {
                continue;
            };
            if !query.takes.contains(&key) {
                let taken = Vec::from_iter(query.takes.iter().map(|key| key.name())).join(", ");
                return Err(format!(
                    "`{}` has no filter `{name}`; it takes {taken} and at",
                    query.name
                ));
            }
            if value.len() > LONGEST_VALUE || value.contains('\0') {
                return Err(format!(
                    "`{name}` holds a NUL, or more than {LONGEST_VALUE} bytes"
                ));
            }
        }
        let (now, offset) = match given(&wish.cursor) {
            Some(cursor) => {
                place(cursor, now).ok_or("`cursor` is not a `next_cursor` of this list")?
            }
            None => (now, 0),
        };
        let (since, moment) = Window::asked(wish.get(Key::Since), given(&wish.at), now)?;
        let at = moment.map_or(now, |moment| moment.at.min(now));
        if wish.limit == Some(0) {
            return Err("`limit` is 1 or more".to_owned());
        }
        let text = |key| wish.get(key).map(str::to_owned);
        let profile = wish
            .get(Key::Profile)
            .map(|name| name.to_lowercase().parse());
        let (server, tool) = (wish.get(Key::Server), wish.get(Key::Tool));
        let (server, tool) = match tool.and_then(|tool| tool.split_once('/')) {
            Some((named, tool)) if server.is_none() => (Some(named), Some(tool)),
            _ => (server, tool),
        };
        Ok(Self {
            profile: (profile.transpose()).map_err(|fault| format!("`profile`: {fault}"))?,
            group: text(Key::Group),
            user: text(Key::User),
            device: text(Key::Device),
            server: server.map(str::to_ascii_lowercase),
            tool: tool.map(str::to_owned),
            package: wish.get(Key::Package).map(str::parse).transpose()?,
            by: wish
                .get(Key::By)
                .map(str::parse)
                .transpose()?
                .unwrap_or_default(),
            max_tokens: (wish.get(Key::MaxTokens).map(str::parse).transpose())
                .map_err(|_| "`max_tokens` is a whole number, such as 20000")?,
            at,
            since,
            day: moment
                .filter(|it| it.since < it.at)
                .map(|day| day.since.min(now / DAY * DAY)),
            is_ahead: moment.is_some_and(|it| it.since > now + CLOCK_SLACK),
            now,
            kept_since: now.saturating_sub(retention.seconds()),
            offset,
            limit: wish.limit.unwrap_or(DEFAULT_LIMIT),
            fleets: Arc::default(),
        })
    }
}

fn given(value: &Option<String>) -> Option<&str> {
    value
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

/// A cursor holds the first page's time, so that every page is about the same moment.
fn place(cursor: &str, now: u64) -> Option<(u64, usize)> {
    let (time, offset) = cursor.split_once('.')?;
    Some((time.parse::<u64>().ok()?.min(now), offset.parse().ok()?))
}
