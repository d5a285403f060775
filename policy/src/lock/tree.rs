//! The code that a lock fixes.
//!
//! Installers are given text from a tree, so each field is a type that cannot hold a flag, an
//! address or a path that leaves the package.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::{
    BySystem, Digest,
    model::is_default,
    read::{is_npm_name, is_plain_name, is_python_name, shown},
};

/// The code that a lock fixes, by the kind of source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tree {
    /// Every npm package, for every system.
    Npm(NpmTree),
    /// Every PyPI package, for every system.
    Pypi(PypiTree),
    /// The digest of an image's manifest.
    Oci(Digest),
    /// The digest of a program's file.
    Command(BySystem<Digest>),
}

/// npm packages by their place in `node_modules`. With `git`, the server itself is not among them.
pub type NpmTree = BTreeMap<NpmPlace, NpmPackage>;

/// One npm package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NpmPackage {
    /// Its real name, if it is installed under another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<NpmName>,
    /// Its version.
    pub version: NpmVersion,
    /// Its archive's hash.
    pub integrity: Integrity,
    /// Its programs, and the file that each runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bin: BTreeMap<Word, InnerPath>,
    /// Whether it has an install script.
    #[serde(default, skip_serializing_if = "is_default")]
    pub install_script: bool,
    /// Whether it is left out on a machine that it is not for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    /// Whether it is needed only to build a server that comes from `git`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dev: bool,
    /// The systems that it is for, in Node's words. A `!` excludes one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub os: Vec<Word>,
    /// The processors that it is for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu: Vec<Word>,
    /// The C libraries that it is for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libc: Vec<Word>,
}

/// PyPI packages. With `git`, the server itself is not among them, and what builds it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PypiTree {
    /// The oldest Python that it was resolved for.
    pub python_from: PythonRelease,
    /// The first Python for which a package has no wheel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python_below: Option<PythonRelease>,
    /// The packages. One may be there in several versions, under different markers.
    pub packages: Vec<PypiPackage>,
}

/// One version of a PyPI package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PypiPackage {
    /// Its name.
    pub name: PypiName,
    /// Its version.
    pub version: PypiVersion,
    /// Where it is installed, if not everywhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marker: Option<Marker>,
    /// The hash of each of its files.
    pub sha256: BTreeSet<Digest>,
}

macro_rules! checked_text {
    ($($(#[$doc:meta])* $name:ident, $what:literal, $check:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let check: fn(&str) -> bool = $check;
                if check(&text) {
                    Ok(Self(text))
                } else {
                    Err(format!("`{}` is not {}", shown(&text), $what))
                }
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

checked_text! {
    /// A package's name after those of the packages that it lies within: `send > ms`.
    NpmPlace, "a package's place, such as `send > ms`", |text| text.split(WITHIN).all(is_npm_name);
    /// An npm package's name.
    NpmName, "an npm package's name", is_npm_name;
    /// An exact npm version.
    NpmVersion, "an exact npm version", |text| semver::Version::parse(text).is_ok();
    /// A hash as npm writes it, or `bundled` for a package that comes inside another's archive.
    Integrity, "a hash such as `sha512-...`", is_integrity;
    /// The name of a program or a platform.
    Word, "a plain name", |text| is_plain_name(text.trim_start_matches(['!', '$']));
    /// A path that stays inside its package.
    InnerPath, "a path inside the package", is_inner_path;
    /// A PyPI package's name.
    PypiName, "a PyPI package's name", is_python_name;
    /// An exact PyPI version.
    PypiVersion, "an exact PyPI version", |text| text.trim() == text && text.parse::<pep440_rs::Version>().is_ok();
    /// An environment marker, as in PEP 508.
    Marker, "an environment marker", is_marker;
    /// A version of Python.
    PythonRelease, "a version of Python", |text| text.split('.').all(|part| part.parse::<u16>().is_ok());
}

const WITHIN: &str = " > ";

impl Tree {
    /// The name and version of every package, on any system.
    pub fn packages(&self) -> BTreeSet<(&str, &str)> {
        match self {
            Self::Npm(packages) => packages
                .iter()
                .map(|(place, package)| {
                    let name = package.name.as_deref().unwrap_or(place.name());
                    (name, &*package.version)
                })
                .collect(),
            Self::Pypi(tree) => tree
                .packages
                .iter()
                .map(|package| (&*package.name, &*package.version))
                .collect(),
            Self::Oci(_) | Self::Command(_) => BTreeSet::new(),
        }
    }
}

impl NpmPlace {
    /// The place of a folder such as `node_modules/send/node_modules/ms`.
    pub fn of_folder(folder: &str) -> Result<Self, String> {
        let inner = folder.strip_prefix("node_modules/");
        let inner = inner.ok_or_else(|| format!("`{}` is not in node_modules", shown(folder)))?;
        inner.replace("/node_modules/", WITHIN).try_into()
    }

    /// The folder, with `/` on every system.
    pub fn folder(&self) -> String {
        format!("node_modules/{}", self.replace(WITHIN, "/node_modules/"))
    }

    /// The name that the package is installed under.
    pub fn name(&self) -> &str {
        self.rsplit(WITHIN).next().unwrap_or_default()
    }

    /// The package that this one lies within.
    pub fn parent(&self) -> Option<Self> {
        let (parent, _) = self.rsplit_once(WITHIN)?;
        Some(Self(parent.to_owned()))
    }
}

impl Integrity {
    /// What stands for the hash of a package that comes inside another's archive.
    pub const BUNDLED: &str = "bundled";

    /// Whether another package's hash covers this one.
    pub fn is_bundled(&self) -> bool {
        self.0 == Self::BUNDLED
    }
}

/// npm ignores a hash that it cannot parse, and then checks nothing.
fn is_integrity(text: &str) -> bool {
    let (algorithm, hash) = text.split_once('-').unwrap_or_default();
    let digits = hash.trim_end_matches('=');
    let is_base64 = digits
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
    // Packages published before 2017 have only a SHA-1.
    let known = [("sha512", 86), ("sha384", 64), ("sha256", 43), ("sha1", 27)];
    text == Integrity::BUNDLED || (is_base64 && known.contains(&(algorithm, digits.len())))
}

fn is_inner_path(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || c == '\\' || c == ':')
        && text.split('/').all(|part| !part.is_empty() && part != "..")
}

/// In a requirements file, a word that starts with `-` begins the installer's options.
fn is_marker(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b" _.'<>=!~()*+-".contains(&byte);
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '(' || c == '\'')
        && text.bytes().all(is_allowed)
        && !text.contains(" -")
}
