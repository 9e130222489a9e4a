//! Running one shell command, with a deadline and a cap on what it prints.

mod background;
pub mod container;

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use super::{Confinement, Jail, Workspace, supervisor::LEFTOVERS};
use crate::{
    config::{Config, Home, Variables},
    text,
};

/// Bytes kept from each end of each stream.
const KEPT: usize = 512 << 10;
/// How long the supervisor gets to end the command's processes and close its output.
const WIND_DOWN: Duration = Duration::from_secs(2);
/// Nothing else of the gateway's environment reaches a command.
const INHERITED: [&str; 4] = ["LANG", "LC_ALL", "TZ", "USER"];
/// What `systemctl --user` and the like need, outside the sandbox.
const INHERITED_ON_HOST: [&str; 3] = ["HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];
const MOST_SCRIPT_BYTES: usize = 100_000;
const MOST_STATE_BYTES: usize = 64 << 10;
/// Landlock cannot give a command its own `/dev/shm` or `/dev/pts`, and the machine's hold other
/// programs' memory and terminals. The errors that result do not say what to do.
const SIGNS_OF_CLOSED_DEVICES: [&str; 4] = ["SemLock", "/dev/shm", "openpty", "pseudo-terminal"];
const CLOSED_DEVICES: &str = "\n[The Landlock sandbox has no shared memory and no terminals. In \
    Python, use ThreadPoolExecutor or subprocess in place of a multiprocessing pool.]";

/// Restores the state in `$1` and runs `$2`. On the way out it runs `$4`, and prints the new state
/// and the directories before and after between marks (`$3`), so that no process has to stay alive
/// to keep them.
const WRAPPER: &str = r#"exec 9>&2; eval "$1" 2>/dev/null; cd "$PWD" 2>/dev/null; lapwing_began=$PWD
trap "{ set +ex; $4; export PWD; unset OLDPWD SHLVL TMPDIR; printf $3; export -p
    printf '$3%s$3%s$3' \"\$lapwing_began\" \"\$PWD\"; } >&9 2>/dev/null" EXIT
eval "set --;$2""#;

pub struct Shell {
    pub home: Home,
    pub config: Arc<Config>,
    pub workspace: Workspace,
    pub jail: Jail,
    pub timeout: Duration,
    pub secrets: Variables,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    TimedOut,
}

pub struct Ran {
    pub stdout: String,
    pub stderr: String,
    /// The middle of `stdout` was too long to keep.
    pub is_cut: bool,
    pub exit: Exit,
    /// `None` if the shell was killed.
    pub state: Option<State>,
    /// It left processes running, which were killed.
    pub has_leftovers: bool,
}

/// The exported variables and the working directory that a command has left.
pub struct State {
    /// What restores them.
    pub script: String,
    /// The directory, relative if it is inside the workspace. `None` is the workspace itself.
    pub folder: Option<String>,
    pub has_moved: bool,
}

impl Shell {
    pub fn program() -> &'static str {
        ["/bin/bash", "/usr/bin/bash"]
            .into_iter()
            .find(|at| Path::new(at).exists())
            .unwrap_or("/bin/sh")
    }

    /// Whether commands run with no sandbox, although the config has not switched it off.
    pub fn needs_an_owners_word(&self) -> bool {
        matches!(self.jail, Jail::Host | Jail::Missing)
    }

    pub fn check_script(script: &str) -> Result<()> {
        ensure!(
            script.len() <= MOST_SCRIPT_BYTES && !script.contains('\0'),
            "a command can have {MOST_SCRIPT_BYTES} bytes and no NUL; put long text in a file"
        );
        Ok(())
    }

    /// What the shell runs on its way out. The supervisor cannot see into these two sandboxes, so
    /// there the shell itself tells of leftovers. Signal 0 only asks whether a process exists.
    fn last_words(&self) -> String {
        let probe = match self.jail {
            Jail::Bubblewrap => "kill -0 -1",
            Jail::Container => "jobs >/dev/null; kill -0 %%",
            _ => "false",
        };
        // Secrets are given to each command afresh, and never stored.
        let unset: String = self.secrets.names().map(|name| format!("; unset {name}")).collect();
        format!("{probe} && printf '{LEFTOVERS}'{unset}")
    }

    fn state(&self, script: &str, before: &str, after: &str) -> State {
        let roots = [self.workspace.path(), Path::new("/workspace")];
        let inside = roots.iter().find_map(|root| Path::new(after).strip_prefix(root).ok());
        let folder = inside.map_or(after.to_owned(), |path| path.display().to_string());
        State {
            script: script.to_owned(),
            folder: Some(folder).filter(|folder| !folder.is_empty()),
            has_moved: before != after,
        }
    }

    /// What commands may read beyond the system's programs.
    fn readable(&self) -> impl Iterator<Item = PathBuf> {
        let configured = self.config.exec.read_paths.iter().map(|path| path.0.clone());
        let earlier = self.workspace.earlier().map(|it| it.path().to_owned());
        self.workspace.shelves().iter().cloned().chain(configured).chain(earlier)
    }

    async fn command(&self, arguments: &[&str]) -> Result<Command> {
        if self.jail == Jail::Container {
            return container::command(self, arguments).await;
        }
        let workspace = self.workspace.path();
        let name = self.workspace.name().replace('/', "-");
        let temporary = self.home.path().join("tmp").join(name);
        std::fs::create_dir_all(&temporary).context("cannot make a temporary folder")?;
        let confinement =
            Confinement::new(self.jail, &self.home, workspace, temporary, self.readable());
        let mut command = confinement
            .supervised([Self::program()].into_iter().chain(arguments.iter().copied()))?;
        let inherited = |name: &'static str| Some((name, std::env::var_os(name)?));
        command.envs(INHERITED.into_iter().filter_map(inherited));
        command.envs(self.secrets.expose());
        // Anything in the workspace may have been planted there by a misled model.
        match self.jail {
            Jail::Host => {
                command.envs(INHERITED_ON_HOST.into_iter().filter_map(inherited)).current_dir(
                    std::env::home_dir().filter(|home| home.is_dir()).unwrap_or("/".into()),
                )
            }
            _ => command
                .env("HOME", workspace)
                .env("TMPDIR", &confinement.temporary)
                .current_dir(workspace),
        };
        Ok(command)
    }

    /// Runs `script` after restoring `state`, which an earlier run returned. Dropping the future
    /// kills the command and everything that it started.
    pub async fn run(&self, script: &str, state: &str) -> Result<Ran> {
        Self::check_script(script)?;
        let mark = format!("state{:x}", fastrand::u128(..));
        let arguments = ["-c", WRAPPER, "sh", state, script, &mark, &self.last_words()];
        let mut command = self.command(&arguments).await?;
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start the command")?;
        let lifeline = child.stdin.take();
        let pipes = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
        let mut stdout = Capture::default();
        let mut stderr = Capture::default();
        let exit = {
            let reading = async { tokio::join!(stdout.read(pipes.0), stderr.read(pipes.1)) };
            let mut reading = std::pin::pin!(futures_util::future::maybe_done(reading));
            let mut exited = std::pin::pin!(tokio::time::timeout(self.timeout, child.wait()));
            let ended = tokio::select! {
                ended = &mut exited => ended,
                () = &mut reading => exited.await,
            };
            drop(lifeline);
            let _ = tokio::time::timeout(WIND_DOWN, reading).await;
            match ended {
                Ok(status) => Exit::Code(status?.code().unwrap_or(-1)),
                Err(_) => Exit::TimedOut,
            }
        };
        let stderr = stderr.into_text();
        let has_leftovers = stderr.contains(LEFTOVERS) && exit != Exit::TimedOut;
        let stderr = stderr.replace(LEFTOVERS, "");
        let (mut stderr, state) = match stderr.split(&mark).collect::<Vec<_>>()[..] {
            [start, script, before, after, end] => {
                (format!("{start}{end}"), Some(self.state(script, before, after)))
            }
            _ => (stderr, None),
        };
        if self.jail == Jail::Landlock
            && exit != Exit::Code(0)
            && SIGNS_OF_CLOSED_DEVICES.iter().any(|sign| stderr.contains(sign))
        {
            stderr += CLOSED_DEVICES;
        }
        let state = state.filter(|state| state.script.len() <= MOST_STATE_BYTES);
        let is_cut = stdout.dropped > 0;
        let [stdout, stderr] =
            [stdout.into_text(), stderr].map(|it| self.config.exec.env.blank(it));
        Ok(Ran { stdout, stderr, is_cut, exit, state, has_leftovers })
    }
}

/// The two ends of a stream of any length.
#[derive(Default)]
struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Capture {
    async fn read(&mut self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 32 << 10];
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let (first, rest) = buffer[..length].split_at(length.min(KEPT - self.head.len()));
            self.head.extend(first);
            self.tail.extend(rest);
            let excess = self.tail.len().saturating_sub(KEPT);
            self.tail.drain(..excess);
            self.dropped += excess;
        }
    }

    fn into_text(mut self) -> String {
        if self.dropped == 0 {
            self.head.extend(self.tail);
            return text::decode(&self.head);
        }
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        format!("{}\n[… {} bytes cut …]\n{tail}", text::decode(&self.head), self.dropped)
    }
}
