//! Compares a launch with one granted server.

use std::{collections::BTreeSet, fmt};

use mcp_roster_policy::{Server, Settings, Source, Template};
use serde::Serialize;
use url::Url;

use super::{Identity, Kind, launcher, secrets};
use crate::text::excerpt;

/// One way in which a launch is not what the policy approves. It is fit to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub field: String,
    pub expected: String,
    pub found: String,
}

impl Difference {
    /// An empty value is "none".
    pub fn new(field: &str, expected: &str, found: &str) -> Self {
        let shown = |value: &str| {
            if value.is_empty() {
                "none".to_owned()
            } else {
                excerpt(&secrets::mask(value))
            }
        };
        Self::in_words(field, &shown(expected), &shown(found))
    }

    pub fn in_words(field: &str, expected: &str, found: &str) -> Self {
        Self {
            field: excerpt(field),
            expected: expected.to_owned(),
            found: found.to_owned(),
        }
    }

    pub fn besides(what: &str) -> Self {
        Self::new("command", "the server alone", what)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: expected {}, found {}",
            self.field, self.expected, self.found
        )
    }
}

/// What launches of `server` are looked up by.
pub fn keys_of_server(server: &Server, system: &str) -> Vec<(Kind, String)> {
    let package = |kind: Kind, name: &str, git: &Option<String>| {
        let names = [kind.canonical(name)]
            .into_iter()
            .chain(git.as_deref().map(repository));
        names.map(|name| (kind, name)).collect()
    };
    match &server.launch.source {
        Source::Npm(npm) => package(Kind::Npm, &npm.package, &npm.git),
        Source::Pypi(pypi) => package(Kind::Pypi, &pypi.package, &pypi.git),
        Source::Oci(oci) => package(Kind::Oci, &oci.image, &None),
        Source::Url(remote) => Vec::from_iter(
            address(&remote.url.to_string()).map(|(origin, ..)| (Kind::Remote, origin)),
        ),
        Source::Command(command) => Vec::from_iter(
            command
                .program
                .on(system)
                .map(|program| (Kind::Local, launcher::program_name(program))),
        ),
        _ => Vec::new(),
    }
}

pub fn key_of_launch(identity: &Identity) -> Option<(Kind, String)> {
    let is_unnamed = identity
        .identifier
        .as_ref()
        .is_some_and(|name| name.starts_with("git+"));
    let name = match (identity.kind, &identity.options.git) {
        (Kind::Remote, _) => address(identity.location.as_ref()?)?.0,
        (Kind::Local, _) => launcher::program_name(identity.location.as_ref()?),
        (_, Some(git)) if is_unnamed => repository(git),
        _ => identity.canonical()?,
    };
    Some((identity.kind, name))
}

/// How `identity` differs from `server`, whose key it has. None if it is another server altogether.
pub fn differences(
    identity: &Identity,
    server: &Server,
    settings: &Settings,
    system: &str,
) -> Option<Vec<Difference>> {
    let (options, mut found) = (&identity.options, Vec::new());
    let location = identity.location.as_deref().unwrap_or_default();
    let mut compare = |field: &str, expected: &str, given: &str| {
        found.extend((expected != given).then(|| Difference::new(field, expected, given)));
    };
    let mut package = |name: &str,
                       git: &Option<String>,
                       bin: &Option<String>,
                       with: &BTreeSet<String>,
                       mirror: &Option<String>| {
        let source =
            |git: &Option<String>| git.as_deref().map_or("the registry".to_owned(), repository);
        compare("source", &source(git), &source(&options.git));
        let mirror = mirror
            .as_deref()
            .map_or("the public one", |mirror| mirror.trim_end_matches('/'));
        options
            .registries
            .iter()
            .for_each(|registry| compare("registry", mirror, registry.trim_end_matches('/')));
        // Where the policy names no program, only an install shows what the package's own is called.
        if bin.is_none() && launcher::runs_another_program(identity) {
            compare(
                "bin",
                "the package's own",
                options.bin.as_deref().unwrap_or_default(),
            );
        }
        if let Some(bin) = bin {
            let usual = launcher::file_name(name);
            let given = options
                .bin
                .as_deref()
                .or((identity.kind == Kind::Pypi).then_some(usual));
            given.into_iter().for_each(|given| {
                compare(
                    "bin",
                    &identity.kind.canonical(bin),
                    &identity.kind.canonical(given),
                )
            });
        }
        if !requirements(&options.with).is_subset(&requirements(with)) {
            compare("with", &listed(with), &listed(&options.with));
        }
    };
    match &server.launch.source {
        Source::Npm(npm) => package(
            &npm.package,
            &npm.git,
            &npm.bin,
            &BTreeSet::new(),
            &settings.npm_registry,
        ),
        Source::Pypi(pypi) => {
            package(
                &pypi.package,
                &pypi.git,
                &pypi.bin,
                &pypi.with,
                &settings.pypi_index,
            );
            if !requirements(&options.extras).is_subset(&requirements(&pypi.extras)) {
                compare("extras", &listed(&pypi.extras), &listed(&options.extras));
            }
        }
        Source::Oci(oci) => {
            let approved: Vec<String> = oci.container.iter().map(Template::to_string).collect();
            compare(
                "entrypoint",
                entrypoint(&approved),
                entrypoint(&options.container),
            );
        }
        Source::Url(remote) => {
            let approved = remote.url.to_string();
            let ((_, path, query), (_, given_path, given_query)) =
                (address(&approved)?, address(location)?);
            fits(path, given_path).then_some(())?;
            let is_approved = |given: &&str| query.iter().any(|pair| fits(pair, given));
            if query.len() != given_query.len() || !given_query.iter().all(is_approved) {
                compare("url", &approved, location);
            }
        }
        Source::Command(command) => {
            let program = command.program.on(system)?;
            if launcher::is_interpreter(program)
                && (server.launch.args.is_empty() != identity.args.is_empty()
                    || !has_arguments(identity, server))
            {
                return None;
            }
            if !is_same_program(program, location, system) {
                compare("command", program, location);
            }
        }
        _ => return None,
    }
    if matches!(identity.kind, Kind::Npm | Kind::Pypi | Kind::Oci)
        && !is_at(identity, &server.launch.version)
    {
        let given = identity
            .version
            .as_deref()
            .or(identity.requested.as_deref());
        // A commit is no secret, though it looks like one.
        let given = given.map_or("none".to_owned(), |given| {
            if identity.version.is_some() {
                excerpt(given)
            } else {
                excerpt(&secrets::mask(given))
            }
        });
        found.insert(
            0,
            Difference::in_words("version", &server.launch.version, &given),
        );
    }
    found.extend(options.besides.iter().map(|what| Difference::besides(what)));
    Some(found)
}

