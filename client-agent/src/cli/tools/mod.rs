//! `roster tools`: finds, describes and calls granted tools from a shell.

mod connection;

use std::path::Path;

use mcp_roster_policy::limits;
use serde_json::{Value, json};

use super::console::Console;
use crate::{
    error::{Error, Result, Status},
    home::Home,
    mcp::{Object, quote},
    shim::naming,
    sync::Replica,
    text::{self, excerpt, printable},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find granted tools from a few plain words, best first; with none, list them all
    #[command(visible_alias = "list")]
    Grep {
        words: Vec<String>,
        /// How many to show [default: 10, or all with no words]
        #[arg(long, short = 'n', value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
    },
    /// Show what a tool does, and its arguments
    Show {
        #[arg(value_name = "SERVER/TOOL", value_parser = target)]
        tool: String,
    },
    /// Call a tool, and print its result
    #[command(
        after_help = "Example: roster tools call time/get_current_time '{\"timezone\": \"UTC\"}'"
    )]
    Call {
        #[arg(value_name = "SERVER/TOOL", value_parser = target)]
        tool: String,
        /// Its arguments as a JSON object, or `-` to read that from stdin
        #[arg(value_name = "JSON")]
        arguments: Option<String>,
    },
}

const USUAL_HITS: u32 = 10;

pub fn run(command: Command, console: Console) -> Result<()> {
    let home = Home::locate()?;
    let ask = |tool: &str, arguments: String| {
        // With no cache to fall back on, a launch's brief sync would not do.
        if super::enroll::from_variable(&home)? {
            super::block_on(Replica::load(&home).sync())?;
        }
        connection::call(&home, tool, arguments, console)
    };
    match command {
        Command::Grep { words, limit } => {
            let limit = limit.unwrap_or(if words.is_empty() {
                u32::MAX
            } else {
                USUAL_HITS
            });
            let search = json!({"query": words.join(" "), "limit": limit});
            grep(&data(&ask("search", search.to_string())?)?, console)
        }
        Command::Show { tool } => {
            let shown = data(&ask("describe", json!({"tool": tool}).to_string())?)?;
            console.print(&shown, described(&shown));
            Ok(())
        }
        Command::Call { tool, arguments } => {
            let call = Object::default()
                .with("tool", quote(&tool))
                .with("arguments", read_arguments(arguments, &tool)?);
            print_result(&tool, &ask(naming::CALL, call.to_string())?, console)
        }
    }
}

fn target(name: &str) -> Result<String, &'static str> {
    let hint = "name a server and one of its tools, as in files/read_text_file; `roster tools grep` lists them";
    let name = name.trim();
    naming::split(name).map(|_| name.to_owned()).ok_or(hint)
}

/// The text as it was given, on one line, so that the gate judges what the user wrote.
fn read_arguments(given: Option<String>, tool: &str) -> Result<String> {
    let text = match given.as_deref().map(str::trim) {
        None | Some("") => return Ok("{}".to_owned()),
        Some("-") => {
            let bytes = text::read_bytes(Path::new("-"), limits::MESSAGE_BYTES)?;
            if bytes.len() > limits::MESSAGE_BYTES {
                let limit = limits::MESSAGE_BYTES >> 20;
                return Err(Error::bad_input(format_args!(
                    "the arguments are larger than {limit} MiB"
                )));
            }
            let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
            if is_malformed {
                return Err(
                    Error::bad_input("the arguments are not UTF-8 text").hint("save them as UTF-8")
                );
            }
            text.into_owned()
        }
        Some(text) => text.to_owned(),
    };
    // Only the place is given, since serde's message could quote a secret.
    serde_json::from_str::<Object<'_>>(&text).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Error::bad_input(format_args!(
            "the arguments are not a JSON object: see line {line}, column {column}"
        ))
        .hint(format_args!(
            r#"write them as '{{"name": "value"}}', or as `- < FILE`; `roster tools show {tool}` lists the names"#
        ))
    })?;
    // In valid JSON, a line can break only between values.
    Ok(text.trim().replace(['\r', '\n'], " "))
}

