//! A long-lived Podman or Docker container for each workspace.

use std::{ffi::OsString, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::{
    process::Command,
    sync::{Mutex, OnceCell},
};

use super::Shell;
use crate::{sandbox, text};

/// Debian with Python, curl and git. Commands have no capabilities, so they cannot install those.
const IMAGE: &str = "docker.io/library/python:3";
/// The container's first process. It ends once no command has run for 75 minutes,
/// and the engine then removes the container, whether or not a gateway is left.
const IDLE: &str = r#"n=0; while [ $n -lt "$1" ]; do sleep 1; n=$((n+1))
    if [ -e /tmp/.used ]; then rm -f /tmp/.used; n=0; fi; done"#;
const LONGEST_IDLE: Duration = Duration::from_mins(75);
/// Runs a command in the best shell that the image has. When the input closes, because the gateway
/// gave up or died, the command's process group is killed.
const LIFELINE: &str = r#": >/tmp/.used; exec 8<&0; { cat <&8; kill -9 0; } >/dev/null 2>&1 &
    while sleep 60; do : >/tmp/.used; done >/dev/null 2>&1 &
    "$(command -v bash || echo sh)" "$@" </dev/null 8<&-; code=$?
    trap '' TERM; kill -TERM 0; exit $code"#;
const ENGINE_VARIABLES: [&str; 7] = [
    "PATH",
    "HOME",
    "XDG_RUNTIME_DIR",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "CONTAINERS_CONF",
    "CONTAINERS_STORAGE_CONF",
];

static STARTING: Mutex<()> = Mutex::const_new(());

pub fn engine() -> &'static str {
    if sandbox::program("podman").is_some() { "podman" } else { "docker" }
}

fn client() -> Command {
    let mut command = Command::new(engine());
    let kept = ENGINE_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(kept).process_group(0).stdin(Stdio::null());
    command
}

/// The command that runs a shell with `arguments` in the workspace's container.
pub async fn command(shell: &Shell, arguments: &[&str]) -> Result<Command> {
    let cannot_start = || {
        format!("cannot start a container with {}; check that it runs, and exec.image", engine())
    };
    let options = options(shell).await.with_context(cannot_start)?;
    // Other settings make another container, and the old one idles away.
    let name = format!("lapwing-{:x}", text::digest(format!("{options:?}")));
    let start = async {
        let _alone = STARTING.lock().await;
        let mut inspect = client();
        inspect.args(["container", "inspect", "--format", "{{.State.Running}}", &name]);
        if inspect.kill_on_drop(true).output().await?.stdout.starts_with(b"true") {
            return Ok(());
        }
        client().args(["rm", "--force", &name]).kill_on_drop(true).output().await?;
        let mut run = client();
        run.args(["run", "--detach", "--rm", "--name", &name]).args(&options);
        let idle = crate::failpoints::timeout("IDLE", LONGEST_IDLE).as_secs().to_string();
        let ran = run.args(["-c", IDLE, "sh", &idle]).kill_on_drop(true).output().await?;
        ensure!(ran.status.success(), "{}", text::one_line(&text::decode(&ran.stderr), 400));
        Ok(())
    };
    let started = tokio::time::timeout(Duration::from_secs(600), start).await;
    started.context("it took ten minutes").flatten().with_context(cannot_start)?;
    let mut command = client();
    // Given by name, a value stays out of the list of processes.
    let secrets = shell.secrets.names().map(|name| format!("--env={name}"));
    command.envs(shell.secrets.expose()).args(["exec", "--interactive"]).args(secrets);
    command.args([&name, "sh", "-c", LIFELINE, "sh"]).args(arguments);
    command.stdin(Stdio::piped());
    Ok(command)
}

/// Whether Docker maps a container's root to this user, as Podman always does.
async fn is_docker_rootless() -> Result<bool> {
    static KNOWN: OnceCell<bool> = OnceCell::const_new();
    let ask = || async {
        let mut info = client();
        info.args(["info", "--format", "{{.SecurityOptions}}"]).kill_on_drop(true);
        let ran = tokio::time::timeout(Duration::from_secs(30), info.output()).await;
        let ran = ran.context("no answer in 30 s")??;
        ensure!(ran.status.success(), "{}", text::one_line(&text::decode(&ran.stderr), 400));
        Ok(text::decode(&ran.stdout).contains("name=rootless"))
    };
    KNOWN.get_or_try_init(ask).await.copied()
}

async fn options(shell: &Shell) -> Result<Vec<OsString>> {
    // SELinux would keep the container from its volumes, and relabelling the user's folders
    // could keep other programs from them.
    const FIXED: &str = "--cap-drop ALL --security-opt no-new-privileges --security-opt label=disable \
        --memory 4g --pids-limit 512 --ulimit nofile=1024:1024 --ulimit fsize=4294967296 \
        --workdir /workspace --env HOME=/workspace --entrypoint sh";
    let mut options: Vec<OsString> = FIXED.split(' ').map(OsString::from).collect();
    if engine() == "podman" {
        // Without cgroups Podman ignores the limit on pids. Under Docker this one would also count
        // all of the user's threads outside the container.
        options.push("--ulimit=nproc=1024:1024".into());
    } else if !is_docker_rootless().await? {
        let user = rustix::process::getuid().as_raw();
        let group = rustix::process::getgid().as_raw();
        options.push(format!("--user={user}:{group}").into());
    }
    options.push(format!("--volume={}:/workspace", shell.workspace.path().display()).into());
    for path in shell.readable().flat_map(|path| sandbox::jail::beside_home(path, &shell.home)) {
        options.push(format!("--volume={0}:{0}:ro", path.display()).into());
    }
    options.push(shell.config.exec.image.as_deref().unwrap_or(IMAGE).into());
    Ok(options)
}
