//! Each host's payload, read into one form.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::{Value, value::RawValue};

use super::{dialect::Dialect, names};

/// Where a session is, whatever the event.
#[derive(Clone, Debug)]
pub struct Place {
    pub session: Option<String>,
    pub folder: PathBuf,
}

/// A tool call.
#[derive(Clone, Debug)]
pub struct Call {
    /// The host's name for the tool.
    pub tool: String,
    pub input: Value,
    pub owner: Owner,
    /// Whether the host will show a question in answer to this very event.
    pub can_ask: bool,
    /// Whether Cursor sends it again in a narrower event, which names the server and can ask.
    pub comes_again: bool,
}

/// Whose tool it is, as far as the payload says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Host,
    /// An MCP server's.
    Server(Origin),
    /// A server's if the name fits one, of these or of those in the host's files, and else the host's.
    Either(Vec<String>),
}

/// What the payload says of an MCP tool, beside the host's name for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The server's key in the host's settings.
    pub key: Option<String>,
    /// The server's command line or address.
    pub line: Option<String>,
    /// The server's own name for the tool.
    pub tool: Option<String>,
    /// Whether it is one of the host's tools for the resources of the server `key`.
    pub is_for_resources: bool,
}

const RESOURCE_TOOLS: &[&str] = &[
    "ReadMcpResourceTool",
    "ListMcpResourcesTool",
    "read_mcp_resource",
    "list_mcp_resources",
    "list_mcp_resource_templates",
    "access_mcp_resource",
];

/// Where hosts put what a tool gave back.
const RESULTS: &[&str] = &["tool_response", "tool_output", "tool_result", "toolResult"];

/// A JSON object, less the tool's result: no decision needs that, and it may be huge or end in half a character.
pub fn parse(text: &str) -> Option<Value> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    members
        .into_iter()
        .filter(|(key, _)| !RESULTS.contains(&key.as_str()))
        .map(|(key, raw)| Some((key, serde_json::from_str::<Value>(raw.get()).ok()?)))
        .collect()
}

/// `started_in` is the hook's own working folder.
pub fn place(payload: &Value, started_in: &Path) -> Place {
    let folders = [
        "/cwd",
        "/tool_info/cwd",
        "/workspace_roots/0",
        "/workspaceRoots/0",
    ];
    let sessions = [
        "/conversation_id",
        "/session_id",
        "/sessionId",
        "/trajectory_id",
        "/taskId",
    ];
    // Cursor on Windows writes a root as `/c:/project`.
    let folder = text(payload, &folders).map(|folder| match folder.as_bytes() {
        [b'/', _, b':', b'/', ..] => folder[1..].to_owned(),
        _ => folder,
    });
    Place {
        session: text(payload, &sessions),
        folder: folder.map_or_else(|| started_in.to_owned(), |folder| started_in.join(folder)),
    }
}

/// The error completes "the host's message ...".
pub fn call(dialect: Dialect, payload: &Value) -> Result<Call, &'static str> {
    let (tool, input) = match dialect {
        Dialect::Windsurf => windsurf(payload),
        Dialect::Cursor if payload["hook_event_name"] == "beforeShellExecution" => {
            (Some("Shell".to_owned()), Some(payload))
        }
        Dialect::Cursor if payload["hook_event_name"] == "beforeReadFile" => {
            (Some("Read".to_owned()), Some(payload))
        }
        _ => {
            let names = [
                "/tool_name",
                "/toolName",
                "/tool_call/name",
                "/preToolUse/toolName",
                "/postToolUse/toolName",
            ];
            let inputs = [
                "/tool_input",
                "/toolArgs",
                "/tool_call/input",
                "/preToolUse/parameters",
                "/postToolUse/parameters",
            ];
            let input = inputs.iter().find_map(|at| payload.pointer(at));
            (text(payload, &names), input)
        }
    };
    let tool = tool.ok_or("names no tool")?;
    let mut input = unpacked(input.unwrap_or(&Value::Null));
    // Cline's extension turns every value into text.
    if let (Dialect::Cline, None, Some(members)) =
        (dialect, payload.get("tool_call"), input.as_object_mut())
    {
        let lists = members.iter_mut().filter(|(key, _)| key.ends_with('s'));
        lists.for_each(|(_, value)| *value = unpacked(value));
    }
    let owner = owner(dialect, payload, &tool, &input);
    if tool == "use_mcp_tool" {
        input = input["arguments"].clone();
    }
    let event = payload["hook_event_name"].as_str().unwrap_or_default();
    let is_broad = dialect == Dialect::Cursor && event.eq_ignore_ascii_case("preToolUse");
    Ok(Call {
        can_ask: dialect.can_ask() && !is_broad && event != "beforeReadFile",
        comes_again: is_broad && (tool == "Shell" || owner != Owner::Host),
        tool,
        input,
        owner,
    })
}

fn owner(dialect: Dialect, payload: &Value, tool: &str, input: &Value) -> Owner {
    let at = |pointer| text(payload, &[pointer]);
    let named = |key, tool| Origin {
        key,
        tool,
        ..Origin::default()
    };
    let key_in_input = text(input, &["/server", "/server_name"]);
    let event = payload["hook_event_name"].as_str().unwrap_or_default();
    Owner::Server(match dialect {
        _ if RESOURCE_TOOLS.contains(&tool) && key_in_input.is_some() => Origin {
            is_for_resources: true,
            ..named(key_in_input, None)
        },
        Dialect::ClaudeCode if payload["mcp_server"].is_object() => {
            named(at("/mcp_server/name"), None)
        }
        Dialect::Gemini if payload["mcp_context"].is_object() => {
            named(at("/mcp_context/server_name"), at("/mcp_context/tool_name"))
        }
        Dialect::Cursor if event.ends_with("MCPExecution") => Origin {
            line: text(payload, &["/url", "/command"]),
            ..named(at("/mcp_server_name"), Some(tool.to_owned()))
        },
        Dialect::Cursor if tool.starts_with("MCP:") => named(None, Some(tool[4..].to_owned())),
        Dialect::Windsurf if tool == "mcp_tool_use" => named(
            Some(at("/tool_info/mcp_server_name").unwrap_or_default()),
            at("/tool_info/mcp_tool_name"),
        ),
        Dialect::Cline if tool == "use_mcp_tool" => named(
            Some(key_in_input.unwrap_or_default()),
            text(input, &["/tool_name"]),
        ),
        Dialect::OpenCode if payload["servers"].is_array() => {
            let keys = payload["servers"].as_array().into_iter().flatten();
            return Owner::Either(keys.filter_map(Value::as_str).map(Into::into).collect());
        }
        _ if names::is_of_a_server(dialect, tool) => Origin::default(),
        _ => return Owner::Host,
    })
}

fn windsurf(payload: &Value) -> (Option<String>, Option<&Value>) {
    let action = payload["agent_action_name"].as_str();
    let tool = action.and_then(|action| Some(action.split_once('_')?.1));
    let input = match tool {
        Some("mcp_tool_use") => "/tool_info/mcp_tool_arguments",
        _ => "/tool_info",
    };
    (tool.map(Into::into), payload.pointer(input))
}

/// Some hosts send JSON inside a string.
fn unpacked(value: &Value) -> Value {
    let inner = value.as_str().filter(|text| text.starts_with(['{', '[']));
    inner
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_else(|| value.clone())
}

/// The first of these places that holds any text.
fn text(value: &Value, pointers: &[&str]) -> Option<String> {
    let texts = pointers.iter().filter_map(|at| value.pointer(at)?.as_str());
    texts.map(Into::into).find(|text: &String| !text.is_empty())
}
