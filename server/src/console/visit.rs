//! One request to the console: its fields, the links that it shows, and its calls of the REST API.

use std::{collections::HashMap, fmt::Display, str::FromStr};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{FromRequestParts, Path},
    http::{
        HeaderMap, Method, StatusCode, header,
        request::{Builder, Parts},
    },
    response::{IntoResponse, Redirect, Response},
};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use mcp_roster_policy::{Digest, limits, wire::ProblemDocument};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::form_urlencoded;

use super::{cookies, view::Page};
use crate::{
    api::{self, Logged, Refusal, Result, Shared},
    listener::Peer,
    store::Store,
};

pub struct Visit {
    pub registry: Shared,
    api: Router,
    parts: Parts,
    /// The route's `{id}`.
    id: String,
    /// Those of the body of a POST, or else of the query.
    fields: HashMap<String, String>,
}

pub enum Reply {
    Page(Box<Page>),
    Other(Response),
}

impl Visit {
    pub async fn new(registry: Shared, api: Router, mut parts: Parts) -> Self {
        let id = Path::<String>::from_request_parts(&mut parts, &()).await;
        Self {
            registry,
            api,
            parts,
            id: id.map(|Path(id)| id).unwrap_or_default(),
            fields: HashMap::new(),
        }
    }

    pub async fn read_fields(&mut self, body: Body) -> Result<()> {
        let encoded = match self.parts.method {
            Method::POST => api::collect(body, limits::REQUEST_BYTES).await?,
            _ => self.query().into(),
        };
        let fields = HashMap::from_iter(form_urlencoded::parse(&encoded).into_owned());
        // PostgreSQL has no text with a NUL in it.
        if fields.values().any(|value: &String| value.contains('\0')) {
            return Err(Self::malformed("a field holds a NUL; take it out"));
        }
        self.fields = fields;
        Ok(())
    }

    /// Without the space around it. One that is absent is empty.
    pub fn field(&self, name: &str) -> &str {
        self.field_or(name, "")
    }

