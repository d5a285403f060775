//! HTTP to one origin: the policy's headers, the token, and redirects that stay there.

use std::time::Duration;

use bytes::Bytes;
use mcp_roster_policy::limits;
use reqwest::{
    Client, Method, Request, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION},
};
use url::Url;

use super::{
    events::{Bookmark, Event, Events},
    failure::{Failure, Rejection, too_long},
    oauth::Authorizer,
    settings::Settings,
};
use crate::{
    error::{Error, Result},
    home::Home,
    network::{self, cause},
    text::excerpt,
};

/// Calls may take any time, so only the system's probes tell a dead peer from a slow one.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// Under the minute after which load balancers commonly drop an idle connection.
const IDLE: Duration = Duration::from_secs(50);
const MOST_REDIRECTS: usize = 5;
const ERROR_BODY_BYTES: usize = 1 << 20;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(5);

pub struct Endpoint {
    client: Client,
    settings: Settings,
    headers: HeaderMap,
    /// None if the policy's own headers authorise.
    authorizer: Option<Authorizer>,
}

/// A response that is a stream of events.
pub struct Stream {
    response: Response,
    events: Events,
}

pub enum Break {
    /// The connection ended or failed, for this reason.
    Closed(String),
    TooLong,
}

impl Endpoint {
    pub fn new(home: &Home, settings: Settings) -> Result<Self> {
        // Reading the system's roots takes longer than the rest of the start.
        let client = match settings.url.scheme() {
            "http" => network::loopback_client(),
            _ => network::client(home)?,
        };
        let client = network::build(
            client
                .tcp_nodelay(true)
                .tcp_keepalive(KEEPALIVE)
                .pool_idle_timeout(IDLE),
        )?;
        let headers = settings.header_map()?;
        let authorizer = (!headers.contains_key(AUTHORIZATION))
            .then(|| Authorizer::new(home, &settings.name, &settings.url, settings.oauth.clone()));
        Ok(Self {
            client,
            settings,
            headers,
            authorizer,
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Waits until a token that is being renewed has been saved.
    pub async fn settle(&self) {
        if let Some(authorizer) = &self.authorizer {
            authorizer.settle().await;
        }
    }

    /// Gives a response only if it is a success.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<&Bytes>,
    ) -> Result<Response, Failure> {
        headers.extend(self.headers.clone());
        let (mut url, mut redirects, mut recovered) = (url.clone(), 0, false);
        loop {
            let mut request = Request::new(method.clone(), url.clone());
            *request.headers_mut() = headers.clone();
            *request.body_mut() = body.cloned().map(Into::into);
            let token = match &self.authorizer {
                Some(authorizer) => authorizer.header().await,
                None => None,
            };
            request
                .headers_mut()
                .extend(token.clone().map(|token| (AUTHORIZATION, token)));
            let response = self
                .client
                .execute(request)
                .await
                .map_err(|error| self.broken(error))?;
            let status = response.status();
            match (status.as_u16(), &self.authorizer) {
                (200..=299, _) => return Ok(response),
                (301 | 302 | 307 | 308, _) if redirects < MOST_REDIRECTS => {
                    redirects += 1;
                    let location = response
                        .headers()
                        .get(LOCATION)
                        .map(|value| value.as_bytes());
                    url = self.resolve(&url, location.unwrap_or_default(), "redirects")?;
                }
                (401 | 403, Some(authorizer)) if !recovered && self.is_challenge(&response) => {
                    recovered = true;
                    authorizer
                        .recover(status, response.headers(), token.as_ref())
                        .await?;
                }
                (401, _) => return Err(self.unauthorised().into()),
                _ => {
                    return Err(Failure::Rejected(
                        self.rejection(response, token.as_ref()).await,
                    ));
                }
            }
        }
    }

    /// An address that the server gave. Headers, tokens and arguments are for the approved origin only.
    pub fn resolve(&self, base: &Url, reference: &[u8], verb: &str) -> Result<Url> {
        let origin = self.settings.origin();
        let url = str::from_utf8(reference.trim_ascii())
            .ok()
            .filter(|reference| !reference.is_empty())
            .and_then(|reference| base.join(reference).ok())
            .ok_or_else(|| {
                Error::failure(format_args!(
                    "{origin} {verb} to an address that cannot be read"
                ))
                .hint("tell the server's owner")
            })?;
        if url.origin() == self.settings.url.origin() {
            return Ok(url);
        }
        let other = excerpt(&self.settings.conceal(&url.origin().ascii_serialization()));
        Err(Error::refused(format_args!(
            "{origin} {verb} to {other}, which the policy has not approved, so nothing was sent there"
        ))
        .hint("if the server has moved, ask your admin to change its `url`"))
    }

    /// A bare 403 is the server's verdict on the request, which signing in again would not change.
    fn is_challenge(&self, response: &Response) -> bool {
        response.status() == StatusCode::UNAUTHORIZED
            || response.headers().contains_key("www-authenticate")
    }

    fn broken(&self, error: reqwest::Error) -> Failure {
        let origin = self.settings.origin();
        if error.is_connect() {
            return Error::failure(format_args!("cannot reach {origin}: {}", cause(&error)))
                .hint("check your network, proxy and CA settings, and that the server is up")
                .into();
        }
        Failure::unanswered(format_args!(
            "the connection to {origin} broke ({})",
            cause(&error)
        ))
    }

    fn unauthorised(&self) -> Error {
        let origin = self.settings.origin();
        match self.authorizer {
            Some(_) => Error::failure(format_args!("{origin} does not accept your sign-in"))
                .hint(format_args!("run `roster auth {}`", self.settings.name)),
            None => Error::failure(format_args!(
                "{origin} does not accept the policy's Authorization header (HTTP 401)"
            ))
            .hint("correct the variable that it names in your host's MCP settings, then restart the server there"),
        }
    }

    async fn rejection(&self, response: Response, token: Option<&HeaderValue>) -> Rejection {
        let status = response.status();
        let body = tokio::time::timeout(ERROR_BODY_WAIT, read(response, ERROR_BODY_BYTES)).await;
        let mut body = body.ok().and_then(Result::ok).unwrap_or_default();
        super::inbox::flatten(&mut body);
        let mut text = self.settings.conceal(&String::from_utf8_lossy(&body));
        if let Some(token) = token.and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "))
        {
            text = text.replace(token, "[hidden]");
        }
        Rejection::new(status, &text)
    }
}

impl Stream {
    pub fn new(response: Response, bookmark: Bookmark) -> Self {
        Self {
            response,
            events: Events::new(limits::MESSAGE_BYTES, bookmark),
        }
    }

    pub async fn next(&mut self) -> Result<Event, Break> {
        loop {
            if let Some(event) = self.events.take() {
                return Ok(event);
            }
            let chunk = self
                .response
                .chunk()
                .await
                .map_err(|error| Break::Closed(cause(&error)))?;
            let chunk = chunk.ok_or_else(|| Break::Closed("the server closed it".into()))?;
            self.events.feed(&chunk).map_err(|_| Break::TooLong)?;
        }
    }

    pub fn bookmark(&self) -> &Bookmark {
        self.events.bookmark()
    }
}

impl std::fmt::Display for Break {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Closed(why) => write!(f, "the connection ended before the answer came ({why})"),
            Self::TooLong => f.write_str(&too_long()),
        }
    }
}

pub fn is_stream(response: &Response) -> bool {
    const KIND: &[u8] = b"text/event-stream";
    let kind = response.headers().get(CONTENT_TYPE);
    kind.and_then(|kind| kind.as_bytes().get(..KIND.len()))
        .is_some_and(|kind| kind.eq_ignore_ascii_case(KIND))
}

pub async fn read(mut response: Response, limit: usize) -> Result<Vec<u8>, Break> {
    let promised = response.content_length().unwrap_or(0);
    if promised > limit as u64 {
        return Err(Break::TooLong);
    }
    // One more, for the line ending.
    let mut body = Vec::with_capacity(promised as usize + 1);
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| Break::Closed(cause(&error)))?
    {
        if body.len() + chunk.len() > limit {
            return Err(Break::TooLong);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
