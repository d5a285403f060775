//! The hosts that approved servers talk to, for a firewall or a proxy.

use std::collections::{BTreeMap, BTreeSet};

use url::{Host, Url};

use super::{
    Export, ExportError, Options,
    catalogue::{Scope, omissions},
    listed,
};
use crate::{Artifact, Blocked, Directory, Policy, Source, analysis::outside_host};

const ACL: &str = "roster_mcp";
const CANNOT_ENFORCE: [&str; 2] = [
    "a list of hosts cannot enforce ports, paths, versions or tools",
    "machines also need what is not listed: this registry, the package and image registries or their mirrors, and each remote server's sign-in host",
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Name(String),
    /// Every name below this one, which is not itself among them.
    Below(String),
    Address(String),
}

/// One host a line, and nothing else.
pub fn list(
    policy: &Policy,
    directory: &Directory,
    options: &Options,
) -> Result<Export, ExportError> {
    let (places, mut export) = places(policy, directory, options)?;
    let lines = places.iter().map(|place| match place {
        Place::Name(host) | Place::Address(host) => format!("{host}\n"),
        Place::Below(domain) => format!("*.{domain}\n"),
    });
    export.content = lines.collect();
    Ok(export)
}

/// Lines for `squid.conf` that define one ACL. `-n` keeps Squid from trusting DNS to match them.
pub fn squid(
    policy: &Policy,
    directory: &Directory,
    options: &Options,
) -> Result<Export, ExportError> {
    let (mut places, mut export) = places(policy, directory, options)?;
    if places.is_empty() {
        // Squid refuses a rule whose ACL is not defined.
        places.insert(Place::Name("none.invalid".to_owned()));
    }
    let mut text = format!(
        "# The hosts that approved MCP servers talk to, from Roster. Include this file in squid.conf,\n\
         # then allow them before the final deny, as in: http_access allow localnet {ACL}\n"
    );
    let mut parts = BTreeSet::new();
    for place in &places {
        // `dstdomain .example.com` would admit example.com too, and fails beside a name that it covers.
        let (part, test) = match place {
            Place::Name(name) => ("names", format!("dstdomain -n {name}")),
            Place::Below(domain) => {
                let pattern = domain.replace('.', r"\.");
                ("domains", format!(r"dstdom_regex -n \.{pattern}$"))
            }
            Place::Address(address) => ("addresses", format!("dst -n {address}")),
        };
        text += &format!("acl {ACL}_{part} {test}\n");
        parts.insert(format!(" {ACL}_{part}"));
    }
    export.content = format!("{text}acl {ACL} any-of{}\n", String::from_iter(parts));
    Ok(export)
}

/// The hosts, and an export that lacks only its content.
fn places(
    policy: &Policy,
    directory: &Directory,
    options: &Options,
) -> Result<(BTreeSet<Place>, Export), ExportError> {
    let scope = Scope::of(policy, options.profile.as_deref(), Scope::Whole)?;
    let items = scope.items(policy, directory);
    let (blocked, running): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.is_blocked);
    let (mut places, mut silent) = (BTreeSet::new(), BTreeSet::new());
    let (mut unreadable, mut barred) = (BTreeSet::new(), BTreeSet::new());
    for item in &running {
        let (launch, services) = (&item.server.launch, item.server.services());
        if services.is_empty() && !launch.is_connector() && !item.server.reaches_nothing() {
            silent.insert(item.name);
        }
        let own = match &launch.source {
            Source::Url(remote) => outside_host(&remote.url.to_string()),
            _ => None,
        };
        for service in services {
            let origin = format!("https://{service}");
            let is_own = own.as_ref() == Some(&service);
            match Place::read(&service) {
                None => drop(unreadable.insert(service)),
                Some(_) if !is_own && directory.blocks.find(Artifact::Url(&origin)).is_some() => {
                    barred.insert(service);
                }
                Some(place) => places.extend(place),
            }
        }
    }
    let admitted = directory.overrides.blocks.values().filter_map(|block| {
        let Blocked::Url(url) = &block.target else {
            return None;
        };
        let place = Place::read(&outside_host(url)?)??;
        let is_admitted = places.iter().any(|it| it.covers(&place));
        is_admitted.then_some(url)
    });
    let names = BTreeSet::from_iter(running.iter().map(|item| item.name));
    let stopped = blocked.iter().map(|item| item.name);
    let stopped = BTreeSet::from_iter(stopped.filter(|name| !names.contains(name)));

    let mut notes = Vec::from_iter(scope.note(policy));
    notes.extend(CANNOT_ENFORCE.map(str::to_owned));
    notes.extend(omissions(BTreeMap::from([(
        "a block stops them",
        Vec::from_iter(stopped),
    )])));
    let remarks = [
        ("left out, since these hosts are blocked", listed(barred)),
        (
            "left out, since they are not host names",
            listed(unreadable),
        ),
        (
            "blocked, but on a host that the list admits",
            listed(admitted),
        ),
        (
            "these declare no `reaches`, so the list has nothing for them",
            listed(silent),
        ),
    ];
    notes.extend(
        (remarks.into_iter()).filter_map(|(words, list)| Some(format!("{words}: {}", list?))),
    );
    let export = Export {
        media_type: "text/plain; charset=utf-8".to_owned(),
        notes,
        ..Export::default()
    };
    Ok((places, export))
}

impl Place {
    /// None if `service` is no host, and an empty answer if it is the machine itself.
    fn read(service: &str) -> Option<Option<Self>> {
        let name = service.strip_prefix("*.").unwrap_or(service);
        let address = match name.parse::<std::net::Ipv6Addr>() {
            Ok(_) => format!("https://[{name}]"),
            Err(_) => format!("https://{name}"),
        };
        let is_label = |label: &str| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            !label.is_empty() && !label.starts_with('-') && label.bytes().all(is_plain)
        };
        let place = match (Url::parse(&address).ok()?.host()?, name != service) {
            (Host::Domain(domain), is_wildcard) => {
                let domain = domain.strip_suffix('.').unwrap_or(domain).to_owned();
                domain.split('.').all(is_label).then_some(())?;
                if is_wildcard {
                    Self::Below(domain)
                } else {
                    Self::Name(domain)
                }
            }
            (_, true) => return None,
            (Host::Ipv4(address), _) => Self::Address(address.to_string()),
            (Host::Ipv6(address), _) => Self::Address(address.to_string()),
        };
        Some(outside_host(&address).map(|_| place))
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Below(domain), Self::Name(name)) => name.ends_with(&format!(".{domain}")),
            _ => self == other,
        }
    }
}
