//! `roster policy export machine.toml`.

use mcp_roster_policy::{Digest, export::Export, wire::Keys};
use reqwest::Method;
use toml_edit::{DocumentMut, value};

use super::{enroll, login};
use crate::{
    error::{Error, Result},
    registry, text,
};

pub const FORMAT: &str = "machine.toml";

const SYSTEMS: [(&str, &str, &str); 3] = [
    (
        "linux",
        "/etc/roster/machine.toml",
        "owned by root:root, mode 0644",
    ),
    (
        "macos",
        "/Library/Application Support/Roster/machine.toml",
        "owned by root:wheel, mode 0644",
    ),
    (
        "windows",
        r"C:\Program Files\Roster\machine.toml",
        "owned by Administrators, and read-only for Users",
    ),
];

const NETWORK: &str = r#"
# proxy = "http://proxy.example.com:3128"
# no_proxy = ["localhost", ".corp.example"]
# ca = ["corporate-ca.pem"]
"#;

#[derive(clap::Args)]
pub struct Enrolment {
    /// For machine.toml, have machines enrol through single sign-on
    #[arg(long, conflicts_with = "invite")]
    sso: bool,
    /// For machine.toml, have machines enrol with this invite; `-` reads it from stdin
    #[arg(long)]
    invite: Option<String>,
}

impl Enrolment {
    pub fn is_given(&self) -> bool {
        self.sso || self.invite.is_some()
    }
}

/// An invite says all that the file needs. Without one, the registry is asked.
pub async fn export(enrolment: Enrolment, system: Option<&str>) -> Result<Export> {
    let system = system.unwrap_or("linux").trim();
    let known = SYSTEMS.iter().find(|it| it.0.eq_ignore_ascii_case(system));
    let (_, path, ownership) = known.ok_or_else(|| {
        Error::bad_input(format_args!(
            "there is no system `{}`",
            text::excerpt(system)
        ))
        .hint("choose linux, macos or windows")
    })?;
    let invite = enrolment.invite.map(enroll::read).transpose()?;
    let (url, key, ca) = match &invite {
        Some(invite) => (registry::normalise(&invite.url)?, invite.key, invite.ca),
        None => fingerprints().await?,
    };
    let mut file = DocumentMut::new();
    file["registry"] = value(&url);
    file["key"] = value(key.to_string());
    if let Some(ca) = ca {
        file["registry_ca"] = value(ca.to_string());
    }
    let how = if let Some(invite) = invite {
        file["invite"] = value(invite.encode());
        "every user of these machines can read the invite, so give it only groups that all of them may have"
    } else if enrolment.sso {
        file["sso"] = value(true);
        "`roster enroll` will sign its user in"
    } else {
        "each user will need an invite; `--sso` or `--invite` would spare them that"
    };

    let mut export = Export::default();
    export.content = format!("# Written by `roster policy export machine.toml`.\n{file}{NETWORK}");
    export.media_type = "application/toml".to_owned();
    export.path = Some((*path).to_owned());
    export.ownership = Some(format!("{ownership}, in folders that no user can write"));
    export.notes = vec![
        format!("machines will follow only {url}, which must be the address that invites give"),
        how.to_owned(),
    ];
    Ok(export)
}

async fn fingerprints() -> Result<(String, Digest, Option<Digest>)> {
    let registry = login::registry()?;
    let keys = registry::json::<Keys>(registry.request(Method::GET, "v1/keys")).await;
    let keys = keys.map_err(|fault| login::explain(&registry, fault))?;
    let newest = keys.keys.last().map(|key| key.public_key.fingerprint());
    let key = newest.ok_or_else(|| Error::failure("the registry gave no signing key"))?;
    Ok((registry.address().to_owned(), key, keys.ca.map(Digest::of)))
}
