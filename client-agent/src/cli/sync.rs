//! `roster sync`.

use serde_json::json;

use super::{
    block_on,
    console::{Console, count},
    enroll,
};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    launch::{self, Spec, screen, upkeep},
    reports,
    sync::Replica,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Also install every granted server, so that none makes a host wait
    #[arg(long)]
    install: bool,
}

pub fn run(arguments: Arguments, console: Console) -> Result<()> {
    let home = Home::locate()?;
    enroll::from_variable(&home)?;
    let mut replica = Replica::load(&home);
    replica.standing().cache_fault.iter().for_each(|fault| {
        console.tell(format_args!(
            "warning: the cached policy was refused: {fault}"
        ))
    });
    block_on(async {
        let synced = replica.sync().await;
        report(&home, &replica, console).await;
        synced
    })?;
    let (standing, now) = (replica.standing(), clock::now().wall);
    standing
        .warnings(now)
        .iter()
        .for_each(|warning| console.tell(format_args!("warning: {warning}")));
    let policy = standing.current(now)?;
    let servers: Vec<_> = policy.names().collect();

    let mut failed = Vec::new();
    for name in servers.iter().filter(|_| arguments.install) {
        upkeep::note_use(&home, name);
        if let Ok(server) = policy.server_at(name, now / clock::SECOND) {
            screen::forget(&home, policy.blocks(), &server.launch);
        }
        let installed = standing.grant(name, now).and_then(|grant| {
            launch::install(&home, &Spec::of(&grant), &|progress| console.tell(progress))
        });
        if let Err(error) = installed {
            console.fail(&Error {
                message: format!("{name}: {}", error.message),
                ..error
            });
            failed.push(name.clone());
        }
    }
    let tended = upkeep::tend(&home, &failed);
    for name in &tended.fetching {
        console.tell(format_args!("fetching {name} in the background"));
    }
    if tended.pruned > 0 {
        console.tell(format_args!(
            "pruned {}",
            count(tended.pruned, "unused install")
        ));
    }
    let lease = policy.lease().claims();
    let (revision, expires_at) = (
        lease.position.revision,
        clock::date(lease.expires_at * clock::SECOND),
    );
    console.print(
        &json!({"revision": revision, "expires_at": expires_at, "servers": servers, "failed": failed}),
        format_args!("Revision {revision} grants {}. The lease holds until {expires_at}.", count(servers.len(), "server")),
    );
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Error::failure(format_args!(
            "{} could not be installed",
            count(failed.len(), "server")
        )))
    }
}

/// Sends this machine's reports, unless the sync just now found the registry out of reach.
pub async fn report(home: &Home, replica: &Replica, console: Console) {
    let failure = replica.standing().journal.failure.as_ref();
    if failure.is_none_or(|failure| failure.refused)
        && let Err(error) =
            reports::deliver(home, replica.standing(), &reports::Survey::Thorough).await
    {
        console.warn(&error);
    }
}
