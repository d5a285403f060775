//! What the hosts' managed settings share: the system, the commands to admit, and what no list of commands can.

use serde_json::{Value, json};

use super::{Export, ExportError, Options, choose, listed, stanza};
use crate::{Mode, Policy, Server, ServerName, Source};

/// The router's modes, each with the key that it has where a host matches by name.
pub const ROUTERS: [(&str, &[&str]); 2] = [
    ("roster", &["router"]),
    ("roster-discover", &["router", "--discover"]),
];

const SYSTEMS: [System; 3] = [
    System(
        "linux",
        "/usr/local/bin/roster",
        "owned by root:root, mode 0644",
    ),
    System(
        "macos",
        "/usr/local/bin/roster",
        "owned by root:wheel, mode 0644",
    ),
    System(
        "windows",
        r"C:\Program Files\Roster\roster.exe",
        "owned by Administrators, and read-only for Users",
    ),
];

/// Its name, the usual path of the agent, and a managed file's ownership.
#[derive(Clone, Copy)]
struct System(&'static str, &'static str, &'static str);

/// The machines that an export is for.
pub struct Fleet<'a> {
    policy: &'a Policy,
    system: System,
    /// The agent's absolute path.
    pub agent: &'a str,
}

impl<'a> Fleet<'a> {
    pub fn new(policy: &'a Policy, options: &Options) -> Result<Self, ExportError> {
        let name = options.system.as_deref().unwrap_or("linux");
        let system = choose("system", name, &SYSTEMS.map(|system| (system.0, system)))?;
        Ok(Self {
            policy,
            system,
            agent: policy.settings.agent_path_on(system.0).unwrap_or(system.1),
        })
    }

    /// The value of `hooks` in the settings of `host`.
    pub fn hooks(&self, host: &str) -> Value {
        stanza::hooks(host, self.agent, self.system.0).unwrap_or_default()
    }

    /// The servers that a shim can run on this system.
    pub fn servers(&self) -> impl Iterator<Item = (&'a ServerName, &'a Server)> {
        let servers = self.policy.servers.iter();
        servers.filter(|(_, server)| match &server.launch.source {
            Source::Connector(_) => false,
            Source::Command(command) => command.program.on(self.system.0).is_some(),
            _ => true,
        })
    }

    /// The `allowedMcpServers` of Claude Code and Copilot. It has no `serverName`, which would admit
    /// any command under that name.
    pub fn allowed_commands(&self) -> Vec<Value> {
        let shims = self.servers().map(|(name, _)| vec!["run", name.as_str()]);
        let routers = ROUTERS.iter().map(|(_, args)| args.to_vec());
        shims
            .chain(routers)
            .map(|args| json!({"serverCommand": ([vec![self.agent], args].concat())}))
            .collect()
    }

    /// What a list of exact commands shuts out although the policy allows it.
    pub fn unadmitted(&self) -> Vec<String> {
        let open = self.servers().filter(|(_, server)| server.extra_args);
        let open = listed(open.map(|(name, _)| name)).map(|names| {
            format!("`extra_args` cannot be admitted, since arguments are compared exactly: {names} will run only with none. Put a ${{VARIABLE}} in `args` instead")
        });
        let audit = (self.policy.settings.mode == Mode::Audit).then(|| {
            "the policy is in audit mode, but the host has none: it will refuse every server outside the shim".to_owned()
        });
        let servers = self.policy.servers.iter();
        let connectors = servers.filter(|(_, server)| server.launch.is_connector());
        let connectors = listed(connectors.map(|(name, _)| name)).map(|names| {
            format!("connectors have no command to admit, so a host that holds them to this list will refuse {names}")
        });
        [open, connectors, audit].into_iter().flatten().collect()
    }

    /// For hosts that run a project's entry as it is written.
    pub fn bare_command_note(&self) -> String {
        format!(
            "a bare `roster`, as `roster adopt` writes in project files, is not admitted, since PATH decides what it runs. Write {} there, or keep the entry in the user's settings",
            self.agent
        )
    }

    /// `paths` are for Linux, macOS and Windows.
    pub fn file(
        &self,
        paths: [&str; 3],
        media_type: &str,
        content: String,
        mut notes: Vec<String>,
    ) -> Export {
        let System(system, _, ownership) = self.system;
        let assumed = match self.policy.settings.agent_path_on(system) {
            Some(_) => String::new(),
            None => format!(" (the default, since the policy has no `agent_path` for {system})"),
        };
        notes.insert(0, format!(
            "first install roster at {}{assumed}, where only an administrator can replace it, and enrol the machine",
            self.agent
        ));
        let path = SYSTEMS.iter().zip(paths).find(|(it, _)| it.0 == system);
        Export {
            content,
            media_type: media_type.to_owned(),
            path: path.map(|(_, path)| path.to_owned()),
            ownership: Some(format!("{ownership}, in folders that no user can write")),
            notes,
        }
    }

    pub fn json_file(&self, paths: [&str; 3], content: &Value, notes: Vec<String>) -> Export {
        self.file(paths, "application/json", format!("{content:#}\n"), notes)
    }
}
