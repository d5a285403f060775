//! `roster admin token`, `device`, and `invite` once it is made.

use mcp_roster_policy::Span;
use reqwest::{Method, header};
use serde_json::{Value, json};

use super::{
    calls::{self, Written},
    console::Console,
    login, proposal,
};
use crate::{
    error::{Error, Result},
    registry::Registry,
};

const TOKENS: Resource = Resource {
    noun: "token",
    columns: &["id", "name", "person", "roles", "status", "expires_at"],
};
const DEVICES: Resource = Resource {
    noun: "device",
    columns: &["id", "user", "hostname", "groups", "status", "enrolled_at"],
};
const INVITES: Resource = Resource {
    noun: "invite",
    columns: &[
        "id",
        "user",
        "groups",
        "used",
        "uses",
        "status",
        "expires_at",
    ],
};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Print a new token, which acts as you
    Create {
        /// What it is for
        name: String,
        /// What it may do
        #[arg(long, ignore_case = true, value_parser = ["admin", "publisher", "approver", "auditor"])]
        role: String,
        /// How long it works, such as 12h [default: 90d]
        #[arg(long, value_name = "SPAN")]
        expires_in: Option<Span>,
    },
    /// List tokens, newest first
    List(Filter),
    /// Stop a token from working
    Revoke(Target),
}

#[derive(clap::Subcommand)]
pub enum DeviceCommand {
    /// List devices, newest first
    List(Filter),
    /// Show the users and groups that a device has had
    History(Target),
    /// Replace a device's groups
    Regroup(Regrouping),
    /// Stop every server on a device, for good
    Revoke(Target),
    /// Let a revoked device's managed machine enrol again
    Readmit(Target),
}

#[derive(clap::Subcommand)]
pub enum InviteCommand {
    /// List invites, newest first
    List(Filter),
    /// Replace the groups of machines that have yet to enrol with an invite
    Regroup(Regrouping),
    /// Stop an invite from enrolling more machines
    Revoke(Target),
}

#[derive(clap::Args)]
pub struct Filter {
    /// Only this person's
    #[arg(long)]
    user: Option<String>,
    /// Only those in this group
    #[arg(long)]
    group: Option<String>,
    /// Only those with this status
    #[arg(long, value_parser = ["active", "revoked", "expired", "used_up", "unconfirmed"])]
    status: Option<String>,
}

#[derive(clap::Args)]
pub struct Target {
    /// Its id, as `list` shows it
    id: String,
}

#[derive(clap::Args)]
pub struct Regrouping {
    #[command(flatten)]
    target: Target,
    /// A group; repeat it, or separate names with commas
    #[arg(
        long = "group",
        visible_alias = "groups",
        value_name = "GROUP",
        value_delimiter = ','
    )]
    #[arg(required_unless_present = "no_groups")]
    groups: Vec<String>,
    /// Take it out of every group
    #[arg(long, conflicts_with = "groups")]
    no_groups: bool,
}

struct Resource {
    noun: &'static str,
    columns: &'static [&'static str],
}

pub async fn token(command: TokenCommand, console: Console) -> Result<()> {
    let registry = &login::registry()?;
    match command {
        TokenCommand::Create {
            name,
            role,
            expires_in,
        } => {
            let body = json!({"name": name, "role": role.to_lowercase(), "expires_in": expires_in});
            let request = registry.request(Method::POST, "v1/tokens").json(&body);
            let made: Value = calls::send(registry, request).await?;
            let [id, person, end] = ["id", "person", "expires_at"].map(|key| cell(&made[key]));
            console.tell(format_args!(
                "Token {id} acts as {person} until {end}. It is shown only now."
            ));
            console.print(&made, cell(&made["token"]));
            Ok(())
        }
        TokenCommand::List(filter) => TOKENS.list(registry, &filter, console).await,
        TokenCommand::Revoke(target) => TOKENS.revoke(registry, &target, console).await,
    }
}

pub async fn device(command: DeviceCommand, console: Console) -> Result<()> {
    let registry = &login::registry()?;
    match command {
        DeviceCommand::List(filter) => DEVICES.list(registry, &filter, console).await,
        DeviceCommand::Regroup(to) => DEVICES.regroup(registry, &to, console).await,
        DeviceCommand::Revoke(target) => DEVICES.revoke(registry, &target, console).await,
        DeviceCommand::History(target) => {
            let route = format!("{}/history", DEVICES.route(&target)?);
            let periods: Vec<Value> = calls::list(registry, &route, &[]).await?;
            let columns = ["from", "until", "user", "groups", "revoked"];
            console.print(&json!({"history": periods}), table(&columns, &periods));
            Ok(())
        }
        DeviceCommand::Readmit(target) => {
            let route = format!("{}/readmit", DEVICES.route(&target)?);
            let device = calls::send(registry, registry.request(Method::POST, &route)).await?;
            console.print(&device, "That machine may enrol again, as a new device.");
            Ok(())
        }
    }
}

