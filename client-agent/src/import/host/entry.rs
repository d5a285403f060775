//! One entry of a host as a server of a policy.

use std::collections::BTreeMap;

use mcp_roster_platform::system;
use mcp_roster_policy::{export::catalogue::NAMESPACE, is_registry_name};
use serde_json::{Map, Value};

use crate::{
    hosts::{Entry, Identity, Kind, Target, launcher, redirection, secrets, variables},
    import::{
        Candidate, LARGEST, USUAL_HEADERS, names, shown, too_large, tools::Tools, values::Values,
    },
};

/// The error is why the entry cannot be imported.
pub fn candidate(entry: &Entry, tools: Tools) -> Result<Candidate, String> {
    if entry.body.to_string().len() > LARGEST {
        return Err(too_large());
    }
    let identity = entry.identity();
    if let Some(reason) = obstacle(entry, &identity) {
        return Err(reason);
    }
    let key = entry.name();
    let mut candidate = translate(entry, &identity, &names::plain(&key))?;
    // New variables are named after the key, which must not set two entries apart.
    let likeness = format!("{:?}", translate(entry, &identity, "")?.fields);
    // VS Code calls an entry from a gallery by the server's name in the official registry.
    let namespace = key.split('/').next().unwrap_or_default();
    if is_registry_name(&key) && namespace.contains('.') && !key.starts_with(NAMESPACE) {
        candidate.set("registry_name", key.as_str());
    }
    Ok(Candidate {
        key,
        tools,
        likeness,
        ..candidate
    })
}

fn obstacle(entry: &Entry, identity: &Identity) -> Option<String> {
    let options = &identity.options;
    let is_elsewhere = |what: &&String| launcher::OTHER_SOURCES.contains(&what.as_str());
    Some(match identity.kind {
        _ if entry.disabled => "it is switched off".to_owned(),
        _ if entry.target == Target::Elsewhere => "an extension or a catalogue says what it runs, and this file does not".to_owned(),
        Kind::Roster => "it already runs through Roster".to_owned(),
        _ if !options.registries.is_empty() => format!(
            "it comes from the registry {}, and a public package of that name may be another; set `{}` and add it yourself",
            shown(&options.registries[0]),
            if identity.kind == Kind::Npm { "npm_registry" } else { "pypi_index" },
        ),
        Kind::Npm if !options.with.is_empty() => "it installs several npm packages, and a policy's server is one".to_owned(),
        Kind::Local if runs_the_project(identity) => {
            "it runs code of whichever project is open; publish the server, or allow its folder with a profile's `develop`".to_owned()
        }
        _ => format!("it comes from {}, which a policy cannot pin", options.besides.iter().find(is_elsewhere)?),
    })
}

/// Whether no absolute path and no installed module says what a local entry runs.
fn runs_the_project(identity: &Identity) -> bool {
    let program = identity.location.as_deref().unwrap_or_default();
    let is_anchored = |word: &str| {
        let is_own = variables::find(word)
            .first()
            .is_some_and(|found| found.span.start == 0 && !found.is_project());
        is_own || word.starts_with(['/', '\\']) || word.get(1..2) == Some(":")
    };
    if !launcher::runs_local_code(program) {
        return program.contains(['/', '\\']) && !is_anchored(program);
    }
    let mut words = identity
        .args
        .iter()
        .filter(|arg| !arg.starts_with('-') || arg.contains('='));
    let code = words.find(|arg| arg.contains(['/', '\\', '$']) || launcher::is_script(arg));
    let is_module = identity
        .args
        .iter()
        .take_while(|arg| arg.starts_with('-'))
        .any(|arg| arg == "-m");
    !is_module && !code.is_some_and(|code| is_anchored(code.rsplit('=').next().unwrap_or_default()))
}

