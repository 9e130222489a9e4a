//! Where the browser is, and how it is told to behave.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{config::Config, sandbox};

const NAMES: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const INSTALLED_AT: [&str; 2] = [
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

/// What the launch scripts of the usual packages read.
const SETTINGS: [&str; 4] =
    ["/etc/chromium", "/etc/chromium.d", "/etc/chromium-browser", "/etc/opt/chrome"];

pub const FLAGS: [&str; 24] = [
    "--headless",
    // A port would be open to every local process, sandboxed commands included.
    "--remote-debugging-pipe",
    "--user-data-dir=profile",
    "--no-startup-window",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
    // A page has a proxy of its own. All else is sent to a name that does not resolve, and no name does.
    "--proxy-server=nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // These two use UDP, which no proxy carries.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-domain-reliability",
    "--disable-client-side-phishing-detection",
    "--disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,\
     HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,BackForwardCache,Prerender2,SpareRendererForSitePerProcess",
];

pub fn find(config: &Config) -> Result<PathBuf> {
    let Some(named) = &config.browser.program else {
        let usual = NAMES.into_iter().chain(INSTALLED_AT).find_map(locate);
        return usual.context(
            "there is no browser to run JavaScript; install chromium, or name Chrome's path in browser.program",
        );
    };
    locate(named).with_context(|| {
        format!("there is no browser at {named} to run JavaScript; install chromium, or correct browser.program")
    })
}

fn locate(name: &str) -> Option<PathBuf> {
    let path = match name.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest),
        None if name.starts_with('/') => name.into(),
        None => sandbox::program(name)?,
    };
    path.canonicalize().ok().filter(|path| path.is_file())
}

/// What it needs to read beyond the system's programs.
pub fn own_files(program: &Path) -> impl Iterator<Item = PathBuf> {
    SETTINGS.map(PathBuf::from).into_iter().chain(program.parent().map(Path::to_owned))
}
