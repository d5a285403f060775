//! Installs an npm package and finds its entry point.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::Read,
    path::Path,
};

use mcp_roster_policy::{Lock, NpmSource};
use serde::Deserialize;
use serde_json::json;

use super::{EntryPoint, Environment, Installer, Setback, choose_program};
use crate::error::{Error, Result};

#[derive(Deserialize)]
struct Manifest {
    version: String,
    bin: Option<Bin>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Bin {
    One(String),
    Many(BTreeMap<String, String>),
}

pub fn install(
    installer: &Installer<'_>,
    environment: &Environment,
    source: &NpmSource,
    version: &str,
    _lock: Option<&Lock>,
    mirror: Option<&str>,
) -> Result<EntryPoint, Setback> {
    let (node, npm) = (environment.find(&["node"])?, environment.find(&["npm"])?);
    let folder = installer.folder();
    let project = folder.join("package.json");
    let dependencies = json!({"private": true, "dependencies": {&source.package: version}});
    fs::write(&project, dependencies.to_string()).map_err(Error::file("write", &project))?;

    let mut args: Vec<OsString> = [
        "install",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--global=false",
        "--workspaces=false",
        "--loglevel=error",
    ]
    .map(Into::into)
    .into();
    args.push(format!("--ignore-scripts={}", !source.install_scripts).into());
    args.extend(["--prefix".into(), folder.into()]);
    args.extend(mirror.map(|mirror| format!("--registry={mirror}").into()));
    // npm runs a git dependency's `prepare` script even when told to ignore scripts.
    let settings: &[_] = if source.install_scripts {
        &[]
    } else {
        &[("npm_config_allow_git", "none")]
    };
    installer.run(&npm, args, settings)?;

    let modules = folder.join("node_modules");
    let target = target(&modules.join(&source.package), source, version)?;
    let search_path = [
        Some(modules.join(".bin")),
        node.parent().map(Path::to_owned),
    ]
    .into_iter()
    .flatten()
    .collect();
    let (program, script) = if is_for_node(&target) {
        (node.clone(), Some(target))
    } else {
        (target, None)
    };
    Ok(EntryPoint {
        program,
        script,
        search_path,
        runtime: Some(node),
    })
}

fn target(package: &Path, source: &NpmSource, version: &str) -> Result<std::path::PathBuf> {
    let path = package.join("package.json");
    let bytes = fs::read(&path).map_err(Error::file("read", &path))?;
    let manifest: Manifest = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| Error::failure(format_args!("cannot read {}: {error}", path.display())))?;
    // npm drops build metadata when it publishes.
    if manifest.version.split('+').next() != version.split('+').next() {
        return Err(Error::failure(format_args!(
            "npm installed version {} instead of {version}",
            manifest.version
        ))
        .hint("check your npm settings and mirror"));
    }
    let short_name = source.package.rsplit('/').next().unwrap_or_default();
    let programs = match manifest.bin {
        Some(Bin::One(file)) => BTreeMap::from([(short_name.to_owned(), file)]),
        Some(Bin::Many(programs)) => programs,
        None => BTreeMap::new(),
    };
    choose_program(&programs, source.bin.as_deref(), short_name)
        .map(|name| package.join(&programs[name]))
}

/// Some packages ship a native program or a shell script instead.
fn is_for_node(file: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(file).and_then(|file| file.take(200).read_to_end(&mut start));
    match String::from_utf8_lossy(&start)
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"))
    {
        Some(interpreter) => interpreter.contains("node"),
        None => file
            .extension()
            .is_some_and(|extension| ["js", "mjs", "cjs"].iter().any(|known| extension == *known)),
    }
}