fn translate(entry: &Entry, identity: &Identity, name: &str) -> Result<Candidate, String> {
    let (mut candidate, mut values) = (Candidate::default(), Values::new(name));
    match identity.kind {
        Kind::Remote => remote(entry, identity, &mut values, &mut candidate),
        Kind::Local => {
            let program = identity.location.as_deref().unwrap_or_default();
            candidate.set("command", values.template("", program));
            candidate.note(
                "every machine needs this program, and a lock covers its file and none in `args`",
            );
        }
        _ => package(identity, &mut values, &mut candidate),
    }
    if identity.kind != Kind::Remote {
        let env = environment(entry, identity, &mut values, &mut candidate);
        candidate.set("args", values.arguments(&identity.args));
        candidate.set("env", env);
    }
    if values.is_in_plugin {
        return Err(
            "it uses files in its plugin's own folder, which differs on each machine".to_owned(),
        );
    }
    for what in &identity.options.besides {
        candidate.note(format!("left out: {what}"));
    }
    for key in ["args", "env"] {
        let mut fields = candidate.fields.iter();
        if fields.any(|(name, value)| *name == key && names_a_home(value)) {
            candidate.note(format!(
                "`{key}` has a path in one person's home folder, which every machine would get; use `${{HOME}}` or a variable"
            ));
        }
    }
    let made: Vec<&str> = values.variables().collect();
    if !made.is_empty() {
        candidate.note(format!(
            "a literal became a variable, to be set on each machine: {}",
            made.join(", ")
        ));
    }
    Ok(candidate)
}

/// By its shape, since the files may come from any machine.
fn names_a_home(value: &Value) -> bool {
    let text = value.to_string();
    ["/home/", "/Users/", r"\\Users\\"]
        .iter()
        .any(|folder| text.contains(folder))
}

fn package(identity: &Identity, values: &mut Values, candidate: &mut Candidate) {
    let options = &identity.options;
    let mut name = identity.identifier.as_deref().unwrap_or_default();
    if name.starts_with("git+") {
        name = launcher::file_name(name.trim_end_matches('/')).trim_end_matches(".git");
        candidate.note(
            "the package's name is a guess from the repository's; `lock` fails if it is another",
        );
    }
    candidate.set(identity.kind.as_str(), name);
    candidate.version.clone_from(&identity.version);
    if let Some(wanted) = identity
        .requested
        .as_ref()
        .filter(|wanted| identity.floats() && *wanted != "latest")
    {
        candidate.note(format!(
            "the entry asks for `{}`, and `lock --fill` pins the latest",
            shown(wanted)
        ));
    }
    candidate.set("git", options.git.as_deref().map(repository));
    candidate.set(
        "bin",
        options
            .bin
            .as_deref()
            .filter(|bin| *bin != launcher::file_name(name)),
    );
    candidate.set("extras", Vec::from_iter(options.extras.iter().cloned()));
    candidate.set(
        "with",
        Vec::from_iter(options.with.iter().map(|with| requirement(with))),
    );
    if let Some(python) = &options.python {
        let release =
            python.trim_start_matches(|c: char| c.is_ascii_alphabetic() || "@-=".contains(c));
        match release.split('.').all(|part| part.parse::<u16>().is_ok()) {
            true => candidate.set("python", release),
            false => candidate.note(format!(
                "left out: Python `{}`, which is not one release",
                shown(python)
            )),
        }
    }
    candidate.set("container", values.arguments(&options.container));
}

