//! The launchers of npm packages: npx, npm, pnpm, yarn, bun and deno.

use std::collections::BTreeMap;

use super::{
    Step, file_name,
    flags::{Flags, among},
    git, is_path, is_script, is_the_projects, runs_another_program, words,
};
use crate::hosts::{Identity, Kind, Options};

const TAKE_VALUES: &str = "-p --package -c --call -w --workspace -C --dir --cwd --prefix --registry --reg --cache --userconfig \
    --globalconfig --loglevel --node-options --node-arg -n --shell --script-shell --npm --tag --before --proxy --https-proxy \
    --noproxy --cafile --ca --scope --otp --omit --include --location --logs-dir --logs-max --fetch-timeout --fetch-retries \
    --min-release-age --install-strategy --allow-build --reporter --filter -F --store-dir --config --env-file --cpu --os --libc";
/// Flags that load other code, or settings that could.
const CHANGE_WHAT_RUNS: &str = "--userconfig --globalconfig --node-options --node-arg -n --shell --script-shell --npm --config --env-file";
/// Packages that run the user's own script.
const SCRIPT_RUNNERS: &str = "tsx ts-node ts-node-esm vite-node jiti esno nodemon node bun deno";
/// Packages that run the command line after them.
const WRAPPERS: &str = "cross-env dotenv-cli @dotenvx/dotenvx env-cmd";

/// Keeps the search for `--` from taking quadratic time.
const MOST_WORDS_AMONG_FLAGS: usize = 64;

pub fn step(launcher: &str, args: &[String]) -> Option<Step> {
    match launcher {
        "node" | "nodejs" => return launcher_script(args).map(Step::Runs),
        "deno" => return deno(args).map(Step::from),
        _ => {}
    }
    // Where a host joins arguments for a shell, `"-y package"` works as two.
    let args: Vec<String> = match args {
        [first, rest @ ..] if first.starts_with("-y ") || first.starts_with("--yes ") => {
            [&words::plain(first), rest].concat()
        }
        _ => args.to_vec(),
    };
    // For pnpm, `-c` and `-w` are switches.
    let is_npm = matches!(launcher, "npx" | "npm");
    let takes_value = |flag: &str| {
        (among(TAKE_VALUES, flag) && (is_npm || !among("-c -w", flag)))
            || flag.ends_with(":registry")
    };
    let mut flags = Flags::default();
    let mut rest = flags.take(&args, takes_value);
    if matches!(launcher, "npm" | "pnpm" | "yarn" | "bun") {
        let (verb, after) = rest.split_first()?;
        if !matches!(
            (launcher, verb.as_str()),
            ("npm", "exec" | "x") | ("pnpm" | "yarn", "dlx") | ("bun", "x")
        ) {
            return None;
        }
        rest = flags.take(after, takes_value);
    }
    // A switch may be given its value as a word of its own: `--yes true`.
    while rest.first().is_some_and(|word| among("true false", word)) {
        rest = flags.take(&rest[1..], takes_value);
    }
    let mut command = Vec::new();
    // Unlike npx, npm takes every flag before a `--` for its own, also after the package.
    let has_ended = |rest: &[String]| args[..args.len() - rest.len()].contains(&"--".to_owned());
    while let [word, after @ ..] = rest
        && launcher == "npm"
        && !has_ended(rest)
        && command.len() < MOST_WORDS_AMONG_FLAGS
    {
        command.push(word.clone());
        rest = flags.take(after, takes_value);
    }
    command.extend_from_slice(rest);
    let mut is_compound = false;
    let is_line = !is_npm
        && flags
            .0
            .iter()
            .any(|flag| among("-c --shell-mode", &flag.name));
    if let Some(line) = flags
        .last("-c --call")
        .or(is_line.then(|| command.join(" ")))
    {
        let commands = words::commands(&line, words::Dialect::Posix);
        is_compound = commands.len() > 1 || commands.iter().any(|command| command.substitutes);
        command = commands.into_iter().next()?.words;
    }
    let (first, args) = command.split_first()?;
    let mut packages: Vec<(&str, Option<Identity>)> = flags
        .values("-p --package")
        .map(|text| (text, spec(text)))
        .collect();
    let mut identity = if packages.is_empty() {
        spec(first)?
    } else {
        let is_named = |package: &Option<Identity>| {
            package
                .as_ref()
                .and_then(name)
                .is_some_and(|name| file_name(name) == first || name == first)
        };
        let main = packages
            .iter()
            .position(|(_, package)| is_named(package))
            .or_else(|| {
                packages
                    .iter()
                    .position(|(text, _)| !among(SCRIPT_RUNNERS, split(text).0))
            })
            .unwrap_or(0);
        let mut identity = packages.remove(main).1?;
        if is_path(first) || among(SCRIPT_RUNNERS, first) {
            return None;
        }
        identity.options.bin = Some(first.clone());
        identity.options.with = packages
            .iter()
            .map(|(text, _)| (*text).to_owned())
            .collect();
        identity
    };
    identity.args = args.to_vec();
    identity
        .options
        .besides
        .extend(flags.remarks(CHANGE_WHAT_RUNS));
    identity
        .options
        .besides
        .extend(is_compound.then(|| "other shell commands".to_owned()));
    let registries = flags
        .0
        .iter()
        .filter(|flag| flag.name == "--reg" || flag.name.ends_with("registry"));
    identity.options.registries = registries.filter_map(|flag| flag.value.clone()).collect();
    // From anywhere else, or with anything else, it is a wrapper in name only.
    let is_plain = identity.options
        == Options {
            bin: identity.options.bin.clone(),
            ..Options::default()
        }
        && !runs_another_program(&identity);
    match name(&identity)? {
        name if among(WRAPPERS, name) && is_plain => {
            let program = file_name(name).trim_end_matches("-cli").to_owned();
            return Some(Step::Runs([&[program], args].concat()));
        }
        name if among(SCRIPT_RUNNERS, name)
            && args.iter().any(|arg| is_script(arg) || is_path(arg)) =>
        {
            return None;
        }
        _ => {}
    }
    Some(identity.into())
}

