//! Webhooks.

use std::collections::BTreeSet;

use axum::{Json, extract::State, response::IntoResponse};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    body::Object,
    conditional::NO_STORE,
    extract::{Bearer, Path, Query},
    page::{Page, Paging},
    problem::{Refusal, Result},
};
use crate::{
    auth::{Admin, Auditor},
    clock, logging, random,
    store::Webhook,
    webhooks::{self, Endpoint, Progress, Topic},
};

const MOST: usize = 50;

/// Where to send which events.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct WebhookRequest {
    /// An https URL, or http on loopback. Only its origin is ever shown again.
    url: String,
    /// The default is all of them.
    #[schema(min_items = 1)]
    topics: Option<BTreeSet<Topic>>,
}

/// A webhook, and how its deliveries are going.
#[derive(Serialize, ToSchema)]
#[schema(as = Webhook)]
struct Shown {
    id: String,
    origin: String,
    topics: Vec<Topic>,
    created_by: String,
    #[schema(format = DateTime)]
    created_at: String,
    /// The id of the last audit row that it is done with.
    position: u64,
    /// Failed attempts at the next event.
    failures: u64,
    /// Why the last attempt failed. It is null after a success.
    last_error: Option<String>,
    /// Events that were given up, each after a day of attempts.
    dropped: u64,
}

/// A new webhook.
#[derive(Serialize, ToSchema)]
struct NewWebhook {
    id: String,
    /// What its events are signed with. It is shown once.
    secret: String,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_webhooks, create_webhook))
        .routes(routes!(delete_webhook))
}

/// List the webhooks
#[utoipa::path(
    get, path = "/v1/webhooks", tag = "History", security(("auditor" = [])), params(Paging),
    responses((status = 200, description = "One page", body = inline(Page<Shown>))),
)]
async fn list_webhooks(
    _: Bearer<Auditor>,
    State(registry): State<Shared>,
    Query(paging): Query<Paging>,
) -> Result<impl IntoResponse> {
    let (after, limit): (Option<String>, _) = (paging.cursor()?, paging.limit()?);
    let mut items = Vec::from_iter(
        registry
            .store
            .webhooks()
            .await?
            .into_iter()
            .map(Shown::from),
    );
    items.retain(|item| Some(&item.id) > after.as_ref());
    let next_cursor = items.get(limit).map(|_| items[limit - 1].id.clone());
    items.truncate(limit);
    Ok((NO_STORE, Json(Page { items, next_cursor })))
}

/// Add a webhook
///
/// Events are signed as Standard Webhooks describes. The first is `webhook.create`.
#[utoipa::path(
    post, path = "/v1/webhooks", tag = "History", security(("admin" = [])),
    request_body = WebhookRequest,
    responses((status = 200, description = "The webhook and its secret", body = NewWebhook)),
)]
async fn create_webhook(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Object(request): Object<WebhookRequest>,
) -> Result<impl IntoResponse> {
    let endpoint = Endpoint::new(&request.url).map_err(|fault| Refusal::invalid("`url`", fault))?;
    let topics = request.topics.map_or(Topic::ALL.to_vec(), Vec::from_iter);
    if topics.is_empty() {
        return Err(Refusal::invalid(
            "`topics`",
            "it is empty; leave it out to get them all",
        ));
    }
    let (id, now) = (random::id("hook"), clock::now());
    let sealed = endpoint.seal(&id, &registry.issuer.key_file);
    let webhook = Webhook {
        id: id.clone(),
        origin: endpoint.origin(),
        sealed: sealed.map_err(|error| Refusal::internal(logging::causes(&error)))?,
        topics,
        created_by: admin.actor().person.clone(),
        created_at: now,
        progress: Progress::default(),
    };
    let mut write = registry.store.write().await?;
    admin.recheck(&mut write).await?;
    if write.count_webhooks().await? >= MOST {
        let rule = format!("there are already {MOST}, which is the limit; remove one first");
        return Err(Refusal::invalid("another webhook", rule));
    }
    webhooks::add(&mut write, admin.actor(), &webhook).await?;
    write.commit().await?;
    let secret = endpoint.secret();
    Ok((NO_STORE, Json(NewWebhook { id, secret })))
}

/// Remove a webhook
#[utoipa::path(
    delete, path = "/v1/webhooks/{id}", tag = "History", security(("admin" = [])),
    params(("id" = String, Path, description = "The webhook's id")),
    responses((status = 200, description = "The webhook, which gets no more events", body = Shown), (status = 404)),
)]
async fn delete_webhook(
    Bearer(admin): Bearer<Admin>,
    State(registry): State<Shared>,
    Path(id): Path<String>,
) -> Result<Json<Shown>> {
    let mut write = registry.store.write().await?;
    let webhook = webhooks::remove(&mut write, admin.actor(), &id).await?;
    let webhook = webhook.ok_or_else(|| {
        Refusal::not_found("there is no such webhook; GET /v1/webhooks lists them")
    })?;
    write.commit().await?;
    Ok(Json(webhook.into()))
}

impl From<Webhook> for Shown {
    fn from(webhook: Webhook) -> Self {
        Self {
            id: webhook.id,
            origin: webhook.origin,
            topics: webhook.topics,
            created_by: webhook.created_by,
            created_at: clock::rfc3339(webhook.created_at),
            position: webhook.progress.position,
            failures: webhook.progress.failures,
            last_error: webhook.progress.last_error,
            dropped: webhook.progress.dropped,
        }
    }
}
