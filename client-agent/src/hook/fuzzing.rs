//! The fuzz target for what hosts send to a hook.

use std::path::Path;

use super::{deed, dialect::Dialect, names, payload};

/// Reads one payload as from each host.
pub fn hook_payload(input: &[u8]) {
    let Some(payload) = str::from_utf8(input).ok().and_then(payload::parse) else {
        return;
    };
    let place = payload::place(&payload, Path::new("/project"));
    for installed_for in Dialect::ALL {
        let dialect = installed_for.sender(&payload, |_| false);
        let Ok(call) = payload::call(dialect, &payload) else {
            continue;
        };
        let key = place.session.as_deref().unwrap_or("files");
        names::could_be_of(dialect, key, &call.tool);
        names::is(dialect, key, &call.tool, &call.tool);
        let is_mcp = names::is_of_a_server(dialect, &call.tool);
        let deeds = deed::deeds(&call, is_mcp, &place.folder);
        assert!(!deeds.is_empty(), "no guard would see this call");
        for deed in deeds {
            deed.paths();
        }
    }
}