/// The registries that the variables choose for this package.
pub fn registries_in(identity: &Identity, env: &BTreeMap<String, String>) -> Vec<String> {
    let scope = name(identity)
        .and_then(|name| name.split('/').next())
        .unwrap_or_default();
    let scoped = format!("npm_config_{scope}:registry");
    let chosen = env.iter().filter(|(name, _)| {
        let name = name.to_lowercase();
        name == scoped || among("npm_config_registry pnpm_config_registry bun_config_registry yarn_npm_registry_server", &name)
    });
    chosen.map(|(_, value)| value.clone()).collect()
}

fn name(identity: &Identity) -> Option<&str> {
    identity.identifier.as_deref()
}

/// A package as npm reads it. None for one on this machine.
pub fn spec(text: &str) -> Option<Identity> {
    let text = text.trim();
    let text = text.strip_prefix("npm:").unwrap_or(text);
    let (name, wanted) = split(text);
    let is_name =
        !name.contains(':') && name.matches('/').count() == usize::from(name.starts_with('@'));
    if text.is_empty() || is_path(text) || !is_name {
        return elsewhere(None, text);
    }
    // `alias@npm:real` installs `real`.
    let (name, wanted) = wanted
        .and_then(|wanted| wanted.strip_prefix("npm:"))
        .map_or((name, wanted), split);
    match wanted {
        Some(source)
            if !source.starts_with('$')
                && (source.contains([':', '/']) || source.starts_with('.')) =>
        {
            elsewhere(Some(name), source)
        }
        None if name.ends_with(".tgz") => None,
        _ => Some(Identity {
            version: wanted
                .map(|wanted| wanted.trim_start_matches(['=', 'v']))
                .filter(|bare| semver::Version::parse(bare).is_ok())
                .map(str::to_owned),
            requested: wanted.map(str::to_owned),
            ..Identity::named(Kind::Npm, name)
        }),
    }
}

fn split(text: &str) -> (&str, Option<&str>) {
    match text.match_indices('@').find(|(at, _)| *at > 0) {
        Some((at, _)) => (
            &text[..at],
            Some(&text[at + 1..]).filter(|wanted| !wanted.is_empty()),
        ),
        None => (text, None),
    }
}

/// A repository or an archive.
fn elsewhere(name: Option<&str>, source: &str) -> Option<Identity> {
    let (address, reference) = source
        .split_once('#')
        .map_or((source, None), |(address, reference)| {
            (address, Some(reference))
        });
    let repository = match address.split_once(':') {
        _ if is_path(address) => return None,
        Some(("github", path)) => format!("https://github.com/{path}"),
        Some(("gitlab", path)) => format!("https://gitlab.com/{path}"),
        Some(("bitbucket", path)) => format!("https://bitbucket.org/{path}"),
        Some(("http" | "https", rest)) => {
            let is_hosted = ["//github.com/", "//gitlab.com/"]
                .iter()
                .any(|host| rest.starts_with(host))
                && rest.trim_end_matches('/').matches('/').count() == 4;
            if !is_hosted && !rest.ends_with(".git") {
                return Some(git::archive(Kind::Npm, name, source));
            }
            address.to_owned()
        }
        Some((scheme, _)) if scheme.starts_with("git") || scheme == "ssh" => address.to_owned(),
        None if address.matches('/').count() == 1 && !is_script(address) => {
            format!("https://github.com/{address}")
        }
        _ => return None,
    };
    Some(git::package(Kind::Npm, name, &repository, reference))
}

/// `node /usr/lib/node_modules/npm/bin/npx-cli.js …`, as a process table has it.
fn launcher_script(args: &[String]) -> Option<Vec<String>> {
    let mut flags = Flags::default();
    let (script, rest) = flags.take(args, |_| false).split_first()?;
    let loads_code = flags
        .last("-r --require --import --loader --experimental-loader --env-file")
        .is_some();
    (!loads_code && file_name(script) != script && !is_the_projects(script)).then_some(())?;
    let file = file_name(script);
    let name = ["-cli.js", ".js", ".cjs", ".mjs"]
        .iter()
        .find_map(|ending| file.strip_suffix(ending))
        .unwrap_or(file);
    let is_launcher = among("npx npm pnpm pnpx yarn", name);
    is_launcher.then(|| [&[name.to_owned()], rest].concat())
}

fn deno(args: &[String]) -> Option<Identity> {
    let takes_value = |flag: &str| among("-c --config --import-map --cert --location --seed", flag);
    let mut flags = Flags::default();
    let mut rest = flags.take(args, takes_value);
    if rest.first().is_some_and(|verb| among("run x", verb)) {
        rest = flags.take(&rest[1..], takes_value);
    }
    let (module, args) = rest.split_first()?;
    let mut identity = spec(module.strip_prefix("npm:")?)?;
    identity.args = args.to_vec();
    // Deno withholds whatever is not allowed, and Node.js would not.
    if !flags
        .0
        .iter()
        .any(|flag| among("-A --allow-all", &flag.name))
    {
        identity
            .options
            .besides
            .push("Deno's permissions".to_owned());
    }
    Some(identity)
}
