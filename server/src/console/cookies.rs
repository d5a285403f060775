//! The console's cookies. Each is sealed under the key file, so any replica reads it and nobody
//! else reads or makes one.

use axum::http::{HeaderValue, header};
use serde::{Serialize, de::DeserializeOwned};

use super::visit::Visit;
use crate::{
    api::{Refusal, Result},
    clock,
};

pub const SESSION: Cookie = Cookie("__Host-roster-session", 12 * 3_600);
/// Ties the sign-in form to the browser that fetched it.
pub const GREETING: Cookie = Cookie("__Host-roster-greeting", 12 * 3_600);
/// A sign-in that is under way at the identity provider.
pub const ATTEMPT: Cookie = Cookie("__Host-roster-attempt", 600);
/// What the last write did, for the next page to say.
pub const NOTICE: Cookie = Cookie("__Host-roster-notice", 60);

/// Not `Strict`, which would drop them on the way back from the provider, and on a link from a chat.
const ATTRIBUTES: &str = "Path=/; Secure; HttpOnly; SameSite=Lax";

/// A name, and a life in seconds.
pub struct Cookie(&'static str, pub u64);

impl Cookie {
    /// None unless this registry made it, under this name, lately enough.
    pub fn read<T: DeserializeOwned>(&self, visit: &Visit) -> Option<T> {
        let headers = visit.headers().get_all(header::COOKIE).into_iter();
        let sealed = headers
            .flat_map(|value| value.as_bytes().split(|&byte| byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
            .find_map(|(name, sealed)| (name == self.0).then_some(sealed))?;
        let json = visit.registry.issuer.key_file.open(self.0, sealed).ok()?;
        let (expires_at, value): (u64, T) = serde_json::from_slice(&json).ok()?;
        (clock::now() < expires_at).then_some(value)
    }

    /// The value of a `Set-Cookie` header.
    pub fn set(&self, visit: &Visit, value: &impl Serialize) -> Result<HeaderValue> {
        let Self(name, life) = self;
        let json = serde_json::to_vec(&(clock::now() + life, value)).map_err(Refusal::internal)?;
        let sealed = visit.registry.issuer.key_file.seal(name, &json);
        let sealed = sealed.map_err(Refusal::internal)?;
        HeaderValue::try_from(format!("{name}={sealed}; Max-Age={life}; {ATTRIBUTES}"))
            .map_err(Refusal::internal)
    }

    pub fn clear(&self) -> HeaderValue {
        HeaderValue::try_from(format!("{}=; Max-Age=0; {ATTRIBUTES}", self.0))
            .expect("the name and the attributes are ASCII")
    }
}
