//! One process in a snapshot, and what its command line says that it runs.

use std::path::PathBuf;

use crate::hosts::{Identity, Kind, is_interpreter, is_script, is_shell};

/// A runtime's flags that bring the code with them, so that no script follows.
const INLINE: &[&str] = &["-c", "-e", "-m", "-p", "--eval", "--print"];
/// A runtime's flags whose value could be taken for the script.
const TAKE_VALUES: &[&str] = &["-r", "--require", "--import", "--loader", "--env-file"];

/// A process's id and its start time, since ids are reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Id(pub u32, pub u64);

#[derive(Clone, Debug, Default)]
pub struct Running {
    pub id: Id,
    /// Its parent first.
    pub ancestors: Vec<Id>,
    pub folder: Option<PathBuf>,
    pub command: CommandLine,
    /// The installed package that its script or program is part of.
    pub installed: Option<Identity>,
    pub is_roster: bool,
    /// It is in a container, or the watcher itself runs below it.
    pub is_out_of_reach: bool,
    pub reads_terminal: bool,
}

/// Its words may hold secrets, with variables expanded, so none of them is fit to print.
#[derive(Clone, Debug, Default)]
pub struct CommandLine {
    /// As the system gave it.
    pub words: Vec<String>,
    /// As it may have been started: whole, and from its script on, since `#!` puts the runtime in front.
    pub forms: Vec<Vec<String>>,
    /// What those launch.
    pub launches: Vec<Identity>,
}

impl CommandLine {
    pub fn new(words: Vec<String>) -> Self {
        let mut whole = words.clone();
        // npm writes a title over its arguments, and leaves the rest of their room empty.
        if let [title, rest @ ..] = &words[..]
            && title.starts_with("npm ")
            && rest.iter().all(String::is_empty)
        {
            whole = title.split(' ').map(str::to_owned).collect();
        }
        let script = script_at(&whole).map(|at| whole[at..].to_vec());
        let forms = [Some(whole), script].into_iter().flatten();
        let forms: Vec<_> = forms.filter(|form| !form.is_empty()).collect();
        // A shell may run much besides a server, and the server is a process of its own.
        let launches = forms.iter().filter(|form| !is_shell(&form[0]));
        Self {
            launches: launches.map(|form| Identity::of_argv(form)).collect(),
            forms,
            words,
        }
    }
}

impl Running {
    /// The packages that it launches or is.
    pub fn packages(&self) -> impl Iterator<Item = &Identity> {
        let launches = self.command.launches.iter().filter_map(package_of);
        launches.chain(&self.installed)
    }
}

/// The package that runs for `identity`. For a remote server, that is its bridge.
pub fn package_of(identity: &Identity) -> Option<&Identity> {
    let own = identity.options.bridge.as_deref().unwrap_or(identity);
    matches!(own.kind, Kind::Npm | Kind::Pypi | Kind::Oci).then_some(own)
}

fn script_at(words: &[String]) -> Option<usize> {
    is_interpreter(words.first()?).then_some(())?;
    let mut at = 1;
    while let flag = words.get(at)?.as_str()
        && flag.starts_with('-')
    {
        (!INLINE.contains(&flag)).then_some(())?;
        at += 1 + usize::from(TAKE_VALUES.contains(&flag));
    }
    // `bash -lc LINE` has no script either.
    let has_line = is_shell(&words[0]) && words[1..at].iter().any(|flag| flag.ends_with('c'));
    (!has_line && (words[at].contains(['/', '\\']) || is_script(&words[at]))).then_some(at)
}
