//! Speaks to the registry as an admin, a device or a stranger.

use mcp_roster_policy::{
    Invite, Lease, Trust, VerifiedLease,
    wire::{EnrollResponse, Keys, ProblemDocument, SyncResponse},
};
use reqwest::{Certificate, Client, ClientBuilder, RequestBuilder, header::HeaderMap, redirect};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinHandle,
    time::timeout,
};

use super::PATIENCE;

#[derive(Clone)]
pub struct Caller {
    pub url: String,
    pub token: Option<String>,
    client: Client,
}

#[derive(Clone)]
pub struct Device {
    pub caller: Caller,
    pub trust: Trust,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Plain HTTP by hand, for requests that stop halfway.
pub struct RawConnection(BufReader<TcpStream>);

pub trait Exchange {
    async fn reply(self) -> Reply;
}

/// A client that trusts `ca` alone.
pub fn trusting(ca: &str) -> ClientBuilder {
    Client::builder()
        .tls_certs_only([Certificate::from_pem(ca.as_bytes()).unwrap()])
        .no_proxy()
        .no_gzip()
        .redirect(redirect::Policy::none())
        .timeout(PATIENCE)
}

impl Caller {
    pub fn new(url: &str, ca: &str) -> Self {
        Self {
            url: url.to_owned(),
            token: None,
            client: trusting(ca).build().unwrap(),
        }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: Some(token.to_owned()),
            ..self.clone()
        }
    }

    pub fn anonymous(&self) -> Self {
        Self {
            token: None,
            ..self.clone()
        }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self
            .client
            .request(method.parse().unwrap(), format!("{}{path}", self.url));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.request("GET", path).reply().await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Reply {
        self.request("PUT", path).json(body).reply().await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        self.request("POST", path).json(body).reply().await
    }

    pub async fn publish(&self, policy: &Value) -> u64 {
        self.put("/v1/policy", policy).await.revision()
    }

    /// Every item of a list, fetched `limit` at a time.
    pub async fn list(&self, path: &str, limit: usize) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self
                .get(&format!("{path}?limit={limit}&cursor={cursor}"))
                .await
                .json();
            let more = page["items"].as_array().unwrap();
            assert!(
                more.len() <= limit && (cursor.is_empty() || !more.is_empty()),
                "{page}"
            );
            items.extend_from_slice(more);
            match page["next_cursor"].as_str() {
                Some(next) => cursor = next.to_owned(),
                None => return items,
            }
        }
    }

    pub async fn invite(&self, request: Value) -> Invite {
        let made = self.post("/v1/invites", &request).await.json();
        made["invite"].as_str().unwrap().parse().unwrap()
    }

    pub async fn enroll(&self, invite: &Invite, machine: Value) -> Reply {
        self.with_token(&invite.secret)
            .post("/v1/enroll", &machine)
            .await
    }

    pub async fn device(&self) -> Device {
        self.device_of(&self.invite(json!({})).await, json!({}))
            .await
    }

    /// The device that `machine` becomes with `invite`.
    pub async fn device_of(&self, invite: &Invite, machine: Value) -> Device {
        let enrolled: EnrollResponse = self.enroll(invite, machine).await.parsed();
        let keys: Keys = self.get("/v1/keys").await.parsed();
        let key = keys.keys[0].public_key.clone();
        assert_eq!(key.fingerprint(), invite.key);
        Device {
            caller: self.with_token(&enrolled.token),
            trust: Trust::new(&keys.registry, &enrolled.device, key),
        }
    }

    /// Sends only the head of a request, ending with `headers`.
    pub async fn begin(&self, method: &str, path: &str, headers: &str) -> RawConnection {
        let stream = TcpStream::connect(self.address()).await.unwrap();
        let token = self.token.as_deref().unwrap_or_default();
        let mut connection = RawConnection(BufReader::new(stream));
        let head = format!("{method} {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}");
        connection
            .send(&format!("{head}\r\n{headers}\r\n\r\n"))
            .await;
        connection
    }
}

impl Device {
    /// The same device, talking to another process.
    pub fn via(&self, server: &Caller) -> Self {
        Self {
            caller: server.with_token(self.caller.token.as_deref().unwrap()),
            trust: self.trust.clone(),
        }
    }

    pub async fn sync(&self, have: &str, wait: u64) -> Reply {
        self.caller
            .get(&format!("/v1/sync?have={have}&wait={wait}"))
            .await
    }

    pub async fn lease(&self) -> VerifiedLease {
        self.verified(&self.caller.get("/v1/sync").await)
    }

    pub fn verified(&self, reply: &Reply) -> VerifiedLease {
        self.trust
            .verify(&reply.parsed::<SyncResponse>().lease, None)
            .unwrap()
    }

    pub fn claims(&self, reply: &Reply) -> Lease {
        self.verified(reply).claims().clone()
    }

    /// A long poll that the registry is holding: a shorter one, begun later, has run its course.
    pub async fn hold(&self) -> JoinHandle<Reply> {
        let (device, lease) = (self.clone(), self.lease().await);
        let have = lease.token().to_owned();
        let held = tokio::spawn(async move { device.sync(&have, 60).await });
        assert_eq!(self.sync(lease.token(), 1).await.status, 304);
        assert!(!held.is_finished(), "the long poll was not held");
        held
    }
}

impl Exchange for RequestBuilder {
    async fn reply(self) -> Reply {
        let response = self.send().await.unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await.unwrap().into(),
        }
    }
}

impl Reply {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The body of a success.
    #[track_caller]
    pub fn parsed<T: DeserializeOwned>(&self) -> T {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.parsed()
    }

    #[track_caller]
    pub fn revision(&self) -> u64 {
        self.json()["revision"].as_u64().unwrap()
    }

    /// The body of a refusal, which must be a whole problem document.
    #[track_caller]
    pub fn problem(&self, status: u16) -> ProblemDocument {
        assert_eq!(self.status, status, "{}", self.text());
        assert_eq!(self.header("content-type"), "application/problem+json");
        let problem: ProblemDocument = serde_json::from_slice(&self.body).unwrap();
        assert_eq!(problem.status, status);
        assert!(problem.kind.starts_with("urn:roster:problem:"));
        assert!(!problem.title.is_empty() && !problem.detail.is_empty());
        problem
    }
}

impl RawConnection {
    pub async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    /// The status of the next answer.
    pub async fn status(&mut self) -> u16 {
        loop {
            let mut line = String::new();
            let read = timeout(PATIENCE, self.0.read_line(&mut line)).await;
            assert_ne!(read.unwrap().unwrap(), 0, "closed without an answer");
            if let Some(rest) = line.strip_prefix("HTTP/1.1 ") {
                return rest[..3].parse().unwrap();
            }
        }
    }
}
