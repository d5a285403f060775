//! `roster-server rotate-key` and `rotate-ca`.

use mcp_roster_policy::Digest;
use serde_json::json;

use super::{Report, open};
use crate::{
    auth::Actor,
    cli::Storage,
    clock,
    identity::{self, KeyFile, Keyring},
};

pub async fn signing_key(storage: &Storage) -> anyhow::Result<Report> {
    let (store, registry) = open(storage).await?;
    let (key_file, mut write) = (KeyFile::read(&storage.key_file)?, store.write().await?);
    let keyring = Keyring::open(&registry, &write.keys().await?, &key_file)?;
    let (retiring, now) = (Some((registry.as_str(), &keyring)), clock::now());
    let key = identity::add_signing_key(&mut write, &key_file, retiring, now).await?;
    let data = json!({"key": key, "retired": keyring.key.public().fingerprint()});
    let event = Actor::operator().event("key.rotate", &key, data.to_string(), now);
    write.audit(event).await?;
    write.commit().await?;
    store.close().await;
    Ok(Report {
        data,
        words: format!("The signing key is now {key}. Replicas and machines follow by themselves."),
        advice: Some("Take a backup now: earlier ones lack this key.".to_owned()),
    })
}

pub async fn ca(storage: &Storage) -> anyhow::Result<Report> {
    let (store, registry) = open(storage).await?;
    let (key_file, mut write) = (KeyFile::read(&storage.key_file)?, store.write().await?);
    // Sealing under another key file would leave a CA that no replica can open.
    let keyring = Keyring::open(&registry, &write.keys().await?, &key_file)?;
    let now = clock::now();
    let certificate = identity::add_ca(&mut write, &key_file, &registry, now).await?;
    let digest = Digest::of(&certificate).to_string();
    let data = json!({"ca": digest, "retired": Digest::of(keyring.authority.certificate())});
    let event = Actor::operator().event("ca.rotate", &digest, data.to_string(), now);
    write.audit(event).await?;
    write.commit().await?;
    store.close().await;
    Ok(Report {
        data,
        words: format!("The registry's CA is now {digest}. Replicas and machines follow by themselves."),
        advice: Some(
            "Admins and other clients need the new ca.pem, which each replica writes into its data folder."
                .to_owned(),
        ),
    })
}
