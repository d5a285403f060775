//! A person who is signed in.
//!
//! The cookie holds their token and a secret of its own, whose hash is a row of `tokens`. Signing
//! out revokes that row alone: their token may be the one that their scripts use, and revoking it
//! would also cancel the approvals that they have given. Each sign-in deletes the rows that have ended.

use std::ops::Deref;

use axum::http::{HeaderValue, Method, StatusCode, header, request::Builder};
use maud::{Markup, html};
use mcp_roster_policy::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{
    cookies,
    visit::{Reply, Visit},
};
use crate::{
    api::{Caller, Refusal, Result},
    auth::{self, Auditor, Kind, Permit, Role},
    clock, random,
    store::TokenRecord,
};

const KIND: &str = "console";

pub struct Session {
    visit: Visit,
    pub staff: Auditor,
    ticket: Ticket,
}

/// What the cookie holds.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    id: String,
    secret: String,
    token: String,
}

impl Session {
    pub fn new(visit: Visit, (staff, ticket): (Auditor, Ticket)) -> Self {
        Self {
            visit,
            staff,
            ticket,
        }
    }

    /// Whose request this is. Their token is checked afresh, so revoking it signs them out.
    pub async fn find(visit: &Visit) -> Result<(Auditor, Ticket)> {
        let absent = || {
            let detail =
                "nothing was changed, because you are not signed in; sign in, and do it again";
            Refusal::new(StatusCode::UNAUTHORIZED, "not-signed-in", detail)
        };
        let ticket: Ticket = cookies::SESSION.read(visit).ok_or_else(absent)?;
        let row = visit.store().holder(Digest::of(&ticket.secret)).await?;
        row.filter(|row| {
            row.token.expires_at > Some(clock::now()) && row.token.revoked_at.is_none()
        })
        .ok_or_else(absent)?;
        Ok((holder_of(visit, &ticket.token).await?, ticket))
    }

    /// Signs in the person whose token this is, and answers their cookie.
    pub async fn begin(visit: &Visit, token: String) -> Result<HeaderValue> {
        let staff = holder_of(visit, &token).await?;
        let (actor, now) = (staff.actor(), clock::now());
        let record = TokenRecord {
            kind: KIND.to_owned(),
            expires_at: Some(now + cookies::SESSION.1),
            ..Kind::Admin.draft(actor, now)
        };
        let (id, secret) = (record.id.clone(), hex::encode(random::bytes::<32>()));
        let after = json!({"expires_at": record.expires_at.map(clock::rfc3339)});
        let event = actor.event("console.sign_in", &id, after.to_string(), now);
        let mut write = visit.store().write().await?;
        write.remove_ended_tokens(KIND, now).await?;
        write.add_token(&record, Digest::of(&secret)).await?;
        write.audit(event).await?;
        write.commit().await?;
        cookies::SESSION.set(visit, &Ticket { id, secret, token })
    }

    /// Makes every copy of the cookie worthless, on every replica.
    pub async fn end(&self) -> Result<()> {
        let (id, now) = (&self.ticket.id, clock::now());
        let event = (self.staff.actor()).event("console.sign_out", id, "null".to_owned(), now);
        let mut write = self.store().write().await?;
        write.revoke_token(id, now).await?;
        write.audit(event).await?;
        Ok(write.commit().await?)
    }

    pub fn may(&self, role: Role) -> bool {
        self.staff.acts_as(role)
    }

    /// What each of this session's forms carries, and no other site can know.
    pub fn form_token(&self) -> String {
        Digest::of(format!("form {}", self.ticket.secret)).to_string()
    }

    /// A form that posts `content` to `path`.
    pub fn form(&self, path: &str, content: Markup) -> Markup {
        html! {
            form method="post" action=(self.link(path)) {
                input type="hidden" name="csrf" value=(self.form_token());
                (content)
            }
        }
    }

    /// A request to the REST API, as this person.
    pub fn request(&self, method: Method, path: &str) -> Builder {
        let bearer = format!("Bearer {}", self.ticket.token);
        let request = Builder::new().method(method).uri(path);
        request.header("authorization", bearer)
    }

    /// Hands on the file that the REST API has at `path`, with `pairs` as its query.
    pub async fn download<'a>(
        &self,
        path: &str,
        pairs: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<Reply> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish();
        let request = self.request(Method::GET, &format!("{path}?{query}"));
        let mut response = self.exchange(request, Value::Null).await?;
        // The console's own are stricter.
        for name in [header::CACHE_CONTROL, header::CONTENT_SECURITY_POLICY] {
            response.headers_mut().remove(name);
        }
        Ok(Reply::Other(response))
    }
}

impl Deref for Session {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

async fn holder_of(visit: &Visit, token: &str) -> Result<Auditor> {
    let checked = auth::authenticate(visit.store(), Kind::Admin, Some(token)).await?;
    if let Some(caller) = visit.extension::<Caller>() {
        caller.note(&checked);
    }
    Ok(Auditor::grant(checked)?)
}
