//! Pulls an image and finds the digest by which it is run.

use std::path::{Path, PathBuf};

use mcp_roster_policy::{Digest, Lock, OciSource, Tree};
use serde::{Deserialize, Serialize};

use super::{engine_says, find_engine};
use crate::{
    error::Error,
    launch::{Environment, Installer, Setback, store::Installed},
};

/// An image that an engine has pulled.
#[derive(Serialize, Deserialize)]
pub struct Image {
    pub engine: PathBuf,
    repository: String,
    /// Of the index that covers every platform, if the image has one.
    pub digest: Digest,
}

/// Pulls the lock's digest, or else `version`.
pub fn pull(
    installer: &Installer<'_>,
    environment: &Environment,
    source: &OciSource,
    version: &str,
    lock: Option<&Lock>,
) -> Result<Image, Setback> {
    let (engine, repository) = (find_engine(environment)?, qualified(&source.image));
    let digest = match fixed_digest(version, lock)? {
        Some(digest) => {
            engine_says(
                installer,
                &engine,
                &["pull", &by_digest(&repository, digest)],
            )?;
            digest
        }
        None => pull_tag(installer, &engine, &repository, version)?,
    };
    Ok(Image {
        engine,
        repository,
        digest,
    })
}

impl Image {
    pub fn reference(&self) -> String {
        by_digest(&self.repository, self.digest)
    }
}

impl Installed for Image {
    /// An engine that has lost the image pulls the same digest again by itself.
    fn needs(&self) -> Vec<PathBuf> {
        vec![self.engine.clone()]
    }
}

fn fixed_digest(version: &str, lock: Option<&Lock>) -> Result<Option<Digest>, Error> {
    let written = parse_digest(version);
    match lock.map(|lock| &lock.tree) {
        None => Ok(written),
        Some(Some(Tree::Oci(locked))) if written.is_none_or(|written| written == *locked) => {
            Ok(Some(*locked))
        }
        Some(_) => Err(
            Error::refused("its lock holds no digest that fits this image")
                .hint("ask your admin to run `roster policy lock` and apply the policy again"),
        ),
    }
}

fn pull_tag(
    installer: &Installer<'_>,
    engine: &Path,
    repository: &str,
    tag: &str,
) -> Result<Digest, Setback> {
    let tagged = format!("{repository}:{tag}");
    let pulled = engine_says(installer, engine, &["pull", &tagged])?;
    // Docker says what the tag named. Podman does not.
    let mut announced = pulled
        .lines()
        .filter_map(|line| line.strip_prefix("Digest: "));
    if let Some(digest) = announced.next_back().and_then(parse_digest) {
        return Ok(digest);
    }
    let inspect = [
        "image",
        "inspect",
        "--format",
        "{{json .RepoDigests}}",
        &tagged,
    ];
    let digests = digests_in(&engine_says(installer, engine, &inspect)?, repository);
    // Podman lists both the index and this platform's manifest, in no fixed order.
    let is_index = |digest: &&Digest| {
        let inspect = ["manifest", "inspect", &by_digest(repository, **digest)];
        digests.len() > 1
            && engine_says(installer, engine, &inspect)
                .is_ok_and(|text| text.contains("\"manifests\""))
    };
    let digest = digests.iter().find(is_index).or(digests.first());
    digest.copied().ok_or_else(|| {
        Error::failure(format_args!("the engine gives no digest for {tagged}, so it cannot be pinned"))
            .hint("ask your admin to push the image to a registry, or to give a `sha256:` digest as the version")
            .into()
    })
}

/// The digests for `repository` in an image's `RepoDigests`, among any warnings of the engine.
fn digests_in(output: &str, repository: &str) -> Vec<Digest> {
    let lists = output
        .lines()
        .filter_map(|line| serde_json::from_str::<Vec<String>>(line).ok());
    let own = |reference: String| {
        let (name, digest) = reference.split_once('@')?;
        parse_digest(digest).filter(|_| qualified(name) == repository)
    };
    lists.flatten().filter_map(own).collect()
}

/// With its registry spelt out, since podman would let each machine's settings choose one.
fn qualified(image: &str) -> String {
    let (host, path) = match image.split_once('/') {
        Some(("index.docker.io", path)) => ("docker.io", path),
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
        _ => ("docker.io", image),
    };
    if host == "docker.io" && !path.contains('/') {
        format!("{host}/library/{path}")
    } else {
        format!("{host}/{path}")
    }
}

fn by_digest(repository: &str, digest: Digest) -> String {
    format!("{repository}@sha256:{digest}")
}

fn parse_digest(text: &str) -> Option<Digest> {
    text.trim().strip_prefix("sha256:")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_exactly_one_registry() {
        for (written, whole) in [
            ("redis", "docker.io/library/redis"),
            ("docker.io/redis", "docker.io/library/redis"),
            ("mcp/time", "docker.io/mcp/time"),
            ("index.docker.io/mcp/time", "docker.io/mcp/time"),
            ("ghcr.io/example/docs", "ghcr.io/example/docs"),
            ("localhost/docs", "localhost/docs"),
            ("registry:5000/docs", "registry:5000/docs"),
        ] {
            assert_eq!(qualified(written), whole);
        }
    }

    #[test]
    fn only_the_digests_of_the_pulled_repository_count() {
        let (own, other) = (Digest::of("own"), Digest::of("other"));
        let output = format!(
            "WARN: slow\n[\"ghcr.io/mcp/time@sha256:{other}\",\"mcp/time@sha256:{own}\"]\n"
        );
        assert_eq!(digests_in(&output, "docker.io/mcp/time"), [own]);
    }
}
