//! This machine, as path rules see it.

use std::{
    env, fs,
    path::{Component, Path, PathBuf},
};

use mcp_roster_platform::{paths, system};

use crate::{home::Home, shim::gate::Surroundings};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub struct ThisMachine(pub Home);

impl Surroundings for ThisMachine {
    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok()
    }

    fn user_home(&self) -> Option<PathBuf> {
        system::home_dir()
    }

    fn roster_home(&self) -> PathBuf {
        self.0.root().to_owned()
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let mut real = if path.is_absolute() {
            PathBuf::new()
        } else {
            env::current_dir().ok()?
        };
        follow(&mut real, path, &mut 0)?;
        // The system's own spelling of the part that exists: its letter case, and no short names.
        let spelt = real.ancestors().find_map(|known| {
            Some(
                paths::real(known)
                    .ok()?
                    .join(real.strip_prefix(known).ok()?),
            )
        });
        Some(spelt.unwrap_or(real))
    }
}

/// Step by step, since `canonicalize` gives up at a link to a file that a write would create.
fn follow(real: &mut PathBuf, path: &Path, links: &mut usize) -> Option<()> {
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            Component::Prefix(_) | Component::RootDir => real.push(step),
            Component::Normal(name) => match fs::read_link(real.join(name)) {
                Ok(_) if *links == MOST_LINKS => return None,
                Ok(target) => {
                    *links += 1;
                    follow(real, &target, links)?;
                }
                Err(_) => real.push(name),
            },
        }
    }
    Some(())
}
