//! Packages that come from a repository or an archive, not from a registry.

use crate::hosts::{Identity, Kind};

/// A package at `reference` in `repository`. Without a name, the repository stands for it.
pub fn package(
    kind: Kind,
    name: Option<&str>,
    repository: &str,
    reference: Option<&str>,
) -> Identity {
    let repository = repository.strip_prefix("git+").unwrap_or(repository);
    let is_commit =
        |text: &&str| text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut identity = Identity::named(kind, name.unwrap_or(&format!("git+{repository}")));
    identity.version = reference.filter(is_commit).map(str::to_lowercase);
    identity.requested = reference.map(str::to_owned);
    identity.options.git = Some(repository.to_owned());
    identity
}

/// A package that is downloaded from `url`.
pub fn archive(kind: Kind, name: Option<&str>, url: &str) -> Identity {
    let mut identity = Identity::named(kind, name.unwrap_or(url));
    identity.options.besides.push(super::ARCHIVE.to_owned());
    identity
}
