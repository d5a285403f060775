//! A server's source and its exact version.

use super::{
    cursor::{Cursor, Fields, all, quoted, shown},
    remote, server,
};
use crate::{
    BySystem, CommandSource, ConnectorSource, Digest, NpmSource, OciSource, PypiSource, Source,
    Template, block::python_name,
};

/// Each source, with the keys that not every source has.
const SOURCES: &[(&str, &[&str])] = &[
    (
        "npm",
        &["bin", "install_scripts", "git", "args", "env", "extra_args"],
    ),
    (
        "pypi",
        &[
            "bin",
            "install_scripts",
            "git",
            "extras",
            "with",
            "python",
            "args",
            "env",
            "extra_args",
        ],
    ),
    ("command", &["sha256", "args", "env", "extra_args"]),
    ("oci", &["container", "args", "env", "extra_args"]),
    ("url", &["transport", "headers", "oauth"]),
    ("connector", &[]),
];
const SYSTEMS: &[&str] = &["linux", "macos", "windows"];
const TAGS: &[&str] = &[
    "latest", "next", "stable", "current", "newest", "nightly", "canary", "beta", "alpha", "main",
    "master", "head", "any",
];

pub fn pin(fields: &Fields<'_>) -> Option<(Source, String)> {
    let (kind, value) = only_source(fields)?;
    let source = match kind {
        "npm" => npm(value, fields).map(Source::Npm),
        "pypi" => pypi(value, fields).map(Source::Pypi),
        "command" => command(value, fields).map(Source::Command),
        "oci" => oci(value, fields).map(Source::Oci),
        "url" => remote::source(value, fields).map(Source::Url),
        _ => {
            return connector(value, fields)
                .map(|source| (Source::Connector(source), String::new()));
        }
    };
    if kind == "url" && fields.get("version").is_none() {
        return source.map(|source| (source, String::new()));
    }
    let scheme = if fields.get("git").is_some() {
        "git"
    } else {
        kind
    };
    let version = version(
        scheme,
        fields.require("version", "pin an exact one, such as `version: 1.4.0`, or have `roster policy lock --fill` write it")?,
    );
    source.zip(version)
}

fn only_source<'a, 'f>(fields: &'f Fields<'a>) -> Option<(&'static str, &'f Cursor<'a>)> {
    let given: Vec<_> = SOURCES
        .iter()
        .filter_map(|(kind, own)| Some((*kind, *own, fields.get(kind)?)))
        .collect();
    let (kind, own, value) = match given[..] {
        [only] => only,
        [] if SOURCES.iter().any(|(kind, _)| fields.is_misspelt(kind)) => return None,
        [] => {
            return fields.whole.refuse(
                "there is no source; give one of `npm`, `pypi`, `oci`, `command`, `url` or `connector`",
            );
        }
        _ => {
            let kinds: Vec<&str> = given.iter().map(|(kind, ..)| *kind).collect();
            return fields.whole.refuse(format_args!(
                "a server has exactly one source, but this one has {}; keep one",
                quoted(&kinds)
            ));
        }
    };
    let mut foreign: Vec<&str> = SOURCES
        .iter()
        .flat_map(|(_, keys)| *keys)
        .copied()
        .filter(|key| !own.contains(key))
        .collect();
    foreign.sort_unstable();
    foreign.dedup();
    for key in foreign {
        fields.optional(key, |cursor| {
            cursor.refuse::<()>(format_args!(
                "`{key}` does not apply to a `{kind}` source; remove it"
            ))
        });
    }
    Some((kind, value))
}

fn npm(package: &Cursor<'_>, fields: &Fields<'_>) -> Option<NpmSource> {
    let git = fields.optional("git", remote::repository);
    let bin = fields.optional("bin", program_name);
    let install_scripts = fields
        .optional("install_scripts", Cursor::flag)
        .unwrap_or_default();
    let package = package.checked(
        is_npm_name,
        "an npm package's name, such as `@scope/name`; the version goes under `version`",
    )?;
    Some(NpmSource {
        git,
        package,
        bin,
        install_scripts,
    })
}

fn pypi(package: &Cursor<'_>, fields: &Fields<'_>) -> Option<PypiSource> {
    let git = fields.optional("git", remote::repository);
    let bin = fields.optional("bin", program_name);
    let install_scripts = fields
        .optional("install_scripts", Cursor::flag)
        .unwrap_or_default();
    let extras = fields.optional("extras", |list| {
        list.list(|item| item.checked(is_python_name, "the name of an extra"))
    });
    let with = fields.optional("with", |list| {
        list.list(|item| {
            item.checked(
                is_requirement,
                "a package with optional bounds, such as `mcp<2`",
            )
        })
    });
    let is_release = |text: &str| text.split('.').all(|part| part.parse::<u16>().is_ok());
    let python = fields.optional("python", |python| {
        python.checked(is_release, "a version of Python, such as `3.12`")
    });
    let package = package.checked(
        is_python_name,
        "a PyPI package's name; the version goes under `version`, and extras under `extras`",
    )?;
    Some(PypiSource {
        git,
        package: python_name(&package),
        bin,
        extras: extras.unwrap_or_default(),
        with: with.unwrap_or_default(),
        python,
        install_scripts,
    })
}

