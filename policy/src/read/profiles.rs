//! A document's `profiles`.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    MOST_PROBLEMS, arguments,
    cursor::{Cursor, Fields},
    server::prose,
};
use crate::{
    Denied, Develop, Mode, Profile, ProfileName, Server, ServerGrant, ServerName, Tools, grants,
    limits,
};

const KEYS: &[&str] = &[
    "description",
    "groups",
    "users",
    "priority",
    "servers",
    "deny",
    "mode",
    "develop",
];
const TOOLS: &str = "write `read`, `all`, or a list of tools such as `[search]`";

/// The profiles that can be read; the others have recorded their faults.
pub fn profiles(cursor: &Cursor<'_>) -> Option<BTreeMap<ProfileName, Profile>> {
    if cursor.is_null() {
        return cursor.refuse(
            "nothing follows `profiles`; remove the key to give everyone every server, \
             or write `profiles: {}` to give nobody any",
        );
    }
    let entries = cursor.entries("a map from each profile's name to its entry")?;
    if entries.len() > limits::PROFILES {
        return cursor.refuse(format_args!(
            "{} profiles are more than the limit of {}",
            entries.len(),
            limits::PROFILES
        ));
    }
    let read = entries.iter().filter_map(|(name, entry)| {
        let name = name.parse().map_or_else(|error| entry.refuse(error), Some);
        name.zip(profile(entry))
    });
    Some(read.collect())
}

/// Checks `profiles` against `servers`, of which those in `unfilled` have no tool list yet.
pub fn check(
    cursor: &Cursor<'_>,
    profiles: &BTreeMap<ProfileName, Profile>,
    servers: &BTreeMap<ServerName, Server>,
    unfilled: &BTreeSet<String>,
) {
    let is_gap = |name: &ServerName| unfilled.contains(name.as_str());
    let faults = grants::faults(profiles, servers).filter(|f| !f.tools_of.is_some_and(is_gap));
    for grants::Fault { keys, message, .. } in faults.take(MOST_PROBLEMS + 1) {
        cursor.descend(&keys).report(message);
    }
}

pub fn profile(cursor: &Cursor<'_>) -> Option<Profile> {
    let fields = cursor.fields(KEYS)?;
    refuse_emptied_members(&fields);
    let members = |key| {
        let names = fields.optional(key, |list| list.list(|item| member(&item)));
        names.unwrap_or_default()
    };
    let priority = |number: &Cursor<'_>| {
        let whole = |text: &str| text.parse::<i32>().is_ok();
        number.checked(whole, "a whole number")?.parse().ok()
    };
    Some(Profile {
        description: fields.optional("description", prose),
        groups: members("groups"),
        users: members("users"),
        priority: fields.optional("priority", priority).unwrap_or_default(),
        servers: fields.optional("servers", grants).unwrap_or_default(),
        deny: fields
            .optional("deny", |list| list.list(|item| denied(&item)))
            .unwrap_or_default(),
        mode: fields.optional("mode", |mode| mode.choice(Mode::WORDS)),
        develop: fields.optional("develop", develop).unwrap_or_default(),
    })
}

/// Taking the last name out of a list must not hand the profile to everyone.
fn refuse_emptied_members(fields: &Fields<'_>) {
    let lists = ["groups", "users"].map(|key| fields.written(key));
    let mut lists = lists.iter().flatten();
    if lists.clone().all(|list| list.is_empty())
        && let Some(list) = lists.next()
    {
        list.report(
            "the list is empty, so the profile would apply to everyone; \
             fill it in, or remove the key if that is meant",
        );
    }
}

fn member(cursor: &Cursor<'_>) -> Option<String> {
    cursor.checked(
        |name| !name.contains('*'),
        "one name, and there are no wildcards; a profile with no `groups` and no `users` applies to everyone",
    )
}

fn grants(cursor: &Cursor<'_>) -> Option<BTreeMap<ServerName, ServerGrant>> {
    let entries = cursor.entries("a map such as `{ files: read, tracker: all }`")?;
    let read = entries.iter().filter_map(|(name, entry)| {
        let name = name.parse().map_or_else(|error| entry.refuse(error), Some);
        name.zip(grant(entry))
    });
    Some(read.collect())
}

fn grant(cursor: &Cursor<'_>) -> Option<ServerGrant> {
    let (tools, version) = if cursor.is_map() {
        let fields = cursor.fields(&["tools", "version"])?;
        let version = fields.written("version").and_then(version);
        (tools(fields.require("tools", TOOLS)?)?, version)
    } else {
        (tools(cursor)?, None)
    };
    Some(ServerGrant {
        tools,
        version,
        lock: None,
    })
}

fn version(cursor: &Cursor<'_>) -> Option<String> {
    let (text, lower) = cursor.word().map(|text| (text, text.to_lowercase()))?;
    let is_commit = text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_hash = is_commit || lower.starts_with("sha256:");
    Some(if is_hash { lower } else { text.to_owned() })
}

fn tools(cursor: &Cursor<'_>) -> Option<Tools> {
    if cursor.is("read") {
        Some(Tools::Read)
    } else if cursor.is("all") {
        Some(Tools::All)
    } else if cursor.is_list() && !cursor.is_empty() {
        let names = cursor.list(|item| item.word().map(str::to_owned));
        names.map(Tools::Listed)
    } else {
        cursor.refuse(format_args!("say which tools are granted; {TOOLS}"))
    }
}

fn denied(cursor: &Cursor<'_>) -> Option<Denied> {
    let text = cursor.word()?;
    if text.contains('*') {
        return cursor
            .refuse("there are no wildcards; write `SERVER` to deny all of one, or `SERVER/TOOL`");
    }
    Denied::try_from(text.to_owned()).map_or_else(|error| cursor.refuse(error), Some)
}

fn develop(cursor: &Cursor<'_>) -> Option<Develop> {
    let fields = cursor.fields(&["paths", "loopback"])?;
    let path = |item: Cursor<'_>| {
        match arguments::glob(&item)?.to_string() {
        glob if glob.contains("${") => item.refuse(
            "variables are not expanded here, since they would let a machine choose what may run; `~/` is the home folder",
        ),
        glob => Some(glob),
    }
    };
    Some(Develop {
        paths: fields
            .optional("paths", |list| list.list(path))
            .unwrap_or_default(),
        loopback: fields
            .optional("loopback", Cursor::flag)
            .unwrap_or_default(),
    })
}
