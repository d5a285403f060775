//! The agent's fuzz targets. Each takes any bytes, and panics if a parser does or if a promise is broken.

use std::{fs, path::Path};

use mcp_roster_policy::{Draft, Syntax};

pub use crate::{
    adopt::fuzzing::host_edit,
    hook::fuzzing::hook_payload,
    lock::installer_output,
    remote::fuzzing::{event_stream, remote_headers},
    shim::simulation::oracle::message_path,
};
use crate::{
    hosts::{ConfigFile, HOSTS, Identity, Scope, secrets, variables},
    import,
    managed::Binding,
    mcp::{Frame, Frames},
};

/// The first byte picks the host and the format. What is found can be imported as a valid draft.
pub fn host_config(input: &[u8]) {
    let Some((&choice, content)) = input.split_first() else {
        return;
    };
    let (choice, folder) = (usize::from(choice), tempfile::tempdir().unwrap());
    let file = ConfigFile {
        host: HOSTS[choice / 3 % HOSTS.len()],
        scope: Scope::User,
        path: folder
            .path()
            .join(["a.json", "a.toml", "a.yaml"][choice % 3]),
        project: None,
    };
    for entry in file.parse(content).entries {
        entry.identity().to_string();
        entry.secrets();
    }
    fs::write(&file.path, content).unwrap();
    if let Ok(reading) = import::host::read(&[file]) {
        let import = import::draft(reading.offers);
        let draft = Draft::read(import.draft.as_bytes(), Syntax::Yaml);
        assert!(draft.is_ok() || import.servers.is_empty(), "{draft:?}");
    }
}

/// A line is a word.
pub fn command_line(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let words = Vec::from_iter(text.split('\n').map(str::to_owned));
    let identity = Identity::of_argv(&words);
    assert!(identity.to_string().starts_with(identity.kind.as_str()));
    identity.canonical();
    for (label, word) in secrets::labelled(&words) {
        secrets::mask_for(label, word);
        variables::find(word);
        Identity::of_url(word).canonical();
    }
}

/// A line within the limit passes whole, whatever comes before it.
pub fn framing(input: &[u8]) {
    const LIMIT: usize = 48;
    let mut frames = Frames::new(input, LIMIT);
    for line in input.split(|&byte| byte == b'\n') {
        let content = line.trim_ascii_end();
        if content.is_empty() && line.len() <= LIMIT + 1 {
            continue;
        }
        match frames.next().unwrap().unwrap() {
            Frame::Line(passed) => assert!(passed == content && passed.len() <= LIMIT),
            Frame::TooLong(_) => assert!(line.len() > LIMIT),
        }
    }
    assert!(frames.next().unwrap().is_none());
}

/// It takes the keys of `network.toml` too.
pub fn machine_file(input: &[u8]) {
    let _ = Binding::parse(input, Path::new("machine.toml"));
}
