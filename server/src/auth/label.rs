//! Short texts that users choose, and that reviewers later read in terminals and logs.

use std::str::FromStr;

const LONGEST: usize = 256;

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
