use crate::{FILES, yaml};

#[test]
fn changes_are_told_in_words() {
    let old = yaml(&format!(
        "{FILES}  gone: {{pypi: gone, version: 1, tools: {{t: read}}}}\n"
    ));
    let new = yaml(&format!(
        "settings: {{push: false}}\n{}      write_file: write\n  new: {{command: /new, version: 2, tools: {{t: read}}}}\n",
        FILES.replace("2026.8.31", "2.3.0")
    ));
    let words: Vec<String> = old
        .changes_to(&new)
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        words,
        [
            "change the settings: push true -> false",
            "change files: version 2026.8.31 -> 2.3.0; tool write_file unlisted -> write",
            "remove gone: pypi gone 1",
            "add new: command /new 2",
        ]
    );
    assert_eq!(new.changes_to(&new), []);
}

#[test]
fn the_first_profiles_name_the_servers_that_everyone_would_lose() {
    let servers = format!("{FILES}  time: {{pypi: time, version: 1, tools: {{t: read}}}}\n");
    let words = |grants: &str| {
        let new = format!("{servers}profiles: {{all: {{mode: audit, servers: {{{grants}}}}}}}");
        let changes = yaml(&servers).changes_to(&yaml(&new));
        Vec::from_iter(changes.iter().map(ToString::to_string))
    };
    assert_eq!(
        words("files: all"),
        [
            "add `profiles`: people get only what profiles grant, and none grants time",
            "add profile all: for everyone; mode audit; grants files: all",
        ]
    );
    assert_eq!(
        words("files: all, time: read")[0],
        "add `profiles`: people get only what profiles grant"
    );
}
