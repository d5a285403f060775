//! Path rules: where a path really leads, and whether the globs let it.
//!
//! Servers differ in how they read a path, so every reading is judged: `..` taken before symlinks
//! or after them, and either Unicode form of a name.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use mcp_roster_platform::paths::is_roundabout;
use mcp_roster_policy::Template;
use unicode_normalization::UnicodeNormalization;

const LONGEST_PATH: usize = 4_096;
const ROUNDABOUT: &str =
    "must be the file's usual path, not one through a share, a device or a volume's number";

/// What rules need to know of this machine.
pub trait Surroundings: Send {
    fn variable(&self, name: &str) -> Option<String>;
    fn user_home(&self) -> Option<PathBuf>;
    fn roster_home(&self) -> PathBuf;
    /// Where `path` leads through every symlink, whether or not its end exists. None for a loop.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;
}

pub struct PathRule {
    allowed: Option<GlobSet>,
    denied: GlobSet,
    /// Whether the server sees this machine's files, as a remote or contained one does not.
    local: bool,
}

impl PathRule {
    /// The error completes "the rule cannot be applied: ...".
    pub fn new(
        allow: &[Template],
        deny: &[Template],
        local: bool,
        machine: &dyn Surroundings,
    ) -> Result<Self, String> {
        let place = Place { machine, local };
        let mut allowed = Vec::new();
        for pattern in allow {
            allowed.extend(place.globs(pattern, false)?);
        }
        let mut denied = place
            .spellings(&machine.roster_home().to_string_lossy())
            .iter()
            .map(|root| escape(root))
            .collect::<Vec<_>>();
        for pattern in deny {
            denied.extend(place.globs(pattern, true)?);
        }
        let denied: Vec<String> = denied.iter().map(|glob| fold(glob)).collect();
        Ok(Self {
            allowed: (!allow.is_empty()).then(|| compile(&allowed)).transpose()?,
            denied: compile(&denied)?,
            local,
        })
    }

    /// The error completes "the argument ...".
    pub fn check(&self, path: &str, machine: &dyn Surroundings) -> Result<(), &'static str> {
        let absolute = if self.local {
            Path::new(path).is_absolute()
        } else {
            path.starts_with('/')
                || path
                    .get(1..3)
                    .is_some_and(|rest| rest == ":\\" || rest == ":/")
        };
        if !absolute {
            return Err("must be an absolute path");
        }
        // Some servers trim these, and would then open another file than the one judged.
        if path.len() > LONGEST_PATH
            || path.contains(char::is_control)
            || path.ends_with(|c: char| c.is_whitespace() || "\"'\u{feff}".contains(c))
        {
            return Err(
                "must be a plain path, with no control characters and no space or quote at its end",
            );
        }
        // To one server a backslash is a separator, and to another a letter.
        if path.contains('\\') && !is_for_windows(path) {
            return Err("must be a plain path, with no backslash in it");
        }
        let written = collapse(path);
        let real = match self.local {
            true if is_roundabout(path) => return Err(ROUNDABOUT),
            true => real_readings(path, machine).ok_or("leads through a loop of symlinks")?,
            false => vec![written.clone()],
        };
        if self.local && real.iter().any(is_roundabout) {
            return Err(ROUNDABOUT);
        }
        if real
            .iter()
            .chain([&written])
            .flat_map(|reading| folded_forms(reading))
            .any(|form| covers(&self.denied, &form))
        {
            return Err("is, or leads to, a path that is denied");
        }
        let is_allowed = |globs: &GlobSet| {
            real.iter()
                .all(|reading| globs.is_match(reading.nfc().collect::<String>()))
        };
        if self.allowed.as_ref().is_none_or(is_allowed) {
            Ok(())
        } else {
            Err("is, or leads to, a path outside those that are allowed")
        }
    }
}

/// Every reading of some paths on this machine, to hold against the globs of guards.
pub struct Readings(Vec<String>);

impl Readings {
    /// A path through a loop of symlinks opens nothing, and is read only as it is written.
    pub fn of(paths: &[PathBuf], machine: &dyn Surroundings) -> Self {
        let readings = paths.iter().flat_map(|path| {
            let path = path.to_string_lossy();
            let real = real_readings(&path, machine).into_iter().flatten();
            real.chain([collapse(&path)])
        });
        let mut forms: Vec<String> = readings.flat_map(|it| folded_forms(&it)).collect();
        forms.sort_unstable();
        forms.dedup();
        Self(forms)
    }

    /// As `deny_paths` would have it. The error completes "the rule cannot be applied: ...".
    pub fn fall_under(
        &self,
        patterns: &[Template],
        machine: &dyn Surroundings,
    ) -> Result<bool, String> {
        let (place, mut globs) = (
            Place {
                machine,
                local: true,
            },
            Vec::new(),
        );
        for pattern in patterns {
            globs.extend(place.globs(pattern, true)?.iter().map(|glob| fold(glob)));
        }
        // Compiling costs more than all the rest, and most globs have a name that no path has.
        globs.retain(|glob| {
            let plain = glob.split(['[', '{']).next().unwrap_or_default();
            let fits = |form: &String| plain.split(['*', '?', '/']).all(|name| form.contains(name));
            self.0.iter().any(fits)
        });
        let globs = compile(&globs)?;
        Ok(self.0.iter().any(|form| covers(&globs, form)))
    }

    pub fn enter_rosters_folder(&self, machine: &dyn Surroundings) -> bool {
        let place = Place {
            machine,
            local: true,
        };
        let roots = place.spellings(&machine.roster_home().to_string_lossy());
        let mut roots = roots.iter().map(|root| fold(root));
        roots.any(|root| self.0.iter().any(|form| Path::new(form).starts_with(&root)))
    }
}

