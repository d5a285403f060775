//! A developer's machine: a scratch `HOME`, and an environment of its own.

use std::{
    env,
    ffi::OsString,
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use tempfile::TempDir;

use crate::{
    Admin, Clock, Finished, HANDSHAKE, Handle, Host, Process, Sdk, enclosure::Enclosure,
    org::announced_url, tools,
};

const NOT_ENCLOSED: &str = "the watcher stops processes, so it runs only on an enclosed laptop";

/// Clones are the same machine, with variables of their own.
#[derive(Clone)]
pub struct Laptop {
    enclosure: Option<Arc<Enclosure>>,
    home: Arc<TempDir>,
    variables: Vec<(String, OsString)>,
    clock: Option<Clock>,
}

impl Laptop {
    pub fn unenrolled() -> Self {
        Self::with_clock(None)
    }

    pub(crate) fn with_clock(clock: Option<Clock>) -> Self {
        let laptop = Self {
            // The space finds paths that are pasted into a command line unquoted.
            home: Arc::new(TempDir::with_prefix("roster laptop-").unwrap()),
            enclosure: None,
            variables: Vec::new(),
            clock,
        };
        laptop.share_downloads();
        let own = laptop.programs("bin", &["python3", "uv"]);
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([own].into_iter().chain(env::split_paths(&inherited)));
        laptop
            .with_variable("PATH", path.unwrap())
            .with_variable("ROSTER_SYSTEM_ROOT", laptop.system_root())
    }

    pub fn with_variable(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut laptop = self.clone();
        laptop.variables.push((name.to_owned(), value.into()));
        laptop
    }

    /// With a process table of its own, and with `etc` in [`Laptop::system_root`] as its `/etc`.
    pub fn enclosed(&self) -> Self {
        let enclosure = Enclosure::new(self.home(), &self.system_root().join("etc"));
        Self {
            enclosure: Some(Arc::new(enclosure)),
            ..self.clone()
        }
    }

    /// With a clock that the registry does not share.
    pub fn with_own_clock(&self) -> (Self, Clock) {
        let (mut laptop, clock) = (self.clone(), Clock::new(self.home()));
        laptop.clock = Some(clock.clone());
        (laptop, clock)
    }

    /// With a clock that is so far behind.
    pub fn set_back(&self, by: Duration) -> Self {
        let mut laptop = self.clone();
        let variables = Clock::behind(by).map(|(name, value)| (name.to_owned(), value));
        laptop.variables.extend(variables);
        laptop
    }

    /// A registry on this enclosed machine, and its admin.
    pub fn registry(&self, data: &Path, flags: &[&str]) -> (Process, Admin) {
        let mut command = self.command(tools::roster_server());
        command.args(["--listen", "127.0.0.1:0", "--data-dir"]);
        command.arg(data).args(flags);
        let mut registry = Process::spawn(command);
        let admin = Admin::new(&announced_url(&mut registry), &self.reach(data));
        (registry, admin)
    }

    /// Where a test finds what an enclosed laptop has at `path`, which may be on a mount of its own.
    pub fn reach(&self, path: &Path) -> PathBuf {
        let enclosure = self.enclosure.as_ref().expect("the laptop is not enclosed");
        enclosure.root().join(path.strip_prefix("/").unwrap())
    }

    /// With nothing on `PATH` but these, of `python3` and `uv`.
    pub fn with_only_programs(&self, names: &[&str]) -> Self {
        let folder = format!("only-{}", names.join("-"));
        self.with_variable("PATH", self.programs(&folder, names))
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// What stands in for `/` where hosts keep settings for the whole machine: `system` under `HOME`.
    pub fn system_root(&self) -> PathBuf {
        self.home().join("system")
    }

    /// A path in Roster's own folder.
    pub fn state(&self, name: &str) -> PathBuf {
        self.home().join(".roster").join(name)
    }

    /// Writes a file under `HOME`, and gives its absolute path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Any program, to be run on this machine in `HOME`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = match &self.enclosure {
            Some(enclosure) => enclosure.command(program.as_ref(), self.home()),
            None => tools::isolated(program.as_ref(), self.home()),
        };
        command.envs(self.variables.iter().cloned());
        self.clock
            .iter()
            .for_each(|clock| clock.drive(&mut command));
        command
    }

    /// `roster ARGS`, not yet started.
    pub fn roster_command(&self, args: &[&str]) -> Command {
        let is_watcher = args.iter().find(|arg| !arg.starts_with('-')) == Some(&"watch");
        assert!(
            !is_watcher || args.contains(&"--help") || self.enclosure.is_some(),
            "{NOT_ENCLOSED}"
        );
        let mut command = self.command(tools::roster());
        command.args(args);
        command
    }

    /// Runs `roster ARGS` to its end.
    #[track_caller]
    pub fn roster(&self, args: &[&str]) -> Finished {
        Process::spawn(self.roster_command(args)).finish()
    }

    #[track_caller]
    pub fn roster_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Finished {
        let mut process = Process::spawn(self.roster_command(args));
        process.take_stdin().write_all(input.as_ref()).unwrap();
        process.finish()
    }

    /// `roster watch`, running. Its events are lines of JSON in the process's log.
    #[track_caller]
    pub fn watch(&self) -> Process {
        assert!(self.enclosure.is_some(), "{NOT_ENCLOSED}");
        let mut command = self.command("sh");
        command.args(["-c", r#"exec "$0" watch --json >&2"#]);
        command.arg(tools::roster());
        let watcher = Process::spawn(command);
        watcher.wait_for_log("Watching", 0);
        watcher
    }

    /// The processes that are installing in the background. They are no shim's descendants.
    pub fn installers(&self) -> Vec<Handle> {
        let mut processes = self.processes();
        processes.retain(|it| it.arguments().iter().any(|word| word == "internal-install"));
        processes
    }

    /// Every process that has this machine's `HOME`, whoever started it.
    pub fn processes(&self) -> Vec<Handle> {
        let home = format!("HOME={}\0", self.home().display());
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter_map(|process| process.file_name().to_str()?.parse().ok())
            .filter(|pid: &u32| {
                fs::read_to_string(format!("/proc/{pid}/environ"))
                    .is_ok_and(|it| it.contains(&home))
            })
            .map(Handle::open)
            .collect()
    }

    /// Waits for those to end, however they do.
    #[track_caller]
    pub fn wait_for_installs(&self) {
        self.installers().iter().for_each(Handle::wait_for_exit);
    }

    /// A host that has finished its handshake with `roster run NAME`.
    #[track_caller]
    pub fn connect(&self, name: &str) -> Host {
        self.launch(name, HANDSHAKE).greeted()
    }

    /// A host of `revision` that has started `roster run NAME` and sent nothing yet.
    pub fn launch(&self, name: &str, revision: &'static str) -> Host {
        self.host(
            Process::spawn(self.roster_command(&["run", name])),
            revision,
        )
    }

    /// A host of `revision` that has started `roster router FLAGS` and sent nothing yet.
    pub fn launch_router(&self, flags: &[&str], revision: &'static str) -> Host {
        let command = self.roster_command(&[&["router"], flags].concat());
        self.host(Process::spawn(command), revision)
    }

    /// A host that has sent nothing yet to `process`, which speaks MCP.
    pub fn host(&self, process: Process, revision: &'static str) -> Host {
        Host::new(self.clone(), process, revision)
    }

    /// An official client, connected to `roster run NAME`.
    #[track_caller]
    pub fn connect_sdk(&self, sdk: Sdk, name: &str) -> Host {
        sdk.connect(self, name)
    }

    fn programs(&self, folder: &str, names: &[&str]) -> PathBuf {
        let folder = self.home().join(folder);
        fs::create_dir(&folder).unwrap();
        for &name in names {
            let program = match name {
                "python3" => tools::python(),
                _ => tools::venv_program(name),
            };
            // Not a link: through one, a relocated Python makes environments that cannot find it.
            let (wrapper, program) = (folder.join(name), program.display());
            fs::write(&wrapper, format!("#!/bin/sh\nexec '{program}' \"$@\"\n")).unwrap();
            fs::set_permissions(wrapper, fs::Permissions::from_mode(0o700)).unwrap();
        }
        folder
    }

    fn share_downloads(&self) {
        let [npm, uv, pip] = ["npm", "uv", "pip"].map(|name| tools::downloads().join(name));
        self.write(".npmrc", format!("cache={npm:?}\nprefer-offline=true\n"));
        self.write(".config/uv/uv.toml", format!("cache-dir = {uv:?}\n"));
        let pip = format!("[global]\ncache-dir = {}\n", pip.display());
        self.write(".config/pip/pip.conf", pip);
    }
}
