//! The operator's choice of identity provider, and of what its groups mean.

use std::{path::PathBuf, str::FromStr};

use mcp_roster_policy::{Span, is_secure};
use url::Url;

use crate::auth::{Label, Role};

/// It has no `Debug`, since it holds a secret.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Single sign-on")]
pub struct Settings {
    /// The OpenID Connect provider, exactly as it names itself
    #[arg(
        id = "oidc_issuer",
        long = "oidc-issuer",
        value_name = "URL",
        requires = "oidc_client_id"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_ISSUER", hide_env_values = true)]
    pub issuer: Option<String>,

    /// The registry's client at the provider
    #[arg(
        id = "oidc_client_id",
        long = "oidc-client-id",
        value_name = "ID",
        requires = "oidc_issuer"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_CLIENT_ID", hide_env_values = true)]
    pub client_id: Option<String>,

    /// That client's secret, if it has one; prefer the variable
    #[arg(
        long = "oidc-client-secret",
        value_name = "SECRET",
        requires = "oidc_issuer"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_CLIENT_SECRET", hide_env_values = true)]
    pub client_secret: Option<String>,

    /// Give a group's members a role; repeat it, or separate pairs with commas
    #[arg(
        long = "oidc-role",
        value_name = "GROUP=ROLE",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_ROLE", hide_env_values = true)]
    pub roles: Vec<RoleRule>,

    /// Admit only members of one of these groups [default: whomever the provider signs in]
    #[arg(
        long = "oidc-allow-group",
        value_name = "GROUP",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_ALLOW_GROUP", hide_env_values = true)]
    pub allowed_groups: Vec<Label>,

    /// The claim with a person's name, which profiles' `users` match
    #[arg(
        long = "oidc-user-claim",
        value_name = "CLAIM",
        default_value = "email"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_USER_CLAIM", hide_env_values = true)]
    pub user_claim: String,

    /// The claim with their groups, or a JSON pointer such as /realm_access/roles
    #[arg(
        long = "oidc-groups-claim",
        value_name = "CLAIM",
        default_value = "groups"
    )]
    #[arg(env = "ROSTER_SERVER_OIDC_GROUPS_CLAIM", hide_env_values = true)]
    pub groups_claim: String,

    /// The scopes to ask for beside openid [default: those that it lists of email, profile, groups and offline_access]
    #[arg(long = "oidc-scopes", value_name = "SCOPES")]
    #[arg(env = "ROSTER_SERVER_OIDC_SCOPES", hide_env_values = true)]
    pub scopes: Option<String>,

    /// How often to ask the provider about each person
    #[arg(long = "oidc-recheck", value_name = "SPAN", default_value = "30m")]
    #[arg(env = "ROSTER_SERVER_OIDC_RECHECK", hide_env_values = true)]
    pub recheck: Span,

    /// How long its last answer holds while it gives no other
    #[arg(long = "oidc-grace", value_name = "SPAN", default_value = "24h")]
    #[arg(env = "ROSTER_SERVER_OIDC_GRACE", hide_env_values = true)]
    pub grace: Span,

    /// The port of http://127.0.0.1:PORT/callback, for a provider that takes only one [default: any]
    #[arg(long = "oidc-callback-port", value_name = "PORT")]
    #[arg(env = "ROSTER_SERVER_OIDC_CALLBACK_PORT", hide_env_values = true)]
    pub callback_port: Option<u16>,

    /// A PEM file with the provider's private CA, trusted beside the system's
    #[arg(id = "oidc_ca", long = "oidc-ca", value_name = "FILE")]
    #[arg(env = "ROSTER_SERVER_OIDC_CA", hide_env_values = true)]
    pub ca: Option<PathBuf>,
}

/// A group whose members have a role.
#[derive(Clone)]
pub struct RoleRule {
    pub group: Label,
    pub role: Role,
}

impl Settings {
    /// The rules that clap cannot state.
    pub fn check(&self) -> Result<(), &'static str> {
        let is_fit = |text: &String| {
            address(text).is_some_and(|url| url.query().is_none() && text.trim() == text)
        };
        if !self.issuer.iter().all(is_fit) {
            return Err(
                "--oidc-issuer is an https address with no credentials or query; http is for loopback only",
            );
        }
        if self.grace <= self.recheck {
            return Err("--oidc-grace must be longer than --oidc-recheck");
        }
        Ok(())
    }
}

impl FromStr for RoleRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write GROUP=ROLE, where ROLE is admin, publisher, approver or auditor";
        let (group, role) = text.rsplit_once('=').ok_or(form)?;
        Ok(Self {
            group: group.trim().parse()?,
            role: Role::named(&role.trim().to_lowercase()).ok_or(form)?,
        })
    }
}

/// `text` as an address that secrets may be sent to.
pub fn address(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;

    let is_bare = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    (is_secure(&url) && is_bare).then_some(url)
}