/// Whether the launch's arguments start with those of the policy.
pub fn has_arguments(identity: &Identity, server: &Server) -> bool {
    let approved = &server.launch.args;
    approved.len() <= identity.args.len()
        && approved
            .iter()
            .zip(&identity.args)
            .all(|(template, given)| fits(&template.to_string(), given))
}

fn is_at(identity: &Identity, pin: &str) -> bool {
    let release = |text: &str| text.parse::<pep440_rs::Version>().ok();
    match (&identity.version, identity.kind) {
        (Some(version), Kind::Pypi) => {
            version == pin || release(version).is_some_and(|version| Some(version) == release(pin))
        }
        (Some(version), _) => version == pin,
        // A tag with no number in it is a pin if the policy says so.
        (None, kind) => kind == Kind::Oci && identity.requested.as_deref() == Some(pin),
    }
}

/// A bare name stands for whichever program of that name is installed, but not for a project's file.
fn is_same_program(approved: &str, given: &str, system: &str) -> bool {
    let is_bare = |program: &str| launcher::file_name(program) == program;
    let is_absolute = given.starts_with(['/', '\\']) || given.get(1..2) == Some(":");
    let on_windows = |path: &str| path.replace('\\', "/").to_lowercase();
    approved == given
        || is_bare(given)
        || (is_bare(approved) && is_absolute)
        || (system == "windows" && on_windows(approved) == on_windows(given))
}

/// Whether some values of the variables in `template` would make it `text`.
fn fits(template: &str, text: &str) -> bool {
    let pattern = Template::try_from(template.to_owned())
        .ok()
        .and_then(|template| template.expand(|_| Some("\0".to_owned())).ok());
    let pattern = pattern.unwrap_or_else(|| template.to_owned());
    let mut literals = pattern.split('\0');
    let Some(rest) = text.strip_prefix(literals.next().unwrap_or_default()) else {
        return false;
    };
    let Some(last) = literals.next_back() else {
        return rest.is_empty();
    };
    let rest = literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// A URL's origin in its usual form, its path without a last `/`, and the pairs of its query.
fn address(url: &str) -> Option<(String, &str, Vec<&str>)> {
    let start = url.find("://")? + 3;
    let (origin, rest) = url.split_at(
        url[start..]
            .find(['/', '\\', '?', '#'])
            .map_or(url.len(), |at| start + at),
    );
    let origin = Url::parse(origin).ok()?.origin().ascii_serialization();
    let rest = rest.split('#').next()?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    // A variable in the policy's path must not reach above it.
    let climbs = path
        .split(['/', '\\'])
        .any(|part| part.to_lowercase().replace("%2e", ".") == "..");
    (!climbs).then(|| {
        (
            origin,
            path.trim_end_matches('/'),
            query.split('&').filter(|pair| !pair.is_empty()).collect(),
        )
    })
}

/// A repository by its host and path, however it is reached.
fn repository(address: &str) -> String {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    rest.trim_end_matches('/')
        .trim_end_matches(".git")
        .replace(':', "/")
        .to_lowercase()
}

fn entrypoint(flags: &[String]) -> &str {
    let following = flags
        .windows(2)
        .filter(|pair| pair[0] == "--entrypoint")
        .map(|pair| pair[1].as_str());
    flags
        .iter()
        .filter_map(|flag| flag.strip_prefix("--entrypoint="))
        .chain(following)
        .last()
        .unwrap_or_default()
}

fn requirements(written: &BTreeSet<String>) -> BTreeSet<String> {
    written
        .iter()
        .map(|text| Kind::Pypi.canonical(&text.replace(' ', "")))
        .collect()
}

fn listed(items: &BTreeSet<String>) -> String {
    Vec::from_iter(items.iter().map(String::as_str)).join(", ")
}
