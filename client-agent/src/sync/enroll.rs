//! Turns an invite into an enrolment.

use mcp_roster_platform::system;
use mcp_roster_policy::{
    Digest, Invite, Trust,
    wire::{EnrollRequest, EnrollResponse, Keys},
};
use reqwest::Method;

use super::Device;
use crate::{
    error::{Error, Result},
    home::{self, Home},
    registry::{self, Fault, Registry},
};

/// The secret is sent only once the registry has proved to be the invite's.
pub async fn enroll(home: &Home, invite: &Invite) -> Result<Device> {
    // Found out first, since an invite may be good for one use only.
    home.create()?;
    tempfile::tempfile_in(home.root()).map_err(Error::file("write in", home.root()))?;

    let failed = |fault: Fault| match fault {
        Fault::Network(_) => Error::failure(format_args!(
            "cannot reach the registry at {}: {fault}",
            invite.url
        ))
        .hint("check the network and any proxy, then try again"),
        Fault::Status { .. } => Error::failure(format_args!("cannot enrol: {fault}")),
    };
    let anonymous = match invite.ca {
        Some(_) => Registry::unverified(&invite.url)?,
        None => Registry::new(&invite.url, None, None)?,
    };
    let keys: Keys = registry::json(anonymous.request(Method::GET, "v1/keys"))
        .await
        .map_err(failed)?;
    let foreign = |what: &str| {
        Error::failure(format_args!("the registry at {} has a foreign {what}, not the one in the invite, so nothing was sent to it", invite.url))
            .hint("ask your admin for a new invite")
    };
    let key = keys
        .keys
        .into_iter()
        .map(|key| key.public_key)
        .find(|key| key.fingerprint() == invite.key);
    let key = key.ok_or_else(|| foreign("signing key"))?;
    let pinned = |digest| {
        keys.ca
            .filter(|pem| Digest::of(pem) == digest)
            .ok_or_else(|| foreign("CA"))
    };
    let ca = invite.ca.map(pinned).transpose()?;

    let registry = Registry::new(&invite.url, ca.as_deref(), Some(&invite.secret))?;
    let request = registry
        .request(Method::POST, "v1/enroll")
        .json(&introduction());
    let answer: EnrollResponse = registry::json(request).await.map_err(failed)?;
    let device = Device {
        url: registry.address().to_owned(),
        ca,
        trust: Trust::new(&keys.registry, &answer.device, key),
        token: answer.token,
        user: answer.user,
        groups: answer.groups,
    };
    home::write_record(&home.device(), &device)?;
    // What an earlier enrolment left is another device's, and would only be refused.
    for stale in [home.cache(), home.journal()] {
        let _ = std::fs::remove_file(stale);
    }
    Ok(device)
}

fn introduction() -> EnrollRequest {
    let mut request = EnrollRequest::default();
    request.hostname = system::host_name();
    request.local_user = system::user_name();
    request.system = Some(system::NAME.to_owned());
    request.agent_version = Some(env!("CARGO_PKG_VERSION").to_owned());
    request
}
