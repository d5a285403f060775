//! `roster enroll`.

use mcp_roster_policy::Invite;
use serde_json::json;

use super::console::{Console, count, variable};
use crate::{
    clock,
    error::{Error, Result},
    home::Home,
    managed::{self, Enrolment},
    network,
    sync::{self, Device, Replica},
    text,
};

pub const INVITE_VARIABLE: &str = "ROSTER_INVITE";

#[derive(clap::Args)]
pub struct Arguments {
    /// The invite, or `-` to read it from stdin [default: $ROSTER_INVITE, or what machine.toml says]
    invite: Option<String>,
}

pub async fn run(arguments: Arguments, console: Console) -> Result<()> {
    let home = Home::locate()?;
    let given = arguments.invite.or_else(|| variable(INVITE_VARIABLE));
    let enrolment = managed::binding()?.map(|binding| binding.enrolment);
    let device = match (given.map(read).transpose()?, enrolment, Device::load(&home)) {
        (Some(invite), enrolment, earlier) => {
            if let (None, Ok(device)) = (enrolment, earlier)
                && !device.trust.descends_from(invite.key)
            {
                console.confirm(format_args!(
                    "This machine follows another registry, at {}, and would leave it",
                    device.url
                ))?;
            }
            sync::enroll(&home, &invite).await?
        }
        // A login script runs this every time.
        (None, Some(_), Ok(device)) => device,
        (None, Some(Enrolment::Invite(invite)), _) => sync::enroll(&home, &invite).await?,
        _ => {
            return Err(Error::bad_input("no invite was given")
                .hint("ask your admin for one and run `roster enroll INVITE`"));
        }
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
