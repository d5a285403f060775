//! Blocks: packages, images and addresses that may not run anywhere, whatever grants them.

mod artifact;
mod named;
mod range;

use std::{collections::HashMap, fmt};

use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use artifact::python_name;
pub use artifact::{Artifact, Contents};
use artifact::{image_name, segments};

use crate::{
    Digest, Launch, Source,
    read::{has_credential, is_image_name, is_invisible, is_npm_name, is_python_name, shown},
    wire::BlockRequest,
};

const LONGEST_TEXT: usize = 500;

/// One block. It is made from a [`BlockRequest`], which normalises it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Block {
    /// What it stops.
    #[serde(flatten)]
    pub target: Blocked,
    /// Which versions, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub versions: Option<String>,
    /// What developers are told.
    #[serde(default)]
    pub reason: String,
}

/// What a block names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Blocked {
    /// An npm package, in lower case.
    Npm(String),
    /// A PyPI package, normalised as in PEP 503.
    Pypi(String),
    /// An image, with its registry.
    Oci(String),
    /// An origin and a path prefix.
    Url(String),
}

/// Blocks, ready to be matched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blocks(HashMap<Blocked, Vec<Block>>);

/// A block, and what it caught.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hit {
    /// The block.
    pub block: Block,
    /// What it caught, in words: `npm left-pad 1.3.0`.
    pub found: String,
}

impl Block {
    /// It follows from what is blocked, so blocking the same again makes no second block.
    pub fn id(&self) -> String {
        format!("blk_{:.16}", Digest::of(self.to_string()).to_string())
    }

    fn covers(&self, artifact: Artifact<'_>) -> bool {
        if let (Blocked::Url(prefix), Artifact::Url(url)) = (&self.target, artifact) {
            return has_prefix(url, prefix);
        }
        // A version that is unknown, or that the range cannot place, may be the blocked one.
        let Some((range, version)) = self.versions.as_deref().zip(artifact.version()) else {
            return true;
        };
        let contains = match self.target {
            Blocked::Npm(_) => range::npm(range, version),
            Blocked::Pypi(_) => range::pypi(range, version),
            Blocked::Oci(_) => range::oci(range, version),
            Blocked::Url(_) => None,
        };
        contains.unwrap_or(true)
    }
}

impl Blocks {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The block that stops `artifact`, if one does.
    pub fn find(&self, artifact: Artifact<'_>) -> Option<Hit> {
        let named = self.0.get(&artifact.key()?)?;
        let block = named.iter().find(|block| block.covers(artifact))?;
        Some(Hit {
            block: block.clone(),
            found: artifact.to_string(),
        })
    }

    /// The same for anything in `contents`.
    pub fn find_in(&self, contents: &Contents) -> Option<Hit> {
        let mut artifacts = contents.iter().take_while(|_| !self.is_empty());
        artifacts.find_map(|artifact| self.find(artifact))
    }

    /// The same for what `launch` itself names. It says nothing of dependencies.
    pub fn find_pin(&self, launch: &Launch) -> Option<Hit> {
        let version = Some(launch.version.as_str());
        let repository = |git: &Option<String>| self.find(Artifact::Url(git.as_deref()?));
        let source = match &launch.source {
            Source::Npm(npm) => self
                .find(Artifact::Npm(&npm.package, version))
                .or_else(|| repository(&npm.git)),
            Source::Pypi(pypi) => self
                .find(Artifact::Pypi(&pypi.package, version))
                .or_else(|| repository(&pypi.git)),
            Source::Oci(oci) => self.find(Artifact::Oci(&oci.image, version)),
            Source::Url(remote) => self.find(Artifact::Url(&remote.url.to_string())),
            _ => None,
        };
        source.or_else(|| self.find_named(launch))
    }

    /// Whether only the machine that installs `launch` can tell if it is blocked.
    pub fn may_hide_in(&self, launch: &Launch) -> bool {
        let any = |test: fn(&Blocked) -> bool| self.0.keys().any(test);
        match &launch.source {
            _ if launch.lock.is_some() => false,
            Source::Npm(_) => any(|key| matches!(key, Blocked::Npm(_))),
            Source::Pypi(_) => any(|key| matches!(key, Blocked::Pypi(_))),
            Source::Oci(oci) => self.0.contains_key(&Blocked::Oci(image_name(&oci.image))),
            _ => false,
        }
    }
}

