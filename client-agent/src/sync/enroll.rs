//! Turns an invite into an enrolment.

use mcp_roster_platform::{machine, system};
use mcp_roster_policy::{
    Digest, Invite, Trust,
    wire::{EnrollRequest, EnrollResponse},
};
use reqwest::{Method, StatusCode};

use super::{Device, keys::Offer};
use crate::{
    error::{Error, Result},
    home::{self, Home},
    managed::{self, Binding},
    registry::{self, Fault, Registry},
};

/// The secret is sent only once the registry has proved to be the invite's.
pub async fn enroll(home: &Home, invite: &Invite) -> Result<Device> {
    let binding = managed::binding()?;
    let invite = &match &binding {
        Some(binding) => binding.admit(invite)?,
        None => invite.clone(),
    };
    // Found out first, since an invite may be good for one use only.
    home.create()?;
    tempfile::tempfile_in(home.root()).map_err(Error::file("write in", home.root()))?;

    let (mut trust, ca) = recognise(&invite.url, invite.key, invite.ca).await?;
    let registry = Registry::new(&invite.url, ca.as_deref(), Some(&invite.secret))?;
    let mut introduction = introduction();
    // Hashed with the registry's id, so that it names this machine nowhere else.
    introduction.machine = (binding.and_then(|_| machine::identity()))
        .map(|identity| Digest::of(format!("{}/{identity}", trust.registry)));
    let request = registry
        .introduced(Method::POST, "v1/enroll")
        .json(&introduction);
    let answer: EnrollResponse = registry::json(request).await.map_err(failed(&invite.url))?;
    trust.device = answer.device;
    let device = Device {
        url: registry.address().to_owned(),
        ca,
        trust,
        token: answer.token,
        user: answer.user,
        groups: answer.groups,
        expires_at: answer.expires_at,
    };
    home::write_record(&home.device(), &device)?;
    // What an earlier enrolment left is another device's, and would only be refused.
    for stale in [home.cache(), home.journal()] {
        let _ = std::fs::remove_file(stale);
    }
    Ok(device)
}

/// The registry that this machine is bound to, once it has proved to be that one.
pub async fn bound_registry(binding: &Binding) -> Result<Registry> {
    let (_, ca) = recognise(&binding.registry, binding.key, binding.ca).await?;
    Registry::new(&binding.registry, ca.as_deref(), None)
}

/// The present key and private CA of the registry at `url`, if they are the ones with these
/// fingerprints or have succeeded them.
async fn recognise(url: &str, key: Digest, ca: Option<Digest>) -> Result<(Trust, Option<String>)> {
    let offer = Offer::fetch(&Registry::unverified(url)?)
        .await
        .map_err(failed(url))?;
    let foreign = |what: &str| {
        Error::failure(format_args!("the registry at {url} has a foreign {what}, not the one in the invite, so nothing was sent to it"))
            .hint("ask your admin for a new invite")
    };
    let trust = Trust::anchored(&offer.keys, key).ok_or_else(|| foreign("signing key"))?;
    let has_succeeded = (offer.ca_statement(&trust)).is_some_and(|word| word.history.contains(&ca));
    match ca {
        _ if has_succeeded || offer.keys.ca.as_ref().map(Digest::of) == ca => {
            Ok((trust, offer.keys.ca))
        }
        None => Ok((trust, None)),
        Some(_) => Err(foreign("CA")),
    }
}

fn failed(url: &str) -> impl Fn(Fault) -> Error {
    move |fault| match fault {
        Fault::Network(_) => {
            Error::failure(format_args!("cannot reach the registry at {url}: {fault}"))
                .hint("check the network and any proxy, then try again")
        }
        Fault::Status {
            status: StatusCode::FORBIDDEN,
            problem: Some(problem),
            ..
        } => Error::refused(problem.detail),
        Fault::Status { .. } => Error::failure(format_args!("cannot enrol: {fault}")),
    }
}

fn introduction() -> EnrollRequest {
    let mut request = EnrollRequest::default();
    request.hostname = system::host_name();
    request.local_user = system::user_name();
    request.system = Some(system::NAME.to_owned());
    request.agent_version = Some(env!("CARGO_PKG_VERSION").to_owned());
    request
}
