//! Installs an npm package and finds its entry point.

mod contents;
mod project;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use mcp_roster_policy::{Contents, Lock, NpmSource, NpmTree, Tree};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{EntryPoint, Environment, Installer, Screen, Setback, choose_program, git, locked};
use crate::error::{Error, Result};
use project::{Platform, Project};

/// npm, for the project in the installer's folder.
pub struct Npm<'a> {
    installer: &'a Installer<'a>,
    program: PathBuf,
    mirror: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    name: Option<String>,
    #[serde(default)]
    version: String,
    bin: Option<Bin>,
    #[serde(default)]
    scripts: BTreeMap<String, Value>,
    #[serde(default)]
    dependencies: BTreeMap<String, Value>,
    #[serde(default)]
    optional_dependencies: BTreeMap<String, Value>,
    #[serde(default)]
    dev_dependencies: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Bin {
    One(String),
    Many(BTreeMap<String, String>),
}

pub(super) fn install(
    installer: &Installer<'_>,
    environment: &Environment,
    source: &NpmSource,
    version: &str,
    lock: Option<&Lock>,
    mirror: Option<&str>,
    screen: &Screen<'_>,
) -> Result<(EntryPoint, Contents), Setback> {
    let node = environment.find(&["node"])?;
    let npm = Npm::find(installer, environment, mirror)?;
    let modules = installer.folder().join("node_modules");
    let (package, wanted) = match &source.git {
        Some(repository) => {
            let checkout = git::checkout(installer, environment, repository, version)?;
            let wanted = Manifest::of_checkout(&checkout, source)?.needs(source.install_scripts);
            (checkout, wanted)
        }
        None => (
            modules.join(&source.package),
            json!({"dependencies": {&source.package: version}}),
        ),
    };
    let mut contents = Contents::default();
    if let Some(Tree::Npm(tree)) = locked::tree(lock)? {
        npm.install_exactly(tree, &node, source.install_scripts)?;
    } else {
        npm.write("package.json", &wanted)?;
        let command = ["install", "--include=dev", "--lockfile-version=3"];
        // Resolved first, a blocked package is never unpacked, and its scripts never run.
        if screen.is_needed() {
            let resolve = [&command[..], &["--package-lock-only"]].concat();
            npm.run(&resolve, source.install_scripts)?;
            screen.check(contents::of_project(installer.folder())?)?;
        }
        npm.run(&command, source.install_scripts)?;
        contents = screen.check(contents::of_project(installer.folder())?)?;
    }
    let manifest = Manifest::read(&package)?;
    if source.git.is_none() {
        manifest.check_version(version)?;
    } else if source.install_scripts && manifest.is_built() {
        let args = ["run", "prepare", "--prefix"].map(OsString::from);
        installer.run(
            &npm.program,
            [&args[..], &[package.clone().into()]].concat(),
            &[],
        )?;
    }

    let target = package.join(manifest.program(source)?);
    if !target.is_file() {
        let hint = if manifest.is_built() && source.git.is_some() && !source.install_scripts {
            "it must be built first: ask your admin to set `install_scripts: true`"
        } else {
            "ask your admin to check the entry's `bin` and version"
        };
        let error = Error::failure(format_args!(
            "the program of {} is not in the package",
            source.package
        ));
        return Err(error.hint(hint).into());
    }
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
    let entry = EntryPoint {
        program,
        script,
        search_path,
        runtime: Some(node),
    };
    Ok((entry, contents))
}

impl<'a> Npm<'a> {
    pub fn find(
        installer: &'a Installer<'a>,
        environment: &Environment,
        mirror: Option<&'a str>,
    ) -> Result<Self> {
        Ok(Self {
            installer,
            program: environment.find(&["npm"])?,
            mirror,
        })
    }

    /// Writes one of the project's files.
    pub fn write(&self, name: &str, content: &Value) -> Result<()> {
        let path = self.installer.folder().join(name);
        fs::write(&path, content.to_string()).map_err(Error::file("write", &path))
    }

    pub fn run(&self, command: &[&str], runs_scripts: bool) -> Result<String, Setback> {
        self.run_explained(command, runs_scripts, &|_| None)
    }

