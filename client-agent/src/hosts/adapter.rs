//! What Roster knows of one host. It is all data, from which the table in the docs is made.

use serde::Serialize;

use super::{HOSTS, Reference};

#[derive(Debug)]
pub struct Host {
    /// As on the command line: `claude-code`.
    pub id: &'static str,
    pub name: &'static str,
    /// The user's folder for this host. Where it exists, the host is taken to be installed.
    pub folder: Folder,
    /// Its config files. The first that a machine can have is the user's own, where new entries go.
    pub places: &'static [Place],
    /// The keys that lead to the entries; `*` is any key. New entries go under the first.
    pub roots: &'static [&'static [&'static str]],
    pub shape: Shape,
    /// How an entry refers to a variable, the usual way first. Empty if it cannot.
    pub references: &'static [Reference],
    pub inherits: Inherits,
    pub switch: Switch,
    pub capabilities: Capabilities,
    /// Roster reports its entries and never edits its files.
    pub read_only: bool,
    /// Whether the real program is run against Roster.
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "it is for the table in the docs")
    )]
    pub tested: bool,
}

/// A folder on each system, with `/` between its parts; empty where there is none.
///
/// It starts at `~`, `.` (the project), `/`, `$XDG_CONFIG_HOME` or a Windows folder such as `%APPDATA%`.
#[derive(Clone, Copy, Debug)]
pub struct Folder {
    pub linux: &'static str,
    pub macos: &'static str,
    pub windows: &'static str,
    /// Variables that move it, strongest first, each with the path below the variable's value.
    pub moved_by: &'static [(&'static str, &'static str)],
}

/// Where a config file may be.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub scope: Scope,
    pub folder: Folder,
    /// The path in the folder. Each part may hold one `*`.
    pub file: &'static str,
    /// A variable that names the file itself.
    pub named_by: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The user's own, for every project.
    User,
    /// The user's own, for one project.
    Local,
    /// In a project, and so shared with teammates.
    Project,
    /// In an installed plugin or extension, which an update overwrites.
    Plugin,
    /// Set by an administrator for the whole machine.
    Managed,
}

/// How the host wants an entry that starts a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `{command, args, env}`.
    Plain,
    /// The same with `"type": "stdio"`.
    Typed,
    /// `{"type": "local", command, args, env, "tools": ["*"]}`.
    WithTools,
    /// `{"type": "local", "command": [program, args…], environment}`.
    CommandList,
    /// An item of a list, with its key under `name`.
    ListItem,
}

/// Which of the host's own variables a server gets, and so what an entry needs to pass one on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inherits {
    /// All of them; the entry needs nothing.
    All,
    /// Not all, or it is not known. The entry names each in `env`, by [`Host::reference`].
    Named,
    /// Those that the entry lists under this key.
    Listed(&'static str),
}

/// How an entry is switched off in its own file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// It cannot be.
    None,
    /// `"disabled": true`.
    Disabled,
    /// `"enabled": false`.
    Enabled,
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// It lists tools again when told that they changed.
    pub list_changed: Support,
    /// It can put a server's question to the user, which `ask` needs.
    pub elicitation: Support,
    /// It starts a server again that has exited.
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "it is for the table in the docs")
    )]
    pub restarts: Support,
    /// A file on the machine can limit which servers it starts.
    pub allow_list: Support,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Yes,
    No,
    Unknown,
}

impl Host {
    pub fn by_id(id: &str) -> Option<&'static Self> {
        HOSTS.iter().copied().find(|host| host.id == id)
    }
}

impl PartialEq for Host {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Host {}

impl Folder {
    pub const PROJECT: Self = Self::everywhere(".");

    pub const fn everywhere(path: &'static str) -> Self {
        Self::by_system(path, path, path)
    }

    pub const fn by_system(
        linux: &'static str,
        macos: &'static str,
        windows: &'static str,
    ) -> Self {
        Self {
            linux,
            macos,
            windows,
            moved_by: &[],
        }
    }

    pub const fn moved_by(self, moved_by: &'static [(&'static str, &'static str)]) -> Self {
        Self { moved_by, ..self }
    }

    pub fn on(&self, system: &str) -> &'static str {
        match system {
            "macos" => self.macos,
            "windows" => self.windows,
            _ => self.linux,
        }
    }
}

impl Place {
    pub const fn new(scope: Scope, folder: Folder, file: &'static str) -> Self {
        Self {
            scope,
            folder,
            file,
            named_by: None,
        }
    }

    pub const fn user(folder: Folder, file: &'static str) -> Self {
        Self::new(Scope::User, folder, file)
    }

    pub const fn project(file: &'static str) -> Self {
        Self::new(Scope::Project, Folder::PROJECT, file)
    }

    pub const fn plugin(folder: Folder, file: &'static str) -> Self {
        Self::new(Scope::Plugin, folder, file)
    }

    pub const fn managed(folder: Folder, file: &'static str) -> Self {
        Self::new(Scope::Managed, folder, file)
    }

    pub const fn named_by(self, variable: &'static str) -> Self {
        Self {
            named_by: Some(variable),
            ..self
        }
    }
}

impl Scope {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Local => "local",
            Self::Project => "project",
            Self::Plugin => "plugin",
            Self::Managed => "managed",
        }
    }
}