fn command(program: &Cursor<'_>, fields: &Fields<'_>) -> Option<CommandSource> {
    // An empty `sha256:` is refused: read as absent, it would drop the check.
    let sha256 = fields
        .written("sha256")
        .and_then(|digest| by_system(digest, Cursor::parsed));
    let program = by_system(program, |path| {
        if path.word()?.contains("${") {
            return path.refuse("variables are not expanded in `command`, since they would let a machine choose what runs; write the path");
        }
        path.checked(
            is_program,
            "an absolute path or a bare program name; arguments go under `args`",
        )
    })?;
    Some(CommandSource { program, sha256 })
}

/// The setting `agent_path`. Hosts compare it as text, and some expand variables in it first.
pub fn agent_path(cursor: &Cursor<'_>) -> Option<BySystem<String>> {
    let paths = by_system(cursor, |path| {
        path.checked(
            |text| {
                is_program(text)
                    && !is_plain_name(text)
                    && !text.contains(['$', '%', '"', '`'])
                    && !text.ends_with(['/', '\\'])
            },
            "the absolute path of the program, with no variables or quotes, such as `/usr/local/bin/roster`",
        )
    })?;
    if let BySystem::Each(each) = &paths
        && let Some((system, _)) = each
            .iter()
            .find(|(system, path)| path.starts_with('/') == (*system == "windows"))
    {
        return cursor.refuse(format_args!(
            "the path under `{system}` is not an absolute path on that system"
        ));
    }
    Some(paths)
}

fn oci(image: &Cursor<'_>, fields: &Fields<'_>) -> Option<OciSource> {
    let container = fields
        .optional("container", container_flags)
        .unwrap_or_default();
    // Registries' catalogues give the host with its scheme, which no engine takes.
    let name = image
        .word()?
        .trim_start_matches("https://")
        .trim_end_matches('/');
    if !is_image_name(name) {
        return image.refuse("this is not an image's name, such as `ghcr.io/example/docs`; the tag or digest goes under `version`");
    }
    Some(OciSource {
        image: name.to_owned(),
        container,
    })
}

fn connector(name: &Cursor<'_>, fields: &Fields<'_>) -> Option<ConnectorSource> {
    for key in ["version", "capabilities", "on_change"] {
        fields.optional(key, |cursor| {
            cursor.refuse::<()>(format_args!(
                "`{key}` does not apply to a `connector` source, since a hook sees only its tool calls; remove it"
            ))
        });
    }
    let name = name.checked(
        |text| text.len() <= 128 && !text.contains(['*', '?', '$']),
        "the exact name that the host gives the server, such as `claude.ai Gmail`",
    )?;
    Some(ConnectorSource { name })
}

pub fn is_image_name(name: &str) -> bool {
    let (host, path) = name.split_once('/').unwrap_or(("docker.io", name));
    let is_component = |part: &str| is_plain_name(part) && part == part.to_lowercase();
    host.split(':').all(is_plain_name) && path.split('/').all(is_component)
}

fn container_flags(cursor: &Cursor<'_>) -> Option<Vec<Template>> {
    let flags = server::arguments(cursor)?;
    let mut takes_value = false;
    cursor.list::<(), ()>(|item| {
        let text = item.text()?;
        let is_value = std::mem::replace(&mut takes_value, text.starts_with('-') && !text.contains('='));
        match text.split('=').next().unwrap_or_default() {
            "-e" | "--env" => item.refuse("anyone on the machine can read a command line; declare the variable under `env`"),
            "-d" | "--detach" | "-t" | "--tty" | "-it" | "-ti" | "--name" | "--restart" | "--" => item.refuse(
                "Roster names the container, speaks to it over its stdio and ends it, which this flag would hinder; remove it",
            ),
            _ if text.starts_with('-') || is_value => Some(()),
            _ => item.refuse("this is neither a flag nor a flag's value, so the engine would take it for the image; the server's own arguments go under `args`"),
        }
    })?;
    Some(flags)
}

