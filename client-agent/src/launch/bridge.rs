//! Starts Roster's own bridge in the place of a remote server.

use mcp_roster_platform::system;
use mcp_roster_policy::UrlSource;

use super::{Environment, Program, Spec};
use crate::{
    error::{Error, Result},
    home::Home,
    remote,
};

pub fn program(
    home: &Home,
    spec: &Spec,
    source: &UrlSource,
    environment: &Environment,
) -> Result<Program> {
    let (variable, settings) =
        remote::Settings::expand(&spec.name, source, environment)?.variable();
    let own = vec![
        (variable.into(), settings.into()),
        ("ROSTER_HOME".into(), home.root().into()),
    ];
    let path = system::own_program().map_err(|error| {
        Error::failure(format_args!("cannot find the roster program: {error}"))
            .hint("restart the server in your host")
    })?;
    Ok(Program {
        label: spec.launch.to_string(),
        lock: spec.lock.clone(),
        path,
        args: vec![remote::SUBCOMMAND.into()],
        env: environment.for_server(&[], own),
        ..Program::default()
    })
}
