//! Installs a PyPI package into an environment of its own, with uv or else with pip.

use std::{collections::BTreeMap, ffi::OsString, path::Path};

use mcp_roster_platform::system;
use mcp_roster_policy::{Lock, PypiSource};

use super::{EntryPoint, Environment, Installer, Setback, choose_program};
use crate::error::Error;

/// Prints the package's programs as a JSON map from each name to what it runs.
const LIST_PROGRAMS: &str = "import importlib.metadata as m, json, sys
d = m.distribution(sys.argv[1])
found = {f.name: f.name for f in d.files or [] if f.parts[0] == '..' and f.parent.name in ('bin', 'Scripts')}
found = {n[:-4] if n.endswith('.exe') else n: v for n, v in found.items()}
found.update({e.name: e.value for e in d.entry_points if e.group == 'console_scripts'})
print(json.dumps(found))";

pub fn install(
    installer: &Installer<'_>,
    environment: &Environment,
    source: &PypiSource,
    version: &str,
    _lock: Option<&Lock>,
    mirror: Option<&str>,
) -> Result<EntryPoint, Setback> {
    let venv = installer.folder().join("venv");
    let python = system::venv_program(&venv, "python");
    let mut install = arguments(source, version);
    if let Ok(uv) = environment.find(&["uv"]) {
        let mut create: Vec<OsString> =
            vec!["venv".into(), "--no-project".into(), venv.clone().into()];
        create.extend(
            source
                .python
                .iter()
                .flat_map(|release| ["--python".into(), release.into()]),
        );
        installer.run(&uv, create, &[])?;
        // Compiled now, the server starts several times faster.
        install.extend([
            "--compile-bytecode".into(),
            "--python".into(),
            python.clone().into(),
        ]);
        install.extend(mirror.map(|mirror| format!("--default-index={mirror}").into()));
        installer.run(&uv, install, &[])?;
    } else {
        let versioned = source
            .python
            .as_ref()
            .map(|release| format!("python{release}"));
        let names: Vec<&str> = versioned
            .as_deref()
            .map_or_else(|| system::PYTHON_NAMES.to_vec(), |name| vec![name]);
        let base = environment.find(&[&["uv"], &names[..]].concat())?;
        installer.run(
            &base,
            vec!["-I".into(), "-m".into(), "venv".into(), venv.clone().into()],
            &[],
        )?;
        install.splice(0..0, ["-I".into(), "-m".into()]);
        install
            .extend(["--no-input", "--disable-pip-version-check", "--no-user"].map(OsString::from));
        install.extend(mirror.map(|mirror| format!("--index-url={mirror}").into()));
        installer.run(&python, install, &[])?;
    }

    let listed = installer.run(
        &python,
        ["-I", "-c", LIST_PROGRAMS, &source.package]
            .map(OsString::from)
            .into(),
        &[],
    )?;
    let programs: BTreeMap<String, String> =
        serde_json::from_str(listed.lines().last().unwrap_or_default()).map_err(|_| {
            Error::failure(format_args!(
                "cannot list the programs of {}",
                source.package
            ))
        })?;
    let program = system::venv_program(
        &venv,
        choose_program(&programs, source.bin.as_deref(), &source.package)?,
    );
    let search_path = python.parent().map(Path::to_owned).into_iter().collect();
    Ok(EntryPoint {
        program,
        script: None,
        search_path,
        runtime: Some(python),
    })
}

/// What uv and pip have in common.
fn arguments(source: &PypiSource, version: &str) -> Vec<OsString> {
    let extras: Vec<&str> = source.extras.iter().map(String::as_str).collect();
    let extras = if extras.is_empty() {
        String::new()
    } else {
        format!("[{}]", extras.join(","))
    };
    let mut args = vec![
        "pip".into(),
        "install".into(),
        "--quiet".into(),
        format!("{}{extras}=={version}", source.package).into(),
    ];
    args.extend(source.with.iter().map(OsString::from));
    // Building a source distribution runs its code, as an install script would.
    args.extend((!source.install_scripts).then(|| "--only-binary=:all:".into()));
    args
}
