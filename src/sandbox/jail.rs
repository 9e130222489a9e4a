//! The kinds of sandbox, and what a command inside one can see.

use std::{
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde::{Deserialize, Serialize};

use crate::config::Home;

const SYSTEM: &str = "/bin /sbin /usr /lib /lib32 /lib64 /opt /snap /nix/store /run/current-system/sw \
    /sys/block /sys/class /sys/devices /sys/fs/cgroup";
/// What programs need of `/etc`, by the start of its name. The rest may hold secrets, and root owns it.
const SETTINGS: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf \
    host.conf hostname hosts ImageMagick java ld.so locale localtime machine-id magic mime.types \
    nsswitch.conf os-release perl protocols python resolv.conf services terminfo timezone";
/// On NixOS the certificates are links that lead through `static`.
const EXACT_SETTINGS: &str = "passwd group ssl/certs ssl/cert.pem ssl/openssl.cnf pki/ca-trust \
    pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf static/ssl/certs static/pki/tls/certs";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Jail {
    Bubblewrap,
    Landlock,
    Container,
    /// The owner switched the sandbox off.
    Off,
    /// None works here, so every command needs approval.
    Missing,
    /// The command runs on the host, because that was asked for.
    Host,
}

/// What runs inside the walls.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Tenant {
    Command,
    /// It needs Unix sockets and a sandbox of its own, and gets no UDP.
    Browser,
}

/// All that the supervisor needs to know to confine a command.
#[derive(Serialize, Deserialize)]
pub struct Confinement {
    pub jail: Jail,
    pub tenant: Tenant,
    pub workspace: PathBuf,
    pub temporary: PathBuf,
    pub readable: Vec<PathBuf>,
    /// Found on the gateway's own search path, which the command does not get.
    pub bubblewrap: PathBuf,
}

impl Confinement {
    pub fn new(
        jail: Jail,
        home: &Home,
        workspace: &Path,
        temporary: PathBuf,
        more: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let settings = std::fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
            SETTINGS.split(' ').any(|name| entry.file_name().to_string_lossy().starts_with(name))
        });
        let wanted = (SYSTEM.split(' ').map(PathBuf::from))
            .chain(settings.map(|entry| entry.path()))
            .chain(EXACT_SETTINGS.split(' ').map(|name| Path::new("/etc").join(name)))
            .chain(more);
        let readable = wanted.flat_map(|path| beside_home(path, home)).collect();
        Self {
            jail,
            tenant: Tenant::Command,
            workspace: workspace.to_owned(),
            temporary,
            readable,
            bubblewrap: super::program("bwrap").unwrap_or_default(),
        }
    }

    /// The command that runs `arguments` inside these walls. It is killed when its standard input
    /// closes.
    pub fn supervised<'a>(
        &self,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> anyhow::Result<tokio::process::Command> {
        let mut command = super::helper("supervise")?;
        command.arg(serde_json::to_string(self)?).arg("--").args(arguments);
        command.env("PATH", self.search_path()).stdin(Stdio::piped());
        if self.jail == Jail::Landlock {
            self.skip_system_settings(&mut command);
        }
        Ok(command)
    }

    /// Under Landlock the rest of `/etc` exists but cannot be read, which git and wget take for an
    /// error. Their files there may hold passwords, so they are told not to look.
    fn skip_system_settings(&self, command: &mut tokio::process::Command) {
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1");
        // wget accepts only a regular file. `create_new` follows no link that a command has left,
        // and if it fails, either the file is there already or wget merely complains.
        let empty = self.temporary.join(".wgetrc");
        let _ = File::create_new(&empty);
        command.env("SYSTEM_WGETRC", empty);
    }

    /// Landlock lets a shell find a program that it then may not run, hiding one that it may.
    fn search_path(&self) -> OsString {
        let usual = "/usr/local/bin:/usr/bin:/bin";
        let mut all = std::env::var_os("PATH").unwrap_or_else(|| usual.into());
        if matches!(self.jail, Jail::Bubblewrap | Jail::Landlock) {
            let is_readable =
                |dir: &PathBuf| self.readable.iter().any(|open| dir.starts_with(open));
            let kept = std::env::split_paths(&all)
                .filter(is_readable)
                .chain(["/usr/bin".into(), "/bin".into()]);
            all = std::env::join_paths(kept).unwrap_or_else(|_| usual.into());
        }
        all
    }
}

/// `path`, or if the home lies inside it, everything in it but the home.
pub fn beside_home(path: PathBuf, home: &Home) -> Vec<PathBuf> {
    around(path, &home.path().canonicalize().unwrap_or_else(|_| home.path().to_owned()))
}

fn around(path: PathBuf, home: &Path) -> Vec<PathBuf> {
    let Ok(real) = path.canonicalize() else { return Vec::new() };
    if !home.starts_with(&real) {
        let is_a_shelf = ["skills", "knowledge"].iter().any(|it| real.starts_with(home.join(it)));
        return if real.starts_with(home) && !is_a_shelf { Vec::new() } else { vec![path] };
    }
    let entries = std::fs::read_dir(&path).into_iter().flatten().flatten().filter(|_| real != home);
    let entries = entries.map(|entry| entry.path()).filter(|entry| {
        let loops = entry.is_symlink() && entry.canonicalize().is_ok_and(|to| home.starts_with(to));
        !loops && !["/proc", "/dev", "/tmp"].iter().any(|own| entry == Path::new(own))
    });
    entries.flat_map(|entry| around(entry, home)).collect()
}
