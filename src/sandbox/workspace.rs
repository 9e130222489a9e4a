//! A chat's folder. Every access goes through its directory handle, so that `..`, an absolute
//! path or a symlink cannot lead out of it.

use std::{
    fs::TryLockError,
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, anyhow, ensure};
use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    config::{Config, Home},
    domain::{Address, Origin},
    text,
};

/// These join the system prompt.
pub const PROMPT_FILES: [&str; 4] = ["AGENTS.md", "SOUL.md", "USER.md", "README.md"];
pub const MEMORY_FILE: &str = "MEMORY.md";
pub const MEMBERS_FILE: &str = "MEMBERS.md";
pub const SKILL_FOLDERS: [&str; 2] = ["skills", ".agents/skills"];
const MOST_LINKS: usize = 8;
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Workspace {
    dir: Arc<Dir>,
    path: PathBuf,
    name: String,
    /// Folders outside it that every chat may read: skills and knowledge.
    shelves: Vec<PathBuf>,
    /// Owners work here too, and this handle is a member's.
    is_guarded: bool,
    /// A folder that a thread has of its own, beside its channel's. It is only ever read.
    earlier: Option<Arc<Workspace>>,
}

impl Workspace {
    /// The folder's name within the home: one for the owners' direct chats, one for each other
    /// chat with its threads. Memory is scoped by it too.
    pub fn name_for(config: &Config, origin: &Origin) -> String {
        if config.workspace.shared || (origin.is_owner() && !origin.chat.place.is_shared()) {
            return "workspace".to_owned();
        }
        let channel = origin.chat.place.thread_of.map(|channel| Address::Discord { channel });
        Self::name_of(channel.unwrap_or(origin.chat.first_address))
    }

    fn name_of(address: Address) -> String {
        format!("chats/{}-{}", address.platform().key(), address.id())
    }

    /// Of those that exist.
    pub fn all_names(home: &Home) -> Result<Vec<String>> {
        let mut names = vec!["workspace".to_owned()];
        let chats = home.path().join("chats");
        if chats.is_dir() {
            for entry in std::fs::read_dir(chats)? {
                names.push(format!("chats/{}", entry?.file_name().to_string_lossy()));
            }
        }
        names.retain(|name| home.path().join(name).is_dir());
        Ok(names)
    }

    pub fn open(home: &Home, config: &Config, origin: &Origin) -> Result<Self> {
        let is_guarded =
            !origin.is_owner() && (config.workspace.shared || origin.chat.place.is_shared());
        let own = Self::name_of(origin.chat.first_address);
        let has_its_own = origin.chat.place.thread_of.is_some() && home.path().join(&own).is_dir();
        let earlier =
            has_its_own.then(|| Self::named(home, config, own)).transpose()?.map(Arc::new);
        Ok(Self {
            is_guarded,
            earlier,
            ..Self::named(home, config, Self::name_for(config, origin))?
        })
    }

    pub fn named(home: &Home, config: &Config, name: String) -> Result<Self> {
        let path = home.path().join(&name);
        let open = || Dir::open_ambient_dir(&path, cap_std::ambient_authority());
        let dir = open().or_else(|_| std::fs::create_dir_all(&path).and_then(|()| open()));
        let dir = dir.with_context(|| format!("cannot open {}", path.display()))?;
        let own = ["skills", "knowledge"].map(|shelf| home.path().join(shelf));
        let shelves =
            own.into_iter().chain(config.skills.paths.iter().map(|it| it.0.clone())).collect();
        Ok(Self { dir: Arc::new(dir), path, name, shelves, is_guarded: false, earlier: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn shelves(&self) -> &[PathBuf] {
        &self.shelves
    }

    pub fn is_guarded(&self) -> bool {
        self.is_guarded
    }

    /// For what Lapwing itself writes on a member's behalf.
    pub fn unguarded(&self) -> Self {
        Self { is_guarded: false, ..self.clone() }
    }

    pub fn earlier(&self) -> Option<&Workspace> {
        self.earlier.as_deref()
    }

    /// The handle that `path` is read through, and its path from there. `knowledge/` and
    /// `skills/` mean the home's, unless the workspace has that very path. What it lacks is looked
    /// for in a thread's earlier folder.
    fn locate<'a>(&self, path: &'a str) -> io::Result<(Arc<Dir>, &'a Path)> {
        let inside = self.relative(path);
        if let Some(earlier) = self.earlier().filter(|it| !self.has(path) && it.has(path)) {
            return earlier.locate(path);
        }
        let on_shelf = self.shelves.iter().zip(0..).find_map(|(shelf, rank)| {
            let by_name = || inside.strip_prefix(shelf.file_name()?).ok().filter(|_| rank < 2);
            Some((shelf, inside.strip_prefix(shelf).ok().or_else(by_name)?))
        });
        match on_shelf.filter(|_| self.dir.symlink_metadata(inside).is_err()) {
            Some((shelf, rest)) => {
                let dir = Dir::open_ambient_dir(shelf, cap_std::ambient_authority())?;
                Ok((Arc::new(dir), if rest.as_os_str().is_empty() { Path::new(".") } else { rest }))
            }
            None => Ok((self.dir.clone(), inside)),
        }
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
        let file = self
            .locate(path)
            .and_then(|(dir, at)| dir.open_with(at, &options))
            .map_err(explain(path))?;
        let kind = file.metadata()?.file_type();
        ensure!(!kind.is_dir(), "{path} is a folder; use list_dir");
        ensure!(kind.is_file(), "{path} is not a regular file");
        Ok(file)
    }

    /// A text file of any size and encoding, as UTF-8.
    pub fn open_text(&self, path: &str) -> Result<impl Read + use<>> {
        let mut file = self.open_file(path)?;
        let mut sample = Vec::new();
        Read::by_ref(&mut file).take(64 << 10).read_to_end(&mut sample)?;
        let encoding = text::detect(&sample);
        ensure!(
            !encoding.decode(&sample).0.contains('\0') && !sample.starts_with(b"%PDF-"),
            "{path} is binary, not text; read_document reads PDF, Word and Excel, and read_image pictures"
        );
        let whole = io::Cursor::new(sample).chain(file);
        Ok(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(whole))
    }

    pub fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_file(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "{path} is larger than {} MB", limit >> 20);
        Ok(bytes)
    }

    /// The last `length` bytes of a file of any size.
    pub fn read_end(&self, path: &str, length: u64) -> Result<Vec<u8>> {
        let mut file = self.open_file(path)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(length)))?;
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Names a file the same from every chat that can read it.
    pub fn whole_path(&self, path: &str) -> PathBuf {
        if self.has(path) {
            self.path.join(self.relative(path)).components().collect()
        } else if let Some(earlier) = self.earlier() {
            earlier.whole_path(path)
        } else {
            Path::new(path).components().collect()
        }
    }

