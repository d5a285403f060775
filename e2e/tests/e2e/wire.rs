//! What crosses the shim's real pipes: every revision, awkward bytes and large messages.

use mcp_roster_e2e::{Org, REVISIONS, STATELESS, assert_contains, stub};
use mcp_roster_policy::limits;
use serde_json::json;

#[test]
fn host_of_any_revision_is_governed_on_a_server_of_either_era() {
    let org = Org::allowing("handshake", stub::entry(&[]));
    org.admin.allow("stateless", stub::entry(&["--stateless"]));
    let laptop = org.laptop();
    for name in ["handshake", "stateless"] {
        for revision in REVISIONS {
            let host = laptop.launch(name, revision).greeted();
            if revision != STATELESS {
                assert_eq!(host.greeting["protocolVersion"], revision);
            }
            assert_eq!(host.tools(), stub::TOOLS);
            stub::assert_serves(&host);
            assert_eq!(host.call("forbidden", json!({})).unwrap_err().code, -32602);
            host.leave().exits(0);
        }
    }
    assert_eq!(stub::calls(&laptop), ["echo"; 10]);
}

#[test]
fn host_that_skips_the_handshake_is_governed_too() {
    let org = Org::allowing("files", stub::entry(&[]));
    let laptop = org.laptop();
    for revision in REVISIONS {
        let host = laptop.launch("files", revision);
        assert_eq!(host.tools(), stub::TOOLS);
        host.call("forbidden", json!({})).unwrap_err();
    }
    assert!(stub::calls(&laptop).is_empty());
}

#[test]
fn banner_on_stdout_goes_to_the_log_and_not_to_the_host() {
    let org = Org::allowing("files", stub::entry(&["--banner"]));
    let host = org.laptop().connect("files");
    stub::assert_serves(&host);
    assert_contains!(
        host.leave().exits(0).stderr,
        "Stub server listening on stdio"
    );
}

#[test]
fn characters_split_across_reads_arrive_whole() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let text = "naïve 日本語 🦀 \u{2028}";
    let params = json!({"name": "misbehave", "arguments": {"how": "split", "text": text}});
    let call = json!({"jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": params});
    for byte in format!("{call}\n").bytes() {
        host.write_bytes(&[byte]);
    }
    assert_eq!(host.answer(99).unwrap()["content"][0]["text"], text);
}

#[test]
fn ten_mebibytes_pass_in_each_direction() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let text = "0123456789é\n".repeat((10 << 20) / 13);
    assert!(host.call("echo", json!({"text": text})).unwrap() == text);
}

#[test]
fn result_over_the_limit_fails_its_call_and_no_other() {
    let org = Org::allowing("files", stub::entry(&[]));
    let host = org.laptop().connect("files");
    let large = json!({"how": "large", "bytes": limits::MESSAGE_BYTES});
    let outcome = host.call("misbehave", large).map(|text| text.len());
    assert_contains!(outcome.unwrap_err().message, "64 MiB");
    assert_eq!(stub::describe(&host)["pid"], host.next_server().pid);
}
