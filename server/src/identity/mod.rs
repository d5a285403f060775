//! The registry's id and keys: made on the first start, and loaded on every one.

mod key_file;

use std::{fs, path::Path};

use anyhow::Context;
use mcp_roster_platform::files;
use mcp_roster_policy::SigningKey;

use crate::{
    auth::{self, Actor, Role},
    clock,
    distribution::Issuer,
    random,
    store::{Store, StoredKey, Write},
    tls::Authority,
};
use key_file::KeyFile;

const KEY_FILE: &str = "secret.key";
const SIGNING: &str = "signing";
const CA: &str = "ca";

/// What makes this registry the one that its machines enrolled with.
pub struct Identity {
    pub issuer: Issuer,
    pub authority: Authority,
}

impl Identity {
    /// Founds the registry if the database holds none, and brings `folder/ca.pem` up to date.
    pub async fn load_or_create(store: &Store, folder: &Path) -> anyhow::Result<Self> {
        let mut write = store.write().await?;
        let registry = match write.registry_id().await? {
            Some(registry) => registry,
            None => found(&mut write, folder).await?,
        };
        let (signing, ca) = (
            write.newest_key(SIGNING).await?,
            write.newest_key(CA).await?,
        );
        write.commit().await?;

        let key_file = KeyFile::read(&folder.join(KEY_FILE))?;
        let key = SigningKey::from_pkcs8(&key_file.open(SIGNING, &signing.sealed)?)?;
        let authority = Authority::new(&registry, ca.public, &key_file.open(CA, &ca.sealed)?)?;
        let ca_file = folder.join("ca.pem");
        if fs::read_to_string(&ca_file).ok().as_deref() != Some(authority.certificate()) {
            save(&ca_file, authority.certificate())?;
        }
        Ok(Self {
            issuer: Issuer { registry, key },
            authority,
        })
    }
}

/// Files are saved before the commit, so that no database ever lacks them. After an interruption,
/// the next start founds the registry afresh.
async fn found(write: &mut Write, folder: &Path) -> anyhow::Result<String> {
    let key_file = KeyFile::read_or_create(&folder.join(KEY_FILE))?;
    let (registry, founder, now) = (random::id("reg"), Actor::operator(), clock::now());
    write.add_registry(&registry, &founder.person, now).await?;

    let signing_key = SigningKey::generate()?;
    let fingerprint = SigningKey::from_pkcs8(&signing_key)?.public().fingerprint();
    let (certificate, ca_key) = Authority::generate(&registry, now)?;
    for (purpose, public, private) in [
        (SIGNING, fingerprint.to_string(), signing_key),
        (CA, certificate, ca_key),
    ] {
        let sealed = key_file.seal(purpose, &private)?;
        write
            .add_key(purpose, &StoredKey { public, sealed }, now)
            .await?;
    }

    let token =
        auth::issue_admin_token(write, &founder, &founder.person, Role::Admin, None).await?;
    let token_file = folder.join("admin.token");
    save(&token_file, &format!("{}\n", token.secret))?;
    tracing::info!(registry, admin_token_file = %token_file.display(), "founding a new registry");
    Ok(registry)
}

fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    files::write_private(path, text.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
