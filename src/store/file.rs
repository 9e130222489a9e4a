//! Telling whether SQLite's file is still the one that was opened.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

pub struct DatabaseFile {
    path: PathBuf,
    /// Its device and inode.
    opened: OnceLock<(u64, u64)>,
}

impl DatabaseFile {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), opened: OnceLock::new() }
    }

    fn identity(&self) -> io::Result<(u64, u64)> {
        fs::metadata(&self.path).map(|about| (about.dev(), about.ino()))
    }

    pub fn note_opened(&self) -> io::Result<()> {
        self.identity().map(|identity| _ = self.opened.set(identity))
    }

    /// Whether it has been deleted or replaced. Open connections still use the old one.
    pub fn has_vanished(&self) -> bool {
        self.opened.get().is_some_and(|opened| match self.identity() {
            Ok(identity) => identity != *opened,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        })
    }
}
