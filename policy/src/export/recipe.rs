//! A launch in the terms of the registries' formats, whose clients run `npx`, `uvx` or `docker run`.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::{Launch, Settings, Source, Template, UrlSource, template::Part};

const NOT_IN_A_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b']')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub enum Recipe<'a> {
    Package(Package<'a>),
    Remote(&'a UrlSource),
}

pub struct Package<'a> {
    /// `npm`, `pypi` or `oci`.
    pub kind: &'static str,
    /// An image's has its tag or digest.
    pub identifier: String,
    pub mirror: Option<&'a str>,
    /// The launcher's flags.
    pub flags: Vec<Template>,
}

impl<'a> Recipe<'a> {
    /// The error completes "left out, since".
    pub fn of(launch: &'a Launch, settings: &'a Settings) -> Result<Self, &'static str> {
        let looks_like_a_variable = |part: &Part<'_>| matches!(part, Part::Literal("${"));
        let mut templates = launch.templates().into_iter();
        if templates.any(|template| template.parts().iter().any(looks_like_a_variable)) {
            return Err("a client may take a literal `${` for a variable");
        }
        let (kind, identifier, mirror, flags) = match &launch.source {
            Source::Url(remote) => return Ok(Self::Remote(remote)),
            Source::Npm(npm) => {
                is_published(&npm.package, &npm.git, &npm.bin)?;
                let mirror = settings.npm_registry.as_deref();
                ("npm", npm.package.clone(), mirror, Vec::new())
            }
            Source::Pypi(pypi) => {
                is_published(&pypi.package, &pypi.git, &pypi.bin)?;
                let extras = Vec::from_iter(pypi.extras.iter().map(String::as_str)).join(",");
                let extras = (!extras.is_empty()).then(|| format!("{}[{extras}]", pypi.package));
                let with = pypi.with.iter().map(|with| with.replace(' ', ""));
                let with = std::collections::BTreeSet::from_iter(with.chain(extras));
                let flags = (pypi.python.iter().map(|python| ["--python", python]))
                    .chain(with.iter().map(|with| ["--with", with]))
                    .flatten()
                    .filter_map(|word| Template::try_from(word.to_owned()).ok());
                let mirror = settings.pypi_index.as_deref();
                ("pypi", pypi.package.clone(), mirror, flags.collect())
            }
            Source::Oci(oci) => {
                let joint = if launch.version.contains(':') {
                    '@'
                } else {
                    ':'
                };
                let reference = format!("{}{joint}{}", oci.image, launch.version);
                ("oci", reference, None, oci.container.clone())
            }
            Source::Command(_) => return Err("the format has no way to name a local program"),
            Source::Connector(_) => return Err("a connector is part of its host"),
        };
        Ok(Self::Package(Package {
            kind,
            identifier,
            mirror,
            flags,
        }))
    }
}

/// An address, or the start of one, with nothing in it that a strict reader of URIs refuses.
pub fn strict_address(text: &str) -> String {
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = utf8_percent_encode(host, CONTROLS);
    format!("{}://{host}{}", scheme.to_lowercase(), strict_path(path))
}

pub fn strict_path(text: &str) -> String {
    utf8_percent_encode(text, NOT_IN_A_PATH).to_string()
}

/// Whether a client that runs the public package `name` runs what was approved.
fn is_published(
    name: &str,
    git: &Option<String>,
    bin: &Option<String>,
) -> Result<(), &'static str> {
    match (git, bin) {
        (Some(_), _) => Err("the format cannot install from a repository"),
        (_, Some(bin)) if name.rsplit('/').next() != Some(bin) => {
            Err("the format cannot choose among a package's programs")
        }
        _ => Ok(()),
    }
}
