//! The outside services that a server talks to.

use std::collections::BTreeSet;

use url::{Host, Url};

use crate::{Server, Source};

impl Server {
    /// Those that it declares under `reaches`, and its URL's host.
    pub fn services(&self) -> BTreeSet<String> {
        let mut services = self.reaches.clone().unwrap_or_default();
        if let Source::Url(remote) = &self.launch.source {
            services.extend(outside_host(&remote.url.to_string()));
        }
        services
    }

    /// Whether it says `reaches: []`, and has no outside URL. Any other without a service is unknown.
    pub fn reaches_nothing(&self) -> bool {
        self.reaches.is_some() && self.services().is_empty()
    }
}

/// The host of `url`. One on the machine itself only passes calls on, to who knows where.
pub fn outside_host(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let is_local = match url.host()? {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unspecified(),
    };
    url.host_str().filter(|_| !is_local).map(str::to_lowercase)
}
