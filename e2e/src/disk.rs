//! A disk that really fills up: a small tmpfs over one folder of an enclosed laptop.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use crate::{Laptop, Process};

const PAGE: u64 = 4096;

/// The working folder stays on the disk below, from which the files are copied.
const MOUNT: &str =
    r#"mkdir -p "$1" && cd "$1" && mount -t tmpfs -o size=8m,mode=700 none "$1" && cp -a . "$1""#;

pub struct SmallDisk {
    laptop: Laptop,
    folder: PathBuf,
}

impl SmallDisk {
    /// What is in `folder` stays.
    pub fn mount(laptop: &Laptop, folder: &Path) -> Self {
        let (laptop, folder) = (laptop.clone(), folder.to_owned());
        let disk = Self { laptop, folder };
        // First, since it refuses a laptop that is not enclosed.
        disk.path();
        let mut mount = disk.laptop.command("sh");
        mount.args(["-c", MOUNT, "mount"]).arg(&disk.folder);
        Process::spawn(mount).finish().exits(0);
        disk
    }

    /// Where a test finds it.
    pub fn path(&self) -> PathBuf {
        self.laptop.reach(&self.folder)
    }

    /// Fills all but `pages` of it. A file takes at least one.
    pub fn leave(&self, pages: u64) {
        let mut ballast = File::create(self.ballast()).unwrap();
        let error = io::copy(&mut io::repeat(0), &mut ballast).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        let full = ballast.metadata().unwrap().len();
        ballast.set_len(full - pages * PAGE).unwrap();
    }

    pub fn free(&self) {
        fs::remove_file(self.ballast()).unwrap();
    }

    fn ballast(&self) -> PathBuf {
        self.path().join(".ballast")
    }
}
