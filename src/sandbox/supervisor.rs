//! The small process between the gateway and a command, which sees to it that nothing outlives
//! either of them.
//!
//! Its standard input is a pipe from the gateway. The pipe closes when the gateway gives up on the
//! command or dies in any way, `kill -9` included, and the supervisor then kills all below it.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{self, Command, Stdio},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

/// Runs `command` and exits with its status.
pub fn supervise(mut command: Command) -> Result<()> {
    // A process that detaches itself is then adopted by this one, and so is still found.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let child = command.stdin(Stdio::null()).process_group(0).spawn();
    let leader = Pid::from_child(&child.context("cannot start the shell")?);
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = kill_process(leader, Signal::KILL);
    });
    let status = loop {
        if let Some((_, status)) = wait(WaitOptions::empty())?.filter(|(pid, _)| *pid == leader) {
            break process::ExitStatus::from_raw(status.as_raw());
        }
    };
    let _ = kill_process_group(leader, Signal::KILL);
    // Each death hands this process the next generation, until `wait` finds no child left.
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            children().for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

fn children() -> impl Iterator<Item = Pid> {
    let me = process::id().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The parent is the second field after the name, which may itself hold anything.
        let stat = String::from_utf8_lossy(&stat);
        (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == me).then_some(pid)
    })
}
