//! One item of `packages` as a server of a policy.

use std::collections::BTreeMap;

use mcp_roster_policy::export::catalogue::NO_VERSION;
use serde_json::Map;

use super::{
    Way,
    fields::Fields,
    inputs::{Inputs, Of},
};
use crate::{
    hosts::{Identity, Kind, Options, launcher, redirection, variables},
    import::{Candidate, shown},
};

const PUBLIC_REGISTRIES: &[&str] = &[
    "https://registry.npmjs.org",
    "https://registry.npmjs.com",
    "https://pypi.org",
    "https://pypi.org/simple",
];

/// What the file calls its kind, and the source that stands for it, if one does.
pub fn kind(package: Fields<'_>) -> (String, Option<Way>) {
    let mut given = ["registryType", "registryName"].into_iter();
    let label = given.find_map(|key| package.get(key).as_str());
    let label = label.unwrap_or("untyped").trim().to_lowercase();
    let way = match label.as_str() {
        "npm" => Some(Way::Npm),
        "pypi" => Some(Way::Pypi),
        "oci" | "docker" => Some(Way::Oci),
        _ => None,
    };
    (shown(&label), way)
}

/// `version` is the server's, which in Amazon Q's file is also the package's.
pub fn candidate(
    package: Fields<'_>,
    version: Option<&str>,
    mut inputs: Inputs,
) -> Result<Candidate, String> {
    let way = kind(package).1.ok_or(
        "Roster installs only a `registryType` of npm, pypi or oci; install it another way and list it as a `command`",
    )?;
    let transport = package.get("transport");
    let transport = transport.as_str().or(Fields(transport).word("type")?);
    if let Some(other) = transport.filter(|it| !it.eq_ignore_ascii_case("stdio")) {
        return Err(format!(
            "it listens for `{}`, and Roster speaks stdio to what it starts; host it and list its `url`",
            shown(other)
        ));
    }
    let identifier = package.word("identifier")?.or(package.word("name")?);
    let identifier = identifier.ok_or("it has no `identifier`")?;
    let version = package
        .version()?
        .or(version.filter(|_| inputs.dialect.is_q));
    let base = package
        .word("registryBaseUrl")?
        .filter(|base| *base != "unknown");
    let (name, version) = match way {
        Way::Oci => image(identifier, base, version),
        _ => (identifier.to_owned(), version),
    };
    if let Some(text) = [Some(name.as_str()), version]
        .into_iter()
        .flatten()
        .find(|text| text.contains(['{', '<', '%']))
    {
        return Err(format!(
            "`{}` is a placeholder that a release fills in; use a released file",
            shown(text)
        ));
    }
    inputs.candidate.set(way.name(), name.as_str());
    pin(way, version, &mut inputs);

    let mut env = BTreeMap::new();
    for variable in package.list("environmentVariables")? {
        let name = variable.word("name")?.ok_or("a variable has no `name`")?;
        env.insert(name.to_owned(), inputs.variable(name, variable)?);
    }
    let flags = inputs.arguments(&package.list("runtimeArguments")?, Of::Launcher)?;
    let (options, mut args) = match (way, inputs.dialect.is_own) {
        (Way::Oci, true) => {
            let mut options = Options::default();
            // Those two are for Amazon Q's client, which does not add them.
            let added = ["-i", "--rm"].map(str::to_owned);
            let rest = flags.strip_prefix(&added).filter(|_| inputs.dialect.is_q);
            options.container.extend_from_slice(rest.unwrap_or(&flags));
            (options, Vec::new())
        }
        _ => launch(way, &name, &flags, &env, &mut inputs)?,
    };
    args.extend(inputs.arguments(&package.list("packageArguments")?, Of::Server)?);
    if way != Way::Oci {
        let is_public =
            |base: &&str| PUBLIC_REGISTRIES.contains(&base.to_lowercase().trim_end_matches('/'));
        let base = base.filter(|base| inputs.dialect.is_own || !is_public(base));
        mirror(way, base, &options, &mut inputs.candidate)?;
    }
    for (name, value) in &options.container_env {
        match value
            .as_ref()
            .filter(|value| !variables::passes_on(name, value))
        {
            Some(value) => drop(env.insert(name.clone(), value.clone())),
            None => drop(env.entry(name.clone()).or_insert(format!("${{{name}}}"))),
        }
    }
    let env = environment(way, env, &mut inputs);
    let candidate = &mut inputs.candidate;
    settings(way, &name, options, candidate);
    candidate.set("args", args);
    candidate.set("env", env);
    if !package.get("fileSha256").is_null() {
        candidate.note("left out: its `fileSha256`; the lock has hashes of its own");
    }
    Ok(inputs.finish())
}

/// The image's name with one host and no scheme, and its digest or tag.
fn image<'a>(
    identifier: &'a str,
    base: Option<&str>,
    version: Option<&'a str>,
) -> (String, Option<&'a str>) {
    fn bare(text: &str) -> &str {
        text.rsplit("://")
            .next()
            .unwrap_or(text)
            .trim_end_matches('/')
    }
    let (tagged, digest) = split(bare(identifier), '@');
    let (name, tag) = match split(tagged, ':') {
        (_, Some(port_and_path)) if port_and_path.contains('/') => (tagged, None),
        parts => parts,
    };
    let has_host = (name.split_once('/'))
        .is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost");
    let name = match base.map(bare).filter(|_| !has_host) {
        // That is its web site, where no engine finds an image.
        Some("hub.docker.com") => format!("docker.io/{name}"),
        Some(host) => format!("{host}/{name}"),
        None => name.to_owned(),
    };
    (name, digest.or(tag).or(version))
}

