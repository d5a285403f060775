//! What an entry names besides its source: addresses that it is handed, and what a runner fetches.

use super::{Artifact, Blocks, Hit};
use crate::{Launch, Source};

const SYSTEMS: [&str; 3] = ["linux", "macos", "windows"];

impl Blocks {
    /// A bridge such as `mcp-remote` has its address among its arguments, and a `command` such as
    /// `npx` its package.
    pub(super) fn find_named(&self, launch: &Launch) -> Option<Hit> {
        let programs = match &launch.source {
            Source::Command(command) => SYSTEMS.map(|system| command.program.on(system)),
            _ => Default::default(),
        };
        let texts = launch.args.iter().chain(launch.env.values());
        let mut texts = texts.map(ToString::to_string).enumerate();
        texts.find_map(|(position, text)| {
            let mut runners = programs
                .iter()
                .flatten()
                .filter(|_| position < launch.args.len());
            address(&text)
                .and_then(|url| self.find(Artifact::Url(url)))
                .or_else(|| runners.find_map(|runner| self.find(fetched(runner, &text)?)))
        })
    }
}

/// The address in `https://…`, `--url=https://…` or `${URL:-https://…}`.
fn address(text: &str) -> Option<&str> {
    let start = text.find("https://").or_else(|| text.find("http://"))?;
    let is_default = text[..start].ends_with(":-");
    text[start..]
        .split(|c: char| c.is_whitespace() || (is_default && c == '}'))
        .next()
}

/// What `program` would fetch if `word` were its package. Any of its words may be.
fn fetched<'a>(program: &str, word: &'a str) -> Option<Artifact<'a>> {
    let file = program.rsplit(['/', '\\']).next()?.to_lowercase();
    let word = match word.starts_with('-') {
        true => word.split_once('=')?.1,
        false => word,
    };
    let at = |mark: &str| {
        let split = word.rsplit_once(mark);
        split.filter(|(name, version)| !name.is_empty() && !version.contains('/'))
    };
    let parts = |split: Option<(&'a str, &'a str)>| {
        split.map_or((word, None), |(name, version)| (name, Some(version)))
    };
    Some(match file.split('.').next()? {
        "npx" | "npm" | "pnpx" | "pnpm" | "bunx" | "bun" | "yarn" => {
            let (name, version) = parts(at("@"));
            Artifact::Npm(name, version)
        }
        "uvx" | "uv" | "pipx" => {
            let (name, version) = parts(at("==").or_else(|| at("@")));
            Artifact::Pypi(name.split(['[', '<', '>', '~', '!']).next()?, version)
        }
        "docker" | "podman" => {
            let (name, version) = parts(at("@").or_else(|| at(":")));
            let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
            Artifact::Oci(tagged.map_or(name, |(name, _)| name), version)
        }
        _ => return None,
    })
}
