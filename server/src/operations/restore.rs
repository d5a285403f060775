//! `roster-server restore`.

use std::path::Path;

use anyhow::{Context, ensure};
use mcp_roster_platform::files;
use serde_json::json;

use super::{
    BadInput, Flags, Report,
    archive::{Header, Line, Reader},
};
use crate::{
    auth::Actor,
    cli::Storage,
    clock,
    identity::{KeyFile, Keyring},
    logging, publishing,
    store::{Aftermath, Overview, Store, Suspension},
    webhooks,
};

pub async fn run(storage: &Storage, file: &Path, flags: Flags) -> anyhow::Result<Report> {
    let failed = format!("cannot restore {}", file.display());
    let header = Reader::verify(file).map_err(|error| {
        let cause = logging::causes(&error);
        BadInput(format!("{failed}: {cause}; nothing was changed"))
    })?;
    let key_file = KeyFile::read(&storage.key_file)?;
    let folder = &storage.data_dir;
    files::create_private_dir(folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    storage.database.create()?;
    let store = Store::open_as_is(&storage.database).await;
    let store = store.context("move a damaged database aside, and restore into an empty one")?;
    let store = store.context("the database has gone")?;

    let (taken, revision) = (clock::rfc3339(header.created_at), header.overview.revision);
    let occupant = occupant(&store).await;
    if let Some(occupant) = &occupant {
        let what = match occupant {
            Some(it) if it.registry == header.overview.registry => {
                format!("this registry at revision {}", it.revision)
            }
            Some(it) => format!("another registry, at revision {}", it.revision),
            None => "a registry that cannot be read".to_owned(),
        };
        flags.confirm(&format!(
            "{} holds {what}, which the backup of {taken} (revision {revision}) would replace",
            storage.database
        ))?;
    }
    let outcome = replace(&store, file, &header, &key_file, occupant.is_some()).await;
    store.close().await;
    outcome.with_context(|| format!("{failed}, so nothing was changed"))?;
    Ok(Report {
        data: json!({"registry": header.overview.registry, "revision": revision, "created_at": taken, "suspended": true}),
        words: format!("Restored revision {revision}, from the backup of {taken}."),
        advice: Some(
            "Whatever was removed after that is back, so leases and publishes are suspended. \
             Start the registry, then run `roster-server recover` to review it."
                .to_owned(),
        ),
    })
}

/// `Some` if there is anything to lose, with what it is if that can be read.
async fn occupant(store: &Store) -> Option<Option<Overview>> {
    match store.export().await {
        Ok(export) => export.map(|export| Some(export.overview)),
        Err(_) => Some(None),
    }
}

async fn replace(
    store: &Store,
    file: &Path,
    header: &Header,
    key_file: &KeyFile,
    may_overwrite: bool,
) -> anyhow::Result<()> {
    let (backup, write) = (&header.overview, store.write().await?);
    let occupant = occupant(store).await;
    ensure!(
        may_overwrite || occupant.is_none(),
        "a registry has just been founded there"
    );
    let (taken, now) = (clock::rfc3339(header.created_at), clock::now());
    let mut suspension = Suspension {
        since_ms: clock::millis(),
        reason: format!("it was restored from the backup of {taken}"),
        ..Suspension::default()
    };
    let mut aftermath = Aftermath::default();
    if let Some(old) = occupant
        .flatten()
        .filter(|old| old.registry == backup.registry)
    {
        suspension.replaced_epoch = old.epoch;
        // It is being replaced for a reason, so it may not answer.
        match store.aftermath(backup.audit, header.created_at, now).await {
            Ok(known) => aftermath = known,
            Err(error) => {
                eprintln!("warning: later keys, blocks and revocations are lost, since {error}")
            }
        }
    }

    let mut import = store.import(write, backup.schema).await?;
    let (_, mut reader) = Reader::open(file)?;
    while let Some(line) = reader.next()? {
        match line {
            Line::Table { table, columns } => import.begin_table(&table, &columns).await?,
            Line::Row(row) => import.add_row(row).await?,
            Line::End { .. } => {}
        }
    }
    let mut write = import.finish().await?;
    write.keep(&aftermath, now).await?;
    for id in &aftermath.removed_webhooks {
        webhooks::remove(&mut write, &Actor::operator(), id).await?;
    }
    let mut write = publishing::settle_restored(store, write, backup, &aftermath).await?;
    suspension.lost = aftermath.lost;
    Keyring::open(&backup.registry, &write.keys().await?, key_file)?;

    let after = json!({"taken_at": taken, "revision": backup.revision, "lost": suspension.lost});
    let event =
        Actor::operator().event("registry.restore", &backup.registry, after.to_string(), now);
    write.audit(event).await?;
    write.set_suspension(&suspension).await?;
    Ok(write.commit().await?)
}
