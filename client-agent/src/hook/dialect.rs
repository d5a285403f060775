//! The hosts that have hooks, and what each can be told.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    ClaudeCode,
    Cursor,
    VsCode,
    Copilot,
    Codex,
    Gemini,
    OpenCode,
    Windsurf,
    /// Windsurf's successor. It is the same host to a policy, and speaks as Claude Code does.
    Devin,
    Cline,
    AmazonQ,
    Kiro,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    SessionStart,
    PreTool,
    PostTool,
}

impl Dialect {
    pub const ALL: [Self; 12] = [
        Self::ClaudeCode,
        Self::Cursor,
        Self::VsCode,
        Self::Copilot,
        Self::Codex,
        Self::Gemini,
        Self::OpenCode,
        Self::Windsurf,
        Self::Devin,
        Self::Cline,
        Self::AmazonQ,
        Self::Kiro,
    ];

    pub fn named(word: &str) -> Option<Self> {
        let is_named = |dialect: &Self| dialect.word().eq_ignore_ascii_case(word);
        Self::ALL.into_iter().find(is_named)
    }

    /// Its word on the command line.
    pub fn word(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Copilot => "copilot",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Windsurf => "windsurf",
            Self::Devin => "devin",
            Self::Cline => "cline",
            Self::AmazonQ => "amazon-q",
            Self::Kiro => "kiro",
        }
    }

    /// The host's name in a guard's `hosts`.
    pub fn host(self) -> &'static str {
        match self {
            Self::Devin => Self::Windsurf.word(),
            _ => self.word(),
        }
    }

    /// Who sent `payload` to a hook that was installed for this host. Several hosts run the hooks in
    /// Claude Code's files, and VS Code runs Copilot's, each with its own payloads and answers.
    pub fn sender(self, payload: &Value, has_variable: impl Fn(&str) -> bool) -> Self {
        let has = |key| payload.get(key).is_some();
        let is_like_vs_code = has("tool_use_id") || has("transcript_path") || has("hookEventName");
        match self {
            Self::ClaudeCode if has("cursor_version") => Self::Cursor,
            Self::ClaudeCode | Self::VsCode if has("toolName") => Self::Copilot,
            Self::ClaudeCode | Self::Copilot if has("timestamp") && is_like_vs_code => Self::VsCode,
            Self::ClaudeCode if has("timestamp") => Self::Copilot,
            Self::ClaudeCode if !has("transcript_path") && has_variable("DEVIN_PROJECT_DIR") => {
                Self::Devin
            }
            Self::Windsurf if has("hook_event_name") => Self::Devin,
            _ => self,
        }
    }

    /// Whether it can put a question to the user. Codex runs the tool instead, and Gemini CLI hangs
    /// when nobody is there.
    pub fn can_ask(self) -> bool {
        matches!(
            self,
            Self::ClaudeCode | Self::Cursor | Self::VsCode | Self::Copilot
        )
    }

    /// When it takes words for the model about a call that goes ahead.
    pub fn takes_notes_at(self) -> Event {
        match self {
            Self::ClaudeCode | Self::VsCode | Self::Codex | Self::Cline => Event::PreTool,
            _ => Event::PostTool,
        }
    }
}

impl Event {
    pub const ALL: [Self; 3] = [Self::SessionStart, Self::PreTool, Self::PostTool];

    pub fn named(word: &str) -> Option<Self> {
        let is_named = |event: &Self| event.word().eq_ignore_ascii_case(word);
        Self::ALL.into_iter().find(is_named)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::SessionStart => "session-start",
            Self::PreTool => "pre-tool",
            Self::PostTool => "post-tool",
        }
    }
}
