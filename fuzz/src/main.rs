//! Every fuzz target, in one program so that it is linked once. `ROSTER_FUZZ_TARGET` names a folder in `seeds`.
#![no_main]

// The registry is no library.
#[allow(dead_code, reason = "only its parser is fuzzed")]
#[path = "../../server/src/review/moment.rs"]
mod moment;
mod policy;

use std::{env, sync::LazyLock};

use mcp_roster::fuzzing as agent;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(
        || match env::var("ROSTER_FUZZ_TARGET").unwrap_or_default().as_str() {
            "command_line" => agent::command_line,
            "event_stream" => agent::event_stream,
            "framing" => agent::framing,
            "hook_payload" => agent::hook_payload,
            "host_config" => agent::host_config,
            "host_edit" => agent::host_edit,
            "installer_output" => agent::installer_output,
            "lock_file" => policy::lock_file,
            "machine_file" => agent::machine_file,
            "message_path" => agent::message_path,
            "policy" => policy::document,
            "policy_edit" => policy::edit,
            "remote_headers" => agent::remote_headers,
            "signed_policy" => policy::signed,
            "times" => times,
            "words" => policy::words,
            other => panic!("there is no target `{other}`; use scripts/fuzz"),
        },
    );

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

fn times(input: &[u8]) {
    let window = moment::Window::named(&String::from_utf8_lossy(input), 1_800_000_000);
    assert!(window.is_none_or(|window| window.since <= window.at));
}
