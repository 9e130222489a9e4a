//! The small process between the gateway and a command, which sees to it that nothing outlives
//! either of them.
//!
//! Its standard input is a pipe from the gateway. The pipe closes when the gateway gives up on the
//! command or dies in any way, `kill -9` included, and the supervisor then kills all below it.

use std::{
    collections::HashMap,
    ffi::OsString,
    io::{self, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{self, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::{Jail, Walls};

/// The kernel's own limit counts all of a user's processes, and does not hold for root.
pub const MOST_PROCESSES: u64 = 512;

/// Runs a command inside `walls` and exits with its status.
pub fn supervise(walls: Walls, arguments: &[OsString]) -> Result<()> {
    let is_confined = matches!(walls.jail, Jail::Bubblewrap | Jail::Landlock);
    let mut command = match arguments {
        #[cfg(target_os = "linux")]
        _ if is_confined => super::confine::command(walls, arguments)?,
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
    let _ = kill_process_group(leader, Signal::KILL);
    // Each death hands this process the next generation, until `wait` finds no child left.
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            descendants().into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1))
}

pub fn tasks_on_the_machine() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

fn limit_processes(leader: Pid) {
    let mut fewest = u64::MAX;
    while let Some(tasks) = tasks_on_the_machine() {
        // Counting takes a look at every process, so it is done only when there is cause.
        fewest = fewest.min(tasks);
        if tasks - fewest > MOST_PROCESSES / 4 && descendants().len() as u64 > MOST_PROCESSES {
            let _ = writeln!(io::stderr(), "killed at the limit of {MOST_PROCESSES} processes");
            let _ = kill_process_group(leader, Signal::KILL);
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

fn descendants() -> Vec<Pid> {
    let mut children: HashMap<i32, Vec<Pid>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let mut note = || {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // The parent is the second field after the name, which may itself hold anything.
            let stat = String::from_utf8_lossy(&stat);
            let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
            children.entry(parent).or_default().push(pid);
            Some(())
        };
        note();
    }
    let (mut found, mut open) = (Vec::new(), vec![rustix::process::getpid()]);
    while let Some(parent) = open.pop() {
        let own = children.remove(&parent.as_raw_nonzero().get()).unwrap_or_default();
        found.extend(&own);
        open.extend(own);
    }
    found
}
