//! Reads and writes `network.toml`, whose keys `machine.toml` has too.

use std::path::{Path, PathBuf};

use mcp_roster_platform::system;
use toml_edit::{Array, Document, DocumentMut, Item, value};

use super::settings::{ProxyAddress, Settings, hosts};
use crate::{
    error::{Error, Result},
    home,
    text::excerpt,
};

const KEYS: [&str; 5] = ["proxy", "https_proxy", "http_proxy", "no_proxy", "ca"];

/// A missing file has no settings.
pub fn read(path: &Path) -> Result<Settings> {
    let bytes = home::read(path)?.unwrap_or_default();
    parse(&encoding_rs::UTF_8.decode(&bytes).0, path, &[], |_, _| {
        Ok(())
    })
}

pub fn render(settings: &Settings) -> String {
    let mut document = DocumentMut::new();
    for (key, proxy) in [
        ("https_proxy", &settings.https_proxy),
        ("http_proxy", &settings.http_proxy),
    ] {
        if let Some(proxy) = proxy {
            document[key] = value(proxy.with_password());
        }
    }
    let paths = settings.ca.iter().filter_map(|path| path.to_str());
    for (key, list) in [
        ("no_proxy", Array::from_iter(&settings.no_proxy)),
        ("ca", Array::from_iter(paths)),
    ] {
        if !list.is_empty() {
            document[key] = value(list);
        }
    }
    format!(
        "# Saved by `roster enroll`, since AI tools pass few variables on to Roster. You may edit it.\n{document}"
    )
}

/// The keys in `others` go to `take`, which may say what is wrong with one.
///
/// Errors give a line's number and never its text, which may hold a password.
pub fn parse(
    text: &str,
    path: &Path,
    others: &[&str],
    mut take: impl FnMut(&str, &Item) -> Result<(), String>,
) -> Result<Settings> {
    let refuse = |span: Option<std::ops::Range<usize>>, why: &str| {
        let before = text.bytes().take(span.map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        Error::bad_input(format_args!("{}, line {line}: {why}", path.display()))
    };
    let document = Document::parse(text).map_err(|error| {
        // What web pages and word processors put in is hard to see.
        let hint = if text.contains(['\u{a0}', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
            "the file has no-break spaces or curly quotes; type plain ones"
        } else {
            "write each setting as key = \"value\", and a Windows path in 'single quotes'"
        };
        refuse(error.span(), &format!("not TOML: {}", error.message())).hint(hint)
    })?;
    let (mut settings, mut for_both) = (Settings::default(), Settings::default());
    for (key, item) in document.iter() {
        let place = document.key(key).and_then(|key| key.span());
        let wrong = |why: &str| refuse(place.clone(), &format!("`{key}` {why}"));
        let proxy = || match item.as_str().map(str::trim) {
            Some("") => Ok(None),
            text => ProxyAddress::parse(text.unwrap_or_default())
                .map(Some)
                .map_err(|why| wrong(why).hint(ProxyAddress::HINT)),
        };
        let list = || {
            strings(item).ok_or_else(|| {
                wrong("must be text or a list of texts")
                    .hint(format_args!("write {key} = [\"one\", \"another\"]"))
            })
        };
        match key {
            "proxy" => (for_both.https_proxy, for_both.http_proxy) = (proxy()?, proxy()?),
            "https_proxy" => settings.https_proxy = proxy()?,
            "http_proxy" => settings.http_proxy = proxy()?,
            "no_proxy" => settings.no_proxy = hosts(&list()?.join(",")),
            "ca" => settings.ca = list()?.iter().map(|name| locate(name, path)).collect(),
            _ if others.contains(&key) => take(key, item).map_err(|why| wrong(&why))?,
            _ => {
                let why = format!("unknown key `{}`", excerpt(key));
                return Err(refuse(place, &why).hint(suggestion(key, &[others, &KEYS].concat())));
            }
        }
    }
    Ok(settings.over(for_both))
}

fn strings(item: &Item) -> Option<Vec<&str>> {
    let mut all = match item.as_array() {
        Some(list) => list.iter().map(|v| v.as_str()).collect::<Option<_>>()?,
        None => vec![item.as_str()?],
    };
    all.retain(|text| !text.trim().is_empty());
    Some(all)
}

/// A relative path starts beside the file, never in whichever project the host has open.
fn locate(name: &str, file: &Path) -> PathBuf {
    let name = Path::new(name.trim());
    match (name.strip_prefix("~"), system::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => file.parent().unwrap_or(file).join(name),
    }
}

fn suggestion(key: &str, keys: &[&str]) -> String {
    let likeness = |known: &str| strsim::jaro_winkler(known, &key.to_lowercase());
    let nearest = keys
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|known| likeness(known) > 0.75) {
        Some(known) => format!("did you mean `{known}`?"),
        None => format!("the keys are {}, under no [heading]", keys.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Settings> {
        parse(text, Path::new("/home/network.toml"), &[], |_, _| Ok(()))
    }

    #[test]
    fn what_is_saved_reads_back_the_same() {
        let settings = parsed(
            "proxy = 'me:p\"w@all:1'\r\nhttps_proxy = 'secure:2'\r\nno_proxy = 'a; b'\r\nca = 'corp.pem'",
        )
        .unwrap();
        assert_eq!(
            format!("{settings:?}"),
            r#"Settings { https_proxy: Some(secure:2), http_proxy: Some(all:1), no_proxy: ["a", "b"], ca: ["/home/corp.pem"] }"#
        );
        assert_eq!(parsed(&render(&settings)).unwrap(), settings);
    }

    #[test]
    fn a_refusal_gives_the_line_and_the_cause_but_no_password() {
        for (line, cause) in [
            ("HTTPS-PROXY = 'me:hunter2@a:1'", "mean `https_proxy`?"),
            ("[network]\nproxy = 'me:hunter2@a:1'", "under no [heading]"),
            ("proxy = http://me:hunter2@a:1", "not TOML"),
            ("proxy = ['me:hunter2@a:1']", "is not a proxy's address"),
            ("ca\u{a0}= 'a'", "no-break spaces"),
            ("ca = [1]", "must be text or a list"),
        ] {
            let error = parsed(&format!("# note\n{line}")).unwrap_err().to_string();
            assert!(error.contains("network.toml, line 2: "), "{error}");
            assert!(error.contains(cause), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
