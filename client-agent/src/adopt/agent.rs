//! The path by which hosts start this program.

use std::{env, path::Path};

use mcp_roster_platform::system;
use mcp_roster_policy::Settings;

use crate::{
    error::{Error, Result},
    hosts::{Identity, Kind},
};

/// In files that teammates share.
pub const BARE: &str = "roster";

/// The policy's `agent_path` if a program is there, and otherwise this one.
pub fn locate(settings: &Settings) -> Result<String> {
    let own = system::own_program().ok();
    let real = |path: &Path| path.canonicalize().ok();
    let own_file = own.as_deref().and_then(real);
    let installed = settings
        .agent_path_on(system::NAME)
        .map(Path::new)
        .filter(|path| path.is_file());
    // A package manager's link outlives an upgrade, and the file behind it does not.
    let link = system::find_program(BARE, &env::var_os("PATH").unwrap_or_default())
        .filter(|link| own_file.is_none() || real(link) == own_file);
    let candidates = [installed, link.as_deref(), own.as_deref()];
    let mut candidates = candidates.into_iter().flatten().filter_map(Path::to_str);
    let is_recognised =
        |path: &&str| Identity::of_argv(&[*path, "router"].map(str::to_owned)).kind == Kind::Roster;
    candidates.find(is_recognised).map(str::to_owned).ok_or_else(|| {
        Error::failure("this program's file is not called `roster`, so an entry that ran it would not count as governed")
            .hint("rename it, or link to it as `roster` from a folder on your PATH")
    })
}
