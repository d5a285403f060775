//! Has npm resolve a package, and keeps of its answer what does not depend on the mirror.

use std::{collections::BTreeMap, fs};

use mcp_roster_policy::{Integrity, NpmPlace, NpmSource, NpmTree, Tree};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, Resolved};
use crate::{
    error::{Error, Result},
    launch::{
        Setback, git,
        npm::{Manifest, Npm},
    },
    text::excerpt,
};

#[derive(Deserialize)]
struct PackageLock {
    packages: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: Option<String>,
    version: String,
    /// Set only for a package that is not from a registry.
    resolved: Option<String>,
    integrity: String,
    in_bundle: bool,
    bin: BTreeMap<String, String>,
    has_install_script: bool,
    optional: bool,
    dev_optional: bool,
    dev: bool,
    os: Value,
    cpu: Value,
    libc: Value,
}

pub fn resolve(request: &Request<'_>, source: &NpmSource) -> Result<Resolved, Setback> {
    let Request {
        installer,
        environment,
        version,
        ..
    } = *request;
    let npm = Npm::find(installer, environment, request.mirror)?;
    let project = match &source.git {
        Some(repository) => {
            let checkout = git::checkout(installer, environment, repository, version)?;
            Manifest::of_checkout(&checkout, source)?.needs(true)
        }
        None if version.is_empty() => json!({"dependencies": {&source.package: "latest"}}),
        None => json!({"dependencies": {&source.package: version}}),
    };
    npm.write("package.json", &project)?;
    let before = request.before.map(|date| format!("--before={date}"));
    let mut command = vec![
        "install",
        "--package-lock-only",
        "--lockfile-version=3",
        "--omit-lockfile-registry-resolved",
        "--legacy-peer-deps=false",
    ];
    command.extend(before.as_deref());
    // A cached answer would name an old version as the newest.
    command.extend(version.is_empty().then_some("--prefer-offline=false"));
    npm.run(&command, false)?;
    let path = installer.folder().join("package-lock.json");
    let tree = tree(&fs::read(&path).map_err(Error::file("read", &path))?)?;

    let own = tree.iter().find(|(place, _)| ***place == source.package);
    let scripted = tree
        .iter()
        .filter(|(_, package)| package.install_script && !package.optional);
    let scripted: Vec<&str> = scripted.map(|(place, _)| place.name()).collect();
    let mut warnings = Vec::new();
    if source.install_scripts && !scripted.is_empty() {
        warnings.push(format!(
            "no hash covers what the install scripts of {} fetch",
            scripted.join(", ")
        ));
    }
    Ok(Resolved {
        version: match own {
            Some((_, package)) if version.is_empty() => package.version.to_string(),
            _ => version.to_owned(),
        },
        tree: Some(Tree::Npm(tree)),
        warnings,
    })
}

pub fn tree(package_lock: &[u8]) -> Result<NpmTree> {
    let PackageLock { packages } = serde_json::from_slice(package_lock).map_err(|error| {
        Error::failure(format_args!("cannot read npm's answer: {error}")).hint("use npm 9 or later")
    })?;
    let mut tree = NpmTree::new();
    for (folder, entry) in packages
        .into_iter()
        .filter(|(folder, _)| !folder.is_empty())
    {
        let name = excerpt(folder.rsplit("node_modules/").next().unwrap_or_default());
        let unfit = |why: &str| {
            Error::failure(format_args!(
                "its dependency {name} cannot be locked: {why}"
            ))
            .hint("choose another version, or publish a build of it to your own registry")
        };
        if entry.resolved.is_some() && !entry.in_bundle {
            return Err(unfit(
                "it comes from a repository, a URL or a folder, not from a registry",
            ));
        }
        // The names of the algorithms sort by strength.
        let strongest = entry.integrity.split_whitespace().max();
        let integrity = entry.in_bundle.then_some(Integrity::BUNDLED).or(strongest);
        let list = |words: Value| match words {
            Value::Null => json!([]),
            Value::String(_) => json!([words]),
            _ => words,
        };
        let package = json!({
            "name": entry.name,
            "version": entry.version,
            "integrity": integrity.ok_or_else(|| unfit("the registry gives no hash for it"))?,
            "bin": entry.bin,
            "install_script": entry.has_install_script,
            "optional": entry.optional || entry.dev_optional,
            "dev": entry.dev,
            "os": list(entry.os),
            "cpu": list(entry.cpu),
            "libc": list(entry.libc),
        });
        tree.insert(
            NpmPlace::of_folder(&folder).map_err(|fault| unfit(&fault))?,
            serde_json::from_value(package).map_err(|fault| unfit(&fault.to_string()))?,
        );
    }
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_that_no_hash_covers_is_refused_by_name() {
        let from_git =
            json!({"version": "1.0.0", "resolved": "git+ssh://git@example.com/left-pad"});
        for (entry, why) in [
            (from_git, "not from a registry"),
            (json!({"version": "1.0.0"}), "no hash"),
        ] {
            let answer = json!({"packages": {"node_modules/a/node_modules/left-pad": entry}});
            let message = tree(answer.to_string().as_bytes()).unwrap_err().message;
            assert!(
                message.contains("dependency left-pad") && message.contains(why),
                "{message}"
            );
        }
    }
}
