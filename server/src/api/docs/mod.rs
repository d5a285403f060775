//! The API's description, for people and for programs.

mod render;

use std::sync::LazyLock;

use axum::{
    extract::State,
    http::header,
    response::{Html, IntoResponse, Redirect},
};
use utoipa_axum::routes;

use super::{Routes, Shared, spec::SPEC};

const NOTHING_EXTERNAL: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

static PAGE: LazyLock<String> = LazyLock::new(|| render::page(&SPEC).into_string());
static JSON: LazyLock<String> = LazyLock::new(|| format!("{:#}\n", *SPEC));

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(home))
        .routes(routes!(docs))
        .routes(routes!(openapi))
}

/// Go to the docs
#[utoipa::path(
    get, path = "/", tag = "Operations",
    responses((status = 307, description = "A redirect to `/docs`")),
)]
async fn home(State(registry): State<Shared>) -> Redirect {
    Redirect::temporary(&format!("{}/docs", registry.public_url.prefix()))
}

/// Read this description as a page
#[utoipa::path(
    get, path = "/docs", tag = "Operations",
    responses((status = 200, description = "The page", body = String, content_type = "text/html")),
)]
async fn docs() -> impl IntoResponse {
    (
        [(header::CONTENT_SECURITY_POLICY, NOTHING_EXTERNAL)],
        Html(PAGE.as_str()),
    )
}

/// Read this description as OpenAPI 3.1
#[utoipa::path(
    get, path = "/openapi.json", tag = "Operations",
    responses((status = 200, description = "The description", body = Object)),
)]
async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], JSON.as_str())
}
