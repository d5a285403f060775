//! Sees through launchers, shells and wrappers to the server that a command line starts.

mod bridge;
mod container;
mod flags;
mod git;
mod node;
mod python;
mod shell;
#[cfg(test)]
mod tests;
mod words;
mod wrapper;

use std::collections::BTreeMap;

use super::{Identity, Kind, variables};

/// More wrappers than this around one server are not looked into.
const MOST_LAYERS: usize = 16;

const ARCHIVE: &str = "an archive from a URL";
const SUBDIRECTORY: &str = "a subdirectory of the repository";
const OWN_LAUNCHER: &str = "a launcher in the project's folder";
/// The remarks in `Options::besides` that say that the code is not the named package's.
pub const OTHER_SOURCES: &[&str] = &[ARCHIVE, SUBDIRECTORY];

/// What one program does with its arguments.
enum Step {
    /// It starts this server.
    Server(Box<Identity>),
    /// It runs this other command line.
    Runs(Vec<String>),
}

/// What the layers around the server have done.
#[derive(Default)]
struct Around {
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    besides: Vec<String>,
}

pub fn identify(argv: &[String], env: BTreeMap<String, String>) -> Identity {
    let mut around = Around {
        env,
        ..Around::default()
    };
    let mut identity = peel(argv.to_vec(), &mut around);
    let named = match identity.kind {
        Kind::Npm => node::registries_in(&identity, &around.env),
        Kind::Pypi => python::indexes_in(&around.env),
        _ => Vec::new(),
    };
    let registries = &mut identity.options.registries;
    registries.extend(named);
    registries.retain(|address| !is_public_registry(address));

    let mut identity = bridge::see_through(identity);
    identity.env = around.env;
    identity.options.cwd = around.cwd;
    identity.options.besides.extend(around.besides);
    identity
}

/// The package that a launcher of `kind` would install for `spec`.
pub fn package(kind: Kind, spec: &str) -> Option<Identity> {
    match kind {
        Kind::Npm => node::spec(spec),
        Kind::Pypi => python::spec(spec),
        _ => None,
    }
}

/// The last part of a path of any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// A program's name without its folder, its Windows extension or its letter case.
pub fn program_name(path: &str) -> String {
    let name = file_name(path.trim().trim_matches('"')).to_lowercase();
    let endings = [".exe", ".cmd", ".bat", ".ps1"];
    endings
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(&name)
        .to_owned()
}

/// Whether it is the arguments, not the program, that say which code runs.
pub fn is_interpreter(program: &str) -> bool {
    const NAMES: &[&str] = &[
        "node",
        "bun",
        "deno",
        "npm",
        "npx",
        "pnpm",
        "yarn",
        "tsx",
        "uv",
        "uvx",
        "poetry",
        "java",
        "dotnet",
        "go",
        "cargo",
        "ruby",
        "php",
        "perl",
        "docker",
        "podman",
        "cmd",
        "powershell",
        "pwsh",
        "wsl",
        "ssh",
        "env",
    ];
    let name = program_name(program);
    NAMES.contains(&name.as_str())
        || python::is_python(&name)
        || shell::POSIX.contains(&name.as_str())
}

pub fn is_python(program: &str) -> bool {
    python::is_python(&program_name(program))
}

pub fn is_shell(program: &str) -> bool {
    let name = program_name(program);
    shell::POSIX.contains(&name.as_str()) || flags::among("cmd powershell pwsh", &name)
}

/// Whether it is a runtime or a project's tool, and not a way to another machine or a container.
pub fn runs_local_code(program: &str) -> bool {
    is_interpreter(program) && !flags::among("docker podman wsl ssh", &program_name(program))
}

/// Whether `program` is a file of whichever project is open, and so may be anything, whatever its name.
pub fn is_the_projects(program: &str) -> bool {
    let is_anchored = program.starts_with(['/', '\\', '~', '$', '%', '{']) || program.contains(':');
    (program.contains(['/', '\\']) && !is_anchored)
        || variables::find(program)
            .iter()
            .any(variables::Found::is_project)
}

/// Whether the package is installed only for another program to be run, as in `npx -p PACKAGE sh`.
pub fn runs_another_program(identity: &Identity) -> bool {
    let package = identity.identifier.as_deref().unwrap_or_default();
    let mut bin = identity.options.bin.iter();
    bin.any(|bin| {
        bin != package
            && bin != file_name(package)
            && (is_interpreter(bin) || file_name(bin) != bin)
    })
}