/// What `search` or `describe` gave.
fn data(result: &str) -> Result<Value> {
    let result: Value = serde_json::from_str(result).map_err(Error::failure)?;
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    serde_json::from_str(text).map_err(|_| Error::failure(text))
}

fn grep(found: &Value, console: Console) -> Result<()> {
    let tools = items(&found["tools"]);
    let width = tools
        .iter()
        .map(|hit| words(&hit["tool"]).chars().count())
        .max();
    let lines = tools.iter().map(|hit| {
        let (tool, width) = (words(&hit["tool"]), width.unwrap_or_default());
        format!("{tool:width$}  {}", words(&hit["summary"]))
            .trim_end()
            .to_owned()
    });
    console.print(found, Vec::from_iter(lines).join("\n"));
    for lack in items(&found["not_searched"]) {
        console.tell(format_args!("warning: not searched: {}", words(lack)));
    }
    if tools.is_empty() {
        console.tell("No granted tool matches. `roster tools grep` with no words lists them all.");
    }
    Ok(())
}

fn described(shown: &Value) -> String {
    let (tool, schema) = (words(&shown["tool"]), &shown["inputSchema"]);
    let asks = (shown["asks"] == true).then_some("asks you each time");
    let terms = Vec::from_iter(shown["access"].as_str().into_iter().chain(asks));
    let mut lines = vec![match terms.is_empty() {
        true => tool.to_owned(),
        false => format!("{tool} ({})", terms.join(", ")),
    }];
    lines.extend(
        shown["description"]
            .as_str()
            .map(|text| format!("\n{}", text.trim())),
    );
    let mut properties = Vec::from_iter(schema["properties"].as_object().into_iter().flatten());
    let is_required = |name: &str| items(&schema["required"]).iter().any(|it| it == name);
    properties.sort_by_key(|(name, _)| !is_required(name));
    lines.push(
        if properties.is_empty() {
            "\nIt names no arguments."
        } else {
            "\nArguments:"
        }
        .to_owned(),
    );
    for (name, property) in properties {
        let need = if is_required(name) { ", required" } else { "" };
        let kind = property["type"].as_str().unwrap_or("any");
        let about = words(&property["description"]).replace('\n', "\n    ");
        lines.push(
            format!("  {name} ({kind}{need})  {about}")
                .trim_end()
                .to_owned(),
        );
        // The rest of its schema, such as its choices, its default or its items.
        let mut rest = property.as_object().cloned().unwrap_or_default();
        rest.retain(|key, value| {
            !matches!(&**key, "description" | "title") && (key != "type" || !value.is_string())
        });
        lines.extend((!rest.is_empty()).then(|| format!("    {}", Value::from(rest))));
        lines.extend(
            shown["rules"]
                .get(name)
                .map(|rule| format!("    policy: {rule}")),
        );
    }
    lines.extend(
        schema
            .get("$defs")
            .map(|definitions| format!("  $defs: {definitions}")),
    );
    lines.join("\n")
}

fn print_result(tool: &str, result: &str, console: Console) -> Result<()> {
    let result: Value = serde_json::from_str(result).map_err(Error::failure)?;
    let blocks = items(&result["content"]).iter().map(|block| {
        let text = block["text"]
            .as_str()
            .or(block["resource"]["text"].as_str());
        text.or(block["uri"].as_str()).map_or_else(
            || format!("[{}, which --json prints]", excerpt(words(&block["type"]))),
            str::to_owned,
        )
    });
    let mut blocks = Vec::from_iter(blocks);
    if blocks.is_empty() {
        blocks.extend(
            result
                .get("structuredContent")
                .map(|data| format!("{data:#}")),
        );
    }
    let mut text = blocks.join("\n");
    if result["isError"] == true {
        console.print(&result, "");
        let failure = || Error::failure(format_args!("`{tool}` failed: {text}"));
        return Err(connection::own_error(&text, Status::Refused).unwrap_or_else(failure));
    }
    // A pipe gets the text as it is, and a terminal nothing that could drive it.
    if std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        text = Vec::from_iter(text.replace("\r\n", "\n").split('\t').map(printable)).join("\t");
    }
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
    console.print_file(&result, text.as_bytes());
    Ok(())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn words(text: &Value) -> &str {
    text.as_str().unwrap_or_default()
}
