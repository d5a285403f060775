//! Answers that stop short, never end or never come.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use mcp_roster_e2e::{Laptop, Org, assert_contains, patience, stub};

const UNTIL_CLOSED: &[u8] = b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n";

#[test]
fn an_answer_that_is_cut_off_is_a_failed_sync() {
    assert_sync_fails("is unreachable", |mut stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n{\"lease\":\"ey");
    });
}

#[test]
fn an_endless_answer_is_a_failed_sync() {
    assert_sync_fails("longer than the limit", |mut stream| {
        let _ = stream.write_all(UNTIL_CLOSED);
        while stream.write_all(&[b' '; 1 << 16]).is_ok() {}
    });
}

#[test]
fn a_dribbling_answer_is_a_failed_sync() {
    assert_sync_fails("did not answer in time", |mut stream| {
        let _ = stream.write_all(UNTIL_CLOSED);
        while stream.write_all(b" ").is_ok() {
            thread::sleep(Duration::from_millis(200));
        }
    });
}

#[test]
fn a_long_poll_that_died_without_a_word_is_replaced() {
    let (org, laptop) = enrolled();
    let registry = org.admin.url.replace("http://", "");
    let (has_swallowed, (swallowed, poll)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    divert(&org, &laptop, move |head, mut stream| {
        if head.contains("wait=") && !has_swallowed.swap(true, SeqCst) {
            return swallowed.send(stream).unwrap();
        }
        // Reports have a body, and can wait.
        if head.starts_with("GET")
            && let Ok(mut upstream) = TcpStream::connect(&registry)
        {
            let _ = write!(upstream, "{head}connection: close\r\n\r\n");
            let _ = std::io::copy(&mut upstream, &mut stream);
        }
    });
    let host = laptop.connect("files");
    stub::assert_serves(&host);
    let _still_open = poll.recv_timeout(patience()).unwrap();

    org.admin.remove("files");
    host.wait_for_tools(&[]);
}

fn assert_sync_fails(cause: &str, answer: fn(TcpStream)) {
    let (org, laptop) = enrolled();
    let cache = || fs::read(laptop.state("policy.cache")).unwrap();
    let before = cache();
    divert(&org, &laptop, move |_, stream| answer(stream));
    assert_contains!(laptop.roster(&["sync"]).exits(1).stderr, cause);
    stub::assert_serves(&laptop.connect("files"));
    assert_eq!(cache(), before);
}

fn enrolled() -> (Org, Laptop) {
    let org = Org::builder()
        .flags(["--plain-http"])
        .allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    (org, laptop)
}

/// Gives the laptop's connections to `serve`, each with the head of its request.
fn divert(org: &Org, laptop: &Laptop, serve: impl Fn(&str, TcpStream) + Clone + Send + 'static) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let device = fs::read_to_string(laptop.state("device.json")).unwrap();
    laptop.write(".roster/device.json", device.replace(&org.admin.url, &url));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty());
                serve(&String::from_iter(head.map(|line| line + "\r\n")), stream);
            });
        }
    });
}
