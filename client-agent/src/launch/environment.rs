//! Which variables a server and an installer get.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use mcp_roster_platform::system;
use mcp_roster_policy::Template;

use crate::{
    error::{Error, Result},
    home::Home,
    network,
};

pub type Variables = Vec<(OsString, OsString)>;

/// How the installers' own settings start, in lower case.
const INSTALLER_PREFIXES: &[&str] = &[
    "npm_",
    "node_auth_token",
    "uv_",
    "pip_",
    "pyenv_",
    "netrc",
    "xdg_",
    "git_ssh",
    "git_config",
    "git_askpass",
    "ssh_auth_sock",
];

/// What the host gave this process, completed with the proxy and CA settings.
pub struct Environment(Variables);

impl Environment {
    pub fn of_this_process(home: &Home) -> Result<Self> {
        let mut variables = env::vars_os().collect();
        for (name, value) in network::variables(home)? {
            set(&mut variables, name, value);
        }
        Ok(Self(variables))
    }

    pub fn expand_all(&self, templates: &[Template]) -> Result<Vec<OsString>> {
        templates
            .iter()
            .map(|template| self.expand(template))
            .collect()
    }

    pub fn declare(&self, variables: &BTreeMap<String, Template>) -> Result<Variables> {
        variables
            .iter()
            .map(|(name, value)| Ok((name.into(), self.expand(value)?)))
            .collect()
    }

    /// The base environment and what the policy declares, and nothing else.
    pub fn for_server(&self, search_path: &[PathBuf], declared: Variables) -> Variables {
        let mut variables: Variables = self
            .0
            .iter()
            .filter(|(name, _)| system::is_base_variable(name))
            .cloned()
            .collect();
        for (name, value) in declared {
            set(&mut variables, name, value);
        }
        let inherited = get(&variables, "PATH")
            .map(env::split_paths)
            .into_iter()
            .flatten();
        if let Ok(path) = env::join_paths(search_path.iter().cloned().chain(inherited))
            && !path.is_empty()
        {
            set(&mut variables, "PATH".into(), path);
        }
        variables
    }

    /// An installer's settings may name any variable as a credential, so it gets them all, unless
    /// it is going to run the package's own code.
    pub fn for_installer(&self, runs_scripts: bool) -> Variables {
        let is_passed = |name: &OsStr| {
            let lower = name.to_string_lossy().to_lowercase();
            if runs_scripts {
                system::is_base_variable(name)
                    || INSTALLER_PREFIXES
                        .iter()
                        .any(|prefix| lower.starts_with(prefix))
            } else {
                !lower.starts_with("roster_")
                    && !["node_options", "pythonpath", "pythonhome", "virtual_env"]
                        .contains(&lower.as_str())
            }
        };
        self.0
            .iter()
            .filter(|(name, _)| is_passed(name))
            .cloned()
            .collect()
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        get(&self.0, name).and_then(OsStr::to_str)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        set(&mut self.0, name.into(), value.into());
    }

    /// The first of `names` on `PATH`.
    pub fn find(&self, names: &[&str]) -> Result<PathBuf> {
        let path = get(&self.0, "PATH").unwrap_or_default();
        names.iter().find_map(|name| system::find_program(name, path)).ok_or_else(|| {
            Error::failure(format_args!("`{}` was not found on the PATH that the host gave Roster ({})", names.join("` or `"), path.display()))
                .hint("install it; if your terminal has it, run `roster sync --install` there, or start the host from there")
        })
    }

    pub fn text(&self, name: &str) -> Option<String> {
        get(&self.0, name)?.to_str().map(str::to_owned)
    }

    pub fn expand(&self, template: &Template) -> Result<OsString> {
        template.expand(|name| self.text(name)).map(OsString::from).map_err(|unset| {
            Error::failure(&unset).hint(format_args!("set {} in the `env` of this entry in your host's MCP settings, then restart the server there; in a shell, export it", unset.name()))
        })
    }
}

pub fn set(variables: &mut Variables, name: OsString, value: OsString) {
    variables.retain(|(other, _)| !system::same_variable(other, &name));
    variables.push((name, value));
}

fn get<'a>(variables: &'a Variables, name: &str) -> Option<&'a OsStr> {
    variables
        .iter()
        .find(|(other, _)| system::same_variable(other, name.as_ref()))
        .map(|(_, value)| value.as_os_str())
}
