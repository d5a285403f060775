//! Facts about this system: its names, where programs are, and which variables they need.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// `linux`, `macos` or `windows`.
pub const NAME: &str = env::consts::OS;

/// The names that Python 3 goes by, the likeliest first.
pub const PYTHON_NAMES: &[&str] = native::PYTHON_NAMES;

/// Names in full, with no prefixes: `LC_*` is a common way to carry secrets through ssh.
const BASE_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    // Locale and time zone
    "LANG",
    "LANGUAGE",
    "LC_ADDRESS",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
    "TZ",
    // Temporary files
    "TEMP",
    "TMP",
    "TMPDIR",
    // Proxies
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_USE_ENV_PROXY",
    // Certificate authorities
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
];

/// A path by which this program, or its keeper, can start it again, even after an upgrade has replaced its file.
pub fn own_program() -> std::io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    if cfg!(target_os = "linux") && !path.exists() {
        return Ok("/proc/self/exe".into());
    }
    Ok(path)
}

/// This user's home folder, always absolute: `HOME` (`USERPROFILE` on Windows), else the account's own.
pub fn home_dir() -> Option<PathBuf> {
    env::home_dir().filter(|home| home.is_absolute())
}

/// The name of the account that this process runs as.
pub fn user_name() -> Option<String> {
    native::user_name().filter(|name| !name.is_empty())
}

/// This machine's name.
pub fn host_name() -> Option<String> {
    native::host_name().filter(|name| !name.is_empty())
}

/// Finds a program in the folders of `path`, a value of `PATH`. An absolute `name` is only checked.
///
/// The result is absolute. Relative entries and relative names with a folder in them find nothing, since a host starts us
/// in a project, whose files must not stand in for a runtime. On Windows the extensions in `PATHEXT` are tried.
pub fn find_program(name: &str, path: &OsStr) -> Option<PathBuf> {
    let name = Path::new(name);
    if name.is_absolute() {
        return native::program_at(name);
    }
    if !is_bare_name(name) {
        return None;
    }
    env::split_paths(path)
        .filter(|folder| folder.is_absolute())
        .find_map(|folder| native::program_at(&folder.join(name)))
}

/// Where a Python virtual environment keeps the program `name`.
pub fn venv_program(venv: &Path, name: &str) -> PathBuf {
    if cfg!(windows) {
        venv.join("Scripts").join(format!("{name}.exe"))
    } else {
        venv.join("bin").join(name)
    }
}

/// Whether every server inherits this variable.
///
/// These are the path, home, user, shell, locale, time zone, temp, proxy and CA settings, and what the system's programs
/// cannot run without. None makes a runtime load code.
pub fn is_base_variable(name: &OsStr) -> bool {
    BASE_VARIABLES
        .iter()
        .chain(native::BASE_VARIABLES)
        .any(|base| same_variable(name, base.as_ref()))
}

/// Whether two names mean one variable. Windows ignores letter case.
pub fn same_variable(a: &OsStr, b: &OsStr) -> bool {
    native::same_variable(a, b)
}

pub(crate) fn is_bare_name(program: &Path) -> bool {
    program.file_name() == Some(program.as_os_str())
}

/// Makes all threads allocate from one heap. glibc would give each short-lived thread another, up to eight
/// for a core, and keep what was freed in each.
pub fn keep_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code)]
    // SAFETY: it takes two numbers, and locks the allocator itself.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
