//! `roster watch`.

use mcp_roster_platform::{lock::FileLock, service::Service};
use serde_json::{Value, json};

use super::{
    block_on,
    console::{Console, count, variable},
};
use crate::{
    adopt, clock,
    error::{Error, Result},
    home::Home,
    hosts::{HOSTS, Machine},
    sync::{Device, Replica},
    watch::{Deed, Event, Watcher},
};

#[derive(clap::Args)]
#[group(id = "manner", multiple = false)]
pub struct Arguments {
    /// Make one pass and exit
    #[arg(long)]
    once: bool,
    /// Have the system keep it running for this user: a systemd user unit, a launchd agent or a scheduled task
    #[arg(long)]
    install: bool,
    /// Stop and remove that service
    #[arg(long)]
    uninstall: bool,
}

pub fn run(arguments: Arguments, console: Console) -> Result<()> {
    let home = Home::locate()?;
    match arguments {
        Arguments { once: true, .. } => once(&home, console),
        Arguments { install: true, .. } => install(&home, console),
        Arguments {
            uninstall: true, ..
        } => uninstall(console),
        _ => for_ever(&home, console),
    }
}

fn for_ever(home: &Home, console: Console) -> Result<()> {
    Device::load(home)?;
    let path = home.watch_lock();
    let lock = FileLock::try_acquire(&path).map_err(Error::file("lock", &path))?;
    let _lock = lock.ok_or_else(|| {
        Error::failure("`roster watch` is already running for this user")
            .hint("`roster watch --once` makes a pass beside it")
    })?;
    console.tell("Watching hosts' files and this user's processes.");
    let tell = |event: &Event| {
        let time = clock::date(clock::now().wall);
        console.print_line(&event.data(), format_args!("{time} {event}"));
    };
    Watcher::new(home)?.run(tell, move |warning| {
        console.tell(format_args!("warning: {warning}"))
    })
}

fn once(home: &Home, console: Console) -> Result<()> {
    let mut replica = Replica::load(home);
    block_on(async {
        replica.freshen().await;
        Ok(())
    })?;
    let (standing, now) = (replica.standing(), clock::now().wall);
    let policy = match standing.policy.as_deref() {
        Some(policy) => policy,
        None => standing.current(now)?,
    };
    let events = Watcher::new(home)?.once(policy)?;
    block_on(async {
        super::sync::report(home, &replica, console).await;
        Ok(())
    })?;
    let lines: Vec<_> = events.iter().map(Event::to_string).collect();
    console.print(
        &json!({"events": Value::from_iter(events.iter().map(Event::data))}),
        if events.is_empty() {
            "Nothing to do.".to_owned()
        } else {
            lines.join("\n")
        },
    );
    let lapse = standing.current(now).err().map(|lapse| lapse.message);
    for warning in standing.warnings(now).into_iter().chain(lapse) {
        console.tell(format_args!("warning: {warning}"));
    }
    if let Some(failed) = events.iter().find(|event| event.action == Deed::Failed) {
        return Err(Error::failure(failed));
    }
    match events.iter().filter(|event| event.is_finding()).count() {
        0 => Ok(()),
        findings => Err(Error::refused(count(findings, "finding")).hint(
            "`roster scan` shows how the entries stand; to ask for a server, run `roster request --entry FILE:KEY`",
        )),
    }
}

fn install(home: &Home, console: Console) -> Result<()> {
    let policy = Replica::load(home).standing().policy.clone();
    let settings = policy.map(|policy| policy.settings().clone());
    let mut service = service();
    service.command = vec![
        adopt::locate(&settings.unwrap_or_default())?,
        "watch".to_owned(),
    ];
    service.variables = variables(home)?;
    console.confirm_at_terminal(
        "From now on this rewrites your AI tools' MCP settings, and stops servers that the policy does not allow",
    )?;
    let file = service.install().map_err(|error| {
        Error::failure(format_args!("cannot install the service: {error}"))
            .hint("run this in the user's own session, or have your session start `roster watch`")
    })?;
    let file = file.display().to_string();
    console.print(
        &json!({"installed": file}),
        format_args!("Installed and started {file}. `roster watch --uninstall` removes it."),
    );
    Ok(())
}

fn uninstall(console: Console) -> Result<()> {
    let file = service().uninstall();
    let file =
        file.map_err(|error| Error::failure(format_args!("cannot remove the service: {error}")))?;
    let file = file.map(|file| file.display().to_string());
    let words = match &file {
        Some(file) => format!("Stopped and removed {file}."),
        None => "The service is not installed.".to_owned(),
    };
    console.print(&json!({"removed": file}), words);
    Ok(())
}

fn service() -> Service {
    let mut service = Service::default();
    service.name = "roster-watch".to_owned();
    service.description = "Keeps MCP servers to the organisation's policy".to_owned();
    service
}

/// Those that say where Roster's and the hosts' files are, since a service gets none of the shell's.
fn variables(home: &Home) -> Result<Vec<(String, String)>> {
    let places = HOSTS.iter().flat_map(|host| host.places);
    let names = places.flat_map(|place| {
        let moving = place.folder.moved_by.iter().map(|(name, _)| *name);
        moving.chain(place.named_by)
    });
    let names: Vec<_> = names.chain(["XDG_CONFIG_HOME"]).collect();
    let mut paths = Machine::current()?.variables;
    paths.retain(|name, _| names.contains(&name.as_str()));
    paths.extend(
        variable("ROSTER_HOME").map(|_| ("ROSTER_HOME".to_owned(), home.root().to_owned())),
    );
    let paths = paths.into_iter();
    Ok(paths
        .map(|(name, path)| (name, path.display().to_string()))
        .collect())
}
