//! `roster-server backup`.

use std::{fs, path::Path};

use anyhow::Context;
use serde_json::json;

use super::{
    BadInput, Report, absent,
    archive::{Line, Reader, Writer},
};
use crate::{cli::Storage, clock, store::Store};

pub async fn run(storage: &Storage, file: &Path) -> anyhow::Result<Report> {
    let shown = file.display();
    // A slip of the hand must not cost the database, the key file or a device such as /dev/null.
    let is_other =
        |found: fs::Metadata| !found.is_file() || (found.len() > 0 && Reader::open(file).is_err());
    if fs::metadata(file).is_ok_and(is_other) {
        let fault =
            format!("{shown} exists and is not a backup, so it was left alone; name another file");
        return Err(BadInput(fault).into());
    }
    let store = Store::open_as_is(&storage.database).await?;
    let store = store.with_context(|| absent(storage))?;
    let created_at = clock::now();
    let mut export = store.export().await?.with_context(|| absent(storage))?;
    let (overview, mut rows) = (export.overview.clone(), 0_u64);
    let copy = async {
        let mut writer = Writer::create(file, overview.clone(), created_at)?;
        for table in export.tables().await? {
            writer.write(&Line::Table {
                table: table.name.clone(),
                columns: table.column_names(),
            })?;
            let write = |row| {
                rows += 1;
                Ok(writer.write(&Line::Row(row))?)
            };
            export.rows(&table, write).await?;
        }
        anyhow::Ok(writer.finish()?)
    };
    (copy.await).with_context(|| format!("cannot back up to {shown}"))?;
    drop(export);
    store.close().await;

    let (revision, key_file) = (overview.revision, storage.key_file.display());
    Ok(Report {
        data: json!({
            "file": shown.to_string(),
            "registry": overview.registry,
            "revision": revision,
            "rows": rows,
            "created_at": clock::rfc3339(created_at),
            "key_file": key_file.to_string(),
        }),
        words: format!("Backed up revision {revision} ({rows} rows) to {shown}."),
        advice: Some(format!(
            "A restore also needs the key file, {key_file}, which is not in the backup. Keep a copy of it somewhere else."
        )),
    })
}
