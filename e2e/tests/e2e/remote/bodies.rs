//! Whatever a server sends back, a call gets exactly one answer, with its values unchanged.

use std::io::{BufRead, BufReader, Write};

use mcp_roster_e2e::{
    Org, Process, assert_contains,
    remote::{Exchange, Remote, Style},
    stub::assert_serves,
};
use mcp_roster_policy::limits::MESSAGE_BYTES;
use serde_json::json;

use super::{call_answered_by, connected, text};

type Misbehaviour = fn(&Exchange);

#[test]
fn bodies_of_many_lines_become_one_with_every_value_as_written() {
    const VALUES: &str =
        r#""structuredContent":{"big":9007199254740993123456,"exact":1.10,"text":"a\r\n  é漢🙂"}"#;
    let remote = Remote::start(Style::Sessions);
    let org = Org::allowing("tracker", remote.entry());
    let laptop = org.laptop();
    let mut shim = Process::spawn(laptop.roster_command(&["run", "tracker"]));
    let (mut input, mut output) = (shim.take_stdin(), BufReader::new(shim.take_stdout()));
    for as_stream in [false, true] {
        remote.take_over("tools/call");
        let params = r#"{"name":"echo","arguments":{"n":18446744073709551617}}"#;
        writeln!(
            input,
            r#"{{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{params}}}"#
        )
        .unwrap();
        let call = remote.taken();
        assert_contains!(call.request.body, params);
        let id = &call.request.message["id"];
        let lines = [
            "{",
            "\"jsonrpc\": \"2.0\",",
            &format!("\"id\": {id}, \"result\": {{\"content\": ["),
            "],",
            VALUES,
            "}}",
        ];
        if as_stream {
            call.open_stream()
                .send(&format!(
                    ": hello\r\ndata: {}\r\n\r\n",
                    lines.join("\r\ndata: ")
                ))
                .end_stream();
        } else {
            call.reply(200, &[], format!("\u{feff}{}\r\n", lines.join("\r\n")));
        }
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        assert_contains!(line, r#""id":9007199254740993,"#);
        assert_contains!(line, VALUES);
        assert!(!line.contains('\r'), "{line:?}");
    }
}

#[test]
fn each_way_of_not_answering_gives_one_error_with_its_cause_and_no_second_call() {
    let cases: [(&str, Misbehaviour); 11] = [
        (
            "broke (connection closed before message completed)",
            |call| call.hang_up(),
        ),
        ("ended before the answer came", |call| {
            call.open_stream().end_stream()
        }),
        ("ended before the answer came", |call| {
            call.write("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{")
                .hang_up()
        }),
        ("(HTTP 202 Accepted) held no answer", |call| {
            call.reply(202, &[], "")
        }),
        ("held no answer", |call| {
            call.reply(
                200,
                &[],
                json!({"jsonrpc": "2.0", "id": "other", "result": {}}),
            )
        }),
        ("it is not valid JSON", |call| {
            call.reply(200, &[], "<html>\nSign in to the Wi-Fi</html>")
        }),
        ("it is not valid JSON", |call| {
            call.reply(
                200,
                &[],
                call.request.saying("a_b").to_string().replace('_', "\n"),
            )
        }),
        ("HTTP 502 Bad Gateway", |call| {
            call.reply(502, &[], "<html>")
        }),
        ("HTTP 429 Too Many Requests", |call| {
            call.reply(429, &[], "")
        }),
        ("No such project", |call| {
            call.reject(400, -32_602, "No such project")
        }),
        ("Could not parse", |call| {
            call.reject(200, -32_700, "Could not parse")
        }),
    ];
    let (remote, host, _org) = connected(Style::Sessions);
    for (cause, misbehaviour) in cases {
        let outcome = call_answered_by(&remote, &host, misbehaviour);
        assert_contains!(outcome.unwrap_err().message, cause);
    }
    let unknown = call_answered_by(&remote, &host, |call| {
        call.reject(404, -32_601, "Method not found")
    });
    assert_eq!(unknown.unwrap_err().code, -32_601);
    let repeated = call_answered_by(&remote, &host, |call| {
        let answers = json!([call.request.saying("first"), call.request.saying("second")]);
        call.open_stream()
            .send("data: ping\n\n")
            .event(&answers)
            .end_stream();
    });
    assert_eq!(text(&repeated.unwrap()), "first");
    assert_serves(&host);
    assert_eq!(remote.all("tools/call").len(), cases.len() + 4);
    assert_eq!(remote.all("initialize").len(), 1);
    assert!(host.unread().is_empty(), "{:?}", host.unread());
}

#[test]
fn an_unreadable_answer_on_the_shared_sse_stream_leaves_no_call_waiting() {
    let (remote, host, _org) = connected(Style::Sse);
    let garbled = call_answered_by(&remote, &host, |call| {
        call.reply(202, &[], "");
        remote.stream().send("data: {\"result\": {\"cut\n\n");
    });
    assert_contains!(garbled.unwrap_err().message, "cannot be read");
    assert_serves(&host);
}

#[test]
fn a_large_answer_passes_and_one_over_the_limit_fails_alone() {
    let (remote, host, _org) = connected(Style::Sessions);
    let large = "x".repeat(10 << 20);
    let passed = call_answered_by(&remote, &host, |call| {
        call.open_stream()
            .event(&call.request.saying(&large))
            .end_stream()
    });
    assert!(text(&passed.unwrap()) == large);

    let promised = call_answered_by(&remote, &host, |call| {
        call.write(&format!(
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n",
            MESSAGE_BYTES + 1
        ));
    });
    let endless = call_answered_by(&remote, &host, |call| {
        call.open_stream().send("id: 1\n\ndata: ");
        for _ in 0..=MESSAGE_BYTES / large.len() {
            call.send(&large);
        }
    });
    for outcome in [promised, endless] {
        assert_contains!(
            outcome.unwrap_err().message,
            "longer than the limit of 64 MiB"
        );
    }
    assert_serves(&host);
}
