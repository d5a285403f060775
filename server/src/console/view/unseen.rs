//! Spells out the characters that could hide or reorder words. It is done to the finished page, so
//! that no page can forget it.

use std::fmt::Write;

use mcp_roster_policy::is_invisible;

/// `html` is maud's, in which `<` and `>` only ever bound a tag. Fields keep their values, since a
/// form must send back what it was given.
pub fn spell_out(html: &str) -> String {
    let mut shown = String::with_capacity(html.len());
    for piece in html.split_inclusive('<') {
        let (tag, text) = piece.split_at(piece.find('>').map_or(0, |end| end + 1));
        let takes_no_tags = tag.starts_with("title") || tag.starts_with("option");
        shown.push_str(tag);
        for c in text.chars() {
            let is_plain = matches!(c, ' '..='~' | '\n' | '\t') || !is_invisible(c);
            let spelt = c.escape_debug();
            let _ = if is_plain || tag.starts_with("textarea") {
                shown.write_char(c)
            } else if takes_no_tags {
                write!(shown, "{spelt}")
            } else {
                write!(shown, "<mark>{spelt}</mark>")
            };
        }
    }
    shown
}
