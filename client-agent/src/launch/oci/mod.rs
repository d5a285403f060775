//! Runs an image through docker or podman, always by digest.
//!
//! A container is not a descendant of the engine's client, so it has a name, by which the process
//! keeper removes it once the client has ended.

mod claim;
mod image;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::Arc,
};

use mcp_roster_platform::system;
use mcp_roster_policy::{Artifact, Contents, Digest, OciSource, Template};

pub use claim::Claim;
use image::Image;

use super::{
    Environment, Installer, Program, Screen, Setback, Spec, Watch,
    environment::{self, Variables},
    store,
};
use crate::{
    error::{Error, Result},
    home::Home,
};

/// How the names of the engines' own settings start, in lower case.
const ENGINE_PREFIXES: &[&str] = &[
    "docker_",
    "podman_",
    "container_",
    "containers_",
    "registry_auth_file",
    "xdg_",
    "dbus_session_bus_address",
    "ssh_auth_sock",
];
/// How the names of other variables start that change what the client does.
const CLIENT_PREFIXES: &[&str] = &["ld_", "dyld_", "godebug"];
const LOCALE_PREFIXES: &[&str] = &["lang", "lc_", "tz"];

/// Pulls the image if need be, and gives the arguments of the engine's `run`, up to the server's own arguments.
pub fn prepare(
    home: &Home,
    spec: &Spec,
    source: &OciSource,
    environment: &Environment,
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<Program, Setback> {
    let flags = environment.expand_all(&source.container)?;
    let mut env = client_variables(environment);
    let passed = pass_declared(&spec.launch.env, environment, &mut env)?;
    let image = install(home, spec, source, environment, watch, progress)?;
    let sweeper = Installer::new(home.root(), client_variables(environment), watch);
    claim::sweep(home, sweeper, &image.engine);

    // Podman's `rm --force` would otherwise wait 10 s for a server that has already ignored TERM.
    let own = [
        "--rm",
        "--interactive",
        "--stop-timeout",
        "0",
        "--label",
        &claim::label(home),
    ];
    let mut args = flags;
    args.extend(own.map(OsString::from).into_iter().chain(passed));
    args.push(image.reference().into());
    Ok(Program {
        path: image.engine,
        args,
        env,
        claim: Some(Arc::new(Claim::new(home)?)),
        ..Program::default()
    })
}

/// Pulls the image, unless the store says that this was done.
pub fn install(
    home: &Home,
    spec: &Spec,
    source: &OciSource,
    environment: &Environment,
    watch: &Watch,
    progress: &dyn Fn(String),
) -> Result<Image, Setback> {
    let (launch, lock) = (&spec.launch, spec.lock.as_deref());
    store::get_or_install(home, launch, lock, |folder| {
        progress(format!("installing {launch}"));
        // A credential helper may read any variable, and a pull runs none of the image's code.
        let installer = Installer::new(folder, environment.for_installer(false), watch);
        let image = image::pull(&installer, environment, source, &launch.version, lock)?;
        let digest = format!("sha256:{}", image.digest);
        let contents = Contents::from_iter([Artifact::Oci(&source.image, Some(&digest))]);
        Ok((image, Screen::new(home, launch).check(contents)?))
    })
}

/// The digest that `version` names now, which is the same on every platform. It pulls the image.
pub fn resolve_digest(
    installer: &Installer<'_>,
    environment: &Environment,
    source: &OciSource,
    version: &str,
) -> Result<Digest, Setback> {
    image::pull(installer, environment, source, version, None).map(|image| image.digest)
}

fn find_engine(environment: &Environment) -> Result<PathBuf> {
    environment.find(&["docker", "podman"])
}

fn engine_says(installer: &Installer<'_>, engine: &Path, args: &[&str]) -> Result<String, Setback> {
    installer.run(engine, args.iter().map(OsString::from).collect(), &[])
}

/// The base environment and the engine's own settings. A container gets none of them.
fn client_variables(environment: &Environment) -> Variables {
    let mut variables = environment.for_installer(false);
    variables.retain(|(name, _)| {
        system::is_base_variable(name) || starts_with_any(name, ENGINE_PREFIXES)
    });
    variables
}

/// The flags that give the container what the policy declares. Values go into `client`, from where
/// the engine takes them by name, since anyone can read a command line.
fn pass_declared(
    declared: &BTreeMap<String, Template>,
    environment: &Environment,
    client: &mut Variables,
) -> Result<Vec<OsString>> {
    let mut flags = Vec::new();
    for ((name, value), template) in environment
        .declare(declared)?
        .into_iter()
        .zip(declared.values())
    {
        flags.push("--env".into());
        if !steers_client(&name) || client.contains(&(name.clone(), value.clone())) {
            flags.push(name.clone());
            environment::set(client, name, value);
        } else if let Ok(literal) = template.expand(|_| None)
            && value == *literal
        {
            // The policy's own text is no secret.
            flags.push(format!("{}={literal}", name.display()).into());
        } else {
            return Err(Error::failure(format_args!(
                "{} cannot be given to the container from a variable, since the engine's client would obey it too",
                name.display()
            ))
            .hint("ask your admin to write its value in the policy, or to leave it out"));
        }
    }
    Ok(flags)
}

fn steers_client(name: &OsStr) -> bool {
    (system::is_base_variable(name) && !starts_with_any(name, LOCALE_PREFIXES))
        || starts_with_any(name, ENGINE_PREFIXES)
        || starts_with_any(name, CLIENT_PREFIXES)
}

fn starts_with_any(name: &OsStr, prefixes: &[&str]) -> bool {
    let lower = name.to_string_lossy().to_lowercase();
    prefixes.iter().any(|prefix| lower.starts_with(prefix))
}
