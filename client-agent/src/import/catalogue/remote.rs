//! One item of `remotes` as a server of a policy.

use mcp_roster_policy::export::catalogue::NO_VERSION;
use serde_json::Map;

use super::{
    fields::Fields,
    inputs::{Inputs, PLACEHOLDER},
};
use crate::import::{Candidate, USUAL_HEADERS, shown};

/// `version` is the server's, which for a remote one is only a label.
pub fn candidate(
    remote: Fields<'_>,
    version: Option<&str>,
    mut inputs: Inputs,
) -> Result<Candidate, String> {
    let url = address(remote, &mut inputs)?;
    inputs.candidate.set("url", url);
    let transport = remote.word("type")?.or(remote.word("transportType")?);
    match transport.map(str::to_lowercase).as_deref() {
        Some("sse") => inputs.candidate.set("transport", "sse"),
        Some("streamable-http" | "streamable" | "http") | None => {}
        Some(other) => {
            return Err(format!(
                "its transport `{}` is neither `streamable-http` nor `sse`",
                shown(other)
            ));
        }
    }
    let mut headers = Map::new();
    for header in remote.list("headers")? {
        let name = header.word("name")?.ok_or("a header has no `name`")?;
        if !USUAL_HEADERS.contains(&name.to_lowercase().as_str()) {
            headers.insert(name.to_owned(), inputs.header(name, header)?.into());
        }
    }
    inputs.candidate.set("headers", headers);
    let is_label = |text: &&str| inputs.dialect.is_own || semver::Version::parse(text).is_ok();
    let version = version.filter(|text| *text != NO_VERSION).filter(is_label);
    inputs.candidate.version = version.map(str::to_owned);
    Ok(inputs.finish())
}

fn address(remote: Fields<'_>, inputs: &mut Inputs) -> Result<String, String> {
    let url = remote.word("url")?.ok_or("it has no `url`")?;
    let host = url.find("://").map_or(0, |at| at + 3);
    let (origin, path) = url.split_at(
        url[host..]
            .find(['/', '?', '#'])
            .map_or(url.len(), |at| host + at),
    );
    // No machine may choose where it connects.
    let mut fixed = origin.to_owned();
    for found in PLACEHOLDER.captures_iter(origin) {
        let (input, name) = (
            Fields(&remote.get("variables")[&found[1]]),
            shown(&found[0]),
        );
        let value = input.text("value")?.or(input.text("default")?).ok_or(format!(
            "its host has the variable `{name}`, and a policy fixes the host; write yours into the file"
        ))?;
        fixed = fixed.replace(&found[0], &value);
        (inputs.candidate).note(format!("its host has the default for `{name}`"));
    }
    let path = inputs.expanded(path, remote)?;
    let mut left = PLACEHOLDER.find_iter(&path).map(|found| found.as_str());
    if let Some(name) = left.find(|name| !name.starts_with('$')) {
        return Err(format!(
            "its `url` has `{}`, which `variables` does not declare",
            shown(name)
        ));
    }
    Ok(inputs.screened("", fixed + &path))
}
