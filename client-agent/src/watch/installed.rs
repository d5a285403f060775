//! Which installed package a process runs, by the records that npm, pip and uv keep beside the code.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::running::CommandLine;
use crate::{
    home::names_in,
    hosts::{Identity, Kind, is_interpreter, is_python},
};

/// The package, at the version that is really there, with the process's arguments.
pub fn package(command: &CommandLine, folder: Option<&Path>) -> Option<Identity> {
    let (program, args) = command.forms.last()?.split_first()?;
    let path = folder.unwrap_or(Path::new("")).join(program);
    let has_path = program.contains(['/', '\\']) || command.forms.len() > 1;
    (has_path && path.is_absolute()).then_some(())?;
    let (identity, args) = match args {
        // Not the real path: an environment's Python is a link out of it.
        [flag, module, args @ ..] if flag == "-m" && is_python(program) => {
            (of_module(&path, module)?, args)
        }
        _ if is_interpreter(program) => return None,
        _ => {
            let real = path.canonicalize().ok()?;
            (of_node_file(&real).or_else(|| of_script(&real))?, args)
        }
    };
    Some(Identity {
        args: args.to_vec(),
        ..identity
    })
}

/// The manifest has the real name, where the folder may have an alias.
fn of_node_file(file: &Path) -> Option<Identity> {
    let is_modules = |folder: &Path| folder.ends_with("node_modules");
    let is_scope = |folder: &Path| name(folder).starts_with('@');
    let root = file.ancestors().find(|root| {
        let mut above = root.ancestors().skip(1);
        above
            .find(|folder| !is_scope(folder))
            .is_some_and(is_modules)
    })?;
    let manifest: Value = serde_json::from_str(&read(&root.join("package.json"))?).ok()?;
    let (name, version) = (manifest["name"].as_str()?, manifest["version"].as_str()?);
    Some(Identity::of_package(Kind::Npm, name, version))
}

fn of_script(script: &Path) -> Option<Identity> {
    let wanted = name(script).trim_end_matches(".exe");
    let declares = |line: &str| line.split_once('=').is_some_and(|it| it.0.trim() == wanted);
    let record = distributions(script).find(|record| {
        read(&record.join("entry_points.txt")).is_some_and(|text| text.lines().any(declares))
    })?;
    of_distribution(&record)
}

fn of_module(python: &Path, module: &str) -> Option<Identity> {
    let wanted = Kind::Pypi.canonical(module.split('.').next()?);
    let mut packages = distributions(python).filter_map(|record| of_distribution(&record));
    packages.find(|package| package.canonical().as_ref() == Some(&wanted))
}

/// The folder is named `NAME-VERSION.dist-info`, with no hyphen in the name.
fn of_distribution(record: &Path) -> Option<Identity> {
    let (name, version) = name(record).strip_suffix(".dist-info")?.split_once('-')?;
    let name = Kind::Pypi.canonical(name);
    Some(Identity::of_package(Kind::Pypi, &name, version))
}

/// The records of the environment that has `program` in its `bin` or `Scripts`.
fn distributions(program: &Path) -> impl Iterator<Item = PathBuf> {
    let inside = |folder: PathBuf| names_in(&folder).into_iter().map(move |it| folder.join(it));
    let libraries = program
        .ancestors()
        .nth(2)
        .into_iter()
        .flat_map(move |root| {
            let by_version = inside(root.join("lib")).filter(|it| name(it).starts_with("python"));
            by_version.chain([root.join("Lib")])
        });
    libraries
        .flat_map(move |library| inside(library.join("site-packages")))
        .filter(|record| name(record).ends_with(".dist-info"))
}

/// A pipe in a record's place would hold the watcher up for ever.
fn read(file: &Path) -> Option<String> {
    file.is_file().then(|| fs::read_to_string(file).ok())?
}

fn name(path: &Path) -> &str {
    let name = path.file_name().and_then(|name| name.to_str());
    name.unwrap_or_default()
}
