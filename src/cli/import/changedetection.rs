//! Finding and reading changedetection.io's files, in a folder or a zip.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::read;
use crate::import::changedetection::{Data, Files, OLD_SETTINGS, SETTINGS, WATCH, is_wanted};

const WHAT_TO_GIVE: &str = "give changedetection.io's datastore folder, or a backup zip";
/// A top folder, the datastore, a watch's folder and its file.
const DEEPEST: usize = 4;
const MOST_ENTRIES: usize = 2_000_000;
const MOST_MEGABYTES: usize = 256;

pub fn read(given: &Path) -> Result<Data> {
    let given = given.canonicalize().context("cannot read it")?;
    let is_in_the_folder = given.ends_with(SETTINGS) || given.ends_with(OLD_SETTINGS);
    let files = match given.parent().filter(|_| is_in_the_folder) {
        Some(folder) => in_folder(folder)?,
        None if given.is_dir() => in_folder(&given)?,
        None => in_zip(&given)?,
    };
    Data::of_files(&files)
}

fn in_folder(folder: &Path) -> Result<Files> {
    let mut walk = ignore::WalkBuilder::new(folder);
    let mut paths = Vec::new();
    let mut unread = None;
    for (entry, count) in walk.standard_filters(false).max_depth(Some(DEEPEST)).build().zip(0..) {
        ensure!(count < MOST_ENTRIES, "it has over {MOST_ENTRIES} files; {WHAT_TO_GIVE}");
        match entry {
            Ok(entry) if is_wanted(entry.path()) && entry.path().is_file() => {
                paths.push(entry.path().strip_prefix(folder)?.to_owned());
            }
            Ok(_) => {}
            // Every volume has this folder, and only root can read it.
            Err(error) if error.to_string().contains("lost+found") => {}
            Err(error) => unread = Some(error),
        }
    }
    if let Some(error) = unread {
        bail!("cannot read all of it ({error}); import as a user who can, or from a backup zip");
    }
    gather(&paths, |at| read::text(File::open(folder.join(&paths[at]))?))
}

fn in_zip(path: &Path) -> Result<Files> {
    ensure!(path.is_file(), "it is not a file; {WHAT_TO_GIVE}");
    let file = File::open(path).context("cannot read it")?;
    ensure!(file.metadata()?.len() > 0, "it is empty; {WHAT_TO_GIVE}");
    let Ok(mut zip) = ZipArchive::new(file) else {
        bail!("it is not a zip, or a damaged one; {WHAT_TO_GIVE}")
    };
    let (mut places, mut paths) = (Vec::new(), Vec::new());
    for (at, name) in zip.file_names().enumerate() {
        let name = name?.replace('\\', "/");
        let path = PathBuf::from(name.trim_start_matches("./"));
        if is_wanted(&path) {
            places.push(at);
            paths.push(path);
        }
    }
    gather(&paths, |at| read::text(zip.by_index(places[at])?))
}

/// Reads those of `paths` that are in the datastore. `read` takes a place in `paths`.
fn gather(paths: &[PathBuf], mut read: impl FnMut(usize) -> Result<String>) -> Result<Files> {
    let datastore = datastore(paths)?;
    let mut files = Files::new();
    let mut size = 0;
    for (at, path) in paths.iter().enumerate() {
        let Ok(inside) = path.strip_prefix(datastore) else { continue };
        let text = read(at).map_err(|why| format!("{why:#}"));
        size += text.as_ref().map_or(0, String::len);
        ensure!(size <= MOST_MEGABYTES << 20, "its settings are over {MOST_MEGABYTES} MB");
        files.insert(inside.to_string_lossy().into_owned(), text);
    }
    Ok(files)
}

/// The highest folder that has settings or watches.
fn datastore(paths: &[PathBuf]) -> Result<&Path> {
    let folders = paths.iter().filter_map(|path| match path.file_name()?.to_str()? {
        SETTINGS | OLD_SETTINGS => path.parent(),
        WATCH => path.parent()?.parent(),
        _ => None,
    });
    let folders: BTreeSet<_> = folders.map(|it| (it.components().count(), it)).collect();
    match folders.into_iter().collect::<Vec<_>>()[..] {
        [] => bail!("it has neither {SETTINGS} nor {OLD_SETTINGS}; {WHAT_TO_GIVE}"),
        [(depth, one), (next, other), ..] if depth == next => {
            bail!("it has two datastores, {} and {}; give one", one.display(), other.display())
        }
        [(_, folder), ..] => Ok(folder),
    }
}
