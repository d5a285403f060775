//! Has uv resolve a package for every system at once, which pip cannot do.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use mcp_roster_policy::{PypiPackage, PypiSource, PypiTree, Tree};
use serde_json::json;

use super::{Request, Resolved};
use crate::{
    error::{Error, Result},
    home,
    launch::{
        Setback, git,
        pypi::{self, Python, Venv},
    },
    text::excerpt,
};

/// The releases of Python to resolve for, from the oldest that the MCP SDK supports.
const RELEASES: [&str; 6] = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"];
/// Each system, and uv's name for its usual machine.
const PLATFORMS: [(&str, &str); 3] = [
    ("Linux", "x86_64-manylinux_2_34"),
    ("macOS", "aarch64-apple-darwin"),
    ("Windows", "x86_64-pc-windows-msvc"),
];
/// What builds a project that does not say.
const DEFAULT_BUILDERS: [&str; 2] = ["setuptools", "wheel"];

struct Uv<'a> {
    request: &'a Request<'a>,
    program: PathBuf,
}

pub fn resolve(request: &Request<'_>, source: &PypiSource) -> Result<Resolved, Setback> {
    let Request {
        installer,
        environment,
        version,
        ..
    } = *request;
    let checkout = source.git.as_ref();
    let checkout =
        checkout.map(|repository| git::checkout(installer, environment, repository, version));
    let checkout = checkout.transpose()?;
    let mut wanted = vec![pypi::requirement(source, version, checkout.as_deref())?];
    wanted.extend(source.with.iter().cloned());
    let mut options = pypi::wheel_options(source);
    options.extend(["--universal", "--generate-hashes"].map(Into::into));
    if let Some(checkout) = &checkout {
        wanted.extend(builders(checkout)?);
        options.push(format!("--no-emit-package={}", source.package));
    }

    let uv = Uv::find(request)?;
    let releases = source
        .python
        .as_deref()
        .map_or(RELEASES.to_vec(), |one| vec![one]);
    let mut releases = releases.into_iter();
    let (mut oldest, wanted) = (releases.next().unwrap_or_default(), wanted.join("\n"));
    // With no version given, an old Python would otherwise choose an old release of the server.
    let wanted = match (version, releases.clone().last()) {
        ("", Some(newest)) => {
            let options = [&options[..], &["--no-deps".to_owned()]].concat();
            let own = packages(&uv.compile(&wanted, newest, &options)?)?;
            let own = own.iter().filter(|package| *package.name == source.package);
            own.fold(wanted, |all, own| {
                format!("{all}\n{}=={}", own.name, own.version)
            })
        }
        _ => wanted,
    };
    let mut answer = uv.compile(&wanted, oldest, &options);
    while matches!(&answer, Err(setback) if setback.error.message.contains("Python"))
        && let Some(next) = releases.next()
    {
        (oldest, answer) = (next, uv.compile(&wanted, next, &options));
    }
    let packages = packages(&answer?)?;

    let (mut below, mut warnings) = (None, Vec::new());
    if !source.install_scripts {
        let pins = pypi::requirements(&packages);
        let has_wheels = |release: &str, platform: &str| {
            let options = [
                "--no-deps",
                "--only-binary=:all:",
                "--python-platform",
                platform,
            ];
            uv.compile(&pins, release, &options.map(Into::into)).is_ok()
        };
        let (served, unserved): (Vec<_>, Vec<_>) = PLATFORMS
            .into_iter()
            .partition(|(_, platform)| has_wheels(oldest, platform));
        warnings.extend(unserved.iter().map(|(system, _)| {
            format!("a package has no wheel for {system} on Python {oldest}; machines there need another `python`, or `install_scripts: true` to build it")
        }));
        below = served
            .first()
            .and_then(|(_, platform)| releases.find(|release| !has_wheels(release, platform)));
    }
    let own = packages
        .iter()
        .find(|package| *package.name == source.package);
    let version = match own {
        Some(package) if version.is_empty() => package.version.to_string(),
        _ => version.to_owned(),
    };
    let tree = PypiTree {
        python_from: oldest.to_owned().try_into().map_err(Error::failure)?,
        python_below: below.and_then(|release| release.to_owned().try_into().ok()),
        packages,
    };
    Ok(Resolved {
        version,
        tree: Some(Tree::Pypi(tree)),
        warnings,
    })
}

impl<'a> Uv<'a> {
    /// The user's own, or else one that pip installs for this run.
    fn find(request: &'a Request<'a>) -> Result<Self, Setback> {
        if let Ok(program) = request.environment.find(&["uv"]) {
            return Ok(Self { request, program });
        }
        (request.progress)("fetching uv, which is not on the PATH".to_owned());
        let venv = Venv::create(
            request.installer,
            request.environment,
            Python::Any,
            request.mirror,
        )?;
        let args = ["--only-binary=:all:", "uv"].map(Into::into);
        venv.install(&args, &|_| None).map_err(|setback| {
            Error::failure(format_args!(
                "locking a PyPI package needs uv, and {}",
                setback.error.message
            ))
            .hint("install uv")
        })?;
        Ok(Self {
            request,
            program: venv.program("uv"),
        })
    }

