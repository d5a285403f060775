//! Finds a request's real sender behind the proxies that the operator trusts.

use std::net::{IpAddr, SocketAddr};

use axum::extract::Request;
use ipnet::IpNet;

use crate::listener::Peer;

/// Replaces the request's [`Peer`], so that limits, logs and audit rows all name the sender.
pub fn resolve(request: &mut Request, trusted: &[IpNet]) {
    if !trusted.is_empty()
        && let Some(&Peer(peer)) = request.extensions().get()
    {
        let lines = request.headers().get_all("x-forwarded-for").iter();
        let hops = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
        let sender = sender(peer, hops, trusted);
        request.extensions_mut().insert(Peer(sender));
    }
}

/// Each proxy appends whom it heard from. Whatever is left of the last stranger is their own word.
fn sender<'a>(
    mut sender: SocketAddr,
    mut hops: impl DoubleEndedIterator<Item = &'a [u8]>,
    trusted: &[IpNet],
) -> SocketAddr {
    while trusted
        .iter()
        .any(|net| net.contains(&sender.ip().to_canonical()))
        && let Some(earlier) = hops.next_back().and_then(address)
    {
        sender = earlier;
    }
    sender
}

/// Some proxies add the port.
fn address(hop: &[u8]) -> Option<SocketAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    let bare = hop.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 0));
    bare.or_else(|_| hop.parse()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_trusted_proxy_is_believed_and_only_about_its_own_client() {
        let trusted = ["10.0.0.0/8".parse().unwrap()];
        for (peer, header, expected) in [
            ("192.0.2.1:1", "192.0.2.9", "192.0.2.1"),
            ("10.0.0.1:1", "192.0.2.8, 192.0.2.9", "192.0.2.9"),
            (
                "10.0.0.1:1",
                "192.0.2.8, 192.0.2.9:443,10.0.0.2",
                "192.0.2.9",
            ),
            ("[::ffff:10.0.0.1]:1", "2001:db8::1", "2001:db8::1"),
            ("10.0.0.1:1", "192.0.2.8, unknown", "10.0.0.1"),
        ] {
            let hops = header.split(',').map(str::as_bytes);
            let sender = sender(peer.parse().unwrap(), hops, &trusted);
            assert_eq!(sender.ip().to_string(), expected, "{header}");
        }
    }
}