impl FromIterator<Block> for Blocks {
    fn from_iter<I: IntoIterator<Item = Block>>(blocks: I) -> Self {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        for block in blocks {
            let key = match &block.target {
                Blocked::Url(url) => Artifact::Url(url).key(),
                named => Some(named.clone()),
            };
            if let Some(key) = key {
                by_key.entry(key).or_default().push(block);
            }
        }
        Self(by_key)
    }
}

/// The error says what is wrong, and what to write.
impl TryFrom<&BlockRequest> for Block {
    type Error = String;

    fn try_from(request: &BlockRequest) -> Result<Self, String> {
        let [npm, pypi, oci, url, versions, reason] = [
            ("npm", &request.npm),
            ("pypi", &request.pypi),
            ("oci", &request.oci),
            ("url", &request.url),
            ("versions", &request.versions),
            ("reason", &request.reason),
        ]
        .map(|(key, value)| value.as_deref().map(|text| line(key, text)).transpose());
        let target = match (npm?, pypi?, oci?, url?) {
            (Some(name), None, None, None) if is_npm_name(&name) => {
                Blocked::Npm(name.to_lowercase())
            }
            (None, Some(name), None, None) if is_python_name(&name) => {
                Blocked::Pypi(python_name(&name))
            }
            (None, None, Some(name), None) if is_image_name(&image_name(&name)) => {
                Blocked::Oci(image_name(&name))
            }
            (None, None, None, Some(url)) => Blocked::Url(prefix(&url)?),
            (Some(name), None, None, None)
            | (None, Some(name), None, None)
            | (None, None, Some(name), None) => {
                return Err(format!(
                    "`{}` is not the name of a package or an image; a version, tag or digest goes under `versions`",
                    shown(&name)
                ));
            }
            _ => return Err("give exactly one of `npm`, `pypi`, `oci` and `url`".to_owned()),
        };
        let versions = versions?.filter(|range| range != "*");
        if let Some(range) = &versions {
            range::check(&target, range)?;
        }
        Ok(Self {
            target,
            versions,
            reason: reason?.unwrap_or_default(),
        })
    }
}

/// What it stops: `npm left-pad <2`.
impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Blocked::Npm(name) => write!(f, "npm {name}")?,
            Blocked::Pypi(name) => write!(f, "pypi {name}")?,
            Blocked::Oci(name) => write!(f, "oci {name}")?,
            Blocked::Url(url) => write!(f, "url {url}")?,
        }
        self.versions
            .iter()
            .try_for_each(|range| write!(f, " {range}"))
    }
}

impl fmt::Display for Hit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { block, found } = self;
        write!(f, "it uses {found}, which is blocked by {}", block.id())?;
        match block.reason.as_str() {
            "" => Ok(()),
            reason => write!(f, ": {reason}"),
        }
    }
}

/// `text` on one line, fit to be shown on every machine.
fn line(key: &str, text: &str) -> Result<String, String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let fault = if text.chars().count() > LONGEST_TEXT {
        &format!("is longer than the limit of {LONGEST_TEXT} characters; shorten it")
    } else if text.contains(is_invisible) {
        "holds an invisible character; retype it"
    } else if has_credential(&text) {
        "looks like it holds a credential, and every machine would get it; leave that out"
    } else {
        return Ok(text);
    };
    Err(format!("`{key}` {fault}"))
}

fn prefix(text: &str) -> Result<String, String> {
    let url = Url::parse(text).ok().filter(|url| {
        ["http", "https"].contains(&url.scheme())
            && (url.username(), url.password(), url.query(), url.fragment())
                == ("", None, None, None)
            && !text.contains(['*', '$'])
    });
    let url = url.ok_or(
        "`url` is an origin with an optional path, such as `https://mcp.example.com/v1`, \
         with no credentials, query, wildcards or variables",
    )?;
    let path = url.path().trim_end_matches('/').to_lowercase();
    Ok(artifact::origin(&url) + &path)
}

/// The origins are known to be the same. A variable in `url` may stand for any path from there on.
fn has_prefix(url: &str, prefix: &str) -> bool {
    let (path, prefix) = (segments(url), segments(prefix));
    match path.iter().position(|segment| segment.contains("${")) {
        Some(open) if open < prefix.len() => {
            let literal = path[open].split("${").next().unwrap_or_default();
            path[..open] == prefix[..open] && prefix[open].starts_with(literal)
        }
        _ => path.starts_with(&prefix),
    }
}
