//! The registry file of Amazon Q Developer and Kiro.
//!
//! One bad entry voids the whole file, so a server that the format cannot hold is left out.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Export, ExportError, Options,
    catalogue::{Item, META, Scope, omissions},
    listed,
    recipe::{Package, Recipe, strict_address},
    server_json::without_gaps,
};
use crate::{Directory, Launch, Oauth, Policy, ServerName, Source, Template, UrlSource};

const SHORTEST_NAME: usize = 3;
const CANNOT_ENFORCE: [&str; 2] = [
    "the format cannot enforce tool permissions, argument rules, guards or locks: a client offers every tool of a listed server, \
     resolves its dependencies afresh, and runs their install scripts",
    "clients fetch the file at start and every 24 hours, so a removal or a block takes that long, and users can override any variable or header",
];

pub fn render(
    policy: &Policy,
    directory: &Directory,
    options: &Options,
) -> Result<Export, ExportError> {
    let usual = match policy.settings.public_catalog {
        Some(_) => Scope::Public,
        None => Scope::Whole,
    };
    let scope = Scope::of(policy, options.profile.as_deref(), usual)?;
    let mut left_out: BTreeMap<&str, Vec<&ServerName>> = BTreeMap::new();
    let (mut servers, mut unset, mut signing_in) = (Vec::new(), Vec::new(), Vec::new());
    let items = scope.items(policy, directory);
    for item in items.iter().filter(|item| !item.is_canary) {
        match server(policy, item) {
            Ok(server) => {
                servers.push(json!({"server": server, "_meta": {META: item.permissions()}}))
            }
            Err(reason) => {
                left_out.entry(reason).or_default().push(item.name);
                continue;
            }
        }
        let launch = &item.server.launch;
        let mut values = Vec::from_iter(&launch.env);
        if let Source::Url(remote) = &launch.source {
            values.extend(&remote.headers);
            signing_in.extend((remote.oauth != Oauth::default()).then_some(item.name));
        }
        values.retain(|(_, value)| by_default(value).is_none());
        unset.extend(
            values
                .iter()
                .map(|(key, _)| format!("{}: {key}", item.name)),
        );
    }
    let mut notes = Vec::from_iter(scope.note(policy));
    notes.extend(CANNOT_ENFORCE.map(str::to_owned));
    notes.extend(omissions(left_out));
    notes.extend(listed(unset).map(|keys| {
        format!("each user sets these under `env` or `headers` in their own entry: {keys}")
    }));
    notes.extend(
        listed(signing_in)
            .map(|names| format!("the format has no place for the `oauth` settings of {names}")),
    );
    Ok(Export {
        content: format!("{:#}\n", json!({"servers": servers})),
        media_type: "application/json".to_owned(),
        notes,
        ..Export::default()
    })
}

fn server(policy: &Policy, item: &Item<'_>) -> Result<Value, &'static str> {
    if item.is_blocked {
        return Err("a block stops them");
    }
    if item.server.tools.is_empty() {
        return Err("none of their tools is granted");
    }
    // No name in a policy has a dot, so this one clashes with none.
    let name = match item.name.as_str() {
        short if short.len() < SHORTEST_NAME => format!("{short}.mcp"),
        name => name.to_owned(),
    };
    let mut server =
        json!({"name": name, "description": item.description(), "version": item.version()});
    let launch = &item.server.launch;
    match Recipe::of(launch, &policy.settings)? {
        Recipe::Package(it) => server["packages"] = json!([package(&it, launch)?]),
        Recipe::Remote(it) => server["remotes"] = json!([remote(it)?]),
    }
    Ok(server)
}

fn package(package: &Package<'_>, launch: &Launch) -> Result<Value, &'static str> {
    let mut flags = arguments(&package.flags)?;
    if package.kind == "oci" {
        // The client adds neither.
        flags.splice(0..0, ["-i", "--rm"].map(positional));
    }
    let variables = launch.env.iter().map(|(name, template)| {
        let written = template.to_string();
        let is_one_variable =
            written.rfind("${") == Some(0) && written.find('}') == Some(written.len() - 1);
        let value = by_default(template).or((!is_one_variable).then_some(written));
        without_gaps(json!({"name": name, "value": value.filter(|value| !value.is_empty())}))
    });
    Ok(without_gaps(json!({
        "registryType": package.kind,
        "registryBaseUrl": package.mirror,
        "identifier": package.identifier,
        "transport": {"type": "stdio"},
        "runtimeArguments": flags,
        "packageArguments": arguments(&launch.args)?,
        "environmentVariables": Vec::from_iter(variables),
    })))
}

fn remote(remote: &UrlSource) -> Result<Value, &'static str> {
    let url = by_default(&remote.url).ok_or("users cannot fill in a variable in a URL")?;
    // A header needs a value, so a variable stays as a sign of what the user must override.
    let headers = remote.headers.iter().filter_map(|(name, template)| {
        let value = by_default(template).unwrap_or_else(|| template.to_string());
        (!value.trim().is_empty()).then(|| json!({"name": name, "value": value}))
    });
    Ok(without_gaps(json!({
        "type": remote.transport,
        "url": strict_address(&url),
        "headers": Vec::from_iter(headers),
    })))
}

fn arguments(templates: &[Template]) -> Result<Vec<Value>, &'static str> {
    let argument = |template| match by_default(template) {
        None => Err("users cannot fill in a variable in an argument; give it a default"),
        Some(value) if value.is_empty() => Err("an argument cannot be empty"),
        Some(value) => Ok(positional(&value)),
    };
    templates.iter().map(argument).collect()
}

fn positional(value: &str) -> Value {
    json!({"type": "positional", "value": value})
}

/// The text on a machine that sets no variable.
fn by_default(template: &Template) -> Option<String> {
    template.expand(|_| None).ok()
}
