//! The API's description, for people and for programs.

mod render;

use std::sync::LazyLock;

use axum::{
    http::header,
    response::{Html, IntoResponse},
};
use utoipa_axum::routes;

use super::{Routes, spec::SPEC};

const NOTHING_EXTERNAL: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

static PAGE: LazyLock<String> = LazyLock::new(|| render::page(&SPEC).into_string());
static JSON: LazyLock<String> = LazyLock::new(|| format!("{:#}\n", *SPEC));

pub fn routes() -> Routes {
    Routes::new().routes(routes!(docs)).routes(routes!(openapi))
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
