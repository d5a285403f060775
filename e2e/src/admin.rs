//! An admin's calls to the registry's API. They go straight to it, past any front.

use std::{
    fs,
    path::{Path, PathBuf},
};

use reqwest::{Certificate, Client, Method, Response, StatusCode, redirect};
use serde_json::{Value, json};

use crate::{http::RUNTIME, patience};

pub struct Admin {
    pub url: String,
    pub token_file: PathBuf,
    /// None under plain HTTP.
    pub ca_file: Option<PathBuf>,
    client: Client,
}

impl Admin {
    pub(crate) fn new(url: &str, data: &Path) -> Self {
        let ca_file = url.starts_with("https:").then(|| data.join("ca.pem"));
        let roots = ca_file
            .iter()
            .map(|file| Certificate::from_pem(&fs::read(file).unwrap()).unwrap());
        let client = Client::builder()
            .no_proxy()
            // A connection for each call, as with curl: a write cannot be retried on a stale one.
            .pool_max_idle_per_host(0)
            .timeout(patience())
            .redirect(redirect::Policy::none())
            .tls_certs_only(roots);
        Self {
            url: url.to_owned(),
            token_file: data.join("admin.token"),
            client: client.build().unwrap(),
            ca_file,
        }
    }

    pub fn token(&self) -> String {
        let text = fs::read_to_string(&self.token_file).unwrap();
        text.trim().to_owned()
    }

    /// Replaces the whole policy. Like the other writes, it gives the revision now in force.
    #[track_caller]
    pub fn publish(&self, policy: Value) -> u64 {
        self.write(Method::PUT, "/v1/policy", Some(policy))
    }

    /// Adds or replaces one server's entry.
    #[track_caller]
    pub fn allow(&self, name: &str, entry: Value) -> u64 {
        self.write(Method::PUT, &format!("/v1/servers/{name}"), Some(entry))
    }

    /// Sets one key of a server's entry.
    #[track_caller]
    pub fn change(&self, name: &str, key: &str, value: Value) -> u64 {
        let mut entry = self.get(&format!("/v1/servers/{name}"));
        entry[key] = value;
        self.allow(name, entry)
    }

    #[track_caller]
    pub fn pin(&self, name: &str, version: &str) -> u64 {
        self.change(name, "version", json!(version))
    }

    #[track_caller]
    pub fn remove(&self, name: &str) -> u64 {
        self.write(Method::DELETE, &format!("/v1/servers/{name}"), None)
    }

    #[track_caller]
    pub fn restore(&self, revision: u64) -> u64 {
        self.write(
            Method::POST,
            &format!("/v1/revisions/{revision}/restore"),
            None,
        )
    }

    #[track_caller]
    pub fn invite(&self) -> String {
        let answer = self.request(Method::POST, "/v1/invites", None);
        answer["invite"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        self.request(Method::GET, route, None)
    }

    /// The body of any page.
    #[track_caller]
    pub fn fetch(&self, route: &str) -> String {
        self.exchange(Method::GET, route, None)
    }

    /// Signs in to the console. Gives what fetches a page of it.
    pub fn console(&self) -> impl Fn(&str) -> String {
        let at = |path: &str| format!("{}{path}", self.url);
        let cookie = |response: &Response| {
            let header = response.headers()["set-cookie"].to_str().unwrap();
            header.split(';').next().unwrap().to_owned()
        };
        let session = RUNTIME.block_on(async {
            let form = self
                .client
                .get(at("/console/sign-in"))
                .send()
                .await
                .unwrap();
            let (greeting, page) = (cookie(&form), form.text().await.unwrap());
            let csrf = &page.split_once("name=\"csrf\" value=\"").unwrap().1[..64];
            let request = self
                .client
                .post(at("/console/sign-in"))
                .header("cookie", greeting);
            cookie(
                &request
                    .form(&[("csrf", csrf), ("token", &self.token())])
                    .send()
                    .await
                    .unwrap(),
            )
        });
        move |path| {
            RUNTIME.block_on(async {
                let request = self.client.get(format!("{}{path}", self.url));
                let response = request.header("cookie", &session).send().await.unwrap();
                assert_eq!(response.status(), 200, "{path}");
                response.text().await.unwrap()
            })
        }
    }

    /// Any call that must succeed.
    #[track_caller]
    pub fn request(&self, method: Method, route: &str, body: Option<Value>) -> Value {
        serde_json::from_str(&self.exchange(method, route, body)).unwrap()
    }

    /// Any call, which may be refused or get no answer.
    pub fn attempt(
        &self,
        method: Method,
        route: &str,
        body: Option<Value>,
    ) -> reqwest::Result<(StatusCode, String)> {
        let mut request = self
            .client
            .request(method, format!("{}{route}", self.url))
            .bearer_auth(self.token());
        if let Some(body) = body {
            request = request.json(&body);
        }
        RUNTIME.block_on(async {
            let response = request.send().await?;
            Ok((response.status(), response.text().await?))
        })
    }

    #[track_caller]
    fn exchange(&self, method: Method, route: &str, body: Option<Value>) -> String {
        let (status, text) = self.attempt(method, route, body).unwrap();
        assert!(status.is_success(), "{route} answered {status}: {text}");
        text
    }

    #[track_caller]
    fn write(&self, method: Method, route: &str, body: Option<Value>) -> u64 {
        let answer = self.request(method, route, body);
        answer["revision"].as_u64().unwrap()
    }
}
