//! `roster admin webhook`.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    calls::send,
    console::{Console, count},
    login, publish,
};
use crate::{
    error::{Error, Result},
    text::excerpt,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send signed events to a URL, and print the secret that they are signed with
    Add {
        /// An https URL
        url: String,
        /// Which events; separate them with commas [default: all]
        #[arg(long, value_name = "TOPICS", value_delimiter = ',', value_parser = ["requests", "proposals", "publishes"])]
        on: Option<Vec<String>>,
    },
    /// List the webhooks, and how their deliveries are going
    List,
    /// Stop sending to a webhook
    Remove { id: String },
}

#[derive(Deserialize)]
struct Webhook {
    id: String,
    origin: String,
    topics: Vec<String>,
    last_error: Option<String>,
    dropped: usize,
}

pub async fn run(command: Command, console: Console) -> Result<()> {
    let registry = login::registry()?;
    match command {
        Command::Add { url, on } => {
            let request = registry.request(Method::POST, "v1/webhooks");
            let made: Value =
                send(&registry, request.json(&json!({"url": url, "topics": on}))).await?;
            let field = |name| made[name].as_str().unwrap_or_default();
            console.tell(format_args!(
                "Added {}, and sent it a first event. Its secret is shown only now:",
                field("id")
            ));
            console.print(&made, field("secret"));
        }
        Command::List => {
            let (page, _) = publish::read::<Value>(&registry, "v1/webhooks").await?;
            let webhooks = Vec::<Webhook>::deserialize(&page["items"]).map_err(Error::failure)?;
            if webhooks.is_empty() {
                console.tell("There are no webhooks. Add one with `roster admin webhook add URL`.");
            }
            console.print(&page, webhooks.iter().map(line).collect::<String>());
        }
        Command::Remove { id } => {
            let segment = String::from_iter(url::form_urlencoded::byte_serialize(id.as_bytes()));
            let route = format!("v1/webhooks/{segment}");
            send::<Value>(&registry, registry.request(Method::DELETE, &route)).await?;
            console.print(&json!({"removed": id}), format_args!("Removed {id}."));
        }
    }
    Ok(())
}

fn line(webhook: &Webhook) -> String {
    let mut state = match &webhook.last_error {
        Some(error) => format!("failing: {}", excerpt(error)),
        None => "working".to_owned(),
    };
    if webhook.dropped > 0 {
        state += &format!("; {} given up", count(webhook.dropped, "event"));
    }
    format!(
        "{}  {}  {}  {state}\n",
        webhook.id,
        webhook.origin,
        webhook.topics.join(",")
    )
}
