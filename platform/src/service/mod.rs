//! A program that the system keeps running while this user is signed in: a systemd user unit, a launchd agent or a
//! scheduled task.
//!
//! Each manager is only text and commands, so all three are compiled, and tested, everywhere.

mod launchd;
mod systemd;
mod task;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use crate::{files, system};

/// launchd sends KILL 20 s after TERM, at the latest.
const HALT_PATIENCE: Duration = Duration::from_secs(25);
const HALT_PAUSE: Duration = Duration::from_millis(100);

/// What to keep running.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Service {
    /// Its name with the manager: letters and hyphens.
    pub name: String,
    /// What it is for, in a line.
    pub description: String,
    /// The program's absolute path, then its arguments.
    pub command: Vec<String>,
    /// Variables to set. A scheduled task cannot, and gets the account's own.
    pub variables: Vec<(String, String)>,
}

/// The user whose service it is.
struct Account {
    home: PathBuf,
    settings: PathBuf,
    /// The number on Unix, the SID on Windows.
    id: String,
}

/// A service in one manager's terms.
struct Plan {
    file: PathBuf,
    content: Vec<u8>,
    manager: &'static str,
    /// Ends an earlier instance. It fails if there is none.
    halt: Vec<String>,
    /// Succeeds while the manager still knows an instance that was halted, and would refuse another.
    lingers: Option<Vec<String>>,
    start: Vec<Vec<String>>,
    forget: Vec<Vec<String>>,
}

impl Service {
    /// Writes the definition, and starts the service now and at each sign-in. Answers the definition's path.
    ///
    /// If the manager refuses, the definition is left as it was.
    pub fn install(&self) -> io::Result<PathBuf> {
        let variables = self.variables.iter().map(|(_, value)| value);
        if self
            .command
            .iter()
            .chain(variables)
            .any(|it| it.contains(char::is_control))
        {
            return Err(io::Error::other(
                "a path or a variable holds a control character",
            ));
        }
        let plan = self.plan()?;
        let earlier = fs::read(&plan.file).ok();
        files::create_private_dir(plan.file.parent().unwrap_or(&plan.file))?;
        files::write_private(&plan.file, &plan.content)?;
        plan.halt();
        if let Err(error) = plan.start.iter().try_for_each(|step| plan.run(step)) {
            match earlier {
                Some(content) => files::write_private(&plan.file, &content)?,
                None => fs::remove_file(&plan.file)?,
            }
            return Err(error);
        }
        Ok(plan.file)
    }

    /// Stops the service and removes its definition. Answers that file's path, or none if it was not installed.
    pub fn uninstall(&self) -> io::Result<Option<PathBuf>> {
        let plan = self.plan()?;
        if !plan.file.try_exists()? {
            return Ok(None);
        }
        plan.halt();
        plan.forget.iter().try_for_each(|step| plan.run(step))?;
        fs::remove_file(&plan.file)?;
        Ok(Some(plan.file))
    }

    fn plan(&self) -> io::Result<Plan> {
        let unknown = || io::Error::other("cannot tell this user's id and home folder");
        let home = system::home_dir().ok_or_else(unknown)?;
        let settings = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let account = Account {
            settings: settings
                .filter(|it| it.is_absolute())
                .unwrap_or(home.join(".config")),
            id: crate::machine::account_id().ok_or_else(unknown)?,
            home,
        };
        Ok(match system::NAME {
            "macos" => launchd::plan(self, &account),
            "windows" => task::plan(self, &account),
            _ => systemd::plan(self, &account),
        })
    }
}

impl Plan {
    fn halt(&self) {
        let _ = self.run(&self.halt);
        let deadline = Instant::now() + HALT_PATIENCE;
        while let Some(question) = &self.lingers
            && self.run(question).is_ok()
            && Instant::now() < deadline
        {
            thread::sleep(HALT_PAUSE);
        }
    }

    fn run(&self, arguments: &[String]) -> io::Result<()> {
        let path = env::var_os("PATH").unwrap_or_default();
        let program = system::find_program(self.manager, &path)
            .ok_or_else(|| io::Error::other(format!("`{}` is not on PATH", self.manager)))?;
        let output = Command::new(program)
            .args(arguments)
            .stdin(Stdio::null())
            .output()?;
        if output.status.success() {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "`{} {}` failed: {}",
            self.manager,
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr).trim()
        )))
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(plan: fn(&Service, &Account) -> Plan) -> Vec<u8> {
        let service = Service {
            name: "roster-watch".to_owned(),
            description: "Watches".to_owned(),
            command: words(&["/R&D 100%/<a>/roster", "watch"]),
            variables: vec![("ROSTER_HOME".to_owned(), "/a \"$b\"".to_owned())],
        };
        let account = Account {
            home: "/home".into(),
            settings: "/settings".into(),
            id: "501".to_owned(),
        };
        plan(&service, &account).content
    }

    #[test]
    fn each_definition_keeps_an_awkward_path_whole() {
        let unit = String::from_utf8(planned(systemd::plan)).unwrap();
        assert!(
            unit.contains("ExecStart=\"/R&D 100%%/<a>/roster\" \"watch\"\n"),
            "{unit}"
        );
        assert!(
            unit.contains(r#"Environment="ROSTER_HOME=/a \"$b\"""#),
            "{unit}"
        );

        let escaped = "/R&amp;D 100%/&lt;a&gt;/roster";
        let agent = String::from_utf8(planned(launchd::plan)).unwrap();
        assert!(
            agent.contains(&format!("<string>{escaped}</string>")),
            "{agent}"
        );

        let task = planned(task::plan);
        let units = task
            .as_chunks()
            .0
            .iter()
            .map(|pair| u16::from_le_bytes(*pair));
        let task = String::from_utf16(&units.collect::<Vec<_>>()).unwrap();
        assert!(task.starts_with("\u{feff}<?xml"), "{task}");
        assert!(
            task.contains(&format!("--headless \"{escaped}\" \"watch\"")),
            "{task}"
        );
    }
}
