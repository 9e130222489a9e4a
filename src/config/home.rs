//! The folder that holds everything Lapwing keeps.

use std::{
    fs::{self, File, Permissions, TryLockError},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

#[derive(Clone, Copy)]
pub enum LockMode {
    /// For the one gateway that a SQLite file can have.
    Exclusive,
    /// For one of the nodes that share a PostgreSQL database.
    Shared,
}

impl Home {
    /// Finds the home, creating it if need be, and makes it private to this user.
    pub fn open() -> Result<Self> {
        let path = match std::env::var_os("LAPWING_HOME").filter(|path| !path.is_empty()) {
            Some(path) => path::absolute(path)?,
            None => std::env::home_dir()
                .context("this user has no home folder; set LAPWING_HOME to a folder to use")?
                .join(".lapwing"),
        };
        fs::create_dir_all(&path).with_context(|| {
            format!("cannot create {}; set LAPWING_HOME to a writable folder", path.display())
        })?;
        for private in
            [path.clone(), path.join("config.toml"), path.join(".env"), path.join("lapwing.db")]
        {
            if let Ok(mode) = fs::metadata(&private).map(|found| found.permissions().mode())
                && mode & 0o077 != 0
                && let Err(error) =
                    fs::set_permissions(&private, Permissions::from_mode(mode & 0o700))
            {
                let private = private.display();
                tracing::warn!("cannot make {private} private ({error}); run chmod go-rwx on it");
            }
        }
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// A file that a node keeps here, so that others can tell that they share its home.
    pub fn mark_of(&self, node: &str) -> PathBuf {
        self.0.join(format!("node-{node}"))
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("lapwing.db")
    }

    /// Takes the gateway's lock, unless another process is in the way.
    /// The system releases it when the file closes, however the process ends.
    pub fn lock(&self, mode: LockMode) -> Result<Option<File>> {
        let path = self.0.join("gateway.lock");
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))?;
        let taken = match mode {
            LockMode::Exclusive => file.try_lock(),
            LockMode::Shared => file.try_lock_shared(),
        };
        match taken {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}
