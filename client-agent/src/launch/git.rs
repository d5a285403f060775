//! Fetches one commit of a repository, with the user's own git credentials.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{Environment, Installer, Setback};
use crate::error::Error;

/// Nobody is there to answer a prompt.
const SETTINGS: &[(&str, &str)] = &[("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never")];

/// Checks `commit` out below the installer's folder, and says where.
pub fn checkout(
    installer: &Installer<'_>,
    environment: &Environment,
    repository: &str,
    commit: &str,
) -> Result<PathBuf, Setback> {
    let program = environment.find(&["git"])?;
    let folder = installer.folder().join("source");
    // Named outright, since a hook that started the host may have left `GIT_DIR` set.
    let place = [
        ("GIT_DIR", "source/.git"),
        ("GIT_WORK_TREE", "source"),
        ("GIT_INDEX_FILE", "source/.git/index"),
    ];
    let place = place.map(|(name, path)| (name, installer.folder().join(path)));
    let place = place
        .iter()
        .filter_map(|(name, path)| Some((*name, path.to_str()?)));
    let settings: Vec<_> = place.chain(SETTINGS.iter().copied()).collect();
    let git = |args: &[&str]| run(installer, &program, args, &settings);
    crate::home::create_dir(&folder)?;
    git(&["init", "--quiet", "--template="])?;
    // Not every host serves a commit by its id.
    if git(&["fetch", "--quiet", "--depth=1", "--", repository, commit]).is_err() {
        git(&[
            "fetch",
            "--quiet",
            "--",
            repository,
            "+refs/*:refs/remote/*",
        ])?;
    }
    git(&[
        "checkout",
        "--quiet",
        "--detach",
        &format!("{commit}^{{commit}}"),
    ])
    .map_err(|setback| {
        Error::failure(format_args!(
            "cannot check out commit {commit} of {repository}: {}",
            setback.error.message
        ))
        .hint("check that the commit has been pushed there")
    })?;
    Ok(folder)
}

/// The commit that the repository's default branch is at.
pub fn head(
    installer: &Installer<'_>,
    environment: &Environment,
    repository: &str,
) -> Result<String, Setback> {
    let args = ["ls-remote", "--", repository, "HEAD"];
    let listed = run(installer, &environment.find(&["git"])?, &args, SETTINGS)?;
    let commit = listed.lines().find_map(|line| line.strip_suffix("\tHEAD"));
    commit.map(str::to_owned).ok_or_else(|| {
        Error::failure(format_args!("{repository} has no default branch"))
            .hint("write the commit under `version`")
            .into()
    })
}

fn run(
    installer: &Installer<'_>,
    git: &Path,
    args: &[&str],
    settings: &[(&str, &str)],
) -> Result<String, Setback> {
    // The same bytes on every system, however deep the store lies, and none of the user's hooks.
    let options = [
        "-c",
        "core.autocrlf=false",
        "-c",
        "core.longpaths=true",
        "-c",
        "core.hooksPath=/dev/null",
    ];
    let args = options.iter().chain(args).map(OsString::from).collect();
    installer.run(git, args, settings)
}
