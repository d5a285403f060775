//! Finds the hosts' config files on this machine.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    path::{Path, PathBuf},
};

use mcp_roster_platform::system;

use super::{ConfigFile, Folder, HOSTS, Host, Scope};
use crate::{
    error::{Error, Result},
    home,
};

/// Names a folder that stands in for `/` wherever a host has settings for the whole machine.
const SYSTEM_ROOT: &str = "ROSTER_SYSTEM_ROOT";

/// Folders that a variable names, and where they are without it.
const STANDARD_FOLDERS: &[(&str, &str)] = &[
    ("$XDG_CONFIG_HOME", "~/.config"),
    ("%APPDATA%", "~/AppData/Roaming"),
    ("%LOCALAPPDATA%", "~/AppData/Local"),
    ("%ProgramData%", "/ProgramData"),
    ("%ProgramFiles%", "/Program Files"),
];

/// Where a plugin's or an extension's own repository has its entries.
const MANIFESTS: &[&str] = &[
    ".*-plugin/plugin.json",
    ".*-plugin/.mcp.json",
    "gemini-extension.json",
];

/// All that decides where the hosts' files are.
#[derive(Clone, Debug)]
pub struct Machine {
    /// `linux`, `macos` or `windows`.
    pub system: &'static str,
    pub home: PathBuf,
    /// The folders in which project files count.
    pub projects: Vec<PathBuf>,
    pub system_root: Option<PathBuf>,
    /// Variables whose values are absolute paths, by their names in upper case.
    pub variables: BTreeMap<String, PathBuf>,
}

