//! A machine whose paths and date are the same wherever and whenever the test runs. All is under a private `/srv`.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, UNIX_EPOCH},
};

use mcp_roster_e2e::{Admin, Finished, Laptop, Process, tools};

/// 5 January 2026, at 09:00.
const FOUNDED: Duration = Duration::from_secs(1_767_603_600);

/// Records name these programs by their real paths, so they are mounted and not linked.
const SET_UP: &str = r#"
    mount -t tmpfs -o mode=755 none /srv
    mkdir /srv/bin /srv/dev /srv/system
    touch /srv/bin/roster /srv/bin/node
    mount --bind "$1" /srv/bin/roster
    mount --bind "$(node -p process.execPath)" /srv/bin/node
    ln -s "$(command -v npm)" "$(command -v python3)" /srv/bin
"#;

pub struct Stage {
    pub laptop: Laptop,
}

impl Stage {
    /// Its clock starts so long after the organisation was founded.
    pub fn new(age: Duration) -> Self {
        let behind = UNIX_EPOCH.elapsed().unwrap() - FOUNDED - age;
        let laptop = Laptop::unenrolled().enclosed();
        let mut stage = Self { laptop };
        stage.shell(SET_UP, &[&tools::roster()]);
        stage.laptop = stage.laptop.set_back(behind);
        stage
    }

    #[track_caller]
    pub fn shell(&self, script: &str, paths: &[&Path]) -> Finished {
        let mut shell = self.laptop.command("sh");
        shell.args(["-ec", script, "sh"]).args(paths);
        Process::spawn(shell).finish().exits(0)
    }

    /// `roster LINE`, for the developer whose home is `/srv/dev`.
    pub fn roster_command(&self, line: &str) -> Command {
        let mut shell = self.laptop.command("sh");
        let variables = "HOME=/srv/dev ROSTER_SYSTEM_ROOT=/srv/system PATH=/srv/bin:/usr/bin:/bin";
        shell.arg("-c");
        shell.arg(format!("cd /srv/dev && exec env {variables} roster {line}"));
        shell
    }

    #[track_caller]
    pub fn roster(&self, line: &str) -> Finished {
        Process::spawn(self.roster_command(line)).finish().exits(0)
    }

    /// Without TLS, since the admin's calls are made in real time.
    pub fn registry(&self, flags: &[&str]) -> (Process, Admin) {
        let flags = [&["--plain-http"], flags].concat();
        self.laptop.registry(Path::new("/srv/data"), &flags)
    }

    #[track_caller]
    pub fn operate(&self, args: &[&str]) {
        let mut command = self.laptop.command(tools::roster_server());
        command.args(args).args(["--data-dir", "/srv/data"]);
        Process::spawn(command).finish().exits(0);
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.laptop.reach(&Path::new("/srv").join(name))).unwrap()
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.laptop.reach(&Path::new("/srv").join(name)), content).unwrap();
    }
}
