//! The launchers of PyPI packages: uvx, uv and pipx.

use std::collections::BTreeMap;

use super::{
    Step,
    flags::{Flags, among},
    git, is_path, is_script,
};
use crate::hosts::{Identity, Kind};

const TAKE_VALUES: &str = "--from --spec -w --with --with-editable --with-requirements -c --constraints --constraint -b \
    --build-constraints --overrides --override --env-file -p --python --python-platform --python-preference --python-fetch --index \
    --default-index -i --index-url --extra-index-url -f --find-links --index-strategy --keyring-provider -P --upgrade-package \
    --resolution --prerelease --fork-strategy --exclude-newer --exclude-newer-package --reinstall-package --refresh-package \
    --link-mode -C --config-setting --config-settings --config-settings-package --no-build-isolation-package --no-build-package \
    --no-binary-package --no-sources-package --cache-dir --color --allow-insecure-host --trusted-host --directory --project \
    --config-file --torch-backend --preview-features --extra --no-extra --group --no-group --only-group --package --pip-args --backend";
/// Flags that bring in other code, or settings that could.
const CHANGE_WHAT_RUNS: &str = "--with-editable --with-requirements -c --constraints --constraint --overrides --override --env-file --config-file --pip-args";
const INDEX_FLAGS: &str =
    "--index --default-index -i --index-url --extra-index-url -f --find-links";
const INDEX_VARIABLES: &str = "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS";
/// Programs that run the user's own script.
const SCRIPT_RUNNERS: &str = "mcp fastmcp uvicorn";

pub fn step(launcher: &str, args: &[String]) -> Option<Step> {
    let mut flags = Flags::default();
    let mut take = |args| flags.take(args, |flag| among(TAKE_VALUES, flag));
    let mut rest = take(args);
    let verbs: &[&str] = match (launcher, rest.first()?.as_str()) {
        ("uvx", _) => &[],
        ("uv", "tool") => &["tool", "run uvx"],
        _ => &["run"],
    };
    for verb in verbs {
        let (word, after) = rest.split_first()?;
        among(verb, word).then_some(())?;
        rest = take(after);
    }
    let mut with: Vec<&str> = flags.values("-w --with").flat_map(requirements).collect();
    let (command, mut args) = rest.split_first()?;
    let runs_script = is_path(command)
        || is_script(command)
        || (among(SCRIPT_RUNNERS, command) && args.iter().any(|arg| is_script(arg)));
    let from = flags.last("--from --spec");
    let (mut identity, bin) = if launcher == "uv" && verbs.len() == 1 {
        // `uv run` starts a program of the project, unless `--with` brings one of that name.
        let program = module_in(command, &mut args)?;
        let brings = |text: &&str| {
            spec(text).and_then(|package| package.canonical())
                == Some(Kind::Pypi.canonical(program))
        };
        let main = with.iter().position(brings).filter(|_| !runs_script)?;
        (spec(with.remove(main))?, None)
    } else if let Some(from) = &from {
        let package = spec(from).filter(|package| !runs_script || package.options.git.is_some())?;
        let is_module = is_python(command);
        let program = module_in(command, &mut args)?;
        if is_module
            && package.canonical() != Some(Kind::Pypi.canonical(program.split('.').next()?))
        {
            return None;
        }
        (package, Some(command.clone()).filter(|_| !is_module))
    } else if runs_script || is_python(command.split('@').next()?) {
        return None;
    } else {
        (spec(command)?, None)
    };
    identity.args = args.to_vec();
    let options = &mut identity.options;
    options.bin = bin;
    options.with = with.iter().map(|text| text.replace(' ', "")).collect();
    options.python = flags.last("-p --python");
    options.registries = flags.values(INDEX_FLAGS).map(address).collect();
    options.besides.extend(flags.remarks(CHANGE_WHAT_RUNS));
    Some(identity.into())
}

/// `python -m uv …` and `python -m pipx …`. Any other module is whatever that Python has installed.
pub fn module(args: &[String]) -> Option<Vec<String>> {
    let at = args
        .iter()
        .take_while(|arg| arg.starts_with('-'))
        .position(|arg| arg == "-m");
    // In a process table, pipx is a script that Python runs.
    let rest = &args[at.map_or(0, |at| at + 1)..];
    let name = super::file_name(rest.first()?);
    // A script with no folder is the project's.
    (among("uv pipx", name) && (at.is_some() || name != rest[0])).then(|| rest.to_vec())
}

