//! `docker run`, and the engines that copy its command line.

use super::flags::{Flag, Flags, among};
use crate::hosts::{Identity, Kind};

const ENGINE_VALUES: &str = "-c --context -H --host --config -l --log-level --tlscacert --tlscert --tlskey --connection --url \
    --identity --root --runroot --runtime --storage-driver --cgroup-manager -n --namespace";
/// The flags of `run` that take no value. There are a hundred that do, and more with each release.
const SWITCHES: &str = "-d --detach -i --interactive -t --tty -P --publish-all -q --quiet --rm --init --privileged --read-only \
    --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --help --env-host --http-proxy \
    --no-hosts --no-hostname --passwd --read-only-tmpfs --replace --rmi --rootfs --tls-verify --unsetenv-all";
/// Flags that have no bearing on a server that Roster starts and ends itself.
const LIFECYCLE: &str = "-d --detach -i --interactive -t --tty -q --quiet --rm --name --pull --restart --replace -a --attach --sig-proxy";

pub fn run(args: &[String]) -> Option<Identity> {
    let mut engine = Flags::default();
    let rest = match engine.take(args, |flag| among(ENGINE_VALUES, flag)) {
        [group, verb, rest @ ..] if group == "container" && verb == "run" => rest,
        [verb, rest @ ..] if verb == "run" => rest,
        _ => return None,
    };
    let mut flags = Flags::default();
    let (reference, args) = flags
        .take(rest, |flag| !among(SWITCHES, flag))
        .split_first()?;
    let mut identity = image(reference.trim());
    identity.args = args.to_vec();
    let options = &mut identity.options;
    options.besides = engine.remarks("-c --context -H --host --connection --url");
    for Flag { name, value } in flags.0 {
        if among("-e --env", &name) {
            let value = value.unwrap_or_default();
            let (name, value) = value
                .split_once('=')
                .map_or((&*value, None), |(name, value)| (name, Some(value)));
            options
                .container_env
                .insert(name.to_owned(), value.map(str::to_owned));
        } else if among(SWITCHES, &name) && !among(LIFECYCLE, &name) {
            options
                .container
                .push(value.map_or(name.clone(), |value| format!("{name}={value}")));
        } else if !among(LIFECYCLE, &name) {
            options.container.extend([name].into_iter().chain(value));
        }
    }
    Some(identity)
}

fn image(reference: &str) -> Identity {
    let reference = reference.strip_prefix("docker://").unwrap_or(reference);
    let (tagged, digest) = reference
        .split_once('@')
        .map_or((reference, None), |(tagged, digest)| (tagged, Some(digest)));
    // A colon before the last `/` is a port's, and one in braces is a variable's.
    let (mut colon, mut in_braces) = (None, false);
    for (at, c) in tagged.char_indices() {
        match c {
            '{' | '}' => in_braces = c == '{',
            ':' if !in_braces => colon = Some(at),
            '/' if !in_braces => colon = None,
            _ => {}
        }
    }
    let (name, tag) = colon.map_or((tagged, None), |at| {
        (&tagged[..at], Some(&tagged[at + 1..]))
    });
    let names_release = |tag: &&str| {
        tag.contains(|c: char| c.is_ascii_digit())
            && !tag.contains("latest")
            && !tag.contains(['$', '{'])
    };
    Identity {
        version: digest.or(tag).filter(names_release).map(str::to_owned),
        requested: tag.or(digest).map(str::to_owned),
        ..Identity::named(Kind::Oci, name)
    }
}
