//! The tables in `docs/hosts.md`, which are made from the adapters.

use std::{env, fmt::Write, fs, path::Path};

use crate::hosts::{HOSTS, Host, Inherits, Place, Support};

const START: &str = "<!-- Generated from the adapters -->\n";
const END: &str = "<!-- End of what is generated -->\n";

#[test]
fn docs_have_the_hosts_as_the_adapters_do() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/hosts.md");
    let page = fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once(START).unwrap();
    let (_, after) = rest.split_once(END).unwrap();
    let current = format!(
        "{before}{START}\n{}\n{}\n{END}{after}",
        capabilities(),
        files()
    );
    if env::var_os("ROSTER_UPDATE_DOCS").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(
        page == current,
        "docs/hosts.md is stale; run this test with ROSTER_UPDATE_DOCS=1"
    );
}

fn capabilities() -> String {
    let mut table = "| Host | `HOST` | Tested | Adopted | Allow-list | Relists | Elicits | Restarts | Variables | A server gets |\n".to_owned();
    table += &("|---".repeat(10) + "|\n");
    let flag = |holds| if holds { "yes" } else { "no" };
    for host in HOSTS {
        let known = host.capabilities;
        let supports = [
            known.allow_list,
            known.list_changed,
            known.elicitation,
            known.restarts,
        ];
        let supports = supports.map(|support| match support {
            Support::Unknown => "?",
            known => flag(known == Support::Yes),
        });
        let reference = host
            .reference("NAME")
            .map_or("none".to_owned(), |it| format!("`{it}`"));
        let inherits = match host.inherits {
            Inherits::All => "all".to_owned(),
            Inherits::Named => "those in `env`".to_owned(),
            Inherits::Listed(key) => format!("those in `{key}`"),
        };
        let Host { name, id, .. } = host;
        let (tested, adopted, supports) = (
            flag(host.tested),
            flag(!host.read_only),
            supports.join(" | "),
        );
        writeln!(
            table,
            "| {name} | `{id}` | {tested} | {adopted} | {supports} | {reference} | {inherits} |"
        )
        .unwrap();
    }
    table
}

/// A row for each folder.
fn files() -> String {
    let mut table = "| Host | Scope | Folder | Files |\n|---|---|---|---|\n".to_owned();
    for host in HOSTS {
        let key = |place: &Place| (place.scope, folder(place));
        for places in host.places.chunk_by(|one, other| key(one) == key(other)) {
            let files = places.iter().map(|place| match place.named_by {
                Some(variable) => format!("`{}`, `${variable}`", place.file),
                None => format!("`{}`", place.file),
            });
            let ((scope, folder), files) = (key(&places[0]), Vec::from_iter(files).join(", "));
            writeln!(
                table,
                "| {} | {} | {folder} | {files} |",
                host.name,
                scope.as_str()
            )
            .unwrap();
        }
    }
    table
}

fn folder(Place { folder, .. }: &Place) -> String {
    let systems = [
        ("Linux", folder.linux),
        ("macOS", folder.macos),
        ("Windows", folder.windows),
    ];
    let mut lines = match systems.iter().all(|(_, path)| *path == folder.linux) {
        true => vec![format!("`{}`", folder.linux)],
        false => (systems.iter().filter(|(_, path)| !path.is_empty()))
            .map(|(system, path)| format!("{system}: `{path}`"))
            .collect(),
    };
    let moved = folder
        .moved_by
        .iter()
        .map(|(variable, below)| format!("${variable}/{below}"));
    lines.extend(moved.map(|path| format!("`{}`", path.trim_end_matches('/'))));
    lines.join("<br>")
}
