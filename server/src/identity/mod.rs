//! The registry's id and keys: made on the first start, and loaded on every one.

mod key_file;
mod keyring;

use std::{fs, path::Path, sync::Arc};

use anyhow::Context;
use mcp_roster_platform::files;

pub use key_file::KeyFile;
pub use keyring::{Issuer, Keyring, add_ca, add_signing_key};

use crate::{
    auth::{self, Actor, Role},
    cli::Storage,
    clock, random,
    store::{Store, Write},
};

const SIGNING: &str = "signing";
const CA: &str = "ca";

/// What makes this registry the one that its machines enrolled with.
pub struct Identity {
    pub issuer: Arc<Issuer>,
}

impl Identity {
    /// Founds the registry if the database holds none, and brings `ca.pem` up to date.
    pub async fn load_or_create(store: &Store, storage: &Storage) -> anyhow::Result<Self> {
        let mut write = store.write().await?;
        let registry = match write.registry_id().await? {
            Some(registry) => registry,
            None => found(&mut write, storage).await?,
        };
        let keys = write.keys().await?;
        write.commit().await?;

        let key_file = Arc::new(KeyFile::read(&storage.key_file)?);
        let keyring = Keyring::open(&registry, &keys, &key_file)?;
        save_ca(&storage.data_dir, keyring.authority.certificate())?;
        Ok(Self {
            issuer: Arc::new(Issuer::new(registry, store.clone(), key_file)),
        })
    }
}

/// Brings `folder/ca.pem` up to date.
pub fn save_ca(folder: &Path, certificate: &str) -> anyhow::Result<()> {
    let file = folder.join("ca.pem");
    if fs::read_to_string(&file).ok().as_deref() == Some(certificate) {
        return Ok(());
    }
    save(&file, certificate)
}

/// Files are saved before the commit, so that no database ever lacks them. After an interruption,
/// the next start founds the registry afresh.
async fn found(write: &mut Write, storage: &Storage) -> anyhow::Result<String> {
    let (key_file, folder) = (
        KeyFile::read_or_create(&storage.key_file)?,
        &storage.data_dir,
    );
    let (registry, founder, now) = (random::id("reg"), Actor::operator(), clock::now());
    write.add_registry(&registry, &founder.person, now).await?;
    add_signing_key(write, &key_file, None, now).await?;
    add_ca(write, &key_file, &registry, now).await?;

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