    fn compile(&self, wanted: &str, release: &str, options: &[String]) -> Result<String, Setback> {
        let Request {
            installer,
            environment,
            mirror,
            before,
            ..
        } = *self.request;
        let [input, output] =
            ["wanted.txt", "resolved.txt"].map(|name| installer.folder().join(name));
        fs::write(&input, wanted).map_err(Error::file("write", &input))?;
        // uv would prefer the versions in an earlier answer.
        let _ = fs::remove_file(&output);
        let fixed = [
            "pip",
            "compile",
            "wanted.txt",
            "--output-file=resolved.txt",
            "--quiet",
            "--no-sources",
            "--no-header",
            "--no-annotate",
            "--python-version",
            release,
        ];
        let mut args: Vec<OsString> = fixed.map(Into::into).into();
        args.extend(options.iter().map(Into::into));
        args.extend(before.map(|date| format!("--exclude-newer={date}").into()));
        let index = mirror.map(|mirror| pypi::uv_index(environment, mirror));
        let mut settings: Vec<_> = index
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        // Any interpreter can resolve for any release, so one is fetched only if there is none.
        if environment
            .find(mcp_roster_platform::system::PYTHON_NAMES)
            .is_ok()
        {
            settings.push(("UV_PYTHON_DOWNLOADS", "never"));
        }
        // uv assumes the oldest macOS that it supports, for which few new wheels are built.
        settings.push(("MACOSX_DEPLOYMENT_TARGET", "15.0"));
        installer.run(&self.program, args, &settings)?;
        Ok(fs::read_to_string(&output).map_err(Error::file("read", &output))?)
    }
}

/// The requirements for building the project in `checkout`.
fn builders(checkout: &Path) -> Result<Vec<String>> {
    let bytes = home::read(&checkout.join("pyproject.toml"))?.unwrap_or_default();
    let project = encoding_rs::UTF_8
        .decode(&bytes)
        .0
        .parse::<toml_edit::DocumentMut>();
    let project = project.map_err(|error| {
        Error::failure(format_args!(
            "the repository's pyproject.toml is not valid: {}",
            error.message()
        ))
    })?;
    let listed = project
        .get("build-system")
        .and_then(|system| system.get("requires")?.as_array());
    let builders: Option<Vec<String>> = listed.map(|all| {
        all.iter()
            .filter_map(|one| Some(one.as_str()?.to_owned()))
            .collect()
    });
    let builders = builders.unwrap_or_else(|| DEFAULT_BUILDERS.map(Into::into).into());
    // They go into a requirements file, where anything else would be an option.
    let is_plain = |text: &&String| {
        text.starts_with(char::is_alphanumeric) && !text.contains(['\n', '\r', '@'])
    };
    match builders.iter().find(|text| !is_plain(text)) {
        Some(odd) => Err(unfit(odd, "it is not from an index")),
        None => Ok(builders),
    }
}

/// Reads what uv wrote. Its options are skipped, since they hold the mirror's address.
pub fn packages(requirements: &str) -> Result<Vec<PypiPackage>> {
    let joined = requirements.replace("\r\n", "\n").replace("\\\n", " ");
    let lines = joined.lines().map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '-']));
    lines
        .map(|line| {
            let mut parts = line.split("--hash=").map(str::trim);
            let requirement = parts.next().unwrap_or_default();
            let (pin, marker) = match requirement.split_once(';') {
                Some((pin, marker)) => (pin.trim(), Some(marker.trim())),
                None => (requirement, None),
            };
            let name = pin.split(['=', ' ', '[']).next().unwrap_or_default();
            let version = pin.split_once("==").filter(|_| !pin.contains('@'));
            let (_, version) = version.ok_or_else(|| unfit(name, "it is not from an index"))?;
            let hashes: Vec<&str> = parts
                .filter_map(|hash| hash.strip_prefix("sha256:"))
                .collect();
            if hashes.is_empty() {
                return Err(unfit(name, "the index gives no SHA-256 for it"));
            }
            let package =
                json!({"name": name, "version": version, "marker": marker, "sha256": hashes});
            serde_json::from_value(package).map_err(|fault| unfit(name, &fault.to_string()))
        })
        .collect()
}

fn unfit(name: &str, why: &str) -> Error {
    Error::failure(format_args!(
        "its dependency {} cannot be locked: {why}",
        excerpt(name)
    ))
    .hint("choose another version, or publish a build of it to your own index")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_and_hashes_are_kept_and_the_index_is_not() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        let answer = format!(
            "--index-url https://mirror.example/simple\r\n\r\ncolorama==0.4.6 ; sys_platform == 'win32' \\\r\n    --hash=sha256:{a} \\\r\n    --hash=sha256:{b}\r\n# via click\r\n"
        );
        assert_eq!(
            pypi::requirements(&packages(&answer).unwrap()),
            format!(
                "colorama==0.4.6 ; sys_platform == 'win32' --hash=sha256:{a} --hash=sha256:{b}\n"
            )
        );
    }

    #[test]
    fn a_dependency_at_an_address_is_refused_without_the_address() {
        let error = packages("tool @ https://me:hunter2@example.com/tool.whl?a==b").unwrap_err();
        assert_eq!(
            error.message,
            "its dependency tool cannot be locked: it is not from an index"
        );
    }
}
