//! Effective policies and locks, by digest.

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use mcp_roster_policy::Digest;
use utoipa_axum::routes;

use super::{
    Routes, Shared,
    conditional::{Reader, quoted},
    extract::Path,
    problem::{Refusal, Result},
    visitor::Visitor,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_blob))
}

/// Download an effective policy or a lock
///
/// The policy that a lease names, as lines of JSON, or the lock that one of its entries names, as one
/// line. It is compressed if the client accepts gzip. A device gets only its own policy, of the
/// last few revisions, and under profiles only the locks that this names.
#[utoipa::path(
    get, path = "/v1/blobs/{sha256}", tag = "Devices", security(("device" = [])),
    params(("sha256" = String, Path, description = "The lease's `policy` claim, or an entry's `lock`", pattern = "^[0-9a-f]{64}$")),
    responses(
        (status = 200, description = "The blob", body = String, content_type = "application/x-ndjson"),
        (status = 304),
        (status = 404),
    ),
)]
async fn get_blob(
    mut visitor: Visitor,
    State(registry): State<Shared>,
    Path(digest): Path<Digest>,
    reader: Reader,
) -> Result<Response> {
    let mut blob = registry.distributor.blob(visitor.device(), digest).await?;
    // Its lease may come from a replica that has just regrouped it.
    if blob.is_none() && visitor.refresh(&registry).await? {
        blob = registry.distributor.blob(visitor.device(), digest).await?;
    }
    let blob = blob.ok_or_else(|| {
        Refusal::not_found(
            "no recent revision has that blob for this device; sync again for a current lease",
        )
    })?;
    let (tag, encoding, bytes) = if reader.accepts_gzip() {
        let encoding = [(header::CONTENT_ENCODING, "gzip")];
        (format!("{digest}-gzip"), Some(encoding), &blob.gzip)
    } else {
        (digest.to_string(), None, &blob.plain)
    };
    let headers = [
        (header::ETAG, &*quoted(&tag)),
        (
            header::CACHE_CONTROL,
            "private, max-age=31536000, immutable",
        ),
        (header::VARY, "accept-encoding"),
    ];
    if reader.has(&tag) {
        return Ok((StatusCode::NOT_MODIFIED, headers).into_response());
    }
    let media_type = [(header::CONTENT_TYPE, "application/x-ndjson")];
    Ok((headers, encoding, media_type, bytes.clone()).into_response())
}
