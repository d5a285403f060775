//! Programs that only carry stdio to a remote server, which is then what the entry launches.

use super::{
    flags::{Flags, among},
    is_the_projects, program_name, runs_another_program,
};
use crate::hosts::{Identity, Kind};

const TAKE_VALUES: &str = "--header --transport --host --auth-timeout --static-oauth-client-metadata --static-oauth-client-info \
    --resource --ignore-tool --authorize-param --header-file --sse --streamableHttp --oauth2Bearer --logLevel --outputTransport --stdio \
    --log-level --client-id --client-secret --token-url --port --sse-port";
/// Flags that take nothing away if the bridge is replaced.
const HARMLESS: &str = "--header --transport --sse --streamableHttp --oauth2Bearer --allow-http --debug --silent --logLevel \
    --log-level --auth-timeout --host --enable-proxy";

/// The remote server behind `identity` if that is a bridge, and otherwise `identity`.
pub fn see_through(identity: Identity) -> Identity {
    let name = match identity.kind {
        _ if runs_another_program(&identity) => None,
        Kind::Npm | Kind::Pypi if identity.options.git.is_none() => identity.canonical(),
        Kind::Local => identity
            .location
            .as_deref()
            .filter(|it| !is_the_projects(it))
            .map(program_name),
        _ => None,
    };
    let remote = name
        .filter(|name| among("mcp-remote supergateway mcp-proxy", name))
        .and_then(|name| remote(&name, &identity.args));
    let Some(mut remote) = remote else {
        return identity;
    };
    remote
        .options
        .besides
        .extend(identity.options.besides.iter().cloned());
    if !identity.options.with.is_empty() || !identity.options.registries.is_empty() {
        remote
            .options
            .besides
            .push("a bridge with packages or a registry of its own".to_owned());
    }
    remote.options.bridge = Some(Box::new(identity));
    remote
}

fn remote(bridge: &str, mut args: &[String]) -> Option<Identity> {
    let (mut flags, mut words, mut headers) = (Flags::default(), Vec::new(), Vec::new());
    while !args.is_empty() {
        // mcp-proxy takes a header as two words.
        if let [flag, name, value, rest @ ..] = args
            && among("-H --headers", flag)
        {
            headers.push((name.clone(), value.clone()));
            args = rest;
            continue;
        }
        // No further than a flag and its value, so that the next header is seen.
        let length = if among(TAKE_VALUES, &args[0]) { 2 } else { 1 };
        let (next, rest) = args.split_at(args.len().min(length));
        words.extend_from_slice(flags.take(next, |flag| among(TAKE_VALUES, flag)));
        args = rest;
    }
    let url = flags
        .last("--sse --streamableHttp")
        .or_else(|| words.into_iter().next())?;
    let is_address = url.starts_with("http://")
        || url.starts_with("https://")
        || (bridge == "mcp-remote" && url.starts_with(['$', '{']));
    let mut identity = is_address.then(|| Identity::of_url(&url))?;
    let options = &mut identity.options;
    let written = flags
        .values("--header")
        .filter_map(|header| header.split_once(':'));
    headers.extend(written.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())));
    headers.extend(
        flags
            .last("--oauth2Bearer")
            .map(|token| ("Authorization".to_owned(), format!("Bearer {token}"))),
    );
    options.headers = headers.into_iter().collect();
    options.sse = match flags.last("--transport") {
        Some(transport) => transport.starts_with("sse"),
        None => bridge == "mcp-proxy" || flags.last("--sse").is_some(),
    };
    let others = flags.0.iter().filter(|flag| !among(HARMLESS, &flag.name));
    options.besides = others
        .map(|flag| {
            format!(
                "the bridge's flag `{}`",
                crate::hosts::secrets::mask(&flag.name)
            )
        })
        .collect();
    Some(identity)
}
