//! Rate limits on enrolment and sign-in.
//!
//! An office shares one address, so each client has its own allowance within the address's, and
//! what a client is refused does not count against its neighbours.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    net::{IpAddr, Ipv6Addr},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use mcp_roster_policy::{Digest, wire::CLIENT_HEADER};

use super::{
    Shared,
    extract::Bearer,
    problem::{Refusal, Result},
};
use crate::{auth::Permit, listener::Peer};

const WINDOW: Duration = Duration::from_secs(60);
/// In a window: for a client, and for all clients at an address.
const BAD_TOKENS: (u32, u32) = (30, 600);
const SIGN_INS: (u32, u32) = (90, 3_000);
const ENROLMENTS_OF_A_MACHINE: u32 = 10;
/// It bounds memory. Those who come after so many others in one window are not counted.
const MOST_COUNTS: usize = 200_000;

/// What has been used of each allowance in this window, in this process.
#[derive(Default)]
pub struct Throttle(Mutex<Window>);

/// As [`Bearer`], but a client that keeps sending bad tokens gets 429. A good one always passes.
pub struct Counted<P>(pub P);

/// Leave to make the registry ask its identity provider.
pub struct SigningIn;

#[derive(Default)]
struct Window {
    began: Option<Instant>,
    counts: HashMap<u64, u32>,
    hasher: RandomState,
}

impl Throttle {
    /// Stops a managed machine that enrols in a loop from using up the invite that all share.
    pub fn enrolment(&self, machine: Digest, hostname: Option<&str>) -> Result<()> {
        self.take(&[((machine, hostname), ENROLMENTS_OF_A_MACHINE)])
    }

    fn request(&self, purpose: &str, parts: &Parts, (own, shared): (u32, u32)) -> Result<()> {
        let address = parts.extensions.get().map(|Peer(peer)| network(peer.ip()));
        let client = parts.headers.get(CLIENT_HEADER);
        self.take(&[
            ((purpose, address, Some(client)), own),
            ((purpose, address, None), shared),
        ])
    }

    fn take(&self, allowances: &[(impl Hash, u32)]) -> Result<()> {
        let mut window = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        window.take(allowances, Instant::now()).map_err(|wait| {
            let seconds = wait.as_secs() + 1;
            let detail =
                format!("there were too many attempts from here; try again in {seconds} s");
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too-many-requests", detail)
                .retry_after(seconds)
        })
    }
}

impl Window {
    /// Takes one from every allowance, or else from none and says how long to wait.
    fn take(
        &mut self,
        allowances: &[(impl Hash, u32)],
        now: Instant,
    ) -> std::result::Result<(), Duration> {
        if self.began.is_some_and(|began| now - began >= WINDOW) {
            *self = Self::default();
        }
        let began = *self.began.get_or_insert(now);
        let hashed = allowances
            .iter()
            .map(|(key, most)| (self.hasher.hash_one(key), *most));
        let hashed = Vec::from_iter(hashed);
        if hashed
            .iter()
            .any(|(key, most)| self.counts.get(key) >= Some(most))
        {
            return Err(WINDOW - (now - began));
        }
        for (key, _) in hashed {
            if self.counts.len() < MOST_COUNTS || self.counts.contains_key(&key) {
                *self.counts.entry(key).or_default() += 1;
            }
        }
        Ok(())
    }
}

impl<P: Permit + Send> FromRequestParts<Shared> for Counted<P> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        match Bearer::from_request_parts(parts, registry).await {
            Ok(Bearer(permit)) => Ok(Self(permit)),
            Err(refusal) => {
                if refusal.status().is_client_error() {
                    registry.throttle.request("token", parts, BAD_TOKENS)?;
                }
                Err(refusal)
            }
        }
    }
}

impl FromRequestParts<Shared> for SigningIn {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        let taken = registry.throttle.request("sign-in", parts, SIGN_INS);
        taken.map(|()| Self)
    }
}

/// One IPv6 machine can use any address of its /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_spends_only_its_own_share_of_an_address_until_the_window_ends() {
        let (mut window, start) = (Window::default(), Instant::now());
        let mut admitted = |client, now| {
            let attempts = (0..50).map(|_| window.take(&[(client, 2), ("office", 5)], now));
            attempts.flatten().count()
        };
        assert_eq!(
            ["a", "b", "c", "d"].map(|client| admitted(client, start)),
            [2, 2, 1, 0]
        );
        assert_eq!(admitted("a", start + WINDOW), 2);
    }

    #[test]
    fn addresses_count_together_only_within_an_ipv6_subnet() {
        let of = |text: &str| network(text.parse().unwrap());
        assert_eq!(of("2001:db8::1"), of("2001:db8::ffff:2"));
        assert_ne!(of("2001:db8::1"), of("2001:db8:0:1::1"));
        assert_ne!(of("::ffff:192.0.2.1"), of("::ffff:192.0.2.2"));
    }
}