pub async fn invite(command: InviteCommand, console: Console) -> Result<()> {
    let registry = &login::registry()?;
    match command {
        InviteCommand::List(filter) => INVITES.list(registry, &filter, console).await,
        InviteCommand::Regroup(to) => INVITES.regroup(registry, &to, console).await,
        InviteCommand::Revoke(target) => INVITES.revoke(registry, &target, console).await,
    }
}

impl Resource {
    async fn list(&self, registry: &Registry, filter: &Filter, console: Console) -> Result<()> {
        let filters = [
            ("user", &filter.user),
            ("group", &filter.group),
            ("status", &filter.status),
        ];
        let given = filters
            .iter()
            .filter_map(|(key, value)| Some((*key, value.as_deref()?)));
        let plural = format!("{}s", self.noun);
        let (route, given) = (format!("v1/{plural}"), Vec::from_iter(given));
        let items: Vec<Value> = calls::list(registry, &route, &given).await?;
        let words = match items.is_empty() {
            true => format!("No {plural}."),
            false => table(self.columns, &items),
        };
        console.print(&json!({plural: items}), words);
        Ok(())
    }

    async fn regroup(&self, registry: &Registry, to: &Regrouping, console: Console) -> Result<()> {
        let groups = Vec::from_iter(to.groups.iter().map(|group| group.trim()));
        let request = self.change(registry, Method::PATCH, &to.target).await?;
        let written = calls::write(request.json(&json!({"groups": groups}))).await;
        match written.map_err(|fault| login::explain(registry, fault))? {
            Written::Done(item) => {
                console.print(&item, table(self.columns, std::slice::from_ref(&item)))
            }
            Written::Held(held) => {
                console.print(&json!({"proposal": held}), proposal::standing(&held))
            }
        }
        Ok(())
    }

    async fn revoke(&self, registry: &Registry, target: &Target, console: Console) -> Result<()> {
        let request = self.change(registry, Method::DELETE, target).await?;
        let (noun, id) = (self.noun, target.id.trim());
        // A script that answers an alarm must not be held up, so only a terminal is asked.
        console.confirm_at_terminal(format_args!("This revokes {noun} {id} for good"))?;
        let item: Value = calls::send(registry, request).await?;
        let mut words = format!("Revoked {noun} {id}.");
        if item["also_revoked"][0].is_string() {
            words += &format!(" With it: {}.", cell(&item["also_revoked"]));
        }
        if item["barred"] == true {
            words +=
                &format!(" Its machine cannot enrol until `roster admin device readmit {id}`.");
        }
        console.print(&item, words);
        Ok(())
    }

    /// A change to a device holds only while it is at the generation that it has now.
    async fn change(
        &self,
        registry: &Registry,
        method: Method,
        target: &Target,
    ) -> Result<reqwest::RequestBuilder> {
        let route = self.route(target)?;
        let request = registry.request(method, &route);
        if self.noun != DEVICES.noun {
            return Ok(request);
        }
        let device: Value = calls::send(registry, registry.request(Method::GET, &route)).await?;
        Ok(request.header(header::IF_MATCH, format!("\"{}\"", device["generation"])))
    }

    /// A secret that is pasted in place of an id must not travel in an address.
    fn route(&self, target: &Target) -> Result<String> {
        let (noun, id) = (self.noun, target.id.trim());
        let is_id = id.split_once('_').is_some_and(|(prefix, digits)| {
            prefix.bytes().all(|byte| byte.is_ascii_alphabetic())
                && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
        });
        is_id.then(|| format!("v1/{noun}s/{id}")).ok_or_else(|| {
            Error::bad_input(format_args!("that is not the id of any {noun}"))
                .hint(format_args!("`roster admin {noun} list` shows the ids"))
        })
    }
}

fn table(columns: &[&str], items: &[Value]) -> String {
    let heads = columns
        .iter()
        .map(|key| key.trim_end_matches("_at").to_uppercase());
    let mut rows = vec![Vec::from_iter(heads)];
    rows.extend((items.iter()).map(|item| columns.iter().map(|key| cell(&item[key])).collect()));
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..columns.len()).filter_map(widest));
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let padded = String::from_iter(cells.map(|(text, width)| format!("{text:<width$}  ")));
        padded.trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

fn cell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() => {
            Vec::from_iter(items.iter().map(cell)).join(",")
        }
        Value::Array(_) | Value::Null => "-".to_owned(),
        other => other.to_string(),
    }
}
