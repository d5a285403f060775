//! Reads permits and parameters from a request's head, refusing with a problem document.
//!
//! A handler names its permit first, so that a stranger learns nothing and has no body read.

use std::{
    fmt::Display,
    str::FromStr,
    sync::{Arc, OnceLock},
};

use axum::{
    extract::{self, FromRequestParts},
    http::{header, request::Parts},
};
use serde::de::DeserializeOwned;

use super::{
    Shared,
    problem::{Refusal, Result},
};
use crate::{
    auth::{self, Actor, Checked, Permit},
    lobby::Seat,
};

/// The permit that the request's bearer token earns.
pub struct Bearer<P>(pub P);

/// Whose token a request carries, once [`Bearer`] has checked it, even if their role is too low.
///
/// The middleware puts it in the request's extensions, and reads it once the handler has answered.
#[derive(Clone)]
pub struct Caller {
    actor: Arc<OnceLock<Actor>>,
    /// Its connection's, which is given up once the caller is known.
    seat: Option<Seat>,
}

/// The route's one path parameter.
pub struct Path<T>(pub T);

/// The query string.
pub struct Query<T>(pub T);

impl Caller {
    pub fn unknown(seat: Option<Seat>) -> Self {
        let actor = Arc::default();
        Self { actor, seat }
    }

    pub fn actor(&self) -> Option<&Actor> {
        self.actor.get()
    }

    pub fn name(&self, actor: &Actor) {
        self.know(|| actor.clone());
    }

    pub fn note(&self, checked: &Checked) {
        self.know(|| checked.actor());
    }

    fn know(&self, actor: impl FnOnce() -> Actor) {
        self.actor.get_or_init(actor);
        self.seat.iter().for_each(Seat::vacate);
    }
}

/// The request's bearer token.
pub fn bearer(parts: &Parts) -> Option<&str> {
    let value = parts.headers.get(header::AUTHORIZATION)?;
    let (scheme, secret) = value.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

impl<P: Permit> FromRequestParts<Shared> for Bearer<P> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        let checked = auth::authenticate(&registry.store, P::KIND, bearer(parts)).await?;
        if let Some(caller) = parts.extensions.get::<Caller>() {
            caller.note(&checked);
        }
        Ok(Self(P::grant(checked)?))
    }
}

impl<T: FromStr<Err: Display>> FromRequestParts<Shared> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, registry: &Shared) -> Result<Self> {
        let text = extract::Path::<String>::from_request_parts(parts, registry)
            .await
            .map_err(|rejection| Refusal::malformed("path", rejection.body_text()))?;
        let value = text
            .parse()
            .map_err(|error| Refusal::malformed("path", error))?;
        Ok(Self(value))
    }
}

impl<T: DeserializeOwned> FromRequestParts<Shared> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self> {
        match extract::Query::try_from_uri(&parts.uri) {
            Ok(extract::Query(value)) => Ok(Self(value)),
            Err(rejection) => {
                let cause = std::error::Error::source(&rejection).unwrap_or(&rejection);
                Err(Refusal::malformed("query", cause))
            }
        }
    }
}
