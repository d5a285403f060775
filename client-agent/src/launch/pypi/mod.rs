//! Installs a PyPI package into an environment of its own, with uv or else with pip.

mod venv;

use std::{collections::BTreeMap, fmt::Write, fs, path::Path};

use mcp_roster_policy::{Contents, Lock, PypiPackage, PypiSource, Tree};
use url::Url;

use super::{EntryPoint, Environment, Installer, Screen, Setback, choose_program, git, locked};
use crate::error::{Error, Result};
pub use venv::{Python, Venv, uv_index};

/// Prints the package's programs as a JSON map from each name to what it runs.
const LIST_PROGRAMS: &str = "import importlib.metadata as m, json, sys
d = m.distribution(sys.argv[1])
found = {f.name: f.name for f in d.files or [] if f.parts[0] == '..' and f.parent.name in ('bin', 'Scripts')}
found = {n[:-4] if n.endswith('.exe') else n: v for n, v in found.items()}
found.update({e.name: e.value for e in d.entry_points if e.group == 'console_scripts'})
print(json.dumps(found))";

pub(super) fn install(
    installer: &Installer<'_>,
    environment: &Environment,
    source: &PypiSource,
    version: &str,
    lock: Option<&Lock>,
    mirror: Option<&str>,
    screen: &Screen<'_>,
) -> Result<(EntryPoint, Contents), Setback> {
    let tree = match locked::tree(lock)? {
        Some(Tree::Pypi(tree)) => Some(tree),
        _ => None,
    };
    let python = match (&source.python, tree) {
        (Some(release), _) => Python::Exactly(release),
        (None, Some(tree)) => Python::Between(&tree.python_from, tree.python_below.as_deref()),
        (None, None) => Python::Any,
    };
    let checkout = source.git.as_ref();
    let checkout =
        checkout.map(|repository| git::checkout(installer, environment, repository, version));
    let checkout = checkout.transpose()?;
    let venv = Venv::create(installer, environment, python, mirror)?;
    let own = requirement(source, version, checkout.as_deref())?;
    let mut args = wheel_options(source);
    if let Some(tree) = tree {
        let file = installer.folder().join("requirements.txt");
        fs::write(&file, requirements(&tree.packages)).map_err(Error::file("write", &file))?;
        args.extend(["--no-deps", "--require-hashes", "-r", "requirements.txt"].map(Into::into));
        venv.install(&args, &|output| wrong_hash(&tree.packages, output))?;
        if checkout.is_some() {
            // What builds it is in the tree, so nothing more is fetched.
            let args = ["--no-deps", "--no-build-isolation", "--no-index", &own];
            venv.install(&args.map(Into::into), &|_| None)?;
        }
    } else {
        args.extend([own].into_iter().chain(source.with.iter().cloned()));
        venv.install(&args, &|_| None)?;
    }

    // Before its Python starts, which runs whatever a package has put in a `.pth` file.
    let contents = screen.check(venv.contents()?)?;
    let listed = venv.python(&["-c", LIST_PROGRAMS, &source.package])?;
    let programs: BTreeMap<String, String> =
        serde_json::from_str(listed.lines().last().unwrap_or_default()).map_err(|_| {
            Error::failure(format_args!(
                "cannot list the programs of {}",
                source.package
            ))
        })?;
    let python = venv.program("python");
    let entry = EntryPoint {
        program: venv.program(choose_program(
            &programs,
            source.bin.as_deref(),
            &source.package,
        )?),
        script: None,
        search_path: python.parent().map(Path::to_owned).into_iter().collect(),
        runtime: Some(python),
    };
    Ok((entry, contents))
}

/// Whether an install or a resolution builds anything, and so runs its code.
pub fn runs_code(source: &PypiSource) -> bool {
    source.install_scripts || source.git.is_some()
}

/// The requirement for the server itself. With no version and no checkout, it is for the newest.
pub fn requirement(source: &PypiSource, version: &str, checkout: Option<&Path>) -> Result<String> {
    let mut text = source.package.clone();
    if !source.extras.is_empty() {
        let extras: Vec<&str> = source.extras.iter().map(String::as_str).collect();
        text += &format!("[{}]", extras.join(","));
    }
    match checkout.map(Url::from_directory_path) {
        Some(Ok(folder)) => Ok(format!("{text} @ {folder}")),
        Some(Err(())) => Err(Error::failure("Roster's folder has no `file:` address")
            .hint("set ROSTER_HOME to a local folder")),
        None if version.is_empty() => Ok(text),
        None => Ok(format!("{text}=={version}")),
    }
}

/// Building a source distribution runs its code, as an install script would. A server that comes
/// from `git` has no other form.
pub fn wheel_options(source: &PypiSource) -> Vec<String> {
    if source.install_scripts {
        return Vec::new();
    }
    let own = source
        .git
        .iter()
        .map(|_| format!("--no-binary={}", source.package));
    ["--only-binary=:all:".to_owned()]
        .into_iter()
        .chain(own)
        .collect()
}

/// A requirements file that admits these files and no others.
pub fn requirements(packages: &[PypiPackage]) -> String {
    let mut text = String::new();
    for package in packages {
        let _ = write!(text, "{}=={}", package.name, package.version);
        text.extend(package.marker.iter().map(|marker| format!(" ; {marker}")));
        text.extend(
            package
                .sha256
                .iter()
                .map(|hash| format!(" --hash=sha256:{hash}")),
        );
        text.push('\n');
    }
    text
}

/// Both installers list the hashes that they expected.
fn wrong_hash(packages: &[PypiPackage], output: &str) -> Option<Error> {
    let (_, expected) = output.split_once("Expected")?;
    let is_listed = |package: &&PypiPackage| {
        let mut hashes = package.sha256.iter();
        hashes.all(|hash| expected.contains(&hash.to_string()))
    };
    let package = packages.iter().find(is_listed)?;
    Some(locked::wrong_hash(&package.name, &package.version))
}
