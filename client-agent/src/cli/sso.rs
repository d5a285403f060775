//! Signing in to the registry through the organisation's identity provider.

use std::time::Duration;

use mcp_roster_platform::browser;
use mcp_roster_policy::{
    Span, limits,
    wire::{DeviceChallenge, SignInPending, SignInProof, SsoOffer},
};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};
use url::Url;

use super::{console::Console, login};
use crate::{
    error::{Error, Result},
    registry::{self, Fault, Registry},
    remote::oauth::{self, Flow},
};

/// The registry may ask the provider several things before it answers.
const PATIENCE: Duration = Duration::from_secs(60);
/// RFC 8628's default pause between polls, and its step when told to slow down.
const PAUSE: u64 = 5;
const MOST_FAULTS: u32 = 3;

/// How to sign in. The command that has these also has `--sso`.
#[derive(clap::Args)]
pub struct Manner {
    /// Print an address to open elsewhere, and read the one that it ends on from stdin
    #[arg(long, requires = "sso", conflicts_with = "device")]
    no_browser: bool,
    /// Print a short code to enter on another device [default: where there is no browser]
    #[arg(long, requires = "sso")]
    device: bool,
    /// How long to wait for the sign-in
    #[arg(long, value_name = "TIME", default_value = "10m")]
    timeout: Span,
}

struct Dialogue<'a> {
    registry: &'a Registry,
    route: &'a str,
    console: Console,
}

/// What `route` gives the person who signs in.
pub async fn sign_in<T: DeserializeOwned>(
    registry: &Registry,
    route: &str,
    manner: &Manner,
    console: Console,
) -> Result<T> {
    let flow = match (manner.no_browser, manner.device) {
        (true, _) => Flow::Paste,
        (_, true) => Flow::Device,
        _ => Flow::Best,
    };
    let dialogue = Dialogue {
        registry,
        route,
        console,
    };
    let patience = Duration::from_secs(manner.timeout.seconds());
    timeout(patience, dialogue.run(flow))
        .await
        .unwrap_or_else(|_| {
            Err(Error::failure("the sign-in was not finished in time")
                .hint("run the command again"))
        })
}

impl Dialogue<'_> {
    async fn run<T: DeserializeOwned>(&self, flow: Flow) -> Result<T> {
        let tell = |words| self.console.tell(words);
        let address = Url::parse(self.registry.address()).map_err(Error::bad_input)?;
        let offer: SsoOffer = self.ask(self.request(Method::GET, "v1/sso")).await?;
        tell(format!(
            "Signing in to {} through {}.",
            self.registry.address(),
            offer.issuer
        ));
        let is_headless = flow == Flow::Best && offer.device_flow && !browser::is_available();
        if is_headless || flow == Flow::Device {
            match self.ask(self.request(Method::POST, "v1/sso/device")).await {
                Ok(challenge) => return self.wait_for_code(&address, challenge).await,
                // A provider may keep the flow for some of its clients.
                Err(_) if is_headless => tell("The provider does not offer a code.".to_owned()),
                Err(error) => return Err(error.hint("`--no-browser` works with any provider")),
            }
        }
        let proof = oauth::earn_proof(&address, &offer, flow, &tell).await?;
        self.ask(self.request(Method::POST, self.route).json(&proof))
            .await
    }

    async fn wait_for_code<T: DeserializeOwned>(
        &self,
        address: &Url,
        challenge: DeviceChallenge,
    ) -> Result<T> {
        let page = &challenge.verification_uri;
        self.console
            .tell(oauth::instructions(&challenge.user_code, page, address)?);
        let (mut pause, mut faults) = (challenge.interval.unwrap_or(PAUSE).clamp(1, 600), 0);
        let device_code = challenge.device_code;
        let proof = SignInProof::Device { device_code };
        let explain = |fault| login::explain(self.registry, fault);
        loop {
            sleep(Duration::from_secs(pause)).await;
            let request = self.request(Method::POST, self.route).json(&proof);
            match registry::exchange(request, limits::REQUEST_BYTES).await {
                Ok(answer) if answer.status == StatusCode::ACCEPTED => {
                    let pending: SignInPending = answer.json().map_err(explain)?;
                    (pause, faults) = (pause + PAUSE * u64::from(pending.slow_down), 0);
                }
                Ok(answer) => return answer.json().map_err(explain),
                Err(fault) if faults < MOST_FAULTS && may_pass(&fault) => {
                    (pause, faults) = (pause + PAUSE, faults + 1);
                }
                Err(fault) => return Err(explain(fault)),
            }
        }
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.registry.introduced(method, route).timeout(PATIENCE)
    }

    async fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let answer = registry::json(request).await;
        answer.map_err(|fault| login::explain(self.registry, fault))
    }
}

fn may_pass(fault: &Fault) -> bool {
    match fault {
        Fault::Network(_) => true,
        Fault::Status { status, .. } => {
            status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
        }
    }
}
