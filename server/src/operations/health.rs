//! `roster-server health`: a probe for images that hold no other HTTP client.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    process::ExitCode,
    time::Duration,
};

use reqwest::Client;

use crate::{cli::Serve, logging};

/// Longer than the registry waits for its database, so that a 503 is told from silence.
const PATIENCE: Duration = Duration::from_secs(8);

/// Asks `/readyz` of the registry that runs with these same options.
pub async fn run(options: &Serve) -> ExitCode {
    let mut address = options.listen;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    let url = format!("{}://{address}/readyz", options.transport.scheme());
    let ask = async {
        // A given certificate names no local address, and the request carries nothing secret.
        let client = Client::builder().tls_danger_accept_invalid_certs(true);
        let client = client.no_proxy().timeout(PATIENCE).build()?;
        anyhow::Ok(client.get(url).send().await?.error_for_status()?)
    };
    match ask.await {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!(
                "error: the registry is not ready: {}",
                logging::causes(&error)
            );
            ExitCode::FAILURE
        }
    }
}
