//! `roster enroll`.

use std::path::PathBuf;

use mcp_roster_policy::{Invite, wire::InviteResponse};
use serde_json::json;

use super::{
    console::{Console, count, variable},
    login, sso,
};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    managed::{self, Binding, Enrolment},
    network,
    registry::Registry,
    sync::{self, Device, Replica},
    text,
};

pub const INVITE_VARIABLE: &str = "ROSTER_INVITE";

#[derive(clap::Args)]
pub struct Arguments {
    /// The invite, or `-` to read it from stdin [default: $ROSTER_INVITE, or what machine.toml says]
    invite: Option<String>,
    /// Sign in at this registry through your organisation's identity provider, in place of an invite
    #[arg(long, value_name = "URL", num_args = 0..=1, conflicts_with = "invite")]
    sso: Option<Option<String>>,
    /// The registry's CA, such as its ca.pem, if the system does not trust it [default: $ROSTER_CA]
    #[arg(long, value_name = "FILE", requires = "sso")]
    ca: Option<PathBuf>,
    #[command(flatten)]
    manner: sso::Manner,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let (home, binding) = (Home::locate()?, managed::binding()?);
    let earlier = Device::load(&home).ok();
    let invite = match arguments
        .invite
        .clone()
        .or_else(|| variable(INVITE_VARIABLE))
    {
        _ if arguments.sso.is_some() => Some(sign_in(&arguments, binding.as_ref(), console).await?),
        Some(given) => Some(read(given)?),
        // A login script runs this every time.
        None if binding.is_some() && has_working_device(&home) => None,
        None => Some(match binding.as_ref().map(|binding| &binding.enrolment) {
            Some(Enrolment::Invite(invite)) => invite.clone(),
            Some(Enrolment::Sso) => sign_in(&arguments, binding.as_ref(), console).await?,
            _ => {
                return Err(Error::bad_input("no invite was given").hint(
                    "ask your admin for one and run `roster enroll INVITE`, or run `roster enroll --sso URL`",
                ));
            }
        }),
    };
    if let (None, Some(device), Some(invite)) = (&binding, earlier, &invite)
        && !device.trust.descends_from(invite.key)
    {
        console.confirm(format_args!(
            "This machine follows another registry, at {}, and would leave it",
            device.url
        ))?;
    }
    let device = match invite {
        Some(invite) => sync::enroll(&home, &invite).await?,
        None => Device::load(&home)?,
    };
    match network::remember(&home) {
        Ok(false) => {}
        Ok(true) => console.tell(format_args!(
            "Saved this terminal's proxy and CA settings in {}, since AI tools do not pass them on.",
            home.network().display()
        )),
        Err(error) => console.tell(format_args!("warning: {error}")),
    }
    let mut replica = Replica::load(&home);
    replica.sync().await.map_err(|error| {
        Error {
            message: format!("enrolled, but the first sync failed: {}", error.message),
            ..error
        }
        .hint("run `roster sync`")
    })?;
    super::sync::report(&home, &replica, console).await;
    let policy = replica.standing().current(clock::now().wall)?;
    let (revision, servers) = (
        policy.lease().claims().position.revision,
        policy.names().collect::<Vec<_>>(),
    );
    console.print(
        &json!({"registry": device.url, "device": device.trust.device, "user": device.user, "groups": device.groups, "revision": revision, "servers": servers}),
        format_args!("Enrolled with {} as device {}. Revision {revision} grants {}.", device.url, device.trust.device, count(servers.len(), "server")),
    );
    Ok(())
}

/// Enrols a CI job from its variable, unless it has a device that has not ended. True if it did.
pub fn from_variable(home: &Home) -> Result<bool> {
    let has_ended = || Device::load(home).is_ok_and(|device| device.has_ended(clock::now().wall));
    if let Some(invite) =
        variable(INVITE_VARIABLE).filter(|_| !home.device().exists() || has_ended())
    {
        super::block_on(sync::enroll(home, &parse(&invite)?))?;
        return Ok(true);
    }
    Ok(false)
}

/// An invite as an argument gives it, where `-` stands for stdin.
pub fn read(argument: String) -> Result<Invite> {
    match argument.as_str() {
        "-" => parse(&text::read_small(argument.as_ref())?),
        invite => parse(invite),
    }
}

pub fn parse(invite: &str) -> Result<Invite> {
    invite.parse().map_err(|error| {
        Error::bad_input(error).hint("your admin makes one with `roster admin invite`")
    })
}

/// Whether there is a device that has neither ended nor been revoked, as far as this machine knows.
fn has_working_device(home: &Home) -> bool {
    let replica = Replica::load(home);
    let standing = replica.standing();
    (standing.device.as_ref()).is_ok_and(|device| !device.has_ended(clock::now().wall))
        && !(standing.policy.as_ref()).is_some_and(|policy| policy.is_revoked())
}

/// The invite that a registry gives someone who signs in.
async fn sign_in(
    arguments: &Arguments,
    binding: Option<&Binding>,
    console: Console,
) -> Result<Invite> {
    let registry = match (arguments.sso.clone().flatten(), binding) {
        (url, Some(binding)) => {
            url.iter().try_for_each(|url| binding.admit_address(url))?;
            sync::bound_registry(binding).await?
        }
        (Some(url), None) => {
            Registry::new(&url, login::read_ca(arguments.ca.clone())?.as_deref(), None)?
        }
        (None, None) => {
            return Err(Error::bad_input("no address was given")
                .hint("run `roster enroll --sso https://roster.example.com`"));
        }
    };
    let answer: InviteResponse =
        sso::sign_in(&registry, "v1/sso/invite", &arguments.manner, console).await?;
    let mut invite = parse(&answer.invite)?;
    // The registry may only have guessed its own address, and this one is known to work.
    invite.url = registry.address().to_owned();
    Ok(invite)
}
