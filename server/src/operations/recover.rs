//! `roster-server recover` and `suspend`.

use serde_json::json;

use super::{BadInput, Flags, Report, open, review::Review};
use crate::{
    auth::Actor,
    cli::Storage,
    clock,
    store::{Store, Suspension, Write},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show what would come into force, and change nothing
    #[arg(long, conflicts_with = "allow_edits")]
    dry_run: bool,
    /// Let admins publish, so that they can mend the policy while leases stay suspended
    #[arg(long)]
    allow_edits: bool,
    /// Also end every token and invite, for when nothing says which of them had been revoked
    #[arg(long, conflicts_with_all = ["allow_edits", "dry_run"])]
    revoke_tokens: bool,
    #[command(flatten)]
    pub flags: Flags,
}

pub async fn run(storage: &Storage, arguments: &Arguments) -> anyhow::Result<Report> {
    let (store, registry) = open(storage).await?;
    let report = recover(&store, &registry, arguments).await;
    store.close().await;
    report
}

/// For a database that was taken back by other means than `restore`.
pub async fn suspend(storage: &Storage) -> anyhow::Result<Report> {
    let (store, registry) = open(storage).await?;
    let mut write = store.write().await?;
    let suspension = write.suspension().await?;
    if suspension.as_ref().is_none_or(|it| it.is_editable) {
        let mut suspension = suspension.unwrap_or_else(|| Suspension {
            since_ms: clock::millis(),
            reason: format!("{} ran `roster-server suspend`", Actor::operator().person),
            ..Suspension::default()
        });
        suspension.is_editable = false;
        write.set_suspension(&suspension).await?;
        let after = json!({"reason": suspension.reason}).to_string();
        record(&mut write, "registry.suspend", &registry, after).await?;
    }
    write.commit().await?;
    store.close().await;
    Ok(Report {
        data: json!({"suspended": true}),
        words: "Leases and publishes are suspended.".to_owned(),
        advice: Some("`roster-server recover` ends that.".to_owned()),
    })
}

async fn recover(store: &Store, registry: &str, arguments: &Arguments) -> anyhow::Result<Report> {
    let mut write = store.write().await?;
    let Some(mut suspension) = write.suspension().await? else {
        return Ok(Report {
            data: json!({"suspended": false}),
            words: "The registry is not suspended, so there is nothing to recover.".to_owned(),
            advice: Some("If its database was taken back by other means than `restore`, run `roster-server suspend` first.".to_owned()),
        });
    };
    if arguments.allow_edits {
        suspension.is_editable = true;
        write.set_suspension(&suspension).await?;
        record(
            &mut write,
            "registry.allow_edits",
            registry,
            "{}".to_owned(),
        )
        .await?;
        write.commit().await?;
        return Ok(Report {
            data: json!({"suspended": true, "editable": true}),
            words: "Admins can publish again. Leases are still suspended.".to_owned(),
            advice: Some("Mend the policy, then run `roster-server recover`.".to_owned()),
        });
    }

    let review = Review::gather(store, &mut write, suspension).await?;
    let mut data = json!(review);
    if arguments.dry_run {
        return Ok(Report {
            data,
            words: review.to_string(),
            advice: None,
        });
    }
    let flags = arguments.flags;
    if !flags.yes {
        // Whoever is reading must not hold up those who are revoking.
        drop(write);
        eprintln!("{review}\n");
        flags.confirm("every machine would get this policy")?;
        write = store.write().await?;
        let again = match write.suspension().await? {
            Some(suspension) => json!(Review::gather(store, &mut write, suspension).await?),
            None => json!(null),
        };
        if ["revision", "credentials", "webhooks"]
            .iter()
            .any(|key| again[key] != data[key])
        {
            let fault =
                "the registry changed while you were reading; run `roster-server recover` again";
            return Err(BadInput(fault.to_owned()).into());
        }
    }
    let ended = review
        .credentials
        .iter()
        .filter(|_| arguments.revoke_tokens);
    let ended = Vec::from_iter(ended.map(|credential| &credential.id));
    for id in &ended {
        write.revoke_token(id, clock::now()).await?;
    }
    let epoch = next_epoch(review.highest_epoch, clock::millis());
    write.start_epoch(epoch).await?;
    (data["epoch"], data["suspended"]) = (json!(epoch), json!(false));
    let after = json!({"epoch": epoch, "revision": data["revision"], "devices_ahead": data["devices_ahead"], "revoked": ended});
    record(&mut write, "registry.recover", registry, after.to_string()).await?;
    write.commit().await?;
    let done = format!("Leases and publishes have resumed, in epoch {epoch}.");
    Ok(Report {
        data,
        words: if flags.yes {
            format!("{review}\n\n{done}")
        } else {
            done
        },
        advice: arguments.revoke_tokens.then(|| {
            "Those tokens and invites have ended. `roster-server admin-token --for PERSON` makes a new token.".to_owned()
        }),
    })
}

/// A backup cannot know of the epochs that came after it, such as those of its own earlier
/// restores. The clock is above them all.
fn next_epoch(highest_known: u64, now_ms: u64) -> u64 {
    (highest_known + 1).max(now_ms)
}

async fn record(
    write: &mut Write,
    action: &str,
    registry: &str,
    after: String,
) -> anyhow::Result<()> {
    let event = Actor::operator().event(action, registry, after, clock::now());
    write.audit(event).await?;
    Ok(())
}
