//! Short texts that users choose, and that reviewers later read in terminals and logs.

use std::{collections::BTreeSet, str::FromStr};

use super::AuthError;

const LONGEST: usize = 256;
const MOST_GROUPS: usize = 100;

/// The name of a person, group or machine.
#[derive(Clone)]
pub struct Label(String);

impl Label {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Besides controls: line separators, and the marks that hide or reorder text.
        let deceives = |c: char| {
            c.is_control()
                || matches!(c, '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
        };
        let length = text.chars().count();
        if !(1..=LONGEST).contains(&length) || text.trim() != text || text.contains(deceives) {
            return Err(format!(
                "write 1 to {LONGEST} characters, with no control characters and no space at either end"
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

/// Refuses `field` unless each of `texts` is a label.
pub(super) fn check<'a>(
    field: &'static str,
    texts: impl IntoIterator<Item = &'a String>,
) -> Result<(), AuthError> {
    texts
        .into_iter()
        .try_for_each(|text| text.parse::<Label>().map(drop))
        .map_err(|rule| AuthError::Invalid { field, rule })
}

/// The groups that an admin gave, each once.
pub(super) fn check_groups(mut groups: Vec<String>) -> Result<Vec<String>, AuthError> {
    if groups.len() > MOST_GROUPS {
        let (field, rule) = ("groups", format!("give at most {MOST_GROUPS}"));
        return Err(AuthError::Invalid { field, rule });
    }
    check("groups", &groups)?;
    let mut seen = BTreeSet::new();
    groups.retain(|group| seen.insert(group.clone()));
    Ok(groups)
}