fn environment(
    entry: &Entry,
    identity: &Identity,
    values: &mut Values,
    candidate: &mut Candidate,
) -> Map<String, Value> {
    let passed = |name: &str| format!("${{{name}}}");
    let mut given: BTreeMap<String, String> = BTreeMap::new();
    if let Target::Program(program) = &entry.target {
        given.extend(
            program
                .forwarded
                .iter()
                .map(|name| (name.clone(), passed(name))),
        );
        if program.env_file.is_some() {
            candidate.note("left out: its `envFile`; declare those variables under `env`");
        }
        let is_project = |cwd: &str| {
            cwd == "."
                || variables::find(cwd)
                    .first()
                    .is_some_and(|it| it.is_project() && it.span.len() == cwd.len())
        };
        if program
            .cwd
            .iter()
            .chain(&identity.options.cwd)
            .any(|cwd| !is_project(cwd))
        {
            candidate.note("left out: its working folder; a server starts in the host's");
        }
    }
    given.extend(identity.env.clone());
    if identity.kind == Kind::Oci {
        // The entry's own variables are the engine's, which hands on those that `-e` names.
        let handed_on = identity.options.container_env.iter().map(|(name, value)| {
            let value = value
                .as_ref()
                .filter(|value| !variables::passes_on(name, value));
            (
                name.clone(),
                value
                    .or(given.get(name))
                    .cloned()
                    .unwrap_or_else(|| passed(name)),
            )
        });
        let handed_on: BTreeMap<_, _> = handed_on.collect();
        for name in given.keys().filter(|name| !handed_on.contains_key(*name)) {
            candidate.note(format!(
                "left out: `{}`, which does not reach the container",
                shown(name)
            ));
        }
        given = handed_on;
    }
    let mut env = Map::new();
    for (name, value) in given {
        let is_local = identity.kind != Kind::Oci;
        if is_local
            && system::is_base_variable(name.as_ref())
            && variables::passes_on(&name, &value)
        {
            continue;
        }
        if !variables::is_name(&name) || (is_local && redirection::steers_the_shim(&name)) {
            candidate.note(format!("left out: the variable `{}`", shown(&name)));
        } else {
            env.insert(name.clone(), values.variable(&name, &value).into());
        }
    }
    env
}

fn remote(entry: &Entry, identity: &Identity, values: &mut Values, candidate: &mut Candidate) {
    let url = identity.location.as_deref().unwrap_or_default();
    candidate.set("url", values.template("", url));
    // A host that is not told the transport tries both.
    let is_told = !entry.body["httpUrl"].is_null()
        || entry.body["type"]
            .as_str()
            .is_some_and(|kind| kind.to_lowercase().contains("http"));
    let path = url.split(['?', '#']).next().unwrap_or_default();
    if identity.options.sse || (!is_told && path.trim_end_matches('/').ends_with("/sse")) {
        candidate.set("transport", "sse");
    }
    let written = identity.options.headers.iter();
    let written =
        written.filter(|(name, _)| !USUAL_HEADERS.contains(&name.to_lowercase().as_str()));
    let mut headers: Map<String, Value> = written
        .map(|(name, value)| (name.clone(), values.template(name, value).into()))
        .collect();
    if let Target::Remote(remote) = &entry.target {
        headers.extend(
            remote
                .variable_headers
                .iter()
                .map(|(name, value)| (name.clone(), values.template(name, value).into())),
        );
    }
    candidate.set("headers", headers);
    candidate.set("oauth", oauth(&entry.body, values));
    if !entry.body["headersHelper"].is_null() {
        candidate.note("left out: its `headersHelper`; give those headers as variables");
    }
}

/// The settings of a pre-registered client, as Claude Code, Gemini CLI, OpenCode and Cursor spell them.
fn oauth(body: &Value, values: &mut Values) -> Map<String, Value> {
    let settings = [&body["oauth"], &body["auth"]]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten();
    let known = settings.filter_map(|(key, value)| {
        let key = secrets::separated(key);
        let value = match (key.as_str(), value) {
            ("client_id", Value::String(id)) => values.template(&key, id).into(),
            ("client_secret", Value::String(secret)) => values.template(&key, secret).into(),
            ("scope" | "scopes", Value::String(scopes)) => {
                return Some(("scopes".to_owned(), scopes.split_whitespace().collect()));
            }
            ("scopes", Value::Array(_)) | ("callback_port", Value::Number(_)) => value.clone(),
            _ => return None,
        };
        Some((key, value))
    });
    known.collect()
}

/// A repository's address as a URL, with no credentials: each machine signs in with its own.
fn repository(address: &str) -> String {
    match address.split_once("://") {
        Some(("https" | "http", rest)) => {
            format!("https://{}", rest.rsplit('@').next().unwrap_or_default())
        }
        Some(_) => secrets::mask(address),
        None => format!("ssh://{}", secrets::mask(address).replacen(':', "/", 1)),
    }
}

/// uv's `name@version` as the standard has it.
fn requirement(text: &str) -> String {
    match text.split_once('@') {
        Some((name, "latest")) => name.to_owned(),
        Some((name, version)) if !text.contains(':') => format!("{name}=={version}"),
        _ => secrets::mask(text),
    }
}