    fn install_exactly(
        &self,
        tree: &NpmTree,
        node: &Path,
        runs_scripts: bool,
    ) -> Result<(), Setback> {
        let mut platform = Platform::default();
        if tree.values().any(|package| package.optional) {
            let args = ["-p", project::ASK_PLATFORM].map(OsString::from);
            let answer = self.installer.run(node, args.into(), &[])?;
            let mut lines = answer.lines();
            platform = lines
                .find_map(|line| serde_json::from_str(line).ok())
                .ok_or_else(|| {
                    Error::failure("node did not say which system it is for")
                        .hint("install Node.js 18 or later")
                })?;
        }
        let project = Project::of(tree, &platform, runs_scripts);
        self.write("package.json", &project.package_json)?;
        self.write("package-lock.json", &project.package_lock)?;
        let explain = |output: &str| {
            let (place, package) = tree.iter().find(|(_, package)| {
                output.contains("EINTEGRITY")
                    && output.contains(&format!("wanted {}", package.integrity))
            })?;
            let name = package.name.as_deref().unwrap_or(place.name());
            Some(locked::wrong_hash(name, &package.version))
        };
        self.run_explained(&["ci"], runs_scripts, &explain)
            .map(drop)
    }

    fn run_explained(
        &self,
        command: &[&str],
        runs_scripts: bool,
        explain: &dyn Fn(&str) -> Option<Error>,
    ) -> Result<String, Setback> {
        // The user's own settings sign in to the registry, and must not reshape the install.
        let options = [
            "--no-audit",
            "--no-fund",
            "--no-update-notifier",
            "--global=false",
            "--workspaces=false",
            "--package-lock=true",
            "--install-strategy=hoisted",
            "--include=optional",
            "--loglevel=error",
        ];
        let mut args: Vec<OsString> = command.iter().chain(&options).map(Into::into).collect();
        args.push(format!("--ignore-scripts={}", !runs_scripts).into());
        args.extend(["--prefix".into(), self.installer.folder().into()]);
        args.extend(
            self.mirror
                .map(|mirror| format!("--registry={mirror}").into()),
        );
        // npm runs a git dependency's `prepare` script even when told to ignore scripts.
        let settings: &[_] = if runs_scripts {
            &[]
        } else {
            &[("npm_config_allow_git", "none")]
        };
        self.installer
            .run_explained(&self.program, args, settings, explain)
    }
}

impl Manifest {
    /// The manifest at the top of a repository, which must be that of the policy's package.
    pub fn of_checkout(checkout: &Path, source: &NpmSource) -> Result<Self> {
        let wrong = |found: &str| {
            Error::failure(format_args!(
                "the top of the repository holds {found}, not the npm package {}",
                source.package
            ))
            .hint("correct `npm` or `git` in the policy")
        };
        if !checkout.join("package.json").exists() {
            return Err(wrong("no package.json"));
        }
        let manifest = Self::read(checkout)?;
        match &manifest.name {
            Some(name) if *name != source.package => Err(wrong(name)),
            _ => Ok(manifest),
        }
    }

    /// A project with the package's dependencies, and if it `may_be_built`, those that build it.
    pub fn needs(&self, may_be_built: bool) -> Value {
        let mut builders = self.dev_dependencies.clone();
        builders.retain(|name, _| {
            may_be_built && self.is_built() && !self.dependencies.contains_key(name)
        });
        json!({
            "dependencies": self.dependencies,
            "optionalDependencies": self.optional_dependencies,
            "devDependencies": builders,
        })
    }

    fn read(package: &Path) -> Result<Self> {
        let path = package.join("package.json");
        let bytes = fs::read(&path).map_err(Error::file("read", &path))?;
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
            Error::failure(format_args!("cannot read {}: {error}", path.display()))
        })
    }

    fn is_built(&self) -> bool {
        self.scripts.contains_key("prepare")
    }

    fn check_version(&self, version: &str) -> Result<()> {
        // npm drops build metadata when it publishes.
        if self.version.split('+').next() == version.split('+').next() {
            return Ok(());
        }
        Err(Error::failure(format_args!(
            "npm installed version {} instead of {version}",
            self.version
        ))
        .hint("check your npm settings and mirror"))
    }

    /// The file to start, relative to the package.
    fn program(&self, source: &NpmSource) -> Result<String> {
        let short_name = source.package.rsplit('/').next().unwrap_or_default();
        let programs = match &self.bin {
            Some(Bin::One(file)) => BTreeMap::from([(short_name.to_owned(), file.clone())]),
            Some(Bin::Many(programs)) => programs.clone(),
            None => BTreeMap::new(),
        };
        choose_program(&programs, source.bin.as_deref(), short_name)
            .map(|name| programs[name].clone())
    }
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
