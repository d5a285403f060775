//! Asks a server what it offers, as each kind of host would, on two made-up machines.

mod offer;
mod secrets;
mod session;
mod stage;

use std::time::Duration;

use mcp_roster_policy::Source;

pub use offer::{Offer, Varies, accept};
use offer::{Sighting, Sightings};
use session::{Client, Era, Session};
use stage::Stage;

use crate::{
    error::{Error, Result},
    home::Home,
    launch::Spec,
};

/// How long a server may take over an answer, its start included.
const PATIENCE: Duration = Duration::from_secs(120);
/// Some older servers ignore `server/discover` instead of refusing it.
const DISCOVERY_SILENCE: Duration = Duration::from_secs(5);

pub fn inspect(
    home: &Home,
    spec: &Spec,
    real_credentials: bool,
    progress: &dyn Fn(String),
) -> Result<Offer> {
    let explain = |error: Error| error.hint(advice(spec, real_credentials));
    progress("listing its tools".to_owned());
    let first = Stage::new(0, home, spec, real_credentials)?;
    let mut seen = Sightings::new();
    let mut refusal = None;
    let mut patience = PATIENCE;
    for era in [Era::Handshake, Era::Stateless] {
        let mut session = Session::start(&first, era, Client::Bare)?;
        match session.open(patience) {
            Ok(opening) => {
                patience = DISCOVERY_SILENCE + 3 * session.age();
                seen.insert((era, Client::Bare), session.list(opening).map_err(explain)?);
            }
            // The other era may suit it. If not, the first failure says more.
            Err(error) => {
                patience = patience.min(
                    PATIENCE
                        .saturating_sub(session.age())
                        .max(DISCOVERY_SILENCE),
                );
                refusal.get_or_insert(error);
                continue;
            }
        }
        seen.insert(
            (era, Client::Capable),
            sight(&first, era, Client::Capable).map_err(explain)?,
        );
    }
    if let Some(error) = refusal.filter(|_| seen.is_empty()) {
        return Err(explain(error));
    }

    progress("listing them in another environment".to_owned());
    let second = Stage::new(1, home, spec, real_credentials)?;
    let again = seen
        .keys()
        .map(|&(era, client)| Ok(((era, client), sight(&second, era, client)?)));
    let again: Result<Sightings> = again.collect();
    let mut offer = Offer::of(
        (&seen, &first.secrets),
        (again.as_ref().unwrap_or(&Sightings::new()), &second.secrets),
    );
    offer.warnings.extend(again.err().map(|error| {
        format!(
            "in another time zone and folder, {}; so what varies is not known",
            error.message
        )
    }));
    Ok(offer)
}

/// Each in a process of its own, since a server keeps to the era and the client that it first met.
fn sight(stage: &Stage, era: Era, client: Client) -> Result<Sighting> {
    let mut session = Session::start(stage, era, client)?;
    let opening = session.open(PATIENCE)?;
    session.list(opening)
}

fn advice(spec: &Spec, real_credentials: bool) -> String {
    let credentials =
        "if it checks its credentials, set their variables and add `--real-credentials`";
    let of_source = match spec.launch.source {
        Source::Npm(_) | Source::Pypi(_) => {
            "if newer dependencies broke it, add `--before` with a date just after its release"
        }
        Source::Url(_) => {
            "if it needs a sign-in, run `roster auth NAME --policy FILE` and lock it again"
        }
        _ => "check its `args` and `env`",
    };
    match real_credentials {
        true => of_source.to_owned(),
        false => format!("{of_source}; {credentials}"),
    }
}
