//! An organisation: a real registry on a free port, its admin, and the laptops that it enrols.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Admin, Clock, Finished, Front, Laptop, Process, tools, watched::Watched};

pub struct Org {
    pub admin: Admin,
    pub registry: Process,
    front: Option<Front>,
    clock: Option<Clock>,
    database: Option<String>,
    flags: Vec<String>,
    folder: TempDir,
}

/// By default, laptops reach the registry directly over HTTPS, and the time is real.
#[derive(Default)]
pub struct OrgBuilder {
    fronted: bool,
    driven: bool,
    founded_ago: Option<Duration>,
    settings: Option<Value>,
    flags: Vec<String>,
    database: Option<String>,
}

impl Org {
    pub fn builder() -> OrgBuilder {
        OrgBuilder::default()
    }

    /// One that has published nothing.
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn allowing(name: &str, entry: Value) -> Self {
        Self::builder().allowing(name, entry)
    }

    /// A new, enrolled laptop.
    #[track_caller]
    pub fn laptop(&self) -> Laptop {
        let laptop = Laptop::with_clock(self.clock.clone());
        laptop.roster(&["enroll", &self.admin.invite()]).exits(0);
        laptop
    }

    /// The same, by an invite with these terms.
    #[track_caller]
    pub fn laptop_of(&self, terms: Value) -> Laptop {
        let made = self.admin.request(Method::POST, "/v1/invites", Some(terms));
        let laptop = Laptop::with_clock(self.clock.clone());
        laptop
            .roster(&["enroll", made["invite"].as_str().unwrap()])
            .exits(0);
        laptop
    }

    /// A new machine with the admin's credentials in its variables.
    pub fn admin_desk(&self) -> Laptop {
        let desk = Laptop::with_clock(self.clock.clone())
            .with_variable("ROSTER_URL", &self.admin.url)
            .with_variable("ROSTER_TOKEN", self.admin.token());
        match &self.admin.ca_file {
            Some(file) => desk.with_variable("ROSTER_CA", file),
            None => desk,
        }
    }

    /// Where the registry runs. Its data folder is `data` in there.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `roster-server` as an operator would, beside the one that serves.
    #[track_caller]
    pub fn operate(&self, args: &[&str]) -> Finished {
        self.spawn(&[args, &["--data-dir", "data"]].concat())
            .finish()
    }

    /// Replaces the registry's CA, and has the admin trust the new one.
    pub fn rotate_ca(&mut self) {
        let renewals = self.registry.log().matches("a new certificate").count();
        self.operate(&["rotate-ca"]).exits(0);
        self.registry.wait_for_log("a new certificate", renewals);
        self.admin = Admin::new(&self.admin.url, &self.folder().join("data"));
    }

    /// Puts a registry with these arguments at the same address.
    pub fn restart(&mut self, args: &[&str]) {
        self.restart_with(args, |_| {});
    }

    /// The same, with its clock so far behind.
    pub(crate) fn restart_ago(&mut self, ago: Duration, args: &[&str]) {
        self.restart_with(args, |command| {
            command.envs(Clock::behind(ago));
        });
    }

    fn restart_with(&mut self, args: &[&str], adjust: impl FnOnce(&mut Command)) {
        self.registry.handle().kill();
        self.registry.handle().wait_for_exit();
        let (_, address) = self.admin.url.split_once("://").unwrap();
        let mut command = self.command(&[args, &["--listen", address]].concat());
        adjust(&mut command);
        self.registry = Process::spawn(command);
        announced_url(&mut self.registry);
    }

