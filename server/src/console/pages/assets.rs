//! The stylesheet and the icon, which are in the binary.

use std::sync::LazyLock;

use axum::{http::header, response::IntoResponse};
use mcp_roster_policy::Digest;

use crate::{
    api::Result,
    console::visit::{Reply, Visit},
};

const STYLE: &str = include_str!("../style.css");
static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{:.12}", Digest::of(STYLE).to_string()));

pub fn style_link(visit: &Visit) -> String {
    visit.link_with("/console/style.css", &[("v", &VERSION)])
}

pub async fn style(visit: &Visit) -> Result<Reply> {
    // During an upgrade, an older replica may be asked for the newer one's sheet.
    let caching = match visit.field("v") == *VERSION {
        true => "max-age=31536000, immutable",
        false => "no-store",
    };
    Ok(file("text/css; charset=utf-8", caching, STYLE))
}

pub async fn icon(_: &Visit) -> Result<Reply> {
    Ok(file(
        "image/svg+xml",
        "max-age=86400",
        include_str!("../icon.svg"),
    ))
}

fn file(media_type: &str, caching: &str, body: &'static str) -> Reply {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, caching),
    ];
    Reply::Other((headers, body).into_response())
}
