//! Whether a version is in a block's range. `None` means that one of the two cannot be read.
//!
//! Installers leave prereleases out of ranges, to keep people from getting one by accident. A block
//! must catch them, so versions are compared by their order alone.

use std::cmp::Ordering;

use pep440_rs::{Operator, VersionSpecifier};
use semver::{Comparator, Op, Version};

use super::Blocked;
use crate::{
    Digest,
    read::{is_plain_name, shown},
};

const OPERATORS: [char; 6] = ['<', '>', '=', '!', '~', '^'];

pub fn check(target: &Blocked, range: &str) -> Result<(), String> {
    let (outcome, example) = match target {
        Blocked::Npm(_) => (npm(range, "0.0.0"), "`1.2.3` or `>=1.2.0 <1.4.1`"),
        Blocked::Pypi(_) => (pypi(range, "0"), "`1.2.3` or `>=1.2,<1.4.1`"),
        Blocked::Oci(_) => (oci(range, "0.0.0"), "a tag, a `sha256:` digest or `<1.4.1`"),
        Blocked::Url(_) => return Err("an address has no `versions`; remove it".to_owned()),
    };
    outcome.map(drop).ok_or_else(|| {
        format!(
            "`{}` is not a version or a range; write {example}, or leave `versions` out to block all",
            shown(range)
        )
    })
}

pub fn npm(range: &str, version: &str) -> Option<bool> {
    let version = Version::parse(version.trim_start_matches('v')).ok()?;
    evaluate(range, |operator, bound| {
        let operator = if ["", "=="].contains(&operator) {
            "="
        } else {
            operator
        };
        let bound = bound.trim_start_matches('v');
        holds(&format!("{operator}{bound}").parse().ok()?, &version)
    })
}

pub fn pypi(range: &str, version: &str) -> Option<bool> {
    let version: pep440_rs::Version = version.parse().ok()?;
    evaluate(range, |operator, bound| {
        let operator = if ["", "="].contains(&operator) {
            "=="
        } else {
            operator
        };
        let specifier: VersionSpecifier = format!("{operator}{bound}").parse().ok()?;
        Some(match specifier.operator() {
            Operator::LessThan => version < *specifier.version(),
            Operator::GreaterThan => version > *specifier.version(),
            _ => specifier.contains(&version),
        })
    })
}

/// A range holds tags that are numbered as npm's versions are, and no digest.
pub fn oci(range: &str, version: &str) -> Option<bool> {
    let is_digest = |text: &str| {
        let digest = text.strip_prefix("sha256:");
        digest.is_some_and(|digest| digest.parse::<Digest>().is_ok())
    };
    let parts = range.split("||").map(str::trim).map(|part| {
        if is_digest(part) || is_plain_name(part) {
            Some(part.eq_ignore_ascii_case(version))
        } else if is_digest(version) {
            Some(false)
        } else {
            npm(part, version)
        }
    });
    Some(parts.collect::<Option<Vec<_>>>()?.contains(&true))
}

/// Alternatives are parted by `||`, and the bounds of one by spaces or commas. `test` gets each
/// bound's operator and version.
fn evaluate(range: &str, test: impl Fn(&str, &str) -> Option<bool>) -> Option<bool> {
    let mut any = false;
    for alternative in range.split("||") {
        let bounds = bounds(alternative)?;
        let outcomes = bounds.iter().map(|(operator, bound)| test(operator, bound));
        let outcomes = outcomes.collect::<Option<Vec<_>>>()?;
        // No version is both `1.0.1` and `1.0.2`, so such a list can only mean either.
        let is_exact = |(operator, _): &(&str, &str)| operator.chars().all(|c| c == '=');
        any |= match bounds.iter().filter(|bound| is_exact(bound)).count() {
            exact if exact == bounds.len() => outcomes.contains(&true),
            0 => !outcomes.contains(&false),
            _ => return None,
        };
    }
    Some(any)
}

fn bounds(alternative: &str) -> Option<Vec<(&str, &str)>> {
    if let Some((from, to)) = alternative.split_once(" - ") {
        return Some(vec![(">=", from.trim()), ("<=", to.trim())]);
    }
    let mut words = alternative.split([' ', ',']).filter(|w| !w.is_empty());
    let mut bounds = Vec::new();
    while let Some(word) = words.next() {
        bounds.push(match word.find(|c| !OPERATORS.contains(&c)) {
            Some(start) => word.split_at(start),
            None => (word, words.next()?),
        });
    }
    (!bounds.is_empty()).then_some(bounds)
}

fn holds(bound: &Comparator, version: &Version) -> Option<bool> {
    let major = version.major.cmp(&bound.major);
    let minor = major.then(
        bound
            .minor
            .map_or(Ordering::Equal, |n| version.minor.cmp(&n)),
    );
    let patch = minor.then(
        bound
            .patch
            .map_or(Ordering::Equal, |n| version.patch.cmp(&n)),
    );
    let order = match bound.patch {
        Some(_) => patch.then(version.pre.cmp(&bound.pre)),
        None => patch,
    };
    Some(match (bound.op, bound.major, bound.minor) {
        (Op::Exact | Op::Wildcard, ..) => order.is_eq(),
        (Op::Greater, ..) => order.is_gt(),
        (Op::GreaterEq, ..) => order.is_ge(),
        (Op::Less, ..) => order.is_lt(),
        (Op::LessEq, ..) => order.is_le(),
        (Op::Caret, 0, Some(0)) => order.is_ge() && patch.is_eq(),
        (Op::Tilde, ..) | (Op::Caret, 0, _) => order.is_ge() && minor.is_eq(),
        (Op::Caret, ..) => order.is_ge() && major.is_eq(),
        _ => return None,
    })
}
