//! The policy's commands, as MCP prompts.

use std::collections::BTreeMap;

use mcp_roster_policy::{Command, limits};
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    mcp::{Object, quote},
    text::excerpt,
};

pub fn list(commands: &BTreeMap<String, Command>) -> Object<'static> {
    let prompts = commands.iter().map(|(name, command)| {
        let arguments = command.arguments.iter();
        let arguments = arguments.map(|name| json!({"name": name, "required": true}));
        let mut prompt = json!({"name": name, "arguments": Value::from_iter(arguments)});
        if let Some(description) = &command.description {
            prompt["description"] = json!(description);
        }
        prompt
    });
    Object::default().with("prompts", Value::from_iter(prompts).to_string())
}

pub fn get(commands: &BTreeMap<String, Command>, params: &Object<'_>) -> Result<Object<'static>> {
    let name = params.text("name").unwrap_or_default();
    let command = commands.get(name.as_ref()).ok_or_else(|| {
        let name = excerpt(&name);
        Error::bad_input(format_args!(
            "`{name}` is not a command in your organisation's policy"
        ))
        .hint("list the prompts again")
    })?;
    let given = params.object("arguments").unwrap_or_default();
    let values = command.arguments.iter().map(|argument| {
        // They should be text, but some clients send what looks like a number as one.
        let value = given.text(argument).or(given.get(argument).map(Into::into));
        value.map(String::from).ok_or_else(|| {
            Error::bad_input(format_args!("the command `{name}` needs `{argument}`")).hint(
                format_args!("give its arguments: {}", command.arguments.join(", ")),
            )
        })
    });
    let values: Vec<String> = values.collect::<Result<_>>()?;
    let sizes = command.arguments.iter().zip(&values);
    let sizes = sizes
        .map(|(name, value)| command.prompt.matches(&format!("{{{name}}}")).count() * value.len());
    if sizes.sum::<usize>() > limits::MESSAGE_BYTES {
        let limit = limits::MESSAGE_BYTES >> 20;
        return Err(
            Error::bad_input(format_args!("the prompt would be larger than {limit} MiB"))
                .hint("give shorter arguments"),
        );
    }
    let content = json!({"type": "text", "text": command.fill(&values)});
    let messages = json!([{"role": "user", "content": content}]);
    let mut result = Object::default().with("messages", messages.to_string());
    if let Some(description) = &command.description {
        result.set("description", quote(description));
    }
    Ok(result)
}
