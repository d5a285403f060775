//! A Python environment, made and filled by uv or else by pip.

use std::{
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
};

use mcp_roster_platform::system;
use mcp_roster_policy::{Artifact, Contents};
use url::Url;

use crate::{
    error::Error,
    home,
    launch::{Environment, Installer, Setback},
};

const PRINT_RELEASE: &str = "import sys; print('%d.%d.%d' % sys.version_info[:3])";
/// How many minor releases of Python to look for by name, above the oldest that will do.
const RELEASES_TRIED: u16 = 12;

/// Which Python will do.
#[derive(Clone, Copy)]
pub enum Python<'a> {
    Any,
    Exactly(&'a str),
    /// From one release, and below another.
    Between(&'a str, Option<&'a str>),
}

pub struct Venv<'a> {
    installer: &'a Installer<'a>,
    folder: PathBuf,
    uv: Option<PathBuf>,
    mirror: Option<&'a str>,
    environment: &'a Environment,
}

impl<'a> Venv<'a> {
    pub fn create(
        installer: &'a Installer<'a>,
        environment: &'a Environment,
        python: Python<'_>,
        mirror: Option<&'a str>,
    ) -> Result<Self, Setback> {
        let folder = installer.folder().join("venv");
        let uv = environment.find(&["uv"]).ok();
        let (program, mut args) = match (&uv, python) {
            (Some(uv), Python::Any) => (uv.clone(), words(&["venv", "--no-project"])),
            (Some(uv), _) => {
                let request = format!("--python={python}");
                (uv.clone(), words(&["venv", "--no-project", &request]))
            }
            (None, _) => (
                interpreter(installer, environment, python)?,
                words(&["-I", "-m", "venv"]),
            ),
        };
        args.push(folder.clone().into());
        installer.run(&program, args, &[])?;
        Ok(Self {
            installer,
            folder,
            uv,
            mirror,
            environment,
        })
    }

    pub fn program(&self, name: &str) -> PathBuf {
        system::venv_program(&self.folder, name)
    }

    pub fn python(&self, args: &[&str]) -> Result<String, Setback> {
        let args = words(&[&["-I"], args].concat());
        self.installer.run(&self.program("python"), args, &[])
    }

    /// The packages in it, by the names of their records.
    pub fn contents(&self) -> Result<Contents, Error> {
        let lib = self.folder.join("lib");
        let releases = home::names_in(&lib).into_iter();
        let parents = releases.map(|release| lib.join(release));
        let names: Vec<String> = parents
            .chain([self.folder.join("Lib")])
            .flat_map(|parent| home::names_in(&parent.join("site-packages")))
            .collect();
        let contents: Contents = names.iter().filter_map(|name| recorded(name)).collect();
        if contents == Contents::default() {
            return Err(
                Error::failure("cannot tell which Python packages were installed")
                    .hint("check that your uv or pip settings do not install elsewhere"),
            );
        }
        Ok(contents)
    }

    /// `pip install`, with `args` that uv and pip both take.
    pub fn install(
        &self,
        args: &[String],
        explain: &dyn Fn(&str) -> Option<Error>,
    ) -> Result<(), Setback> {
        let mut all = words(&["pip", "install", "--quiet"]);
        all.extend(args.iter().map(Into::into));
        let mirror = self
            .mirror
            .filter(|_| !args.iter().any(|arg| arg == "--no-index"));
        let (python, mut settings) = (self.program("python"), Vec::new());
        if self.uv.is_some() {
            // Compiled now, the server starts several times faster.
            all.extend(words(&["--compile-bytecode", "--no-sources", "--python"]));
            all.push(python.clone().into());
            settings.extend(mirror.map(|mirror| uv_index(self.environment, mirror)));
        } else {
            all.splice(0..0, words(&["-I", "-m"]));
            all.extend(words(&[
                "--no-input",
                "--disable-pip-version-check",
                "--no-user",
            ]));
            if let Some(mirror) = mirror {
                let own = self.python(&["-m", "pip", "config", "list"])?;
                let own = own.lines().filter_map(|line| line.split('\'').nth(1));
                settings.push(("PIP_INDEX_URL", with_credentials(mirror, own)));
            }
        }
        let settings: Vec<_> = settings
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        let program = self.uv.as_ref().unwrap_or(&python);
        self.installer
            .run_explained(program, all, &settings, explain)
            .map(drop)
    }
}

