//! Clients that send or read slowly keep nobody else out.
#![cfg(target_os = "linux")]

use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::harness::{Engine, Registry, policy};

const DESCRIPTORS: usize = 128;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn more_slow_strangers_than_descriptors_shut_out_no_device_and_no_admin() {
    let registry = Registry::start_with(Engine::Sqlite, &["--plain-http"]).await;
    let device = registry.device().await;
    let poll = device.hold().await;
    let body = policy(&["files"]).to_string();
    let head = format!("Expect: 100-continue\r\nContent-Length: {}", body.len());
    let mut upload = registry.begin("PUT", "/v1/policy", &head).await;
    assert_eq!(upload.status().await, 100);
    let process = &registry.server.process;
    process.limit_descriptors(DESCRIPTORS as u64);

    let habits = [
        "",
        "GET /healthz HTTP/1.1\r\nHost",
        "POST /console/sign-in HTTP/1.1\r\nHost: x\r\nContent-Length: 999\r\n\r\nc",
        // It never reads the answer.
        "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n",
    ];
    let mut strangers = Vec::new();
    for habit in habits.iter().cycle().take(3 * DESCRIPTORS) {
        let mut stranger = TcpStream::connect(registry.address()).await.unwrap();
        // The registry may already have closed it.
        let _ = stranger.write_all(habit.as_bytes()).await;
        strangers.push(stranger);
    }

    // Behind all of those in the queue. Were they left to time out, it would wait for minutes.
    let mut newcomer = registry.begin("GET", "/v1/policy", "Accept: */*").await;
    assert_eq!(newcomer.status().await, 200);
    process.logs("cannot accept a connection").await;
    upload.send(&body).await;
    assert_eq!(upload.status().await, 200);
    assert_eq!(device.claims(&poll.await.unwrap()).position.revision, 1);
}