    pub fn field_or<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.fields.get(name).map_or(default, |value| value.trim())
    }

    pub fn fields(&self) -> &HashMap<String, String> {
        &self.fields
    }

    /// None if it is empty.
    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.field(name)).filter(|value| !value.is_empty())
    }

    /// The items of a field, between commas or on lines of their own.
    pub fn items(&self, name: &str) -> Vec<&str> {
        let items = self.field(name).split([',', '\n']).map(str::trim);
        items.filter(|item| !item.is_empty()).collect()
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let fault = |_| Self::malformed(format_args!("`{name}` is a whole number"));
        let number = self.given(name).map(|text| text.parse().map_err(fault));
        number.transpose()
    }

    /// The route's `{id}`. It goes into the API's paths, so `T` must not take any text.
    pub fn id<T: FromStr>(&self) -> Result<T> {
        let absent = |_| Refusal::not_found("nothing has this address; check the link");
        self.id.parse().map_err(absent)
    }

    pub fn malformed(fault: impl Display) -> Refusal {
        let detail = fault.to_string();
        Refusal::new(StatusCode::BAD_REQUEST, "malformed-request", detail)
    }

    /// Refuses a form that another site sent, or that lacks `token`.
    pub fn check_form(&self, token: &str) -> Result<()> {
        let site = self.headers().get("sec-fetch-site");
        // Comparing digests keeps the time that it takes from telling how much was right.
        if site.is_none_or(|site| site == "same-origin")
            && Digest::of(self.field("csrf")) == Digest::of(token)
        {
            return Ok(());
        }
        let detail = "nothing was changed, because the form came from another site or an earlier \
                      sign-in; load the page again, and redo it";
        Err(Refusal::new(StatusCode::FORBIDDEN, "foreign-form", detail))
    }

    pub fn store(&self) -> &Store {
        &self.registry.store
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.parts.headers
    }

    pub fn parts(&self) -> Parts {
        self.parts.clone()
    }

    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.parts.extensions.get()
    }

    /// The path and the query that were asked for.
    pub fn address(&self) -> &str {
        self.parts
            .uri
            .path_and_query()
            .map_or("/", |it| it.as_str())
    }

    pub fn query(&self) -> &str {
        self.parts.uri.query().unwrap_or_default()
    }

    /// `path` as a browser must ask for it, behind whatever proxy.
    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", self.registry.public_url.prefix())
    }

    /// The same, with those of `pairs` that are not empty.
    pub fn link_with(&self, path: &str, pairs: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()));
        match query.finish() {
            query if query.is_empty() => self.link(path),
            query => format!("{}?{query}", self.link(path)),
        }
    }

    /// `path` with this request's values of the fields `names`, and with `more`.
    pub fn link_carrying(&self, path: &str, names: &[&str], more: &[(&str, &str)]) -> String {
        let own = Vec::from_iter(names.iter().map(|&name| (name, self.field(name))));
        self.link_with(path, &[&own, more].concat())
    }

    /// `path` with this request's query, but for the field `name`.
    pub fn link_but(&self, path: &str, name: &str, value: &str) -> String {
        let own = Vec::from_iter(form_urlencoded::parse(self.query().as_bytes()));
        let kept = own.iter().map(|(key, value)| (&**key, &**value));
        let pairs = kept.filter(|(key, _)| *key != name).chain([(name, value)]);
        self.link_with(path, &Vec::from_iter(pairs))
    }

    /// Goes on to `path` after a write, so that reloading does not repeat it.
    pub fn done(&self, path: &str, notice: impl Display) -> Result<Reply> {
        let notice = String::from_iter(notice.to_string().chars().take(400));
        let cookie = [(header::SET_COOKIE, cookies::NOTICE.set(self, &notice)?)];
        let response = (cookie, Redirect::to(&self.link(path))).into_response();
        Ok(Reply::Other(response))
    }

    /// The API's answer to `request`. A `body` of null is none.
    pub async fn call<T: DeserializeOwned>(&self, request: Builder, body: Value) -> Result<T> {
        read(self.exchange(request, body).await?).await
    }

    /// The same, unread. A refusal is an error.
    pub async fn exchange(&self, request: Builder, body: Value) -> Result<Response> {
        let body = match body {
            Value::Null => Body::empty(),
            json => Body::from(json.to_string()),
        };
        let request = request.header(header::CONTENT_TYPE, "application/json");
        let fault = |_| Self::malformed("a field has a character that it cannot have; check it");
        let mut request = request.body(body).map_err(fault)?;
        if let Some(&peer) = self.extension::<Peer>() {
            request.extensions_mut().insert(peer);
        }
        let answer = TowerToHyperService::new(self.api.clone()).call(request);
        let Ok(response) = answer.await;
        let Some(logged) = response.extensions().get::<Logged>().cloned() else {
            return match response.status() {
                status if status.is_success() => Ok(response),
                status => Err(Refusal::internal(format_args!("the API answered {status}"))),
            };
        };
        let status = response.status();
        let problem: ProblemDocument = read(response).await?;
        let faults = problem.errors.iter().map(ToString::to_string);
        let particulars = faults.chain(problem.changes).collect();
        let refusal = Refusal::new(status, logged.kind, problem.detail).with_changes(particulars);
        Err(logged.cause.into_iter().fold(refusal, Refusal::because))
    }
}

impl From<Page> for Reply {
    fn from(page: Page) -> Self {
        Self::Page(Box::new(page))
    }
}

/// The JSON in one of the API's answers.
pub async fn read<T: DeserializeOwned>(response: Response) -> Result<T> {
    let bytes = to_bytes(response.into_body(), usize::MAX).await;
    serde_json::from_slice(&bytes.map_err(Refusal::internal)?).map_err(Refusal::internal)
}
