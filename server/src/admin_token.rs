//! `roster-server admin-token`: access to the database is what entitles one to a token.

use std::io::Write;

use anyhow::Context;
use serde_json::json;

use crate::{
    auth::{self, Actor},
    cli::{AdminToken, Storage},
    clock, operations,
};

/// Makes the token and prints it.
pub async fn run(storage: &Storage, options: &AdminToken) -> anyhow::Result<()> {
    let (store, _) = operations::open(storage).await?;
    let mut write = store.write().await?;
    let person = options.person.as_str();
    let token = auth::issue_admin_token(
        &mut write,
        &Actor::operator(),
        person,
        options.role,
        options.expires_in,
    )
    .await?;
    write.commit().await?;
    store.close().await;

    let line = if options.json {
        let expires_at = token.record.expires_at.map(clock::rfc3339);
        json!({"id": token.record.id, "token": token.secret, "person": person, "role": options.role, "expires_at": expires_at})
            .to_string()
    } else {
        token.secret
    };
    writeln!(std::io::stdout(), "{line}").context("cannot print the token")
}
