//! Which certificates the agent accepts, whichever way their authority is known to it.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, mpsc},
    thread,
};

use mcp_roster_e2e::Laptop;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion,
    crypto::aws_lc_rs::default_provider,
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};

#[test]
fn a_token_goes_only_to_a_server_that_proves_its_name() {
    // They have the same name, so only a signature tells them apart.
    let [known, stranger, bystander] = [(); 3].map(|()| authority());
    let (key, other_key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let named = |name: &str| CertificateParams::new([name.to_owned()]).unwrap();
    let (right, mut expired) = (named("127.0.0.1"), named("127.0.0.1"));
    expired.not_after = date_time_ymd(2001, 1, 1);

    let laptop = Laptop::unenrolled().with_variable("ROSTER_TOKEN", "secret");
    let file = laptop.write("known.pem", known.pem());
    let with_another =
        laptop.with_variable("ROSTER_CA", laptop.write("other.pem", bystander.pem()));
    let laptops = [
        laptop.with_variable("ROSTER_CA", &file),
        laptop.with_variable("SSL_CERT_FILE", &file),
        with_another.with_variable("NODE_EXTRA_CA_CERTS", &file),
    ];
    for (case, params, issuer, signer) in [
        ("honest", &right, &known, &key),
        ("another authority", &right, &stranger, &key),
        ("another name", &named("127.0.0.2"), &known, &key),
        ("expired", &expired, &known, &key),
        ("without the key", &right, &known, &other_key),
    ] {
        let chain = vec![params.signed_by(&key, issuer).unwrap().der().clone()];
        let signer = PrivateKeyDer::try_from(signer.serialize_der()).unwrap();
        let signer = default_provider().key_provider.load_private_key(signer);
        let identity = CertifiedKey::new(chain, signer.unwrap());
        for version in [&TLS12, &TLS13] {
            let (url, requests) = listen(identity.clone(), version);
            for (index, laptop) in laptops.iter().enumerate() {
                let laptop = laptop.with_variable("ROSTER_URL", &url);
                let stderr = laptop.roster(&["admin", "token", "list"]).exits(1).stderr;
                let was_asked = requests.try_iter().count() > 0;
                let about = format!("{case}, {version:?}, laptop {index}: {stderr}");
                assert_eq!(was_asked, case == "honest", "{about}");
                assert_eq!(stderr.contains("certificate"), !was_asked, "{about}");
            }
        }
    }
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A server's address, and a signal for each request, sent before it is answered with 404.
fn listen(
    identity: CertifiedKey,
    version: &'static SupportedProtocolVersion,
) -> (String, mpsc::Receiver<()>) {
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    let (config, listener) = (Arc::new(config), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (asked, requests) = mpsc::channel();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            let mut lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            if lines.any(|line| line.is_empty()) {
                let _ = asked.send(());
                let _ = stream.write_all(
                    b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
                );
            }
        }
    });
    (url, requests)
}
