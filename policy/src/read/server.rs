//! One entry of `servers`.

use std::collections::BTreeMap;

use super::{
    cursor::{Cursor, all},
    secret, source, tools,
};
use crate::{Capability, Launch, OnChange, Risk, Server, Template, template::is_variable_name};

const KEYS: &[&str] = &[
    "description",
    "owner",
    "registry_name",
    "npm",
    "pypi",
    "command",
    "version",
    "args",
    "env",
    "extra_args",
    "tools",
    "capabilities",
    "risk",
    "reaches",
    "bin",
    "install_scripts",
    "extras",
    "with",
    "python",
    "sha256",
    "oci",
    "url",
    "connector",
    "git",
    "container",
    "transport",
    "headers",
    "oauth",
    "on_change",
];

pub fn server(cursor: &Cursor<'_>) -> Option<Server> {
    let fields = cursor.fields(KEYS)?;
    let on_change = fields
        .optional("on_change", |choice| choice.choice(OnChange::WORDS))
        .unwrap_or_default();
    let pin = source::pin(&fields);
    let args = fields.optional("args", arguments).unwrap_or_default();
    let env = fields.optional("env", environment).unwrap_or_default();
    let description = fields.optional("description", prose);
    let owner = fields.optional("owner", prose);
    let registry_name = fields.optional("registry_name", |name| {
        name.checked(
            is_registry_name,
            "a registry name such as `com.example/docs`",
        )
    });
    let extra_args = fields
        .optional("extra_args", Cursor::flag)
        .unwrap_or_default();
    let risk = fields.optional("risk", |list| list.list(|item| item.choice(Risk::WORDS)));
    let reaches = fields.optional("reaches", |list| list.list(|item| host(&item)));
    let capabilities = fields
        .optional("capabilities", |list| {
            list.list(|item| item.choice(Capability::WORDS))
        })
        .unwrap_or_default();
    let advice = match fields.get("connector") {
        Some(_) => "list each allowed tool with its access, such as `tools: { search: read }`",
        None => tools::ADVICE,
    };
    let tools = tools::tools(fields.require("tools", advice)?)?;
    let (source, version) = pin?;
    let launch = Launch {
        source,
        version,
        args,
        env,
        lock: None,
    };
    Some(Server {
        description,
        owner,
        registry_name,
        launch,
        extra_args,
        risk,
        reaches,
        capabilities,
        on_change,
        tools,
    })
}

pub fn prose(cursor: &Cursor<'_>) -> Option<String> {
    Some(cursor.text()?.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn arguments(cursor: &Cursor<'_>) -> Option<Vec<Template>> {
    let mut flag = None;
    cursor.list(|item| {
        let (previous, text) = (flag.take(), item.text()?);
        if text.starts_with('-') && !text.contains('=') {
            flag = Some(text);
        }
        // `--token=VALUE`, `TOKEN=VALUE`, `X-Api-Key: VALUE`, or `--token` and then `VALUE`.
        let labelled = text
            .split_once(['=', ':'])
            .is_some_and(|(label, value)| secret::is_literal_for(label, value.trim()));
        let follows =
            flag.is_none() && previous.is_some_and(|label| secret::is_literal_for(label, text));
        if labelled || follows {
            item.refuse(secret::REFUSAL)
        } else {
            template(&item)
        }
    })
}

fn environment(cursor: &Cursor<'_>) -> Option<BTreeMap<String, Template>> {
    let entries = cursor.entries("a map from each variable's name to its value")?;
    all(entries.iter().map(|(name, value)| {
        if !is_variable_name(name) {
            return value.refuse(
                "a variable's name is letters, digits and `_`, and does not start with a digit",
            );
        }
        if secret::is_literal_for(name, value.text()?) {
            return value.refuse(secret::REFUSAL);
        }
        Some(((*name).to_owned(), template(value)?))
    }))
}

pub fn template(cursor: &Cursor<'_>) -> Option<Template> {
    match Template::try_from(cursor.text()?.to_owned()) {
        Ok(template) if secret::has_secret_default(&template) => cursor.refuse(secret::REFUSAL),
        Ok(template) => Some(template),
        Err(error) => cursor.refuse(error),
    }
}

fn host(cursor: &Cursor<'_>) -> Option<String> {
    let is_host = |text: &str| {
        let name = text.strip_prefix("*.").unwrap_or(text);
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
    };
    cursor
        .checked(is_host, "a host name such as `api.example.com`")
        .map(|host| host.to_lowercase())
}

/// As the official registry's schema has it.
pub fn is_registry_name(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    text.len() <= 200
        && text
            .split_once('/')
            .is_some_and(|(space, name)| is_part(space) && !space.contains('_') && is_part(name))
}
