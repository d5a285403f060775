//! Opens an address in the user's browser.

use std::env;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::system;

/// Whether there is a browser to start. Over ssh or in a container there is usually none.
pub fn is_available() -> bool {
    command().is_some()
}

/// Starts the first browser in `BROWSER` that exists, or the desktop's own if that is not set.
///
/// `url` must be an http or https address, since a desktop's opener would as readily run a file.
pub fn open(url: &str) -> Option<Child> {
    let (program, args) = command()?;
    #[cfg(windows)]
    crate::win32::withhold_streams();
    // By convention the address replaces `%s`, or else comes last.
    let has_place = args.iter().any(|arg| arg.contains("%s"));
    Command::new(program)
        .args(args.iter().map(|arg| arg.replace("%s", url)))
        .args((!has_place).then_some(url))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .ok()
}

fn command() -> Option<(PathBuf, Vec<String>)> {
    let path = env::var_os("PATH").unwrap_or_default();
    let list = env::var_os("BROWSER").filter(|list| !list.is_empty());
    let list = list.unwrap_or_else(|| desktop_opener().into());
    env::split_paths(&list).find_map(|entry| {
        let line = entry.to_str()?;
        // A path with spaces in it is one word.
        if let Some(program) = system::find_program(line, &path) {
            return Some((program, Vec::new()));
        }
        let mut words = line.split_whitespace();
        let program = system::find_program(words.next()?, &path)?;
        Some((program, words.map(str::to_owned).collect()))
    })
}

fn desktop_opener() -> &'static str {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(target_os = "linux") {
        if is_set("WSL_DISTRO_NAME") {
            "wslview:xdg-open"
        } else if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") {
            "xdg-open"
        } else {
            ""
        }
    } else if is_set("SSH_CONNECTION") {
        ""
    } else if cfg!(windows) {
        // `start` would hand the address to a shell, which splits it at each `&`.
        "rundll32 url.dll,FileProtocolHandler"
    } else {
        "/usr/bin/open"
    }
}
