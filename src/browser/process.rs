//! The browser's process, from its start inside the sandbox to its end.

use std::{
    fs::File,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, geteuid};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, copy, sink},
    process::{Child, ChildStderr},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{cdp::Cdp, program};
use crate::{
    config::{Config, Home},
    crash, failpoints, sandbox,
    sandbox::{Confinement, Jail, Tenant},
    sync::lock,
    text,
};

const IDLE: Duration = Duration::from_secs(60);
/// With no page open, a browser that still holds this much has grown.
const MOST_AT_REST: u64 = 500 << 20;
const MOST_AT_WORK: u64 = 1500 << 20;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const WIND_DOWN: Duration = Duration::from_secs(2);
const COMPLAINTS_KEPT: u64 = 16 << 10;

/// The browser gets our socket, which arrives as standard output, on descriptors 3 and 4.
const LAUNCHER: &str = r#"exec "$0" "$@" 3<&1 4>&1 1>&2"#;

pub struct Chromium {
    pub cdp: Arc<Cdp>,
    pub program: PathBuf,
    pub version: Version,
    pub jail: Jail,
    last_used: Mutex<Instant>,
    is_gone: CancellationToken,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub product: String,
    pub user_agent: String,
}

/// Dropping it kills the browser, since the supervisor's input closes.
struct Process {
    supervisor: Child,
    /// The start of what it has written to standard error.
    complaints: JoinHandle<String>,
    folder: Folder,
}

impl Chromium {
    /// A sandbox that works for commands may still keep the browser from making its own, so each is tried.
    pub async fn start(home: &Home, config: &Config, program: PathBuf) -> Result<Arc<Self>> {
        let mut jails = sandbox::working_jails(home, config.exec.sandbox).await;
        if jails.is_empty() {
            ensure!(
                !geteuid().is_root(),
                "as root the browser has no sandbox of its own, and none other works here; run Lapwing as an ordinary user, or install bubblewrap"
            );
            jails.push(Jail::Off);
        }
        let mut failure = anyhow!("there is no sandbox to try");
        for jail in jails {
            match Self::start_in(jail, home, &program).await {
                Ok(chromium) => return Ok(chromium),
                Err(error) => failure = error,
            }
        }
        Err(failure.context(format!("the browser {} did not start", program.display())))
    }

    async fn start_in(jail: Jail, home: &Home, program: &Path) -> Result<Arc<Self>> {
        let (mut process, cdp) = Process::spawn(jail, home, program)?;
        let version = match cdp.ask("Browser.getVersion", json!({})).await {
            Ok(version) => version,
            Err(error) => {
                cdp.end("it did not start");
                process.end().await;
                let said = timeout(WIND_DOWN, &mut process.complaints).await;
                bail!(explain(&error, &said.ok().and_then(Result::ok).unwrap_or_default()));
            }
        };
        let chromium = Arc::new(Self {
            cdp,
            program: program.to_owned(),
            version,
            jail,
            last_used: Mutex::new(Instant::now()),
            is_gone: CancellationToken::new(),
        });
        tracing::debug!("started {}", chromium.version.product);
        let (cdp, is_gone) = (chromium.cdp.clone(), chromium.is_gone.clone());
        let watched = Arc::downgrade(&chromium);
        tokio::spawn(async move {
            let _gone = is_gone.drop_guard();
            let why = cdp.ended.run_until_cancelled(reason_to_end(watched, process.id())).await;
            why.into_iter().for_each(|why| cdp.end(why));
            tracing::debug!("ending the browser: {}", cdp.why_ended().unwrap_or_default());
            process.end().await;
            drop(process);
        });
        Ok(chromium)
    }

