//! Webhooks, against a receiver on loopback that answers as each test says.

use aws_lc_rs::hmac;
use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    time::timeout,
};

use crate::harness::{Engine, Exchange, PATIENCE, Registry, eventually, policy};

const CREDENTIAL: &str = "T0-credential-in-the-path";

struct Receiver {
    url: String,
    arrivals: mpsc::UnboundedReceiver<(Event, oneshot::Sender<u16>)>,
}

struct Event {
    headers: HeaderMap,
    body: String,
}

on_both_engines!(
    a_publish_is_sent_signed_and_other_writes_are_not,
    a_failed_event_is_sent_again_before_later_ones_and_after_a_restart,
);

async fn a_publish_is_sent_signed_and_other_writes_are_not(engine: Engine) {
    let registry = Registry::start(engine).await;
    registry.publish(&policy(&["before"])).await;
    let mut receiver = Receiver::start().await;
    let made = registry
        .post(
            "/v1/webhooks",
            &json!({"url": receiver.url, "topics": ["publishes"]}),
        )
        .await
        .json();
    assert_eq!(receiver.answer(204).await.json()["type"], "webhook.create");

    registry.invite(json!({})).await;
    registry
        .admin("<!channel>")
        .await
        .publish(&policy(&["files"]))
        .await;
    let event = receiver.answer(200).await;
    assert_eq!(event.json()["data"]["revision"], 2);
    assert_eq!(event.json()["data"]["actor"], "<!channel>");
    assert_eq!(
        event.json()["text"],
        "Roster: policy.replace policy by &lt;!channel&gt;, revision 2"
    );

    let secret = made["secret"].as_str().unwrap();
    let key = STANDARD
        .decode(secret.strip_prefix("whsec_").unwrap())
        .unwrap();
    let signed = [
        event.header("webhook-id"),
        event.header("webhook-timestamp"),
        &event.body,
    ]
    .join(".");
    let signature = STANDARD
        .decode(
            event
                .header("webhook-signature")
                .strip_prefix("v1,")
                .unwrap(),
        )
        .unwrap();
    hmac::verify(
        &hmac::Key::new(hmac::HMAC_SHA256, &key),
        signed.as_bytes(),
        &signature,
    )
    .unwrap();

    for route in ["/v1/webhooks", "/v1/audit"] {
        let shown = registry.get(route).await;
        assert!(shown.text().contains("http://127.0.0.1:"), "{route}");
        assert!(
            !shown.text().contains(CREDENTIAL) && !shown.text().contains(secret),
            "{route}"
        );
    }
    let route = format!("/v1/webhooks/{}", made["id"].as_str().unwrap());
    registry.request("DELETE", &route).reply().await.json();
    registry
        .request("DELETE", &route)
        .reply()
        .await
        .problem(404);
    assert_eq!(registry.list("/v1/webhooks", 1).await, [] as [Value; 0]);
}

async fn a_failed_event_is_sent_again_before_later_ones_and_after_a_restart(engine: Engine) {
    let Registry { mut server, site } = Registry::start(engine).await;
    let mut receiver = Receiver::start().await;
    server
        .post("/v1/webhooks", &json!({"url": receiver.url}))
        .await
        .json();
    server.publish(&policy(&["files"])).await;
    let first = receiver.answer(302).await;
    let error = eventually("the failure to show", async || {
        let listed = server.get("/v1/webhooks").await.json();
        listed["items"][0]["last_error"].as_str().map(str::to_owned)
    });
    assert_eq!(error.await, "the receiver answered 302 Found");
    server.process.terminate();
    let log = server.process.finish().await.stderr;
    assert!(
        log.contains("an event was not delivered") && !log.contains(CREDENTIAL),
        "{log}"
    );

    let _server = site.start(&[]).await;
    let again = receiver.answer(200).await;
    assert_eq!(again.header("webhook-id"), first.header("webhook-id"));
    assert_eq!(again.body, first.body);
    assert_eq!(receiver.answer(200).await.json()["data"]["revision"], 1);
}

#[tokio::test]
async fn two_replicas_send_each_event_once_and_in_order() {
    let registry = Registry::start(Engine::Postgres).await;
    let other = registry.site.start(&[]).await;
    let mut receiver = Receiver::start().await;
    registry
        .post("/v1/webhooks", &json!({"url": receiver.url}))
        .await
        .json();
    receiver.answer(200).await;
    for revision in 1..=10 {
        let replica = if revision % 2 == 0 {
            &registry.server
        } else {
            &other
        };
        replica
            .publish(&policy(&[&format!("server-{revision}")]))
            .await;
    }
    for revision in 1..=10 {
        assert_eq!(
            receiver.answer(200).await.json()["data"]["revision"],
            revision
        );
    }
}

#[tokio::test]
async fn a_webhook_that_is_unsafe_or_would_hear_nothing_is_refused() {
    let registry = Registry::start(Engine::Sqlite).await;
    for (request, cause) in [
        (
            json!({"url": format!("http://hooks.invalid/{CREDENTIAL}")}),
            "use https",
        ),
        (json!({"url": CREDENTIAL}), "give a whole https URL"),
        (
            json!({"url": "https://hooks.invalid", "topics": []}),
            "it is empty",
        ),
        (
            json!({"url": "https://hooks.invalid", "topics": ["calls"]}),
            "expected one of",
        ),
    ] {
        let detail = registry
            .post("/v1/webhooks", &request)
            .await
            .problem(422)
            .detail;
        assert!(
            detail.contains(cause) && !detail.contains(CREDENTIAL),
            "{detail}"
        );
    }
    assert_eq!(registry.site.count("webhooks").await, 0);
}

impl Receiver {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{CREDENTIAL}", listener.local_addr().unwrap());
        let (arrived, arrivals) = mpsc::unbounded_channel();
        let receive = async move |headers, body| {
            let (answer, status) = oneshot::channel();
            let _ = arrived.send((Event { headers, body }, answer));
            let status = StatusCode::from_u16(status.await.unwrap_or(503)).unwrap();
            (status, [("location", "/elsewhere")])
        };
        let router = Router::new().route(&format!("/{CREDENTIAL}"), post(receive));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, arrivals }
    }

    /// Gives `status` to the next event whose sender is still waiting.
    async fn answer(&mut self, status: u16) -> Event {
        loop {
            let (event, answer) = timeout(PATIENCE, self.arrivals.recv())
                .await
                .unwrap()
                .unwrap();
            if answer.send(status).is_ok() {
                return event;
            }
        }
    }
}

impl Event {
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}
