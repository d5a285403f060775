//! Programs that set something up and then run the rest of their command line.

use super::{
    Around,
    flags::{Flags, among},
    shell, words,
};

/// Tools that fetch variables or choose a runtime, with the verbs by which they run what follows `--`.
const PROVIDERS: &[(&str, &str)] = &[
    ("op", "run"),
    ("doppler", "run"),
    ("infisical", "run"),
    ("dotenvx", "run"),
    ("dotenv", ""),
    ("aws-vault", "exec"),
    ("mise", "exec x"),
    ("fnm", "exec"),
];

pub fn inner(name: &str, args: &[String], around: &mut Around) -> Option<Vec<String>> {
    let mut flags = Flags::default();
    let mut after = |valued: &str| flags.take(args, |flag| among(valued, flag));
    let rest = match name {
        "env" | "cross-env" => {
            let rest = after("-u --unset -C --chdir -S --split-string");
            let split = flags
                .last("-S --split-string")
                .map(|line| words::plain(&line));
            around.cwd = flags.last("-C --chdir").or(around.cwd.take());
            return Some(
                shell::assignments(&[&split.unwrap_or_default()[..], rest].concat(), around)
                    .to_vec(),
            );
        }
        "exec" | "nohup" | "nice" | "stdbuf" | "setsid" | "caffeinate" | "corepack" => {
            return Some(after("-n -i -o -e").to_vec());
        }
        "timeout" => {
            return after("-s --signal -k --kill-after")
                .get(1..)
                .map(<[_]>::to_vec);
        }
        "wsl" => {
            let rest = after("-d --distribution -u --user --cd --shell-type");
            around.besides.push("`wsl` around it".to_owned());
            return Some(shell::assignments(rest, around).to_vec());
        }
        "sudo" => after("-u --user -g --group"),
        "env-cmd" => after("-f --file -e --environments"),
        "direnv" if args.first()? == "exec" => args.get(2..)?,
        "asdf" if args.first()? == "exec" => &args[1..],
        "volta" if args.first()? == "run" => flags.take(&args[1..], |flag| {
            among("--node --npm --yarn --pnpm --env", flag)
        }),
        _ => {
            let (_, verbs) = PROVIDERS.iter().find(|(provider, _)| *provider == name)?;
            (verbs.is_empty() || among(verbs, args.first()?)).then_some(())?;
            &args[args.iter().position(|arg| arg == "--")? + 1..]
        }
    };
    around.besides.push(format!("`{name}` around it"));
    Some(rest.to_vec())
}