fn by_system<'a, T>(
    cursor: &Cursor<'a>,
    read: impl Fn(&Cursor<'a>) -> Option<T>,
) -> Option<BySystem<T>> {
    if !cursor.is_map() {
        return read(cursor).map(BySystem::Same);
    }
    if cursor.is_empty() {
        return cursor.refuse(format_args!(
            "give a value for at least one of {}",
            quoted(SYSTEMS)
        ));
    }
    let fields = cursor.fields(SYSTEMS)?;
    let given = SYSTEMS
        .iter()
        .filter_map(|system| Some((*system, fields.written(system)?)));
    all(given.map(|(system, value)| Some((system.to_owned(), read(value)?)))).map(BySystem::Each)
}

fn version(kind: &str, cursor: &Cursor<'_>) -> Option<String> {
    exact_version(kind, cursor.word()?).map_or_else(|fault| cursor.refuse(fault), Some)
}

/// Why a profile cannot pin `source` at `version`.
pub fn canary_fault(source: &Source, version: &str) -> Option<String> {
    let kind = match source {
        Source::Npm(NpmSource { git: Some(_), .. })
        | Source::Pypi(PypiSource { git: Some(_), .. }) => "git",
        Source::Npm(_) => "npm",
        Source::Pypi(_) => "pypi",
        Source::Oci(_) => "oci",
        Source::Command(_) | Source::Url(_) => "label",
        Source::Connector(_) => return Some("a connector has no version; remove it".to_owned()),
    };
    exact_version(kind, version).err()
}

fn exact_version(kind: &str, text: &str) -> Result<String, String> {
    let lower = text.to_lowercase();
    let is_range = text.contains(['^', '~', '<', '>', '=', '*', '|', ',', ' '])
        || lower.split('.').take(3).any(|part| part == "x");
    let fault = match kind {
        _ if TAGS.contains(&lower.as_str()) => "is a tag, which can move",
        _ if is_range => "is a range, not one version",
        _ if text.contains("${") => "holds a variable, which a machine could change",
        _ if text.len() > 128 => "is longer than 128 characters",
        "git" if text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) => return Ok(lower),
        "git" => return Err("with `git`, the version is a full commit of 40 hexadecimal digits, since a branch or a tag can move".to_owned()),
        "oci" if lower.strip_prefix("sha256:").is_some_and(|digest| digest.parse::<Digest>().is_ok()) => return Ok(lower),
        "oci" if !is_plain_name(text) => "is neither a tag nor a `sha256:` digest",
        "npm" if semver::Version::parse(text).is_err() => {
            "is not an exact npm version, which has three numbers and no `v`"
        }
        "pypi" if text.parse::<pep440_rs::Version>().is_err() => {
            "is not an exact PyPI version (PEP 440)"
        }
        _ => return Ok(text.to_owned()),
    };
    Err(format!(
        "`{}` {fault}; pin an exact version, such as `1.4.0`",
        shown(text)
    ))
}

fn program_name(cursor: &Cursor<'_>) -> Option<String> {
    cursor.checked(is_plain_name, "the name of one of the package's programs")
}

pub fn is_npm_name(text: &str) -> bool {
    // npm reads a name that ends like an archive as a path.
    let is_archive = [".tgz", ".tar", ".tar.gz"]
        .iter()
        .any(|ending| text.to_lowercase().ends_with(ending));
    let is_name = match text.strip_prefix('@') {
        Some(scoped) => scoped
            .split_once('/')
            .is_some_and(|(scope, name)| is_plain_name(scope) && is_plain_name(name)),
        None => is_plain_name(text),
    };
    is_name && !is_archive && text.len() <= 214
}

/// A name that no installer can take for a flag or a path.
pub fn is_plain_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub fn is_python_name(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    let is_archive = [".whl", ".zip", ".tar", ".gz", ".tgz"]
        .iter()
        .any(|ending| text.ends_with(ending));
    is_plain_name(text) && text.starts_with(is_edge) && text.ends_with(is_edge) && !is_archive
}

fn is_requirement(text: &str) -> bool {
    let (package, bounds) =
        text.split_at(text.find(['<', '>', '=', '!', '~']).unwrap_or(text.len()));
    let package = package.trim_end();
    let named = match package
        .strip_suffix(']')
        .and_then(|rest| rest.split_once('['))
    {
        Some((name, extras)) => {
            is_python_name(name) && extras.split(',').all(|extra| is_python_name(extra.trim()))
        }
        None => is_python_name(package),
    };
    named && bounds.parse::<pep440_rs::VersionSpecifiers>().is_ok()
}

/// A relative path is refused, since it would run whatever the open project holds.
pub fn is_program(text: &str) -> bool {
    let on_drive =
        matches!(text.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic());
    text.starts_with('/') || text.starts_with("\\\\") || on_drive || is_plain_name(text)
}