fn split(text: &str, at: char) -> (&str, Option<&str>) {
    (text.rsplit_once(at)).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn pin(way: Way, version: Option<&str>, inputs: &mut Inputs) {
    let (Some(version), candidate) = (version, &mut inputs.candidate) else {
        return;
    };
    candidate.version = match way {
        _ if inputs.dialect.is_own => Some(version.to_owned()),
        Way::Npm => {
            launcher::package(Kind::Npm, &format!("it@{version}")).and_then(|it| it.version)
        }
        Way::Pypi => {
            launcher::package(Kind::Pypi, &format!("it=={version}")).and_then(|it| it.version)
        }
        _ => (version.contains(|c: char| c.is_ascii_digit()) && !version.contains("latest"))
            .then(|| version.to_owned()),
    };
    if version == NO_VERSION {
        candidate.note(
            "0.0.0 is usually a placeholder; empty `version` to have `lock --fill` pin the latest",
        );
    } else if candidate.version.is_none() && version != "latest" {
        let version = shown(version);
        candidate.note(format!(
            "it asks for `{version}`, and `lock --fill` pins the latest"
        ));
    }
}

/// What `flags` tell the launcher, and those of them that can only be the server's arguments.
fn launch(
    way: Way,
    name: &str,
    flags: &[String],
    env: &BTreeMap<String, String>,
    inputs: &mut Inputs,
) -> Result<(Options, Vec<String>), String> {
    let (kind, launcher): (_, &[&str]) = match way {
        Way::Npm => (Kind::Npm, &["npx"]),
        Way::Pypi => (Kind::Pypi, &["uvx"]),
        _ => (Kind::Oci, &["docker", "run"]),
    };
    let flags = match flags {
        [verb, rest @ ..] if way == Way::Oci && verb == "run" => rest,
        flags => flags,
    };
    // A variable can choose the registry, but one in Roster's own output is the server's.
    let mut env = env.clone();
    env.retain(|_, value| !inputs.dialect.is_own && !value.contains("${"));
    let identify = |flags: &[String]| {
        let words = launcher
            .iter()
            .copied()
            .chain(flags.iter().map(String::as_str));
        launcher::identify(
            &Vec::from_iter(words.chain([name]).map(str::to_owned)),
            env.clone(),
        )
    };
    let is_the_package = |identity: &Identity| {
        identity.canonical() == Some(kind.canonical(name))
            && identity.options.git.is_none()
            && !launcher::runs_another_program(identity)
            && (way != Way::Npm || identity.options.with.is_empty())
    };
    let mut identity = identify(flags);
    if is_the_package(&identity) || (flags.is_empty() && identity.options.git.is_none()) {
        // Where the flags name the package themselves, the name that was added is left over.
        identity.args.pop();
        return Ok((identity.options, identity.args));
    }
    let (flags, args) = flags.split_at(flags.len().saturating_sub(identity.args.len()));
    let identity = identify(flags);
    if !is_the_package(&identity) || !identity.args.is_empty() {
        return Err(format!(
            "with its `runtimeArguments`, what runs is not `{}` alone",
            shown(name)
        ));
    }
    (inputs.candidate).note(
        "some of its `runtimeArguments` are no flags of the launcher, and were taken for `args`",
    );
    Ok((identity.options, args.to_vec()))
}

fn mirror(
    way: Way,
    base: Option<&str>,
    options: &Options,
    candidate: &mut Candidate,
) -> Result<(), String> {
    let mut addresses = Vec::from_iter(options.registries.iter().map(String::as_str).chain(base));
    addresses.dedup();
    let setting = if way == Way::Npm {
        "npm_registry"
    } else {
        "pypi_index"
    };
    match addresses[..] {
        [] => {}
        [address] => {
            candidate.note(format!(
                "it comes from {}, which `{setting}` makes the source of all such packages",
                shown(address)
            ));
            candidate.mirror = Some((setting, address.to_owned()));
        }
        _ => return Err("it comes from several registries, and a policy has one".to_owned()),
    }
    Ok(())
}

fn environment(
    way: Way,
    env: BTreeMap<String, String>,
    inputs: &mut Inputs,
) -> Map<String, serde_json::Value> {
    let mut kept = Map::new();
    for (name, value) in env {
        let steers = way != Way::Oci && redirection::steers(&name);
        if (steers && !inputs.dialect.is_own) || !variables::is_name(&name) {
            (inputs.candidate).note(format!("left out: the variable `{}`", shown(&name)));
            continue;
        }
        // Any file can say that Roster wrote it.
        if steers {
            (inputs.candidate).note(format!("check `{name}`, which can change what code runs"));
        }
        kept.insert(name, value.into());
    }
    kept
}

fn settings(way: Way, name: &str, options: Options, candidate: &mut Candidate) {
    let is_usual = |bin: &String| bin == name || bin == launcher::file_name(name);
    candidate.set("bin", options.bin.filter(|bin| !is_usual(bin)));
    let (mut extras, mut with) = (options.extras, Vec::new());
    for requirement in options.with {
        let own = launcher::package(Kind::Pypi, &requirement).filter(|it| {
            it.canonical() == Some(Kind::Pypi.canonical(name))
                && it.requested.is_none()
                && !it.options.extras.is_empty()
        });
        match own {
            Some(own) => extras.extend(own.options.extras),
            None => with.push(requirement),
        }
    }
    if way == Way::Pypi {
        candidate.set("extras", Vec::from_iter(extras));
        candidate.set("with", with);
    }
    candidate.set("python", options.python);
    if !options.container.is_empty() {
        candidate.note("`container` says what of the machine it may reach");
    }
    candidate.set("container", options.container);
    for what in options.besides {
        candidate.note(format!("left out: {what}"));
    }
}
