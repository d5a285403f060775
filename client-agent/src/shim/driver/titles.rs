//! What each server last called itself. VS Code names tools after that, so a hook must know it.

use mcp_roster_policy::ServerName;

use crate::{
    home::{self, Home},
    mcp::Object,
    shim::request::OWN_INFO,
};

/// Those that a shim for `name` may have given its host: the server's, or its own while it had none.
pub fn titles(home: &Home, name: Option<&ServerName>) -> Vec<String> {
    let saved = name.and_then(|name| home::read(&home.titles().join(name.as_str())).ok()?);
    let saved = saved.and_then(|bytes| String::from_utf8(bytes).ok());
    let infos = saved.as_deref().into_iter().chain([OWN_INFO]);
    let titles = infos
        .filter_map(Object::parse)
        .flat_map(|info| ["title", "name"].map(|key| info.text(key).map(|text| text.into_owned())));
    titles.flatten().collect()
}

/// `info` is the server's `serverInfo`. Without the file only hooks in VS Code refuse, and say so.
pub fn save(home: &Home, name: &ServerName, info: &str) {
    let file = home.titles().join(name.as_str());
    let is_saved = home::read(&file).is_ok_and(|saved| saved.as_deref() == Some(info.as_bytes()));
    if !is_saved && home::create_dir(&home.titles()).is_ok() {
        let _ = home::write(&file, info.as_bytes());
    }
}
