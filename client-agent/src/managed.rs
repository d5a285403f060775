//! `machine.toml`, by which an administrator binds this machine to one registry.
//!
//! No variable moves or overrides it. A file that cannot be trusted or read stops the agent, since going on without it
//! would unbind the machine.

use std::path::{Path, PathBuf};

use mcp_roster_platform::machine;
use mcp_roster_policy::{Digest, Invite};
use toml_edit::Item;

use crate::{
    error::{Error, Result},
    network, registry,
};

const KEYS: &[&str] = &["registry", "key", "registry_ca", "sso", "invite"];
const LARGEST: usize = 1 << 20;

/// It has no `Debug`, since it may hold an invite.
pub struct Binding {
    pub path: PathBuf,
    /// The registry's address.
    pub registry: String,
    /// The fingerprint of its signing key.
    pub key: Digest,
    /// The digest of its private CA.
    pub ca: Option<Digest>,
    pub enrolment: Enrolment,
    pub network: network::Settings,
}

/// How `roster enroll` enrols when it is given nothing.
pub enum Enrolment {
    /// It cannot: each user brings an invite.
    Personal,
    Invite(Invite),
    Sso,
}

/// None on a machine that is not managed.
pub fn binding() -> Result<Option<Binding>> {
    let path = machine::settings_folder().join("machine.toml");
    let bytes = machine::read_protected(&path, LARGEST as u64 + 1).map_err(|error| {
        Error::file("trust", &path)(error).hint(
            "ask your admin to make it readable by all, and writable only by the machine's administrator, like its folders",
        )
    })?;
    bytes.map(|bytes| Binding::parse(&bytes, &path)).transpose()
}

/// The hint for a machine that has no usable enrolment.
pub fn how_to_enrol(binding: Option<&Binding>) -> &'static str {
    match binding.map(|binding| &binding.enrolment) {
        None | Some(Enrolment::Personal) => {
            "ask your admin for an invite and run `roster enroll INVITE`; a CI job sets ROSTER_INVITE and runs `roster sync`"
        }
        Some(_) => "run `roster enroll`, with no invite",
    }
}

impl Binding {
    /// `invite` with this file's fingerprints in place of its own, so that no other registry can answer for it.
    pub fn admit(&self, invite: &Invite) -> Result<Invite> {
        self.admit_address(&invite.url)?;
        let ca = self.ca.or(invite.ca);
        Ok(Invite::new(&self.registry, self.key, ca, &invite.secret))
    }

    pub fn admit_address(&self, url: &str) -> Result<()> {
        match registry::normalise(url)? {
            url if url == self.registry => Ok(()),
            url => Err(self.refusal(&format!("the one at {url}"))),
        }
    }

    /// Says that the machine may not follow `other`.
    pub fn refusal(&self, other: &str) -> Error {
        Error::refused(format_args!(
            "{} binds this machine to the registry at {}, so it cannot follow {other}",
            self.path.display(),
            self.registry
        ))
        .hint(how_to_enrol(Some(self)))
    }

    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let refuse = |why: &str| {
            Error::bad_input(format_args!("{} {why}", path.display()))
                .hint("your admin writes it with `roster policy export machine.toml`")
        };
        if bytes.len() > LARGEST {
            return Err(refuse("is larger than 1 MiB"));
        }
        let (mut address, mut key, mut ca, mut sso, mut invite) = (None, None, None, false, None);
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let network = network::parse(&text, path, KEYS, |name, item| {
            match name {
                "registry" => {
                    let url = registry::normalise(string(item)?);
                    address = Some(url.map_err(|error| format!("is wrong: {}", error.message))?);
                }
                "key" => key = Some(digest(item)?),
                "registry_ca" => ca = Some(digest(item)?),
                "sso" => sso = item.as_bool().ok_or("must be true or false")?,
                _ => {
                    let parsed = string(item)?.parse::<Invite>();
                    invite = Some(parsed.map_err(|error| format!("is wrong: {error}"))?);
                }
            }
            Ok(())
        })?;
        let registry = address.ok_or_else(|| refuse("has no `registry`"))?;
        let key = key.ok_or_else(|| refuse("has no `key`"))?;
        let enrolment = match (invite, sso) {
            (Some(_), true) => return Err(refuse("has both `sso` and `invite`; keep one")),
            (Some(invite), _) if registry::normalise(&invite.url).as_ref() != Ok(&registry) => {
                return Err(refuse("has an `invite` to another address than `registry`"));
            }
            (Some(invite), _) => Enrolment::Invite(invite),
            (None, true) => Enrolment::Sso,
            (None, false) => Enrolment::Personal,
        };
        Ok(Self {
            path: path.to_owned(),
            registry,
            key,
            ca,
            enrolment,
            network,
        })
    }
}

fn string(item: &Item) -> Result<&str, String> {
    Ok(item.as_str().ok_or("must be text in quotes")?.trim())
}

fn digest(item: &Item) -> Result<Digest, String> {
    let digest = string(item)?.parse();
    digest.map_err(|why| format!("is wrong: {why}"))
}
