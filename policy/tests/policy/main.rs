//! The policy crate, through its public interface.

mod at_once;
mod blocks;
mod commands;
mod diff;
mod drafts;
mod exports;
mod guards;
mod lease;
mod lock_files;
mod locks;
mod open_formats;
mod plans;
mod precedence;
mod profiles;
mod reading;
mod refusals;
mod rewriting;
mod succession;
mod template;
mod trifecta;

use mcp_roster_policy::{Policy, Syntax};

const FILES: &str = r#"servers:
  files:
    npm: "@modelcontextprotocol/server-filesystem"
    version: 2026.8.31
    tools:
      read_text_file: read
"#;

fn yaml(text: &str) -> Policy {
    Policy::read(text.as_bytes(), Syntax::Yaml).unwrap_or_else(|problems| panic!("{problems}"))
}