    pub fn note_use(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub async fn stop(&self) {
        self.cdp.end("Lapwing is stopping");
        self.is_gone.cancelled().await;
    }
}

async fn reason_to_end(chromium: Weak<Chromium>, supervisor: Option<Pid>) -> String {
    loop {
        sleep(LOOK_EVERY).await;
        let measure = move || Ok(supervisor.map_or(0, sandbox::memory_below));
        let Ok(memory) = crash::blocking(measure).await else { continue };
        // Each visit holds it, and so does the `Browser` until it has another.
        let is_in_use = chromium.strong_count() > 1;
        let Some(chromium) = chromium.upgrade() else { return "it was replaced".to_owned() };
        let rested = if is_in_use { Duration::ZERO } else { lock(&chromium.last_used).elapsed() };
        if memory > MOST_AT_WORK {
            return format!("the browser needed more than {} MB for its pages", MOST_AT_WORK >> 20);
        } else if rested > LOOK_EVERY && memory > MOST_AT_REST {
            return "it had grown".to_owned();
        } else if rested > failpoints::timeout("BROWSER_IDLE", IDLE) {
            return "it was idle".to_owned();
        }
    }
}

impl Process {
    fn spawn(jail: Jail, home: &Home, program: &Path) -> Result<(Self, Arc<Cdp>)> {
        let folder = Folder::new(home).context("cannot make a temporary folder")?;
        let walls = Confinement::new(
            jail,
            home,
            &folder.path,
            folder.path.clone(),
            program::own_files(program),
        );
        let walls = Confinement { tenant: Tenant::Browser, ..walls };
        let mut command = walls.supervised(["/bin/sh", "-c", LAUNCHER])?;
        command.arg(program).args(program::FLAGS);
        // As root it refuses to start otherwise.
        command.args(geteuid().is_root().then_some("--no-sandbox"));
        // It makes a socket there, and a socket's path has to be short.
        let temporary = if jail == Jail::Landlock { "/proc/self/cwd" } else { "/tmp" };
        command.env("HOME", &folder.path).env("TMPDIR", temporary).current_dir(&folder.path);
        command.envs(std::env::var_os("TZ").map(|zone| ("TZ", zone)));
        let (ours, theirs) = UnixStream::pair()?;
        let mut supervisor =
            command.stdout(OwnedFd::from(theirs)).stderr(Stdio::piped()).spawn()?;
        let complaints = tokio::spawn(start_of(supervisor.stderr.take().context("no pipes")?));
        ours.set_nonblocking(true)?;
        Ok((Self { supervisor, complaints, folder }, Cdp::over(ours.try_into()?)))
    }

    fn id(&self) -> Option<Pid> {
        Pid::from_raw(self.supervisor.id()?.try_into().ok()?)
    }

    async fn end(&mut self) {
        // Waiting closes the supervisor's input.
        let _ = timeout(WIND_DOWN, self.supervisor.wait()).await;
        let _ = tokio::fs::remove_dir_all(&self.folder.path).await;
    }
}

/// Reads all of it, so that the browser never waits to write.
async fn start_of(mut stream: ChildStderr) -> String {
    let mut start = Vec::new();
    let _ = (&mut stream).take(COMPLAINTS_KEPT).read_to_end(&mut start).await;
    let _ = copy(&mut stream, &mut sink()).await;
    text::decode(&start)
}

fn explain(error: &anyhow::Error, complaints: &str) -> String {
    if complaints.contains("snap") {
        return "a snap cannot run in Lapwing's sandbox; install Chrome, or a chromium that is no snap".to_owned();
    }
    if ["usable sandbox", "SUID sandbox", "setuid sandbox", "new namespace"]
        .iter()
        .any(|it| complaints.contains(it))
    {
        return "its own sandbox needs user namespaces, which this system or container forbids; docs/browser.md says how to allow them".to_owned();
    }
    let lines = || complaints.lines().filter(|line| !line.trim().is_empty());
    let cause = lines().find(|line| line.contains("FATAL")).or_else(|| lines().next_back());
    let cause = cause.map_or_else(|| error.to_string(), |line| text::one_line(line, 200));
    format!("{cause}; check that browser.program is Chromium or Chrome")
}

/// The browser's profile and temporary files. It is locked for as long as it is in use.
struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Also removes those that a killed gateway has left.
    fn new(home: &Home) -> Result<Self> {
        let all = home.path().join("tmp").join(".browser");
        std::fs::create_dir_all(&all)?;
        for left in std::fs::read_dir(&all)?.flatten().map(|entry| entry.path()) {
            if File::open(&left).is_ok_and(|it| it.try_lock().is_ok()) {
                let _ = std::fs::remove_dir_all(left);
            }
        }
        let path = std::path::absolute(all.join(format!("{:x}", fastrand::u64(..))))?;
        std::fs::create_dir(&path)?;
        let _lock = File::open(&path)?;
        // Some network file systems cannot lock, and then nothing there is taken for left over.
        let _ = _lock.try_lock();
        Ok(Self { path, _lock })
    }
}