pub fn is_python(name: &str) -> bool {
    let version = name.strip_prefix("pythonw").or(name.strip_prefix("python"));
    name == "py"
        || version.is_some_and(|version| {
            version
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
        })
}

pub fn indexes_in(env: &BTreeMap<String, String>) -> Vec<String> {
    let named = env.iter().filter(|(name, _)| among(INDEX_VARIABLES, name));
    named
        .flat_map(|(_, value)| value.split_whitespace())
        .map(address)
        .collect()
}

/// The module after `python -m`, which is taken off `args`, or else `command` itself.
fn module_in<'a>(command: &'a str, args: &mut &'a [String]) -> Option<&'a str> {
    match *args {
        _ if !is_python(command) => Some(command),
        [flag, module, rest @ ..] if flag == "-m" => {
            *args = rest;
            Some(module)
        }
        _ => None,
    }
}

/// An index may be given as `name=URL`.
fn address(index: &str) -> String {
    index
        .split_once('=')
        .filter(|(name, _)| !name.contains(':'))
        .map_or(index, |(_, address)| address)
        .to_owned()
}

/// A comma parts requirements, except within extras and between bounds.
fn requirements(list: &str) -> Vec<&str> {
    let (mut parts, mut start, mut in_extras) = (Vec::new(), 0, false);
    for (at, c) in list.char_indices() {
        match c {
            '[' | ']' => in_extras = c == '[',
            ',' if !in_extras && list[at + 1..].trim_start().starts_with(char::is_alphabetic) => {
                parts.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(list[start..].trim());
    parts
}

/// A requirement as uv and pip read it. None for one on this machine.
pub fn spec(text: &str) -> Option<Identity> {
    let text = text.trim();
    let (name, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
            .unwrap_or(text.len()),
    );
    if name.is_empty()
        || is_path(text)
        || rest.starts_with(['+', ':', '/', '\\'])
        || name.ends_with(".whl")
        || name.ends_with(".tar.gz")
    {
        return elsewhere(None, text);
    }
    let (extras, rest) = rest
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .unwrap_or(("", rest));
    let wanted = rest.split(';').next()?.trim();
    let mut identity = match wanted.strip_prefix('@').map(str::trim) {
        Some(source) if source.contains("://") || source.starts_with(['.', '/']) => {
            elsewhere(Some(name), source)?
        }
        tag => {
            let exact =
                tag.or_else(|| Some(wanted.strip_prefix("==")?.trim_start_matches('=').trim()));
            Identity {
                version: exact
                    .filter(|text| text.parse::<pep440_rs::Version>().is_ok())
                    .map(str::to_owned),
                requested: Some(exact.unwrap_or(wanted))
                    .filter(|text| !text.is_empty())
                    .map(str::to_owned),
                ..Identity::named(Kind::Pypi, name)
            }
        }
    };
    identity.options.extras = extras
        .split(',')
        .map(str::trim)
        .filter(|extra| !extra.is_empty())
        .map(str::to_owned)
        .collect();
    Some(identity)
}

/// A repository or an archive.
fn elsewhere(name: Option<&str>, source: &str) -> Option<Identity> {
    if !source.starts_with("git+") {
        return source
            .starts_with("http")
            .then(|| git::archive(Kind::Pypi, name, source));
    }
    let (address, fragment) = source.split_once('#').unwrap_or((source, ""));
    let egg = fragment
        .split('&')
        .find_map(|part| part.strip_prefix("egg="));
    // The `@` of `ssh://git@host` comes before the path.
    let path = address
        .match_indices('/')
        .nth(2)
        .map_or(address.len(), |(at, _)| at);
    let (repository, reference) = match address[path..].find('@') {
        Some(at) => (&address[..path + at], Some(&address[path + at + 1..])),
        None => (address, None),
    };
    let mut identity = git::package(Kind::Pypi, name.or(egg), repository, reference);
    if fragment.contains("subdirectory=") {
        identity
            .options
            .besides
            .push(super::SUBDIRECTORY.to_owned());
    }
    Some(identity)
}
