//! Servers as the official MCP Registry API describes them.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{
    catalogue::{Item, NAMESPACE, Scope},
    recipe::{Package, Recipe, strict_address, strict_path},
};
use crate::{
    Directory, Launch, Policy, ServerName, Template, is_literal_for, is_registry_name,
    template::Part,
};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";

/// One version of one server.
pub struct Listing {
    /// Its name in the policy.
    pub server: ServerName,
    /// Its name in the catalogue.
    pub name: String,
    /// The pin.
    pub version: String,
    /// Whether it is the approved pin, and no canary.
    pub is_latest: bool,
    /// Its `server.json`.
    pub detail: Value,
    /// What stands under [`META`](super::catalogue::META).
    pub permissions: Value,
}

/// A server whose launch the format cannot hold is listed without a package, since clients also
/// look up by name what a user has configured.
pub fn listings(policy: &Policy, directory: &Directory, scope: &Scope<'_>) -> Vec<Listing> {
    let items = scope.items(policy, directory);
    // A blocked server keeps its claim, or its clients would be handed another under its name.
    let mut claims: HashMap<&str, &ServerName> = HashMap::new();
    let listings = items.iter().filter_map(|item| {
        let wanted = item.server.registry_name.as_deref();
        let name = wanted
            .filter(|name| is_registry_name(name) && !name.starts_with(NAMESPACE))
            .filter(|name| *claims.entry(name).or_insert(item.name) == item.name)
            .map_or_else(|| format!("{NAMESPACE}{}", item.name), str::to_owned);
        let server = &item.server;
        let is_offered =
            !(item.is_blocked || server.tools.is_empty() || server.launch.is_connector());
        is_offered.then(|| Listing {
            server: item.name.clone(),
            version: item.version().to_owned(),
            is_latest: !item.is_canary,
            detail: detail(policy, item, &name),
            permissions: item.permissions(),
            name,
        })
    });
    listings.collect()
}

/// Leaves out the members of an object that are null or empty lists, which some clients take for given.
pub(super) fn without_gaps(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    object
}

fn detail(policy: &Policy, item: &Item<'_>, name: &str) -> Value {
    let mut detail = json!({
        "$schema": SCHEMA, "name": name, "description": item.description(), "version": item.version(),
    });
    let launch = &item.server.launch;
    match Recipe::of(launch, &policy.settings) {
        Ok(Recipe::Package(it)) => detail["packages"] = json!([package(&it, launch)]),
        Ok(Recipe::Remote(remote)) => {
            let mut literals = 0;
            let (url, variables) = braced("", &remote.url, |literal| {
                literals += 1;
                match literals {
                    1 => strict_address(literal),
                    _ => strict_path(literal),
                }
            });
            let headers = Vec::from_iter(remote.headers.iter().map(named));
            let remote = json!({"type": remote.transport, "url": url, "variables": variables, "headers": headers});
            detail["remotes"] = json!([without_gaps(remote)]);
        }
        Err(_) => {}
    }
    detail
}

fn package(package: &Package<'_>, launch: &Launch) -> Value {
    let (runtime, version) = match package.kind {
        "npm" => ("npx", Some(&launch.version)),
        "pypi" => ("uvx", Some(&launch.version)),
        _ => ("docker", None),
    };
    without_gaps(json!({
        "registryType": package.kind,
        "registryBaseUrl": package.mirror,
        "identifier": package.identifier,
        "version": version,
        "transport": {"type": "stdio"},
        "runtimeHint": runtime,
        "runtimeArguments": Vec::from_iter(package.flags.iter().map(positional)),
        "packageArguments": Vec::from_iter(launch.args.iter().map(positional)),
        "environmentVariables": Vec::from_iter(launch.env.iter().map(named)),
    }))
}

fn positional(template: &Template) -> Value {
    let (value, variables) = braced("", template, str::to_owned);
    without_gaps(json!({"type": "positional", "value": value, "variables": variables}))
}

/// A variable or a header.
fn named((name, template): (&String, &Template)) -> Value {
    let (value, mut variables) = braced(name, template, str::to_owned);
    if value == format!("{{{name}}}")
        && let Some(input) = variables.get_mut(name)
    {
        input["name"] = json!(name);
        return input.take();
    }
    without_gaps(json!({"name": name, "value": value, "variables": variables}))
}

/// The text with `{NAME}` for each variable, and what a client should ask for each, if there is any.
fn braced(
    label: &str,
    template: &Template,
    mut literal: impl FnMut(&str) -> String,
) -> (String, Value) {
    let asks_for_a_secret = |label| is_literal_for(label, "any text");
    let (mut text, mut inputs) = (String::new(), Map::new());
    for part in template.parts() {
        match part {
            Part::Literal(part) => text += &literal(part),
            Part::Variable { name, default } => {
                text += &format!("{{{name}}}");
                let input = json!({
                    // VS Code does not ask for an input that has neither this nor a default.
                    "description": format!("The value of {name}"),
                    "default": default.filter(|default| !default.is_empty()),
                    "isRequired": default.is_none(),
                    "isSecret": asks_for_a_secret(name) || asks_for_a_secret(label),
                });
                inputs.entry(name).or_insert(without_gaps(input));
            }
        }
    }
    (
        text,
        json!(Some(inputs).filter(|inputs| !inputs.is_empty())),
    )
}