fn peel(mut argv: Vec<String>, around: &mut Around) -> Identity {
    for _ in 0..MOST_LAYERS {
        let Some((program, args)) = argv.split_first() else {
            break;
        };
        match step(program, args, around) {
            Some(Step::Server(identity)) => return *identity,
            Some(Step::Runs(inner)) if !inner.is_empty() => argv = inner,
            _ => break,
        }
    }
    local(&argv)
}

/// None where the program is the server itself, as far as can be told.
fn step(program: &str, args: &[String], around: &mut Around) -> Option<Step> {
    if let Some(line) = whole_line(program, around) {
        return Some(Step::Runs([&line[..], args].concat()));
    }
    if let [only] = &variables::find(program)[..]
        && let Some(default) = only.default.filter(|_| only.span.len() == program.len())
    {
        around
            .besides
            .push("a program that a variable can replace".to_owned());
        return Some(Step::Runs([&[default.to_owned()], args].concat()));
    }
    let name = program_name(program);
    let step = match name.as_str() {
        "roster" => return roster(program, args).map(Step::from),
        "npx" | "pnpx" | "pnx" | "bunx" | "npm" | "pnpm" | "yarn" | "bun" | "deno" | "node"
        | "nodejs" => node::step(&name, args),
        "uvx" | "uv" | "pipx" => python::step(&name, args),
        "docker" | "podman" | "nerdctl" | "finch" | "container" => {
            container::run(args).map(Step::from)
        }
        "cmd" => shell::cmd(args, around).map(Step::Runs),
        "powershell" | "pwsh" => shell::powershell(args, around).map(Step::Runs),
        _ if shell::POSIX.contains(&name.as_str()) => shell::posix(args, around).map(Step::Runs),
        _ if python::is_python(&name) => python::module(args).map(Step::Runs),
        _ => wrapper::inner(&name, args, around).map(Step::Runs),
    }?;
    around
        .besides
        .extend(is_the_projects(program).then(|| OWN_LAUNCHER.to_owned()));
    Some(step)
}

/// The words of a `command` that holds arguments too. A path with a space in it is left whole.
fn whole_line(command: &str, around: &mut Around) -> Option<Vec<String>> {
    let command = command.trim();
    let (first, rest) = command.split_once(char::is_whitespace)?;
    let is_path =
        first.contains(['/', '\\']) && !first.starts_with(['"', '\'']) && !first.contains('=');
    let starts_with_program =
        is_interpreter(first) || ["bunx", "pipx", "roster"].contains(&program_name(first).as_str());
    if is_path && !starts_with_program && !rest.contains(" -") && !rest.starts_with('-') {
        return None;
    }
    let dialect = if command.contains('\\') {
        words::Dialect::Cmd
    } else {
        words::Dialect::Posix
    };
    shell::server_in(command, dialect, around).filter(|words| words != &[command])
}

fn roster(program: &str, args: &[String]) -> Option<Identity> {
    let words: Vec<&str> = args.iter().map(String::as_str).collect();
    let (identity, rest) = match words[..] {
        ["run", name] => (Identity::named(Kind::Roster, name), &args[2..]),
        ["run", name, "--", ..] => (Identity::named(Kind::Roster, name), &args[3..]),
        ["router", ..] => (Identity::new(Kind::Roster), &args[1..]),
        _ => return None,
    };
    Some(Identity {
        location: Some(program.to_owned()),
        args: rest.to_vec(),
        ..identity
    })
}

fn local(argv: &[String]) -> Identity {
    Identity {
        location: argv.first().cloned(),
        args: argv.iter().skip(1).cloned().collect(),
        ..Identity::new(Kind::Local)
    }
}

/// Whether a package's name is really a place on this machine.
fn is_path(spec: &str) -> bool {
    let on_drive = matches!(spec.as_bytes(), [_, b':', b'\\' | b'/', ..]);
    let in_variable = spec.starts_with(['$', '%', '{']) && !spec.contains('@');
    spec.starts_with(['.', '/', '~', '\\']) || spec.starts_with("file:") || on_drive || in_variable
}

pub fn is_script(word: &str) -> bool {
    let file = word
        .rsplit_once(':')
        .filter(|(file, _)| file.len() > 1)
        .map_or(word, |(file, _)| file);
    [".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx"]
        .iter()
        .any(|ending| file.ends_with(ending))
}

fn is_public_registry(address: &str) -> bool {
    const PUBLIC: &[&str] = &[
        "https://registry.npmjs.org",
        "https://registry.npmjs.com",
        "https://registry.yarnpkg.com",
        "https://pypi.org/simple",
    ];
    address.is_empty() || PUBLIC.contains(&address.to_lowercase().trim_end_matches('/'))
}

impl From<Identity> for Step {
    fn from(identity: Identity) -> Self {
        Self::Server(Box::new(identity))
    }
}
