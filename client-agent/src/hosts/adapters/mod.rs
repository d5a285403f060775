//! One file for each host.

mod amazon;
mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod continue_dev;
mod copilot;
mod cursor;
mod gemini;
mod opencode;
mod vscode;
mod windsurf;
mod zed;

use super::{
    Capabilities, Folder, Host, Inherits, Place, Reference, Scope, Shape, Support, Switch,
};

/// Every host. A file that several of them read counts as the first one's.
pub static HOSTS: &[&Host] = &[
    &claude_code::HOST,
    &claude_desktop::HOST,
    &cursor::HOST,
    &vscode::HOST,
    &copilot::HOST,
    &codex::HOST,
    &gemini::HOST,
    &opencode::HOST,
    &windsurf::HOST,
    &cline::HOST,
    &continue_dev::HOST,
    &amazon::Q,
    &amazon::KIRO,
    &zed::HOST,
];
