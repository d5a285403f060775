//! Whatever host and server send, no denied tool is called or listed.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mcp_roster::message_path(input));
