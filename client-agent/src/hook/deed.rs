//! What a call does, in the terms that guards use: an action, its texts and its paths.
//!
//! One vocabulary serves all hosts. They borrow one another's names, and rename tools and arguments
//! between releases, so a word that one has never sent costs nothing and may one day be needed.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use mcp_roster_policy::GuardAction::{self, Fetch, Mcp, Read, Shell, Write};
use serde_json::Value;

use super::payload::Call;

/// Tools, in lower case and without `_`.
const TOOLS: &[(GuardAction, &str)] = &[
    (
        Shell,
        "bash powershell shell monitor exec execcommand writestdin localshell shellcommand \
         runshellcommand runinterminal sendtoterminal createandruntask runcommand runcommands \
         executecommand executebash executepwsh executecmd controlbashprocess writebash \
         writepowershell writetoprocess",
    ),
    (
        Write,
        "write edit multiedit notebookedit editnotebook editnotebookfile applypatch patch delete \
         deletefile strreplace strreplaceeditor strreplacebasededittool create createfile \
         createdirectory editfile editfiles editor inserteditintofile replacestringinfile \
         multireplacestringinfile writefile replace writecode writetofile replaceinfile fswrite \
         fsappend smartrelocate",
    ),
    (
        Read,
        "read view viewimage notebookread grep rg glob ls list lsp readfile readfiles readmanyfiles \
         readmultiplefiles readcode fsread listdir listdirectory listfiles grepsearch filesearch \
         searchfiles searchfilecontent searchcodebase semanticsearch findfilebyname",
    ),
    (
        Fetch,
        "webfetch websearch googlewebsearch fetch fetchwebpage fetchwebcontent opensimplebrowser",
    ),
];

/// Editors that also read. Any other tool would ignore a `command`, and write.
const VIEWERS: &str = "strreplaceeditor strreplacebasededittool";
/// Arguments, written likewise.
const PATHS: &str = "path paths file files filepath filepaths absolutepath notebookpath dirpath \
    directory targetfile targetnotebook targetdirectory imagepaths sourcepath destinationpath uri \
    fspath glob include includepattern";
const COMMANDS: &str = "command commands commandline cmd chars input textinput";
const FOLDERS: &str = "cwd workdir dirpath directory workingdir workingdirectory";
/// Text that is not written, so that taking a forbidden line out of a file is allowed.
const ASIDES: &str = "oldstring oldstr oldtext explanation instruction description";

const PATCH_HEADERS: [&str; 4] = [
    "*** Add File:",
    "*** Update File:",
    "*** Delete File:",
    "*** Move to:",
];

#[derive(Debug)]
pub struct Deed<'a> {
    /// None for a tool of the host's that is of no known kind.
    pub action: Option<GuardAction>,
    pub texts: Vec<Cow<'a, str>>,
    /// Where its relative paths start.
    pub folder: PathBuf,
    named: Vec<&'a str>,
}

pub fn action_of(tool: &str) -> Option<GuardAction> {
    let kind = TOOLS.iter().find(|(_, tools)| is_among(tool, tools));
    kind.map(|(action, _)| *action)
}

/// Mostly one, but a command can carry a patch.
pub fn deeds<'a>(call: &'a Call, is_mcp: bool, folder: &Path) -> Vec<Deed<'a>> {
    let mut strings = Vec::new();
    collect(&call.input, "", &mut strings);
    let under = |keys: &'static str| {
        let chosen = strings.iter().filter(move |(key, _)| is_among(key, keys));
        chosen.map(|(_, text)| *text)
    };
    let action = match action_of(&call.tool) {
        _ if is_mcp => Some(Mcp),
        Some(Write) if is_among(&call.tool, VIEWERS) && call.input["command"] == "view" => {
            Some(Read)
        }
        action => action,
    };
    let patches = strings.iter().map(|(_, text)| *text);
    let patched: Vec<&str> = patches.flat_map(patched_files).collect();
    let texts = strings.iter();
    let texts = texts.filter(|(key, _)| is_mcp || !is_among(key, ASIDES));
    let mut deed = Deed {
        action,
        texts: texts.map(|(_, text)| Cow::from(*text)).collect(),
        folder: folder.to_owned(),
        named: under(PATHS).collect(),
    };
    match action {
        Some(Shell) => {
            deed.texts.clear();
            commands(&call.input, true, &mut deed.texts);
            // The shell joins continued lines, where `.` in an expression would stop.
            for text in deed.texts.iter_mut().filter(|text| text.contains('\n')) {
                *text = text.replace("\\\r\n", "").replace("\\\n", "").into();
            }
            deed.folder.extend(under(FOLDERS).next());
            if !patched.is_empty() {
                let patch = Deed {
                    action: Some(Write),
                    texts: deed.texts.clone(),
                    folder: deed.folder.clone(),
                    named: patched,
                };
                return vec![deed, patch];
            }
        }
        Some(Read) => {
            let bare = strings.iter().filter(|(key, _)| key.is_empty());
            deed.named.extend(bare.map(|(_, text)| *text));
            // A search with no path takes in the working folder.
            if deed.named.is_empty() {
                deed.named.push(".");
            }
        }
        // A file's content may be a patch, which is then not applied.
        Some(Write) if deed.named.is_empty() || call.tool.contains("atch") => {
            deed.named.extend(patched);
        }
        _ => {}
    }
    vec![deed]
}