    /// The same, with its log going to a file, as a service's does. Reading it would take time from a measurement.
    pub fn restart_logging_to(&mut self, file: &str) {
        self.restart_with(&["--data-dir", "data"], |command| {
            let folder = command.get_current_dir().unwrap();
            let mut shell = tools::isolated(Path::new("/bin/sh"), folder);
            shell.args(["-c", r#"exec "$@" 2>"$0""#, file]);
            shell.arg(command.get_program()).args(command.get_args());
            shell.envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
            *command = shell;
        });
    }

    /// Another process on the same database, and an admin who talks to it.
    pub fn replica(&self) -> (Process, Admin) {
        let mut replica = self.spawn(&["--listen", "127.0.0.1:0", "--data-dir", "data"]);
        let admin = Admin::new(&announced_url(&mut replica), &self.folder().join("data"));
        (replica, admin)
    }

    fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(self.command(args))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = server_command(self.folder(), self.database.as_deref());
        self.clock
            .iter()
            .for_each(|clock| clock.drive(&mut command));
        command.args(&self.flags).args(args);
        command
    }

    pub fn front(&self) -> &Front {
        self.front.as_ref().expect("build the org `with_front`")
    }

    /// The clock of the registry and of every laptop.
    pub fn clock(&self) -> &Clock {
        self.clock.as_ref().expect("build the org `with_clock`")
    }
}

impl OrgBuilder {
    /// Laptops reach the registry through a [`Front`], over plain HTTP.
    pub fn with_front(mut self) -> Self {
        self.fronted = true;
        self
    }

    pub fn with_clock(mut self) -> Self {
        self.driven = true;
        self
    }

    /// The registry's clock is so far behind, until it is restarted.
    pub fn founded_ago(mut self, ago: Duration) -> Self {
        self.founded_ago = Some(ago);
        self
    }

    /// The registry's `--database-url`.
    pub fn database(mut self, url: &str) -> Self {
        self.database = Some(url.to_owned());
        self
    }

    /// More flags for the registry.
    pub fn flags<'a>(mut self, flags: impl IntoIterator<Item = &'a str>) -> Self {
        self.flags.extend(flags.into_iter().map(str::to_owned));
        self
    }

    /// The policy's `settings`.
    pub fn settings(mut self, settings: Value) -> Self {
        self.settings = Some(settings);
        self
    }

    pub fn allowing(self, name: &str, entry: Value) -> Org {
        let settings = self.settings.clone().unwrap_or_else(|| json!({}));
        let org = Self {
            settings: None,
            ..self
        }
        .start();
        org.admin
            .publish(json!({"settings": settings, "servers": {name: entry}}));
        org
    }

    pub fn start(self) -> Org {
        let folder = TempDir::with_prefix("roster-org-").unwrap();
        let front = self.fronted.then(Front::start);
        let clock = self.driven.then(|| Clock::new(folder.path()));
        let mut command = server_command(folder.path(), self.database.as_deref());
        command.args(["--listen", "127.0.0.1:0", "--data-dir", "data"]);
        command.args(&self.flags);
        if let Some(front) = &front {
            command.args(["--plain-http", "--public-url", front.url()]);
        }
        clock.iter().for_each(|clock| clock.drive(&mut command));
        if let Some(ago) = self.founded_ago {
            command.envs(Clock::behind(ago));
        }

        let mut registry = Process::spawn(command);
        let url = announced_url(&mut registry);
        front.iter().for_each(|front| front.forward_to(&url));
        let admin = Admin::new(&url, &folder.path().join("data"));
        if let Some(settings) = self.settings {
            admin.publish(json!({"settings": settings, "servers": {}}));
        }
        Org {
            admin,
            registry,
            front,
            clock,
            database: self.database,
            flags: self.flags,
            folder,
        }
    }
}

fn server_command(folder: &Path, database: Option<&str>) -> Command {
    let mut command = tools::isolated(&tools::roster_server(), folder);
    command.envs(database.map(|url| ("ROSTER_SERVER_DATABASE_URL", url)));
    command
}

pub(crate) fn announced_url(registry: &mut Process) -> String {
    let (stdout, first_line) = (registry.take_stdout(), Watched::default());
    let heard = first_line.clone();
    thread::spawn(move || {
        let mut line = String::new();
        let _ = BufReader::new(stdout).read_line(&mut line);
        heard.update(|heard| *heard = Some(line));
    });
    let line: String = first_line.wait_for("the registry to listen", Option::take);
    let url = line.trim_end().strip_prefix("listening on ");
    url.expect("the registry did not start").to_owned()
}