/// The variable that points uv at `mirror`. A flag would show the user's credentials to others.
pub fn uv_index(environment: &Environment, mirror: &str) -> (&'static str, String) {
    let names = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"];
    let own = names.iter().filter_map(|name| environment.value(name));
    ("UV_DEFAULT_INDEX", with_credentials(mirror, own))
}

impl Python<'_> {
    fn admits(self, release: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exactly(wanted) => numbers(release).starts_with(&numbers(wanted)),
            Self::Between(from, below) => {
                let release = numbers(release);
                release >= numbers(from) && below.is_none_or(|below| release < numbers(below))
            }
        }
    }

    /// Names such as `python3.12`, to try after the system's usual ones.
    fn names(self) -> Vec<String> {
        let (Self::Exactly(from) | Self::Between(from, _)) = self else {
            return Vec::new();
        };
        let oldest = numbers(from).get(1).copied().unwrap_or_default();
        let count = if matches!(self, Self::Exactly(_)) {
            1
        } else {
            RELEASES_TRIED
        };
        let minors = oldest..oldest.saturating_add(count);
        minors.map(|minor| format!("python3.{minor}")).collect()
    }
}

/// As uv takes it.
impl fmt::Display for Python<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("3"),
            Self::Exactly(release) => f.write_str(release),
            Self::Between(from, None) => write!(f, ">={from}"),
            Self::Between(from, Some(below)) => write!(f, ">={from},<{below}"),
        }
    }
}

fn interpreter(
    installer: &Installer<'_>,
    environment: &Environment,
    python: Python<'_>,
) -> Result<PathBuf, Error> {
    let versioned = python.names();
    let mut names = system::PYTHON_NAMES.to_vec();
    names.extend(versioned.iter().map(String::as_str));
    // For its message, if there is no Python at all.
    environment
        .find(&[&["uv"], system::PYTHON_NAMES].concat())
        .or_else(|error| environment.find(&names).or(Err(error)))?;
    let will_do = |program: &Path| {
        let release = installer.run(program, words(&["-I", "-c", PRINT_RELEASE]), &[]);
        release.is_ok_and(|release| python.admits(release.trim()))
    };
    let mut found = names
        .iter()
        .filter_map(|name| environment.find(&[name]).ok());
    found.find(|program| will_do(program)).ok_or_else(|| {
        Error::failure(format_args!(
            "the server needs Python {python}, and there is none on the PATH"
        ))
        .hint("install it, or install uv, which fetches it")
    })
}

/// `mirror` as the user has it among their `own` addresses, where it may hold their credentials.
fn with_credentials<'a>(mirror: &'a str, mut own: impl Iterator<Item = &'a str>) -> String {
    let place = |address: &str| {
        let url = Url::parse(address).ok()?;
        Some((url.origin(), url.path().trim_end_matches('/').to_owned()))
    };
    let same = own.find(|address| address.contains('@') && place(address) == place(mirror));
    same.unwrap_or(mirror).to_owned()
}

/// The package of `NAME-VERSION.dist-info` or `NAME-VERSION-pyX.Y.egg-info`.
fn recorded(file: &str) -> Option<Artifact<'_>> {
    let egg = || Some(file.strip_suffix(".egg-info")?.rsplit_once("-py")?.0);
    let stem = file.strip_suffix(".dist-info").or_else(egg)?;
    let (name, version) = stem.rsplit_once('-')?;
    Some(Artifact::Pypi(name, Some(version)))
}

fn numbers(release: &str) -> Vec<u16> {
    release
        .split('.')
        .map_while(|part| part.parse().ok())
        .collect()
}

fn words(words: &[&str]) -> Vec<OsString> {
    words.iter().map(OsString::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_of_python_are_compared_as_numbers() {
        let range = Python::Between("3.10", Some("3.14"));
        let admitted = ["3.9.18", "3.10.0", "3.13.9", "3.14.0"].map(|one| range.admits(one));
        assert_eq!(admitted, [false, true, true, false]);
        assert!(Python::Exactly("3.12").admits("3.12.1"));
        assert!(!Python::Exactly("3.1").admits("3.12.1"));
    }

    #[test]
    fn credentials_go_only_to_the_index_that_they_were_written_for() {
        let mirror = "https://mirror.example/simple/";
        let own = [
            "https://me:a@other.example/simple",
            "https://me:b@mirror.example/simple",
        ];
        assert_eq!(with_credentials(mirror, own.into_iter()), own[1]);
        assert_eq!(with_credentials(mirror, own[..1].iter().copied()), mirror);
    }
}
