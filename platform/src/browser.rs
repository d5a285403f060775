//! Opens an address in the user's browser.

use std::env;
use std::process::{Child, Command, Stdio};

/// Starts the first browser that will start: those in `BROWSER` if it is set, else the desktop's own.
///
/// Answers `None` where there is none, as over ssh. `url` must be an http or https address, since a desktop's opener
/// would as readily run a file.
pub fn open(url: &str) -> Option<Child> {
    let commands = match env::var_os("BROWSER").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list)
            .map(|entry| match entry.to_str() {
                Some(line) if !entry.is_file() => line.split_whitespace().map(str::to_owned).collect(),
                _ => vec![entry.to_string_lossy().into_owned()],
            })
            .collect(),
        None => desktop_openers(),
    };
    commands.iter().find_map(|words| start(words, url))
}

fn desktop_openers() -> Vec<Vec<String>> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let words: &[&str] = if cfg!(target_os = "linux") {
        if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") {
            &["xdg-open"]
        } else if is_set("WSL_DISTRO_NAME") {
            &["wslview"]
        } else {
            &[]
        }
    } else if is_set("SSH_CONNECTION") {
        &[]
    } else if cfg!(windows) {
        // `start` would hand the address to a shell, which splits it at each `&`.
        &["rundll32", "url.dll,FileProtocolHandler"]
    } else {
        &["/usr/bin/open"]
    };
    vec![words.iter().map(|word| (*word).to_owned()).collect()]
}

/// By convention the address replaces `%s`, or else comes last.
fn start(words: &[String], url: &str) -> Option<Child> {
    let (program, args) = words.split_first()?;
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
