//! A document's `commands`.

use std::collections::BTreeMap;

use super::{
    cursor::{Cursor, all},
    server,
};
use crate::{Command, limits};

const LONGEST_NAME: usize = 64;

pub fn commands(cursor: &Cursor<'_>) -> Option<BTreeMap<String, Command>> {
    let entries = cursor.entries("a map from each command's name to its entry")?;
    if entries.len() > limits::COMMANDS {
        return cursor.refuse(format_args!(
            "{} commands are more than the limit of {}",
            entries.len(),
            limits::COMMANDS
        ));
    }
    all(entries.iter().map(|(name, entry)| {
        // In the router, `__` follows a server's name.
        let name = match is_name(name) && !name.contains("__") {
            true => Some((*name).to_owned()),
            false => entry.refuse(format_args!(
                "a command's name is 1 to {LONGEST_NAME} letters, digits, `-` and single `_`, as in `triage-bug`; hosts add the slash"
            )),
        };
        name.zip(command(entry))
    }))
}

fn command(cursor: &Cursor<'_>) -> Option<Command> {
    let fields = cursor.fields(&["description", "arguments", "prompt"])?;
    let description = fields.optional("description", server::prose);
    let prompt = fields
        .require("prompt", "it is the text that the model is given")
        .and_then(|prompt| match prompt.text()?.trim() {
            "" => prompt.refuse("the prompt is empty; write the text that the model is given"),
            text => Some(text.to_owned()),
        });
    let mut arguments = Vec::new();
    fields.optional("arguments", |list| {
        list.list::<(), ()>(|item| {
            let rule = "an argument's name, which is letters, digits, `-` and `_`";
            let name = item.checked(is_name, rule)?;
            let place = format!("{{{name}}}");
            if arguments.contains(&name) {
                return item.refuse(format_args!("`{name}` is listed twice; remove one"));
            }
            if prompt.as_ref().is_some_and(|text| !text.contains(&place)) {
                return item.refuse(format_args!(
                    "the prompt has no `{place}`, so this argument would be lost; put it in, or remove it here"
                ));
            }
            arguments.push(name);
            Some(())
        })
    });
    Some(Command {
        description,
        arguments,
        prompt: prompt?,
    })
}

fn is_name(text: &str) -> bool {
    let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    text.len() <= LONGEST_NAME
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(is_kept)
}
