//! Finding out which sandbox works here, or why none does.

use std::{
    fmt,
    path::Path,
    process::Stdio,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::{Confinement, Jail};
use crate::{
    config::{Home, Sandbox},
    sync::lock,
    text,
};

/// Why no sandbox works on this machine. Every description of [`Jail::Missing`] includes it.
static WHY_NONE_WORKS: Mutex<String> = Mutex::new(String::new());

/// A failure is believed for this long, and for ten times as long as it took to find.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// Remembers which sandbox a setting came to.
#[derive(Default)]
pub struct Jails(tokio::sync::Mutex<Option<Found>>);

#[derive(Clone, Copy)]
struct Found {
    setting: Sandbox,
    jail: Jail,
    /// `None` if it works.
    stale_at: Option<Instant>,
}

impl Jails {
    pub async fn find(&self, home: &Home, setting: Sandbox) -> Jail {
        let mut known = self.0.lock().await;
        let began = Instant::now();
        if let Some(found) = *known
            && found.setting == setting
            && found.stale_at.is_none_or(|at| began < at)
        {
            return found.jail;
        }
        let candidates: &[Jail] = match setting {
            Sandbox::Off => return Jail::Off,
            Sandbox::Container => return Jail::Container,
            Sandbox::Auto => &[Jail::Bubblewrap, Jail::Landlock],
            Sandbox::Bubblewrap => &[Jail::Bubblewrap],
            Sandbox::Landlock => &[Jail::Landlock],
        };
        let mut problems = Vec::new();
        for jail in candidates {
            match try_out(*jail, home).await {
                Ok(()) => {
                    tracing::info!("commands run in {jail}");
                    return known.insert(Found { setting, jail: *jail, stale_at: None }).jail;
                }
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        *lock(&WHY_NONE_WORKS) = format!("{}; {}", problems.join(", and "), remedy(setting));
        if known.is_none_or(|found| found.jail != Jail::Missing) {
            tracing::warn!("sandbox: {}", Jail::Missing);
        }
        let stale_at = Some(Instant::now() + TRY_AGAIN_AFTER + 10 * began.elapsed());
        known.insert(Found { setting, jail: Jail::Missing, stale_at }).jail
    }
}

/// The kernel's sandboxes that work here, the best first. A setting that names one keeps to that.
pub async fn working_jails(home: &Home, setting: Sandbox) -> Vec<Jail> {
    let mut working = Vec::new();
    for (jail, excluded_by) in
        [(Jail::Bubblewrap, Sandbox::Landlock), (Jail::Landlock, Sandbox::Bubblewrap)]
    {
        if setting != excluded_by && try_out(jail, home).await.is_ok() {
            working.push(jail);
        }
    }
    working
}

/// Installed is not enough: containers and some distributions forbid what bubblewrap needs.
async fn try_out(jail: Jail, home: &Home) -> Result<()> {
    let name = if jail == Jail::Bubblewrap {
        ensure!(super::program("bwrap").is_some(), "bubblewrap is not installed");
        "bubblewrap"
    } else {
        ensure!(has_landlock(), "this kernel has no Landlock");
        "Landlock"
    };
    run_nothing(jail, home).await.with_context(|| format!("{name} failed"))
}

async fn run_nothing(jail: Jail, home: &Home) -> Result<()> {
    let scratch = home.path().join("tmp");
    std::fs::create_dir_all(&scratch).context("cannot make a temporary folder")?;
    let confinement = Confinement::new(jail, home, &scratch, scratch.clone(), []);
    let mut command = confinement.supervised(["/bin/sh", "-c", "true"])?;
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let _lifeline = child.stdin.take();
    let ran = tokio::time::timeout(Duration::from_secs(20), child.wait_with_output()).await;
    let ran = ran.context("it took 20 s")??;
    let complaint = text::one_line(&text::decode(&ran.stderr), 200);
    ensure!(ran.status.success(), "{}", format!("{complaint} ({})", ran.status).trim());
    Ok(())
}

fn has_landlock() -> bool {
    #[cfg(target_os = "linux")]
    return super::confine::landlock_version() > 0;
    #[cfg(not(target_os = "linux"))]
    false
}

fn remedy(setting: Sandbox) -> &'static str {
    let is_in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists());
    if !cfg!(target_os = "linux") {
        "install Podman and set exec.sandbox to \"container\""
    } else if setting == Sandbox::Bubblewrap && has_landlock() {
        "set exec.sandbox to \"auto\", which falls back on Landlock"
    } else if is_in_container {
        "a container needs a kernel with Landlock, so run Lapwing outside it, with bubblewrap"
    } else if setting == Sandbox::Landlock {
        "install bubblewrap and set exec.sandbox to \"auto\""
    } else if super::program("bwrap").is_none() {
        "install bubblewrap"
    } else {
        "let bubblewrap make user namespaces, or set exec.sandbox to \"container\""
    }
}

impl fmt::Display for Jail {
    /// What is really enforced.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bubblewrap => f.write_str("bubblewrap (own files, processes and sockets)"),
            #[cfg(target_os = "linux")]
            Self::Landlock => f.write_str(&super::confine::describe_landlock()),
            #[cfg(not(target_os = "linux"))]
            Self::Landlock => f.write_str("Landlock"),
            Self::Container => {
                write!(f, "a {} container for each workspace", super::shell::container::engine())
            }
            Self::Off | Self::Host => {
                f.write_str("off: commands can read and change all that this user can")
            }
            Self::Missing => write!(
                f,
                "none works here, so every command needs approval: {}",
                lock(&WHY_NONE_WORKS)
            ),
        }
    }
}