impl Machine {
    /// This machine, with the working folder as the project.
    pub fn current() -> Result<Self> {
        let home = system::home_dir()
            .ok_or_else(|| Error::failure("cannot find your home folder").hint("set HOME"))?;
        let variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.to_str()?.to_uppercase(), PathBuf::from(value))))
            .filter(|(_, path)| path.is_absolute());
        let machine = Self {
            system: system::NAME,
            home,
            projects: Vec::new(),
            system_root: env::var_os(SYSTEM_ROOT).and_then(|root| std::path::absolute(root).ok()),
            variables: variables.collect(),
        };
        Ok(match env::current_dir() {
            Ok(folder) => machine.in_project(&folder),
            Err(_) => machine,
        })
    }

    /// With `folder` as the project. In a repository, hosts also look in the folders up to its top.
    pub fn in_project(self, folder: &Path) -> Self {
        let top = folder
            .ancestors()
            .position(|above| above.join(".git").exists());
        let projects = folder.ancestors().take(top.unwrap_or(0) + 1);
        Self {
            projects: projects.map(Path::to_owned).collect(),
            ..self
        }
    }

    /// Every config file that exists, once each.
    pub fn config_files(&self) -> Vec<ConfigFile> {
        let mut files: Vec<_> = HOSTS
            .iter()
            .flat_map(|host| self.possible_files(host))
            .collect();
        // The home folder may also be the project, and a file there is the user's own.
        files.sort_by_key(|file| file.project.is_some());
        files.retain(|file| file.path.exists() && !file.path.is_dir());
        with_their_parts(files)
    }

    /// The files that the user named, once each. A folder stands for the project or the plugin in it.
    pub fn named_files(&self, paths: &[PathBuf]) -> Vec<ConfigFile> {
        let known = self.config_files();
        let files = paths.iter().flat_map(|path| {
            if !path.is_dir() {
                return vec![ConfigFile::among(path, &known)];
            }
            let places = HOSTS.iter().flat_map(|host| host.places);
            let names = places.filter(|place| place.folder.on(self.system) == ".");
            let names = names
                .map(|place| place.file)
                .chain(MANIFESTS.iter().copied());
            let found = names.flat_map(|name| expand(path, name));
            let found = found.filter(|path| path.is_file());
            found.map(|path| ConfigFile::among(&path, &known)).collect()
        });
        with_their_parts(files.collect())
    }

    /// Where `host` would read a file if there were one. A name with a `*` gives those that exist.
    ///
    /// A variable adds a place and removes none, since a host that is started elsewhere may not have it.
    pub fn possible_files(&self, host: &'static Host) -> Vec<ConfigFile> {
        let mut files = Vec::new();
        for place in host.places {
            let file = |path, project: Option<&PathBuf>| ConfigFile {
                host,
                scope: place.scope,
                path,
                project: project.cloned(),
            };
            files.extend(
                place
                    .named_by
                    .and_then(|name| self.variable(name))
                    .map(|path| file(path, None)),
            );
            let in_project = place.folder.on(self.system) == ".";
            for folder in self.folders(&place.folder) {
                let paths = expand(&folder, place.file).into_iter();
                files.extend(paths.map(|path| file(path, in_project.then_some(&folder))));
            }
        }
        files
    }

    /// The user's own file for `host`, where new entries go. It may not exist yet.
    pub fn user_file(&self, host: &'static Host) -> Option<ConfigFile> {
        let path = host.places.iter().find_map(|place| {
            let named = place.named_by.and_then(|name| self.variable(name));
            named.or_else(|| expand(&self.folder(&place.folder)?, place.file).pop())
        })?;
        Some(ConfigFile {
            host,
            scope: Scope::User,
            path,
            project: None,
        })
    }

    /// Whether the user has ever run `host`, going by its files.
    pub fn has(&self, host: &'static Host) -> bool {
        let mut files = self.possible_files(host).into_iter();
        self.folders(&host.folder)
            .iter()
            .any(|folder| folder.is_dir())
            || files.any(|file| file.scope == Scope::User && file.path.exists())
    }

    /// Where `folder` is for a host that has this process's variables.
    pub fn folder(&self, folder: &Folder) -> Option<PathBuf> {
        self.folders(folder).into_iter().next()
    }

    fn folders(&self, folder: &Folder) -> Vec<PathBuf> {
        let moved = folder
            .moved_by
            .iter()
            .filter_map(|(name, below)| Some(join(self.variable(name)?, below)));
        let mut folders: Vec<_> = moved.chain(self.resolve(folder.on(self.system))).collect();
        folders.dedup();
        folders
    }

    fn resolve(&self, path: &str) -> Vec<PathBuf> {
        let (start, rest) = path.split_once('/').unwrap_or((path, ""));
        let starts = match start {
            _ if path.is_empty() => Vec::new(),
            "~" => vec![self.home.clone()],
            "." => self.projects.clone(),
            "" => vec![self.system_root.clone().unwrap_or_else(|| "/".into())],
            _ => {
                let standard = STANDARD_FOLDERS.iter().find(|(name, _)| *name == start);
                let default = standard.map_or("", |(_, default)| default);
                let is_replaced = default.starts_with('/') && self.system_root.is_some();
                let named = self
                    .variable(start.trim_matches(['$', '%']))
                    .filter(|_| !is_replaced);
                named.into_iter().chain(self.resolve(default)).collect()
            }
        };
        starts.into_iter().map(|start| join(start, rest)).collect()
    }

    fn variable(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(&name.to_uppercase()).cloned()
    }
}

/// Whether `name` fits `pattern`, which may hold one `*`.
pub fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}

/// `files` and those that they name, with none twice by whatever link.
fn with_their_parts(mut files: Vec<ConfigFile>) -> Vec<ConfigFile> {
    let parts: Vec<_> = files.iter().flat_map(ConfigFile::parts).collect();
    files.extend(parts);
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.path.canonicalize().unwrap_or(file.path.clone())));
    files
}

fn join(mut path: PathBuf, below: &str) -> PathBuf {
    path.extend(below.split('/').filter(|part| !part.is_empty()));
    path
}

fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern
        .split('/')
        .fold(vec![folder.to_owned()], |folders, part| {
            let inside = |folder: &PathBuf| -> Vec<PathBuf> {
                if !part.contains('*') {
                    return vec![folder.join(part)];
                }
                let names = home::names_in(folder).into_iter();
                names
                    .filter(|name| fits(part, name))
                    .map(|name| folder.join(name))
                    .collect()
            };
            folders.iter().flat_map(inside).collect()
        })
}
