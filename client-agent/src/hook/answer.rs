//! An outcome, in the form that each host understands.

use serde_json::{Value, json};

use super::{
    decide::Outcome,
    dialect::{Dialect, Event},
};

/// The status that blocks a call, in every host that goes by status.
pub const BLOCK: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    pub status: u8,
}

/// With no objection it says nothing, since "allow" would skip the host's own prompt.
pub fn answer(dialect: Dialect, event: Event, outcome: &Outcome) -> Answer {
    let reports = outcome.reports.iter().map(|line| format!("Roster: {line}"));
    let mut answer = Answer {
        stderr: Vec::from_iter(reports).join("\n"),
        ..Answer::default()
    };
    let warning = joined(&outcome.warnings);
    let for_model = joined(&[&outcome.failures[..], &outcome.notes].concat());
    let (denial, question) = (outcome.denial.as_ref(), outcome.question.as_ref());
    let permission = denial.map(|_| "deny").or(question.map(|_| "ask"));
    let reason = denial.or(question);
    let body = match dialect {
        Dialect::Windsurf | Dialect::AmazonQ | Dialect::Kiro | Dialect::Devin
            if denial.is_some() || !outcome.failures.is_empty() =>
        {
            return Answer::on_stderr(denial.cloned().or(for_model), BLOCK);
        }
        // After a call this status blocks nothing, and is the only way to Windsurf's model.
        Dialect::Windsurf if for_model.is_some() => return Answer::on_stderr(for_model, BLOCK),
        // Any other status shows the text to the user, and lets the call go on.
        Dialect::Windsurf | Dialect::AmazonQ | Dialect::Kiro if warning.is_some() => {
            return Answer::on_stderr(warning, 1);
        }
        Dialect::Windsurf | Dialect::AmazonQ | Dialect::Kiro => {
            answer.stdout = for_model.unwrap_or_default();
            return answer;
        }
        // Cursor takes silence for a failure, and blocks the call.
        Dialect::Cursor if event == Event::PreTool => json!({
            "permission": permission.unwrap_or("allow"),
            "user_message": reason.or(warning.as_ref()),
            "agent_message": reason,
        }),
        Dialect::Cursor => json!({"additional_context": for_model}),
        Dialect::Copilot => json!({
            "permissionDecision": permission,
            "permissionDecisionReason": reason,
            "additionalContext": for_model,
        }),
        Dialect::Cline => json!({
            "cancel": denial.map(|_| true).or(for_model.as_ref().map(|_| false)),
            "errorMessage": denial,
            "contextModification": for_model,
        }),
        Dialect::OpenCode => {
            json!({"decision": permission, "reason": reason, "context": for_model})
        }
        Dialect::Gemini => json!({
            "decision": permission,
            "reason": reason,
            "systemMessage": warning,
            "hookSpecificOutput": for_model.map(|text| {
                json!({"hookEventName": name(dialect, event), "additionalContext": text})
            }),
        }),
        // In Codex a block would take the place of the tool's result.
        Dialect::ClaudeCode | Dialect::VsCode if !outcome.failures.is_empty() => {
            json!({"decision": "block", "reason": for_model})
        }
        Dialect::ClaudeCode | Dialect::VsCode | Dialect::Codex | Dialect::Devin => json!({
            "systemMessage": warning,
            "hookSpecificOutput": (reason.is_some() || for_model.is_some()).then(|| given(json!({
                "hookEventName": name(dialect, event),
                "permissionDecision": permission,
                "permissionDecisionReason": reason,
                "additionalContext": for_model,
            }))),
        }),
    };
    let body = given(body);
    if body != json!({}) {
        answer.stdout = body.to_string();
    }
    answer
}

/// The hook's own failure. Before a call it is a denial, said both ways, since who asked may be unknown.
pub fn failure(dialect: Option<Dialect>, event: Event, why: &str) -> Answer {
    if event != Event::PreTool {
        return Answer::on_stderr(Some(format!("Roster: the hook failed: {why}")), 1);
    }
    let outcome = Outcome::denying(&format_args!(
        "this call is refused, because it could not be checked: {why}"
    ));
    let said = dialect.map(|dialect| answer(dialect, event, &outcome));
    Answer {
        stdout: said.unwrap_or_default().stdout,
        stderr: outcome.denial.unwrap_or_default(),
        // Cline lets the call through after any other status.
        status: if dialect == Some(Dialect::Cline) {
            0
        } else {
            BLOCK
        },
    }
}

impl Answer {
    fn on_stderr(text: Option<String>, status: u8) -> Self {
        Self {
            stdout: String::new(),
            stderr: text.unwrap_or_default(),
            status,
        }
    }
}

fn name(dialect: Dialect, event: Event) -> &'static str {
    match (event, dialect) {
        (Event::SessionStart, _) => "SessionStart",
        (Event::PreTool, Dialect::Gemini) => "BeforeTool",
        (Event::PostTool, Dialect::Gemini) => "AfterTool",
        (Event::PreTool, _) => "PreToolUse",
        (Event::PostTool, _) => "PostToolUse",
    }
}

fn joined(lines: &[String]) -> Option<String> {
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Without its null members.
fn given(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
