//! Times as people type them, and the stretch between two. Days are UTC's.

use mcp_roster_policy::Span;

pub const DAY: u64 = 86_400;

/// 1 January 1970 was the first of these.
const WEEK: [&str; 7] = [
    "thursday",
    "friday",
    "saturday",
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
];

/// A stretch of time, with both its first and its last second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub since: u64,
    pub at: u64,
}

impl Window {
    /// The first second that the filter `since` names, and all that `at` does.
    pub fn asked(
        since: Option<&str>,
        at: Option<&str>,
        now: u64,
    ) -> Result<(Option<u64>, Option<Self>), String> {
        let named = |name: &str, text: Option<&str>| {
            let forms = "a date such as 2026-03-31, an RFC 3339 time, or how long ago, such as 7d";
            let named = text.map(|text| Self::named(text, now));
            let named = named.map(|time| time.ok_or_else(|| format!("`{name}` is {forms}")));
            named.transpose()
        };
        let (at, since) = (named("at", at)?, named("since", since)?.map(|it| it.since));
        if since.is_some_and(|since| since > at.map_or(u64::MAX, |it| it.at)) {
            return Err("`since` is later than `at`; swap them".to_owned());
        }
        Ok((since, at))
    }

    /// The whole day or the one second that `text` names.
    pub fn named(text: &str, now: u64) -> Option<Self> {
        let (word, today) = (text.to_lowercase(), now / DAY);
        let weekday = word.strip_prefix("last ").unwrap_or(&word);
        let day = match weekday {
            "today" => Some(today),
            "yesterday" => today.checked_sub(1),
            _ if text.len() == 10 && text.contains('-') => {
                Some(timestamp(&format!("{text}T00:00:00"))? / DAY)
            }
            _ => (today.saturating_sub(7)..today).find(|day| WEEK[(day % 7) as usize] == weekday),
        };
        if let Some(day) = day {
            let (since, at) = (day * DAY, day * DAY + DAY - 1);
            return Some(Self { since, at });
        }
        let ago = || {
            let span = word.trim_end_matches(" ago").parse::<Span>().ok()?;
            Some(now.saturating_sub(span.seconds()))
        };
        // A shorter number is a slip, such as a year, or days without their unit.
        let seconds = text.parse().ok().filter(|_| (9..=10).contains(&text.len()));
        let at = seconds
            .or((word == "now").then_some(now))
            .or_else(|| timestamp(&text.to_uppercase()))
            .or_else(ago)?;
        Some(Self { since: at, at })
    }

    /// Whether any of the time from `first` to `last` is in it.
    pub fn meets(self, first: u64, last: u64) -> bool {
        first <= self.at && last >= self.since
    }
}

/// RFC 3339, in which the seconds and the zone may be left out.
fn timestamp(text: &str) -> Option<u64> {
    // A `+` that was not escaped in a query arrives as a space.
    let zone = text.rfind(['+', '-', ' ']).filter(|&place| place > 10);
    let (local, zone) = text.split_at(zone.unwrap_or(text.len()));
    let local = local.trim_end_matches('Z');
    let local = format!("{local}{}", if local.len() == 16 { ":00" } else { "" });
    let time = humantime::parse_rfc3339_weak(&local).ok()?;
    let time = time.duration_since(std::time::UNIX_EPOCH).ok()?.as_secs();
    let Some(offset) = zone.get(1..) else {
        return Some(time);
    };
    let (hours, minutes) = offset.split_once(':')?;
    let [hours, minutes] = [hours, minutes].map(|part| part.parse::<u8>().ok().map(u64::from));
    let offset = hours? * 3_600 + minutes? * 60;
    match zone.starts_with('-') {
        true => Some(time + offset),
        false => time.checked_sub(offset),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::rfc3339;

    /// Friday 25 December 2026, at noon.
    const NOW: u64 = 1_798_200_000;

    #[test]
    fn a_day_is_whole_and_any_other_time_is_one_second() {
        let named = |text| Window::named(text, NOW).map(|it| (rfc3339(it.since), it.at - it.since));
        for text in ["2026-12-22", "tuesday", "Last Tuesday"] {
            assert_eq!(named(text), Some(("2026-12-22T00:00:00Z".into(), DAY - 1)));
        }
        assert_eq!(named("friday").unwrap().0, "2026-12-18T00:00:00Z");
        for text in [
            "2026-12-24T12:00:00Z",
            "2026-12-24t12:00:00.5z",
            "2026-12-24 12:00",
            "2026-12-24T14:30:00+02:30",
            "2026-12-24T14:00:00 02:00",
            "2026-12-24T07:00:00-05:00",
            "1798113600",
            "24h",
            "1d ago",
        ] {
            assert_eq!(
                named(text),
                Some(("2026-12-24T12:00:00Z".into(), 0)),
                "{text}"
            );
        }
        for text in ["30", "2026", "2026-13-01", "12/24/2026", "soon", "é-é-é-é"] {
            assert_eq!(named(text), None, "{text}");
        }
    }
}
