//! The organisation's own prompts, which hosts show as slash commands.

use serde::{Deserialize, Serialize};

/// A prompt that the router serves to everyone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Command {
    /// What a host shows beside its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What the user must give, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    /// The text, with `{name}` for each argument. Any other braces are plain text.
    pub prompt: String,
}

impl Command {
    /// The prompt with `values` in the places of [`Command::arguments`]. A value is never expanded itself.
    pub fn fill(&self, values: &[String]) -> String {
        let mut pieces = self.prompt.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let placed = piece.split_once('}').and_then(|(name, rest)| {
                let place = self.arguments.iter().position(|known| known == name)?;
                Some([values.get(place)?.as_str(), rest])
            });
            text.extend(placed.unwrap_or(["{", piece]));
        }
        text
    }
}
