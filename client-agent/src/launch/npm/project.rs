//! The npm project that installs exactly a locked tree.
//!
//! A lock keeps no ranges, since they decide nothing once it is made. Here each package depends on
//! just what lies within it, at the locked version, which leaves npm no choice to make. No address
//! is given, so npm asks the registry that it is set up for.

use std::collections::BTreeMap;

use mcp_roster_policy::{NpmPackage, NpmPlace, NpmTree};
use serde::Deserialize;
use serde_json::{Value, json};

/// Prints a [`Platform`].
pub const ASK_PLATFORM: &str = "process.report.excludeNetwork = true; JSON.stringify({os: process.platform, cpu: process.arch, libc: process.platform != 'linux' ? '' : process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl'})";

/// This machine, as its Node sees it.
#[derive(Default, Deserialize)]
pub struct Platform {
    os: String,
    cpu: String,
    libc: String,
}

pub struct Project {
    pub package_json: Value,
    pub package_lock: Value,
}

impl Project {
    pub fn of(tree: &NpmTree, platform: &Platform, runs_scripts: bool) -> Self {
        let mut entries = BTreeMap::from([(String::new(), json!({}))]);
        // A package sorts before those within it.
        for (place, package) in tree {
            let is_wanted =
                (runs_scripts || !package.dev) && (!package.optional || platform.suits(package));
            let parent = place.parent().as_ref().map(NpmPlace::folder);
            let parent = entries.get_mut(&parent.unwrap_or_default());
            let Some(parent) = parent.filter(|_| is_wanted) else {
                continue;
            };
            // npm passes over any failure of an optional package, a wrong hash included. So only
            // those are left optional whose build may fail.
            let may_fail = package.optional && package.install_script && runs_scripts;
            let kind = if may_fail {
                "optionalDependencies"
            } else {
                "dependencies"
            };
            parent[kind][place.name()] = match &package.name {
                Some(name) => json!(format!("npm:{name}@{}", package.version)),
                None => json!(package.version),
            };
            let mut entry = json!({
                "name": package.name.as_deref().unwrap_or(place.name()),
                "version": package.version,
                "bin": package.bin,
                "hasInstallScript": package.install_script,
                "optional": may_fail,
            });
            if package.integrity.is_bundled() {
                entry["inBundle"] = json!(true);
                match parent["bundleDependencies"].as_array_mut() {
                    Some(names) => names.push(json!(place.name())),
                    None => parent["bundleDependencies"] = json!([place.name()]),
                }
            } else {
                entry["integrity"] = json!(package.integrity);
            }
            entries.insert(place.folder(), entry);
        }
        Self {
            package_json: entries[""].clone(),
            package_lock: json!({"lockfileVersion": 3, "requires": true, "packages": entries}),
        }
    }
}

impl Platform {
    fn suits(&self, package: &NpmPackage) -> bool {
        let lists = [
            (&package.os, &self.os),
            (&package.cpu, &self.cpu),
            (&package.libc, &self.libc),
        ];
        lists.into_iter().all(|(words, own)| {
            let (excluded, included): (Vec<&str>, Vec<&str>) = words
                .iter()
                .map(|word| &**word)
                .partition(|word| word.starts_with('!'));
            !excluded.iter().any(|word| word[1..] == *own)
                && (included.is_empty() || included == ["any"] || included.contains(&own.as_str()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installed(platform: Value, runs_scripts: bool) -> Vec<String> {
        let package = |mut more: Value| {
            more["version"] = json!("1.0.0");
            more["integrity"] = json!(format!("sha1-{}=", "A".repeat(27)));
            more
        };
        let tree = json!({
            "app": package(json!({})),
            "compiler": package(json!({"dev": true})),
            "for-musl": package(json!({"optional": true, "os": ["linux"], "libc": ["musl"]})),
            "for-windows": package(json!({"optional": true, "os": ["win32"], "cpu": ["x64"]})),
            "for-windows > inner": package(json!({"optional": true})),
            "not-windows": package(json!({"optional": true, "os": ["!win32"]})),
        });
        let tree = serde_json::from_value(tree).unwrap();
        let project = Project::of(
            &tree,
            &serde_json::from_value(platform).unwrap(),
            runs_scripts,
        );
        let entries = project.package_lock["packages"].as_object().unwrap();
        let names = entries.values().filter_map(|entry| entry["name"].as_str());
        names.map(str::to_owned).collect()
    }

    #[test]
    fn one_lock_gives_each_system_its_own_packages() {
        let on = |os: &str, libc: &str| json!({"os": os, "cpu": "x64", "libc": libc});
        assert_eq!(
            installed(on("win32", ""), false),
            ["app", "for-windows", "inner"]
        );
        assert_eq!(
            installed(on("linux", "musl"), false),
            ["app", "for-musl", "not-windows"]
        );
        assert_eq!(
            installed(on("linux", "glibc"), false),
            ["app", "not-windows"]
        );
        assert_eq!(
            installed(on("darwin", ""), true),
            ["app", "compiler", "not-windows"]
        );
    }
}
