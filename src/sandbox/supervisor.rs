//! The small process between the gateway and a command, which sees to it that nothing outlives
//! either of them.
//!
//! Its standard input is a pipe from the gateway. The pipe closes when the gateway gives up on the
//! command or dies in any way, `kill -9` included, and the supervisor then kills all below it.

use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    process,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::{
    Confinement, Jail,
    processes::{descendants, limit_processes},
};

/// Written to the standard error if the command ends and leaves processes running.
pub const LEFTOVERS: &str = "[lapwing: leftover processes]";

/// Runs a command inside `walls` and exits with its status.
pub fn supervise(confinement: Confinement, arguments: &[OsString]) -> Result<()> {
    let is_confined = matches!(confinement.jail, Jail::Bubblewrap | Jail::Landlock);
    // Bubblewrap has a process of its own that may linger.
    let sees_leftovers = confinement.jail != Jail::Bubblewrap;
    let mut command = match arguments {
        #[cfg(target_os = "linux")]
        _ if is_confined => super::confine::command(confinement, arguments)?,
        [program, arguments @ ..] if !is_confined => {
            let mut command = Command::new(program);
            command.args(arguments);
            command
        }
        _ => bail!("this system has no sandbox"),
    };
    // A process that detaches itself is then adopted by this one, and so is still found.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let child = command.stdin(Stdio::null()).process_group(0).spawn();
    let leader = Pid::from_child(&child.context("cannot start the shell")?);
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_process(leader, Signal::KILL);
    });
    if is_confined {
        std::thread::spawn(move || limit_processes(leader));
    }
    let status = loop {
        if let Some((_, status)) = wait(WaitOptions::empty())?.filter(|(pid, _)| *pid == leader) {
            break process::ExitStatus::from_raw(status.as_raw());
        }
    };
    if sees_leftovers && has_a_living_child() {
        let _ = io::stderr().write_all(LEFTOVERS.as_bytes());
    }
    let _ = kill_process_group(leader, Signal::KILL);
    // When a process is killed, its children are adopted by this one. So this repeats until `wait`
    // finds no child left.
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            descendants().into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

fn has_a_living_child() -> bool {
    std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()).any(|ended| ended.is_none())
}
