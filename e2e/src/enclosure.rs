//! A process table and an `/etc` of a laptop's own, so that the watcher can stop nothing else and no test writes a
//! system path.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Process, tools};

/// Runs as the first process. `$1` is the folder that becomes `/etc`.
const SET_UP: &str = r#"
    mkdir -p "$1/roster" && chmod 755 "$1" "$1/roster"
    for name in alternatives group hosts ld.so.cache nsswitch.conf passwd resolv.conf; do
        if [ -d "/etc/$name" ]; then cp -RP "/etc/$name" "$1"; elif [ -e "/etc/$name" ]; then cp "/etc/$name" "$1"; fi
    done
    bundle=ssl/certs/ca-certificates.crt
    if [ -e "/etc/$bundle" ]; then mkdir -p "$1/ssl/certs" && cp "/etc/$bundle" "$1/$bundle"; fi
    mount --bind "$1" /etc
    echo enclosed >&2
    read -r _
"#;

/// Becomes the program, but only inside the namespace `$1`, with that namespace's `/proc`, and with `$2` as `HOME`.
const GUARD: &str = r#"
    for process in self 1; do
        [ "$(readlink "/proc/$process/ns/pid")" = "$1" ] || { echo "not in the enclosure" >&2; exit 99; }
    done
    [ "$HOME" = "$2" ] && cd "$HOME" || { echo "HOME is not the laptop's" >&2; exit 99; }
    shift 2
    exec "$@"
"#;

/// Dropping it ends every process inside.
pub(crate) struct Enclosure {
    _unshare: Process,
    first: u32,
    namespace: PathBuf,
}

impl Enclosure {
    /// Anyone but root needs a user namespace too, and is root inside it.
    pub fn new(home: &Path, etc: &Path) -> Self {
        let mut unshare = tools::isolated(Path::new("unshare"), home);
        unshare.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        if !tools::is_root() {
            unshare.args(["--user", "--map-root-user"]);
        }
        unshare.args(["--pid", "--fork", "--kill-child", "--mount-proc"]);
        unshare.args(["sh", "-ec", SET_UP, "enclosure"]).arg(etc);
        let unshare = Process::spawn(unshare);
        unshare.wait_for_log("enclosed", 0);
        let first = unshare.descendants()[0].pid;
        let namespace = |process: &str, kind| fs::read_link(format!("/proc/{process}/ns/{kind}"));
        let [pid, _] = ["pid", "mnt"].map(|kind| {
            let inner = namespace(&first.to_string(), kind).unwrap();
            assert_ne!(inner, namespace("self", kind).unwrap());
            inner
        });
        Self {
            _unshare: unshare,
            first,
            namespace: pid,
        }
    }

    /// Its `/`, as seen from outside.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.first).into()
    }

    /// The process that it starts stays outside, and its one child is `program`.
    pub fn command(&self, program: &Path, home: &Path) -> Command {
        let mut nsenter = tools::isolated(Path::new("nsenter"), home);
        nsenter.args(["--target", &self.first.to_string(), "--pid", "--mount"]);
        if !tools::is_root() {
            nsenter.args(["--user", "--preserve-credentials"]);
        }
        nsenter.args(["/bin/sh", "-c", GUARD, "guard"]);
        nsenter.args([&self.namespace, home, program]);
        nsenter
    }
}
