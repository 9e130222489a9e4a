//! A chat's folder. Every access goes through its directory handle, so that `..`, an absolute
//! path or a symlink cannot lead out of it.

use std::{
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};

use crate::{
    chat::{Address, Origin},
    config::Home,
};

const MOST_LINKS: usize = 8;

#[derive(Clone)]
pub struct Workspace {
    dir: Arc<Dir>,
    path: PathBuf,
}

impl Workspace {
    /// The folder's name within the home: one for the owners' direct chats, one for each other.
    pub fn name(origin: &Origin) -> String {
        if origin.is_owner() && !origin.chat.place.is_shared() {
            return "workspace".to_owned();
        }
        let address: Address = origin.chat.first_address;
        format!("chats/{}-{}", address.platform().key(), address.id())
    }

    pub fn open(home: &Home, name: &str) -> Result<Self> {
        let path = home.path().join(name);
        let open = || {
            std::fs::create_dir_all(&path)?;
            Dir::open_ambient_dir(&path, cap_std::ambient_authority())
        };
        let dir = open().with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { dir: Arc::new(dir), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads `~`, `/workspace` and the folder's real path as its root.
    fn relative<'a>(&self, path: &'a str) -> &'a Path {
        let path = Path::new(path.trim());
        let roots = [Path::new("~"), &self.path, Path::new("/workspace")];
        let inside = roots.iter().find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        if inside.as_os_str().is_empty() { Path::new(".") } else { inside }
    }

    /// Opens a regular file. A pipe or device is refused, without waiting for it.
    pub fn open_file(&self, path: &str) -> Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        let file = self.dir.open_with(self.relative(path), &options).map_err(explain(path))?;
        let kind = file.metadata()?.file_type();
        ensure!(!kind.is_dir(), "{path} is a folder; use list_dir");
        ensure!(kind.is_file(), "{path} is not a regular file");
        Ok(file)
    }

    pub fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "{path} is larger than {} MB", limit >> 20);
        Ok(bytes)
    }

    pub fn open_dir(&self, path: &str) -> Result<Dir> {
        self.dir.open_dir(self.relative(path)).map_err(explain(path))
    }

    /// Replaces a file in one step, so that a crash leaves either the old one or the new.
    pub fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let target = self.through_links(self.relative(path)).map_err(explain(path))?;
        let name = target.file_name().with_context(|| format!("{path} is not a file's name"))?;
        let parent = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        let parent = parent.unwrap_or(Path::new("."));
        let folder = self.dir.open_dir(parent).or_else(|error| match error.kind() {
            ErrorKind::NotFound => {
                self.dir.create_dir_all(parent).and_then(|()| self.dir.open_dir(parent))
            }
            _ => Err(error),
        });
        let folder = folder.map_err(explain(path))?;
        let old = folder.symlink_metadata(name).ok();
        ensure!(old.as_ref().is_none_or(|old| old.is_file()), "{path} is not a regular file");
        let draft = format!(".lapwing-{:x}.tmp", fastrand::u64(..));
        let replace = || {
            let mut file =
                folder.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
            file.write_all(content)?;
            old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.sync_all()?;
            folder.rename(&draft, &folder, name)
        };
        replace().inspect_err(|_| drop(folder.remove_file(&draft))).map_err(explain(path))
    }

    /// Where a chain of symlinks ends, so that writing changes the file and keeps the link.
    fn through_links(&self, path: &Path) -> io::Result<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            if !self.dir.symlink_metadata(&path).is_ok_and(|found| found.is_symlink()) {
                return Ok(path);
            }
            path = path.with_file_name(self.dir.read_link(&path)?);
        }
        Err(io::Error::other("too many symlinks"))
    }
}

fn explain(path: &str) -> impl Fn(io::Error) -> anyhow::Error {
    move |error| match (error.kind(), error.raw_os_error()) {
        // cap-std's refusal is the one such error that does not come from the system.
        (ErrorKind::PermissionDenied, None) => {
            anyhow!("{path} is outside the workspace; use a path inside it")
        }
        (ErrorKind::NotFound, _) => anyhow!("{path} does not exist; list_dir shows what does"),
        _ => anyhow!("{path}: {error}"),
    }
}