struct Place<'a> {
    machine: &'a dyn Surroundings,
    local: bool,
}

impl Place<'_> {
    /// A pattern as globs: as it is written, and with its root resolved, as `/tmp` is on macOS.
    ///
    /// For allowing, the root is only what the machine supplies or the first folder. A symlink
    /// further down may have come with a project, and must not widen the rule.
    fn globs(&self, pattern: &Template, denying: bool) -> Result<Vec<String>, String> {
        let text = pattern.to_string().replace('\\', "/");
        let literal = text
            .find(['*', '?', '[', '{', '$'])
            .map_or(text.len(), |end| text[..end].rfind('/').unwrap_or(0));
        let root_end = match text.find('}') {
            Some(end) if text.starts_with("${") => end + 1,
            _ if denying => literal,
            _ => text[..literal]
                .match_indices('/')
                .map(|(end, _)| end)
                .find(|&end| end > 0)
                .unwrap_or(literal),
        };
        let expand = |part: &str, shape: fn(&str) -> String| {
            // An empty value would turn `${DIR}/**` into everything.
            let value = |name: &str| {
                self.machine
                    .variable(name)
                    .filter(|value| !value.is_empty())
                    .map(|value| shape(&value))
            };
            Template::try_from(part.to_owned())?
                .expand(value)
                .map_err(|unset| unset.to_string())
        };
        let (mut root, rest) = (
            expand(&text[..root_end], str::to_owned)?,
            expand(&text[root_end..], escape)?,
        );
        if let Some(below) = root
            .strip_prefix('~')
            .filter(|below| below.is_empty() || below.starts_with('/'))
        {
            root = format!(
                "{}{below}",
                self.machine
                    .user_home()
                    .ok_or("the home folder is not known")?
                    .display()
            );
        }
        let roots = if root.is_empty() {
            vec![root]
        } else {
            self.spellings(&root)
        };
        if roots.is_empty() {
            return Err(format!("`{pattern}` does not lead to an absolute path"));
        }
        let globs = roots.iter().map(|root| {
            format!("{}{rest}", escape(root.trim_end_matches('/')))
                .nfc()
                .collect::<String>()
        });
        // `dir/**` and `dir/` take in the folder itself, which can be listed, moved or deleted.
        Ok(globs
            .flat_map(
                |glob| match glob.strip_suffix("/**").or(glob.strip_suffix('/')) {
                    Some(folder) => vec![format!("{folder}/**"), folder.to_owned()],
                    None => vec![glob],
                },
            )
            .collect())
    }

    fn spellings(&self, path: &str) -> Vec<String> {
        let real = self
            .local
            .then(|| self.machine.resolve(Path::new(path)))
            .flatten();
        let written = Some(collapse(path))
            .filter(|path| path.starts_with('/') || path.get(1..2) == Some(":"));
        written
            .into_iter()
            .chain(real.map(|real| collapse(&real.to_string_lossy())))
            .collect()
    }
}

/// Where each reading of `path` leads. None for a loop.
fn real_readings(path: &str, machine: &dyn Surroundings) -> Option<Vec<String>> {
    let written = collapse(path);
    let mut readings = vec![
        path.to_owned(),
        written.clone(),
        written.nfc().collect(),
        written.nfd().collect(),
    ];
    readings.dedup();
    let resolved = readings.iter().map(|reading| {
        let real = machine.resolve(Path::new(reading))?;
        Some(collapse(&real.to_string_lossy()))
    });
    resolved.collect()
}

/// The forms in which `path` is held against denials.
fn folded_forms(path: &str) -> [String; 2] {
    // Windows reads `.env.` and `.env::$DATA` as `.env`.
    let trimmed: Vec<&str> = path
        .split('/')
        .map(|name| {
            name.split(':')
                .next()
                .unwrap_or(name)
                .trim_end_matches(['.', ' '])
        })
        .collect();
    let drive = path.get(..2).filter(|start| start.ends_with(':'));
    let trimmed = drive
        .into_iter()
        .chain(trimmed.into_iter().skip(drive.iter().len()))
        .collect::<Vec<_>>()
        .join("/");
    [fold(path), fold(&trimmed)]
}

/// What lies below a denied path is denied too.
fn covers(denied: &GlobSet, path: &str) -> bool {
    let mut ends = path
        .match_indices('/')
        .map(|(end, _)| end.max(1))
        .chain([path.len()]);
    ends.any(|end| denied.is_match(&path[..end]))
}

/// `path` with forward slashes, and without `.`, `..` or empty steps.
fn collapse(path: &str) -> String {
    let path = if is_for_windows(path) {
        path.replace('\\', "/")
    } else {
        path.to_owned()
    };
    let path = path
        .strip_prefix("//?/")
        .filter(|rest| rest.get(1..2) == Some(":"))
        .unwrap_or(&path);
    let mut steps = path.split('/');
    let mut kept = vec![steps.next().unwrap_or_default()];
    for step in steps {
        match step {
            "" | "." => {}
            ".." => kept.truncate(kept.len().saturating_sub(1).max(1)),
            name => kept.push(name),
        }
    }
    if kept.len() == 1 {
        format!("{}/", kept[0])
    } else {
        kept.join("/")
    }
}

fn is_for_windows(path: &str) -> bool {
    matches!(path.as_bytes(), [b'\\', b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', ..])
}

fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.to_uppercase().to_lowercase().nfc().collect()
}

fn escape(text: &str) -> String {
    globset::escape(&text.replace('\\', "/"))
}

fn compile(globs: &[String]) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(
            GlobBuilder::new(glob)
                .literal_separator(true)
                .backslash_escape(false)
                .build()
                .map_err(|error| error.kind().to_string())?,
        );
    }
    set.build().map_err(|error| error.kind().to_string())
}
