//! A made-up machine to start a server on: its own folders, time zone, locale and credentials.
//!
//! The two stages are the same wherever `lock` runs, and differ from each other in all of these.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use mcp_roster_platform::{system, tree::Tree};
use mcp_roster_policy::{Launch, Source, Template};
use tempfile::TempDir;

use super::secrets::Secrets;
use crate::{
    error::{Error, Result},
    home::{self, Home},
    launch::{self, Abandon, Environment, Program, Spec},
};

/// Each stage's name, time zone and locale.
const STAGES: [(&str, &str, &str); 2] = [
    ("one", "UTC", "C.UTF-8"),
    ("two", "Europe/Paris", "fr_FR.UTF-8"),
];

pub struct Stage {
    /// What must not reach the lock.
    pub secrets: Secrets,
    /// An empty project, which is the working folder and the host's one root.
    pub project: PathBuf,
    program: Program,
    /// The working folder, unless the arguments name a file in the user's own.
    working: Option<PathBuf>,
    variables: Vec<(&'static str, String)>,
    scratch: TempDir,
}

impl Stage {
    pub fn new(index: usize, home: &Home, spec: &Spec, real_credentials: bool) -> Result<Self> {
        let (name, zone, locale) = STAGES[index];
        let scratch =
            TempDir::with_prefix("roster-").map_err(Error::file("write in", &env::temp_dir()))?;
        let [project, own_home] =
            ["project", "home"].map(|folder| scratch.path().join(format!("{folder}-{name}")));
        home::create_dir(&own_home)?;
        create_project(&project)?;

        let mut environment = Environment::of_this_process(home)?;
        let mut secrets = Secrets::default();
        for (variable, has_default) in variables(&spec.launch) {
            // A folder is no credential, and a server may refuse to start without the right one.
            let is_kept = |value: &&str| {
                real_credentials
                    || system::is_base_variable(variable.as_ref())
                    || Path::new(value).is_dir()
            };
            let value = match environment.value(variable).filter(is_kept) {
                Some(value) => value.to_owned(),
                None if has_default => String::new(),
                None => placeholder(variable, index, &project),
            };
            secrets.add(variable, &value);
            let is_folder = Path::new(&value).is_dir();
            let absolute = std::path::absolute(&value)
                .ok()
                .filter(|_| is_folder && !real_credentials);
            let value = absolute.map_or(value, |path| path.display().to_string());
            secrets.add(variable, &value);
            environment.set(variable, &value);
        }
        secrets.add_folder("PWD", &project);
        secrets.add_folder("HOME", &own_home);
        secrets.add_folder("ROSTER_HOME", home.root());

        let names_a_file = environment
            .expand_all(&spec.launch.args)?
            .iter()
            .any(|arg| {
                let path = Path::new(arg);
                path.is_relative() && path != Path::new(".") && path.exists()
            });
        if names_a_file {
            env::current_dir()
                .iter()
                .for_each(|folder| secrets.add_folder("PWD", folder));
        }
        let mut variables = vec![
            ("TZ", zone.to_owned()),
            ("LANG", locale.to_owned()),
            ("LANGUAGE", String::new()),
            ("LC_ALL", String::new()),
        ];
        let (_abandon, watch) = Abandon::new();
        let program = launch::prepare_in(&environment, home, spec, &[], &watch, &drop);
        let program = program.map_err(|setback| setback.error)?;
        // A version manager, an engine and a remote server's sign-in all need the real home.
        let real_home = system::home_dir();
        let is_users_own =
            |folder| program.path().starts_with(folder) && !program.path().starts_with(home.root());
        let is_apart = matches!(spec.launch.source, Source::Oci(_) | Source::Url(_));
        if !is_apart && (real_credentials || real_home.as_ref().is_some_and(is_users_own)) {
            real_home
                .iter()
                .for_each(|folder| secrets.add_folder("HOME", folder));
        } else if !is_apart {
            let user = format!("roster-user-{name}");
            secrets.add("USER", &user);
            variables
                .extend(["HOME", "USERPROFILE"].map(|key| (key, own_home.display().to_string())));
            variables.extend(["USER", "LOGNAME", "USERNAME"].map(|key| (key, user.clone())));
        }
        variables.retain(|(key, _)| !spec.launch.env.contains_key(*key));

        Ok(Self {
            program,
            working: (!names_a_file).then(|| project.clone()),
            secrets,
            project,
            variables,
            scratch,
        })
    }

    pub fn spawn(&self) -> Result<Tree> {
        self.program.spawn_with(|launch| {
            let launch = launch
                .envs(self.variables.iter().cloned())
                .stderr_to_file(self.log());
            self.working
                .iter()
                .fold(launch, |launch, folder| launch.current_dir(folder))
        })
    }

    /// The stderr of the last server to be started here.
    pub fn log(&self) -> PathBuf {
        self.scratch.path().join("stderr")
    }
}

/// Every variable that the entry uses, and whether it always has a default.
fn variables(launch: &Launch) -> BTreeMap<&str, bool> {
    let mut templates: Vec<&Template> = launch.args.iter().chain(launch.env.values()).collect();
    match &launch.source {
        Source::Oci(oci) => templates.extend(&oci.container),
        Source::Url(remote) => {
            templates.push(&remote.url);
            templates.extend(remote.headers.values());
        }
        _ => {}
    }
    let mut variables = BTreeMap::new();
    for (name, default) in templates.into_iter().flat_map(Template::variables) {
        *variables.entry(name).or_insert(true) &= default.is_some();
    }
    variables
}

/// A value of the form that the variable's name suggests.
fn placeholder(variable: &str, stage: usize, project: &Path) -> String {
    let upper = variable.to_uppercase();
    let words: BTreeSet<&str> = upper.split('_').collect();
    let has = |any: &[&str]| any.iter().any(|word| words.contains(word));
    let text = format!(
        "placeholder-{}-{}",
        variable.to_lowercase().replace('_', "-"),
        STAGES[stage].0
    );
    let last = upper.rsplit('_').next().unwrap_or_default();
    match last {
        "PORT" => (49_152 + stage).to_string(),
        "URL" | "URI" | "ENDPOINT" => format!("https://{text}.invalid"),
        "HOST" => format!("{text}.invalid"),
        "TOKEN" | "KEY" | "SECRET" | "PASSWORD" | "ID" => text,
        "FILE" => project.join(text).display().to_string(),
        _ if has(&[
            "DIR",
            "DIRS",
            "DIRECTORY",
            "FOLDER",
            "PATH",
            "ROOT",
            "REPO",
            "WORKSPACE",
        ]) =>
        {
            project.display().to_string()
        }
        _ => text,
    }
}

/// With an empty git repository in it, as servers for a project expect.
fn create_project(project: &Path) -> Result<()> {
    let repository = project.join(".git");
    home::create_dir(&repository.join("objects"))?;
    home::create_dir(&repository.join("refs"))?;
    let head = repository.join("HEAD");
    fs::write(&head, "ref: refs/heads/main\n").map_err(Error::file("write", &head))
}