    /// Locks the workspace for a read and a write that belong together, against other processes too.
    /// It blocks, and lasts until the handle is dropped.
    pub fn lock(&self) -> Result<std::fs::File> {
        let folder = std::fs::File::open(&self.path)?;
        let began = Instant::now();
        loop {
            match folder.try_lock() {
                Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_WAIT => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                locked => return locked.map(|()| folder).context("cannot lock the workspace"),
            }
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.dir.symlink_metadata(self.relative(path)).is_ok()
    }

    pub fn open_dir(&self, path: &str) -> Result<Dir> {
        self.locate(path).and_then(|(dir, at)| dir.open_dir(at)).map_err(explain(path))
    }

    /// The paths of the regular files in a folder, each with the time of its last change, the newest
    /// first. A folder that does not exist has none.
    pub fn files_by_age(&self, folder: &str) -> Result<Vec<(SystemTime, String)>> {
        let entries = match self.dir.read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        // A file may be removed while the folder is read.
        let described = entries.flatten().filter_map(|entry| {
            let about = entry.metadata().ok().filter(|about| about.is_file())?;
            let path = format!("{folder}/{}", entry.file_name().to_str()?);
            Some((about.modified().ok()?.into_std(), path))
        });
        let mut files: Vec<_> = described.collect();
        files.sort_by(|a, b| b.cmp(a));
        Ok(files)
    }

    /// It is no error if the file is gone already.
    pub fn remove(&self, path: &str) -> Result<()> {
        match self.dir.remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(explain(path)(error)),
            _ => Ok(()),
        }
    }

    /// Starts an empty file that grows as it is written to.
    pub fn start_file(&self, path: &str) -> Result<std::fs::File> {
        self.write(path, b"")?;
        let mut options = OpenOptions::new();
        options.append(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
        Ok(self.dir.open_with(path, &options).map_err(explain(path))?.into_std())
    }

    /// Removes all but the newest `kept` files of a folder.
    pub fn keep_newest(&self, folder: &str, kept: usize) -> Result<()> {
        self.files_by_age(folder)?.iter().skip(kept).try_for_each(|(_, old)| self.remove(old))
    }

    /// Replaces a file in one step, so that a crash leaves either the old one or the new.
    pub fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let target = self.through_links(self.relative(path)).map_err(explain(path))?;
        let name = target.file_name().with_context(|| format!("{path} is not a file's name"))?;
        let parent = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        let parent = parent.unwrap_or(Path::new("."));
        ensure!(
            !self.is_guarded || !self.steers_the_model(&target),
            "{path} instructs the model for everyone here, so only an owner can write it"
        );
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

    fn steers_the_model(&self, path: &Path) -> bool {
        // The part that exists is resolved. In the rest, `..` could lead anywhere once it is made.
        let resolved = path.ancestors().find_map(|known| {
            let real = self.dir.canonicalize(Path::new(".").join(known)).ok()?;
            Some(real.join(path.strip_prefix(known).ok()?))
        });
        let real = resolved.unwrap_or_default();
        let first = real.iter().find(|part| *part != ".").unwrap_or_default();
        real.iter().any(|part| part == "..")
            || PROMPT_FILES.iter().chain(&[MEMORY_FILE, MEMBERS_FILE]).chain(&SKILL_FOLDERS).any(
                |name| {
                    Path::new(name).iter().next().is_some_and(|it| it.eq_ignore_ascii_case(first))
                },
            )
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
