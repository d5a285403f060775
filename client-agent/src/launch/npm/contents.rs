//! Which packages npm chose for a project that has no lock of Roster's.

use std::{collections::BTreeMap, fs, path::Path};

use mcp_roster_policy::{Artifact, Contents};
use serde::Deserialize;

use crate::error::{Error, Result};

#[derive(Deserialize)]
struct PackageLock {
    /// By folder. The project's own is empty.
    packages: BTreeMap<String, Package>,
}

#[derive(Deserialize)]
struct Package {
    /// The real name, if the folder has an alias.
    name: Option<String>,
    version: Option<String>,
}

pub fn of_project(folder: &Path) -> Result<Contents> {
    let path = folder.join("package-lock.json");
    let bytes = fs::read(&path).map_err(Error::file("read", &path))?;
    let PackageLock { packages } = serde_json::from_slice(&bytes).map_err(|error| {
        Error::failure(format_args!(
            "cannot tell which packages npm chose: {error}"
        ))
        .hint("use npm 9 or later")
    })?;
    let artifacts = packages.iter().filter_map(|(folder, package)| {
        let installed_as = folder.rsplit_once("node_modules/").map(|(_, name)| name);
        let name = package.name.as_deref().filter(|_| !folder.is_empty());
        Some(Artifact::Npm(
            name.or(installed_as)?,
            package.version.as_deref(),
        ))
    });
    Ok(artifacts.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_counts_under_its_real_name_at_any_depth() {
        let folder = tempfile::tempdir().unwrap();
        let packages = json!({"packages": {
            "": {"name": "project"},
            "node_modules/@a/b": {"version": "1.0.0"},
            "node_modules/@a/b/node_modules/alias": {"name": "real", "version": "2.0.0"},
        }});
        fs::write(
            folder.path().join("package-lock.json"),
            packages.to_string(),
        )
        .unwrap();
        let expected = [
            Artifact::Npm("@a/b", Some("1.0.0")),
            Artifact::Npm("real", Some("2.0.0")),
        ];
        assert_eq!(of_project(folder.path()), Ok(Contents::from_iter(expected)));
    }
}
