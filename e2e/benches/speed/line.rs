//! One HTTPS connection to a registry, light enough that 10,000 leave the cores to it.

use std::sync::Arc;

use mcp_roster_e2e::Org;
use mcp_roster_policy::{Invite, Lease};
use reqwest::Method;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    runtime::{Builder, Runtime},
    task::JoinSet,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// Where a registry is, and the trust in it.
#[derive(Clone)]
pub struct Exchange {
    address: String,
    tls: TlsConnector,
}

pub struct Line {
    stream: BufReader<TlsStream<TcpStream>>,
    token: String,
}

pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// The tokens of so many new devices, spread evenly over the groups `team-0` and on.
pub fn enrol(org: &Org, devices: usize, teams: usize) -> Vec<String> {
    let (mut lines, runtime, each) = (JoinSet::new(), runtime(), devices / teams);
    for team in 0..teams {
        let terms = json!({"groups": [format!("team-{team}")], "uses": each});
        let made = org.admin.request(Method::POST, "/v1/invites", Some(terms));
        let invite: Invite = made["invite"].as_str().unwrap().parse().unwrap();
        let exchange = Exchange::of(org);
        let enrol = async move {
            let (mut line, mut tokens) = (exchange.open(&invite.secret).await, Vec::new());
            for _ in 0..each {
                let enrolled = line.json("POST /v1/enroll", "{}").await;
                tokens.push(enrolled["token"].as_str().unwrap().to_owned());
            }
            tokens
        };
        lines.spawn_on(enrol, runtime.handle());
    }
    runtime.block_on(lines.join_all()).concat()
}

impl Exchange {
    pub fn of(org: &Org) -> Self {
        let (mut roots, ca) = (RootCertStore::empty(), org.admin.ca_file.as_ref().unwrap());
        roots
            .add(CertificateDer::from_pem_file(ca).unwrap())
            .unwrap();
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots);
        Self {
            address: org.admin.url.replace("https://", ""),
            tls: Arc::new(config.with_no_client_auth()).into(),
        }
    }

    pub async fn open(&self, token: &str) -> Line {
        let stream = TcpStream::connect(&self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let host = stream.peer_addr().unwrap().ip();
        Line {
            stream: BufReader::new(self.tls.connect(host.into(), stream).await.unwrap()),
            token: token.to_owned(),
        }
    }
}

impl Line {
    /// Waits for a lease other than `held`, and gives it with what it says.
    pub async fn next_lease(&mut self, held: &str) -> (String, Lease) {
        let request = format!("GET /v1/sync?have={held}&wait=60");
        loop {
            if let Some(body) = self.ask(&request, "").await {
                let answer: Value = serde_json::from_slice(&body).unwrap();
                let lease = answer["lease"].as_str().unwrap();
                return (lease.to_owned(), Lease::claimed_by(lease).unwrap());
            }
        }
    }

    /// As it is sent, compressed.
    pub async fn policy(&mut self, lease: &Lease) -> Vec<u8> {
        let request = format!("GET /v1/blobs/{}", lease.policy);
        self.ask(&request, "").await.unwrap()
    }

    pub async fn json(&mut self, request: &str, body: &str) -> Value {
        serde_json::from_slice(&self.ask(request, body).await.unwrap()).unwrap()
    }

    /// `request` is a method and a path. None stands for 304, and a refusal panics.
    pub async fn ask(&mut self, request: &str, body: &str) -> Option<Vec<u8>> {
        let (token, length) = (&self.token, body.len());
        let message = format!(
            "{request} HTTP/1.1\r\nhost: registry\r\nauthorization: Bearer {token}\r\naccept-encoding: gzip\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.write_all(message.as_bytes()).await.unwrap();
        self.stream.flush().await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = self.stream.read_line(&mut head).await.unwrap();
            assert!(read > 0, "the registry hung up");
        }
        if head.starts_with("HTTP/1.1 304") {
            return None;
        }
        let length = head
            .lines()
            .find_map(|it| it.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.stream.read_exact(&mut body).await.unwrap();
        let is_success = head.starts_with("HTTP/1.1 2");
        assert!(is_success, "{head}{}", String::from_utf8_lossy(&body));
        Some(body)
    }
}
