//! A package that a question names, which is matched exactly as a block of it would be.

use std::{collections::HashMap, str::FromStr, sync::Arc};

use mcp_roster_policy::{Artifact, Block, Blocks, Contents, Digest, Launch, wire::BlockRequest};

/// `NAME` or `NAME@VERSIONS`, after an optional `npm:`, `pypi:` or `oci:`; or an address.
#[derive(Clone)]
pub struct Package {
    pub text: String,
    blocks: Blocks,
}

type Locks = HashMap<Digest, Arc<Contents>>;

impl Package {
    /// What it is in `launch`, at any depth, in words: `npm left-pad 1.3.0`.
    pub fn in_launch(&self, launch: &Launch, locks: &Locks) -> Option<String> {
        let named = self.blocks.find_pin(launch).map(|hit| hit.found);
        named.or_else(|| self.in_lock(launch.lock, locks))
    }

    pub fn in_lock(&self, lock: Option<Digest>, locks: &Locks) -> Option<String> {
        Some(self.blocks.find_in(locks.get(&lock?)?)?.found)
    }

    /// The same for what a machine reported. A version that is not known may be the one.
    pub fn in_report(
        &self,
        kind: &str,
        name: Option<&str>,
        version: Option<&str>,
    ) -> Option<String> {
        let artifact = match kind {
            "npm" => Artifact::Npm(name?, version),
            "pypi" => Artifact::Pypi(name?, version),
            "oci" => Artifact::Oci(name?, version),
            _ => Artifact::Url(name?),
        };
        Some(self.blocks.find(artifact)?.found)
    }
}

impl FromStr for Package {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kinds, rest) = match text.split_once(':') {
            Some((kind @ ("npm" | "pypi" | "oci"), rest)) => (vec![kind], rest),
            Some(("http" | "https", _)) => (vec!["url"], text),
            _ => (vec!["npm", "pypi", "oci"], text),
        };
        let tag = || rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let split = rest.split_once("==").or_else(|| rest.rsplit_once('@'));
        let split = split.filter(|(name, _)| !name.is_empty()).or_else(tag);
        let (name, versions) = match split.filter(|_| kinds != ["url"]) {
            Some((name, versions)) => (name, Some(versions)),
            None => (rest, None),
        };
        let blocks = kinds.into_iter().filter_map(|kind| {
            let request = serde_json::json!({kind: name, "versions": versions});
            Block::try_from(&serde_json::from_value::<BlockRequest>(request).ok()?).ok()
        });
        let (blocks, text) = (Blocks::from_iter(blocks), text.to_owned());
        if blocks.is_empty() {
            let forms = "`left-pad`, `left-pad@1.3.0`, `pypi:requests@<2.32` or an address";
            return Err(format!("`package` is not a package; write it as {forms}"));
        }
        Ok(Self { text, blocks })
    }
}
