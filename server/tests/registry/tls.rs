//! The registry's own CA, and given certificates.

use std::{fs, os::unix::fs::symlink, path::Path};

use mcp_roster_policy::Digest;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    harness::{Caller, Engine, Registry, Site, eventually, trusting},
    startup::assert_refused,
};

const GIVEN: [&str; 4] = ["--tls-cert", "live/cert.pem", "--tls-key", "live/key.pem"];

#[tokio::test]
async fn the_own_certificate_names_the_public_host_and_loopback_only() {
    let registry =
        Registry::start_with(Engine::Sqlite, &["--public-url", "https://roster.test"]).await;
    let address: std::net::SocketAddr = registry.address().parse().unwrap();
    for (host, is_named) in [
        ("roster.test", true),
        ("localhost", true),
        ("127.0.0.1", true),
        ("other.test", false),
    ] {
        let client = trusting(&registry.site.read("ca.pem"))
            .resolve(host, address)
            .build()
            .unwrap();
        let reply = client
            .get(format!("https://{host}:{}/healthz", address.port()))
            .send()
            .await;
        assert_eq!(reply.is_ok(), is_named, "{host}: {reply:?}");
    }
}

#[tokio::test]
async fn stalled_handshakes_hold_nobody_up_and_are_dropped() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut stalled = TcpStream::connect(registry.address()).await.unwrap();
    stalled.write_all(&[0x16, 0x03]).await.unwrap();
    assert_eq!(registry.get("/healthz").await.status, 200);
    let is_closed = || matches!(stalled.try_read(&mut [0]), Ok(0));
    assert!(!is_closed());
    eventually("the handshake's timeout", async || {
        is_closed().then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_finished_connection_says_so_before_it_drains_what_is_still_coming() {
    let registry = Registry::start(Engine::Sqlite).await;
    let mut stream = TcpStream::connect(registry.address()).await.unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
    // More than the socket's buffers hold, so it fails if the other end is gone.
    stream.write_all(&vec![0; 16 << 20]).await.unwrap();
}

#[tokio::test]
async fn given_certificates_are_reloaded_and_a_bad_pair_is_not() {
    let site = Site::new(Engine::Sqlite).await;
    let root = site.folder.path();
    let [first, second, third] = ["first", "second", "third"].map(|name| issue(&root.join(name)));
    symlink("first", root.join("live")).unwrap();
    let server = site
        .start(&[&GIVEN[..], &["--tls-ca", "first/ca.pem"]].concat())
        .await;
    let admin = Caller::new(&server.url, &first).with_token(server.token.as_deref().unwrap());
    assert_eq!(admin.get("/v1/keys").await.json()["ca"], first);
    assert_eq!(admin.invite(json!({})).await.ca, Some(Digest::of(&first)));
    let serves = async |ca: &str| {
        let request = Caller::new(&server.url, ca).request("GET", "/healthz");
        request.send().await.ok().map(drop)
    };

    fs::rename(root.join("second/cert.pem"), root.join("first/cert.pem")).unwrap();
    server.process.logs("is not a usable key").await;
    assert!(serves(&first).await.is_some());
    let key = fs::read(root.join("second/key.pem")).unwrap();
    fs::write(root.join("first/key.pem"), &key[..key.len() / 2]).unwrap();
    server.process.logs("holds no unencrypted PEM key").await;
    assert!(serves(&first).await.is_some());
    fs::write(root.join("first/key.pem"), &key).unwrap();
    eventually("the second certificate", async || serves(&second).await).await;

    symlink("third", root.join("next")).unwrap();
    fs::rename(root.join("next"), root.join("live")).unwrap();
    eventually("the third certificate", async || serves(&third).await).await;
}

#[tokio::test]
async fn with_given_certificates_only_a_named_ca_is_published_and_never_a_key() {
    let site = Site::new(Engine::Sqlite).await;
    assert_refused(&site.run(&GIVEN).await, "cannot read live/cert.pem");
    let live = site.folder.path().join("live");
    let ca = issue(&live);
    let key = fs::read_to_string(live.join("key.pem")).unwrap();
    fs::write(live.join("both.pem"), format!("{ca}{key}")).unwrap();
    let careless = [&GIVEN[..], &["--tls-ca", "live/both.pem"]].concat();
    assert_refused(&site.run(&careless).await, "holds a private key");

    let server = site.start(&GIVEN).await;
    assert!(Caller::new(&server.url, &ca).get("/v1/keys").await.json()["ca"].is_null());
}

/// Fills `folder` with a new CA and a pair that it issued, and answers the CA.
fn issue(folder: &Path) -> String {
    let mut params = CertificateParams::default();
    params
        .distinguished_name
        .push(DnType::CommonName, "Test CA");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let leaf = params.signed_by(&key, &ca).unwrap();
    fs::create_dir(folder).unwrap();
    for (name, pem) in [
        ("ca.pem", ca.pem()),
        ("cert.pem", leaf.pem()),
        ("key.pem", key.serialize_pem()),
    ] {
        fs::write(folder.join(name), pem).unwrap();
    }
    ca.pem()
}