impl Deed<'_> {
    /// As written. Of a command or an MCP call, that is whatever could be one.
    pub fn paths(&self) -> Vec<Cow<'_, str>> {
        let texts = self.texts.iter().map(AsRef::as_ref);
        let mut paths: Vec<Cow<'_, str>> = match self.action {
            Some(Shell) => texts.flat_map(words).collect(),
            Some(Mcp) => texts
                .filter(|text: &&str| !text.contains('\n'))
                .map(Cow::from)
                .collect(),
            _ => self.named.iter().copied().map(Cow::from).collect(),
        };
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// A command that may call an MCP tool, as such a call, with its words for texts.
    pub fn as_tool_call(&self) -> Option<Deed<'static>> {
        let commands = self.texts.iter().filter(|text| text.contains("tools"));
        let texts = commands
            .filter(|_| self.action == Some(Shell))
            .flat_map(|text| words(text));
        let texts = Vec::from_iter(texts.map(|word| Cow::from(word.into_owned())));
        (!texts.is_empty()).then(|| Deed {
            action: Some(Mcp),
            texts,
            folder: self.folder.clone(),
            named: Vec::new(),
        })
    }

    /// Whether the host's message lacks what every such call has, so that a guard cannot judge it.
    pub fn is_blank(&self) -> bool {
        match self.action {
            Some(Shell) => self.texts.is_empty(),
            Some(Write) => self.named.is_empty(),
            _ => false,
        }
    }
}

fn is_among(name: &str, list: &str) -> bool {
    let plain = name.trim().replace('_', "").to_ascii_lowercase();
    list.split(' ').any(|known| known == plain)
}

/// Every string, with the key that it is nearest below.
fn collect<'a>(value: &'a Value, key: &'a str, found: &mut Vec<(&'a str, &'a str)>) {
    match value {
        Value::String(text) => found.push((key, text)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, key, found)),
        Value::Object(members) => members
            .iter()
            .for_each(|(key, value)| collect(value, key, found)),
        _ => {}
    }
}

/// Each command as one line, though it may come as a program and its arguments.
fn commands<'a>(value: &'a Value, is_command: bool, found: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::String(text) if is_command => found.push(text.into()),
        Value::Array(items) => items
            .iter()
            .for_each(|item| commands(item, is_command, found)),
        Value::Object(members) if value["command"].is_array() || members.contains_key("args") => {
            let mut parts = Vec::new();
            collect(&value["command"], "", &mut parts);
            collect(&value["args"], "", &mut parts);
            let parts: Vec<&str> = parts.into_iter().map(|(_, part)| part).collect();
            found.push(parts.join(" ").into());
            // A host ignores an `args` that its tool does not have, and runs the command without it.
            let lines = members.iter().filter(|(key, _)| is_among(key, COMMANDS));
            found.extend(lines.filter_map(|(_, line)| line.as_str()).map(Cow::from));
        }
        Value::Object(members) => members
            .iter()
            .for_each(|(key, value)| commands(value, is_among(key, COMMANDS), found)),
        _ => {}
    }
}

fn patched_files(text: &str) -> impl Iterator<Item = &str> {
    let patch = text.find("*** Begin Patch").map_or("", |at| &text[at..]);
    patch.lines().filter_map(|line| {
        let mut headers = PATCH_HEADERS.iter();
        Some(headers.find_map(|it| line.trim().strip_prefix(it))?.trim())
    })
}

/// A command's words, read both with and without regard to its quotes, since a quoted text may be a
/// name with spaces or another command.
fn words(command: &str) -> Vec<Cow<'_, str>> {
    let is_break = |c: char| c.is_whitespace() || ";|&<>()`=,@".contains(c);
    let bare = command.split(|c| is_break(c) || "'\"".contains(c));
    let mut words: Vec<Cow<'_, str>> = bare.map(Cow::from).collect();
    let (mut word, mut quote, mut chars) = (String::new(), None, command.chars());
    while let Some(c) = chars.next() {
        match (c, quote) {
            (_, Some(open)) if c == open => quote = None,
            ('\'' | '"', None) => quote = Some(c),
            ('\\', None) => word.extend(chars.next()),
            (_, None) if is_break(c) => words.push(std::mem::take(&mut word).into()),
            _ => word.push(c),
        }
    }
    words.push(word.into());
    words.retain(|word| !word.is_empty());
    words
}
