//! Proxies and private CAs, for Roster's own requests and for the programs that it starts.

mod file;
mod roots;
mod settings;
mod verifier;

use std::{error::Error as _, ffi::OsString, time::Duration};

use mcp_roster_platform::files;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, redirect};
use rustls::pki_types::CertificateDer;

pub use file::parse;
pub use settings::Settings;

use crate::{
    error::{Error, Result},
    home::Home,
    managed,
};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// A client that uses the proxy, trusts the private CAs beside the system's, and follows no redirect.
pub fn client(home: &Home) -> Result<ClientBuilder> {
    client_trusting(home, Vec::new())
}

/// The same, for a server that is expected to have a certificate from one of these CAs.
pub fn client_trusting(home: &Home, own: Vec<CertificateDer<'static>>) -> Result<ClientBuilder> {
    let settings = in_force(home)?;
    settings.ca.iter().try_for_each(|path| roots::check(path))?;
    let tls = verifier::tls(own, settings.ca.clone())
        .map_err(|error| Error::failure(format_args!("cannot set up HTTPS: {error}")))?;
    Ok(proxied(&settings)?.tls_backend_preconfigured(tls))
}

/// The same, but it accepts any certificate.
pub fn unverified_client(home: &Home) -> Result<ClientBuilder> {
    Ok(proxied(&in_force(home)?)?.tls_danger_accept_invalid_certs(true))
}

/// A client for plain HTTP on loopback, which needs neither a proxy nor any roots.
pub fn loopback_client() -> ClientBuilder {
    basic_client().no_proxy().tls_certs_only([])
}

pub fn build(builder: ClientBuilder) -> Result<Client> {
    builder
        .build()
        .map_err(|error| Error::failure(format_args!("cannot set up HTTPS: {}", cause(&error))))
}

/// The variables to set so that npm, uv, pip, git and servers follow the same settings.
pub fn variables(home: &Home) -> Result<Vec<(OsString, OsString)>> {
    let settings = in_force(home)?;
    let mut variables = settings.proxy_variables();
    variables.extend(roots::variables(home, &settings.ca)?);
    Ok(variables)
}

/// Saves the settings in this process's variables, unless there are none or the file exists.
/// Answers whether it did.
pub fn remember(home: &Home) -> Result<bool> {
    let settings = from_variables()?;
    if settings == Settings::default() {
        return Ok(false);
    }
    let path = home.network();
    files::create_private(&path, file::render(&settings).as_bytes())
        .map_err(Error::file("write", &path))
}

/// Why a request failed, without its URL or the proxy's, either of which may hold a secret.
pub fn cause(error: &reqwest::Error) -> String {
    const WHERE: &str = "network.toml in Roster's folder";
    if error.is_timeout() {
        return "it did not answer in time".to_owned();
    }
    let causes: Vec<String> = std::iter::successors(error.source(), |&cause| cause.source())
        .map(ToString::to_string)
        .collect();
    let root = causes.last().map_or("the request failed", String::as_str);
    // The libraries keep these errors' types to themselves.
    let mentions = |words| causes.iter().any(|cause| cause.contains(words));
    if mentions("proxy authorization required") {
        format!(
            "the proxy wants a user name and password that it accepts (put them in its address, in HTTPS_PROXY or {WHERE})"
        )
    } else if mentions("tunnel error") || mentions("SOCKS") {
        format!(
            "the proxy did not connect: {root} (check HTTPS_PROXY and NO_PROXY, or else {WHERE})"
        )
    } else if mentions("UnknownIssuer") {
        format!(
            "its certificate is from an unknown authority (if that is your organisation's or its proxy's, name the CA's file in SSL_CERT_FILE, or under `ca` in {WHERE})"
        )
    } else if mentions("certificate expired") || mentions("certificate not valid yet") {
        "its certificate has expired or is not valid yet by this machine's clock (set the clock right; if it is right, tell whoever runs the server)".to_owned()
    } else {
        root.to_owned()
    }
}

fn proxied(settings: &Settings) -> Result<ClientBuilder> {
    let builder = basic_client();
    // Plain HTTP goes only to loopback. A proxy would read its tokens, and reach the wrong machine.
    match &settings.https_proxy {
        _ if settings.no_proxy.iter().any(|host| host == "*") => Ok(builder.no_proxy()),
        Some(proxy) => {
            let exempt = NoProxy::from_string(&settings.no_proxy.join(",").replace("*.", "."));
            let proxy = Proxy::https(proxy.with_password())
                .map_err(|_| Error::bad_input(format_args!("cannot use the proxy {proxy}")))?;
            Ok(builder.proxy(proxy.no_proxy(exempt)))
        }
        None if settings.http_proxy.is_some() => Ok(builder.no_proxy()),
        // The system's own settings apply, where it has any.
        None => Ok(builder),
    }
}

fn basic_client() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("roster/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_PATIENCE)
}

fn in_force(home: &Home) -> Result<Settings> {
    let users = from_variables()?.over(file::read(&home.network())?);
    let machines = managed::binding()?.map(|binding| binding.network);
    Ok(machines.unwrap_or_default().over(users))
}

fn from_variables() -> Result<Settings> {
    let mut settings = Settings::from_variables(|name| std::env::var(name).ok())?;
    settings.ca = roots::named_by_variables();
    Ok(settings)
}
