//! Records how the machine stands, and sends the registry all that waits.

use std::{path::PathBuf, time::Duration};

use mcp_roster_platform::lock::FileLock;
use mcp_roster_policy::{
    Denial, Digest, limits,
    report::{Event, Fact, Receipt, Report},
};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};

use super::{Spool, inventory, spool::Segment};
use crate::{
    clock::{self, SECOND},
    error::{Error, Result},
    home::{self, Home},
    hosts::{Machine, secrets},
    registry::{self, Fault, Registry},
    shim,
    sync::Standing,
};

/// Seconds after which a standing is told again, so that the registry can tell quiet from silent.
const HEARTBEAT: u64 = 3_600;
/// Seconds after which a routine survey reads the hosts' files again.
const INVENTORY_AGE: u64 = 600;
/// How long a command waits for another process to finish sending.
const TURN_PAUSE: Duration = Duration::from_millis(20);
const TURN_TRIES: u32 = 250;

#[derive(Default, PartialEq, Eq)]
pub enum Survey {
    /// In the background: it gives way to another process, and reads the hosts' files only now and then.
    #[default]
    Routine,
    /// The same, but it reads them now, with those of these projects.
    Changed(Vec<PathBuf>),
    /// For a command: it waits its turn, and reads them now.
    Thorough,
}

/// What the last survey recorded, so that the next records only what is new.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Told {
    device: String,
    standing: Option<(Digest, u64)>,
    inventory: Option<(Digest, u64)>,
    /// The policy by which the inventory was judged.
    policy: Option<Digest>,
}

/// It outlives [`Told`], which is removed when events are dropped.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Known {
    registry: String,
    projects: Vec<PathBuf>,
}

/// Answers false if another process was at it, which may not have seen the newest events.
pub async fn deliver(home: &Home, standing: &Standing, survey: &Survey) -> Result<bool> {
    let Ok(device) = &standing.device else {
        return Ok(true);
    };
    let spool = Spool::of(home);
    let folder = home.reports();
    let unusable = || Error::file("use", &folder);
    let turn = spool.turn().map_err(unusable())?;
    let mut tries = if *survey == Survey::Thorough {
        TURN_TRIES
    } else {
        1
    };
    let _turn = loop {
        tries -= 1;
        match FileLock::try_acquire(&turn).map_err(unusable())? {
            Some(turn) => break turn,
            None if tries == 0 => return Ok(false),
            None => tokio::time::sleep(TURN_PAUSE).await,
        }
    };
    // A full disk must not keep what is already written from going out.
    let surveyed = record_news(home, &spool, standing, survey);

    let mut registry = None;
    // Sealing only once the backlog is gone keeps an offline machine from making a file at each try.
    for is_backlog in [true, false] {
        if !is_backlog {
            spool.seal().map_err(unusable())?;
        }
        for segment in spool.waiting() {
            let registry = match &mut registry {
                Some(registry) => registry,
                none => none.insert(device.registry()?),
            };
            match send(registry, &segment).await {
                Ok(()) => spool.sent(&segment),
                Err(fault) if is_hopeless(&fault) => spool.discard(&segment),
                Err(fault) => {
                    return Err(Error::failure(format_args!(
                        "reports are waiting to be sent: {fault}"
                    )));
                }
            }
            .map_err(unusable())?;
        }
    }
    surveyed.map(|()| true)
}

