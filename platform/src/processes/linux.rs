//! A process's owner, command line and folder on Linux, from `/proc`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::tree::kernel;

pub fn own_ids() -> io::Result<Vec<u32>> {
    // Ids read from another namespace's table would name other processes here.
    if fs::read_link("/proc/self")? != Path::new(&std::process::id().to_string()) {
        return Err(io::Error::other("/proc belongs to another PID namespace"));
    }
    let user = rustix::process::geteuid().as_raw();
    let ids = kernel::all_ids().into_iter().map(super::number);
    let is_own = |id: &u32| fs::metadata(format!("/proc/{id}")).is_ok_and(|it| it.uid() == user);
    Ok(ids.filter(is_own).collect())
}

pub fn arguments(id: u32) -> Option<Vec<String>> {
    let line = fs::read(format!("/proc/{id}/cmdline")).ok()?;
    let line = String::from_utf8_lossy(&line);
    Some(line.split_terminator('\0').map(str::to_owned).collect())
}

pub fn folder(id: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{id}/cwd")).ok()
}

pub fn program(id: u32) -> Option<PathBuf> {
    let path = fs::read_link(format!("/proc/{id}/exe")).ok()?;
    let replaced = path.to_str().and_then(|it| it.strip_suffix(" (deleted)"));
    Some(replaced.map_or_else(|| path.clone(), PathBuf::from))
}

pub fn reads_terminal(id: u32) -> bool {
    let input = fs::read_link(format!("/proc/{id}/fd/0")).unwrap_or_default();
    let devices = ["/dev/pts/", "/dev/tty", "/dev/console"];
    devices
        .iter()
        .any(|it| input.to_string_lossy().starts_with(it))
}

/// It has an id for each PID namespace that it is in, from ours inward.
pub fn is_contained(id: u32) -> bool {
    let status = fs::read(format!("/proc/{id}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    ids.is_some_and(|ids| ids.split_whitespace().count() > 1)
}