fn record_news(home: &Home, spool: &Spool, standing: &Standing, survey: &Survey) -> Result<()> {
    let trust = &standing.device.as_ref().map_err(Clone::clone)?.trust;
    let (now, known_file) = (
        clock::now().wall / SECOND,
        home.reports().join("known.json"),
    );
    let known_before: Known = home::read_record(&known_file)
        .ok()
        .flatten()
        .unwrap_or_default();
    if !known_before.registry.is_empty() && known_before.registry != trust.registry {
        spool.clear();
    }
    let mut known = Known {
        registry: trust.registry.clone(),
        ..known_before.clone()
    };
    let before: Option<Told> = home::read_record(&spool.told()).ok().flatten();
    let before = before
        .filter(|told| told.device == trust.device)
        .unwrap_or_default();
    let mut told = Told {
        device: trust.device.clone(),
        ..before.clone()
    };

    let mut facts = Vec::new();
    let (digest, fact) = fingerprinted(how_it_stands(home, standing, now));
    if told
        .standing
        .is_none_or(|(told, at)| told != digest || now.abs_diff(at) >= HEARTBEAT)
    {
        told.standing = Some((digest, now));
        facts.push(fact);
    }
    if let Some(policy) = &standing.policy {
        let judge = Some(policy.lease().claims().policy);
        let is_fresh = told.policy == judge
            && told
                .inventory
                .is_some_and(|(_, at)| now.abs_diff(at) < INVENTORY_AGE);
        if *survey != Survey::Routine || !is_fresh {
            let mut machine = Machine::current()?;
            if let Survey::Changed(projects) = survey {
                machine.projects.clone_from(projects);
            }
            let (digest, fact) =
                fingerprinted(inventory::take(machine, &mut known.projects, policy));
            facts.extend(
                told.inventory
                    .is_none_or(|(told, _)| told != digest)
                    .then_some(fact),
            );
            (told.inventory, told.policy) = (Some((digest, now)), judge);
        }
    }
    let events = Vec::from_iter(facts.into_iter().map(|fact| Event { at: now, fact }));
    spool
        .append(&events)
        .map_err(Error::file("write to", &home.reports()))?;
    if known != known_before {
        home::write_record(&known_file, &known)?;
    }
    if told != before {
        home::write_record(&spool.told(), &told)?;
    }
    Ok(())
}

fn how_it_stands(home: &Home, standing: &Standing, now: u64) -> Fact {
    let policy = standing.policy.as_deref();
    let failure = standing
        .journal
        .failure
        .as_ref()
        .filter(|failure| failure.refused);
    let unsupported = || {
        policy?
            .servers_at(now)
            .find_map(|(name, server)| match server {
                Err(denial @ Denial::Unsupported(_)) => Some(format!("`{name}`: {denial}")),
                _ => None,
            })
    };
    let refusal = failure
        .map(|failure| failure.cause.clone())
        .or_else(unsupported);
    Fact::Standing {
        position: policy.map(|policy| policy.lease().claims().position),
        refusal: refusal.as_deref().map(secrets::mask),
        running: shim::notes(home)
            .into_iter()
            .filter_map(|note| note.run)
            .collect(),
        agent: env!("CARGO_PKG_VERSION").to_owned(),
    }
}

fn fingerprinted(fact: Fact) -> (Digest, Fact) {
    (
        Digest::of(serde_json::to_vec(&fact).unwrap_or_default()),
        fact,
    )
}

/// A file that outgrew one request goes in parts, which are cut alike each time.
async fn send(registry: &Registry, segment: &Segment) -> Result<(), Fault> {
    let mut size = 0;
    let sized = segment.events().into_iter().map(|event| {
        size += serde_json::to_vec(&event).map_or(0, |json| json.len()) + 1;
        (size / (limits::REQUEST_BYTES / 2), event)
    });
    for part in Vec::from_iter(sized).chunk_by(|a, b| a.0 == b.0) {
        let report = Report {
            id: format!("{}-{}", segment.name, part[0].0),
            sent_at: clock::now().wall / SECOND,
            events: part.iter().map(|(_, event)| event.clone()).collect(),
        };
        // Only the registry's own answer counts: a captive portal says 200 to anything.
        registry::json::<Receipt>(registry.request(Method::POST, "v1/reports").json(&report))
            .await?;
    }
    Ok(())
}

/// The registry itself says that it will never take these events, which must not hold up later ones.
fn is_hopeless(fault: &Fault) -> bool {
    use StatusCode as S;
    matches!(
        fault,
        Fault::Status {
            status: S::BAD_REQUEST | S::PAYLOAD_TOO_LARGE | S::UNPROCESSABLE_ENTITY,
            problem: Some(_),
            ..
        }
    )
}
