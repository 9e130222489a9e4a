//! Counting and finding a command's processes.

use std::{collections::HashMap, io, io::Write};

use rustix::process::{Pid, Signal, kill_process_group};

/// The kernel's own limit counts all of a user's processes, and does not hold for root.
pub const MOST_PROCESSES: u64 = 512;

pub fn tasks_on_the_machine() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

pub fn limit_processes(leader: Pid) {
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

/// The bytes that the processes below `root` hold, apart from files. It is 0 without `/proc`.
pub fn memory_below(root: Pid) -> u64 {
    let of_one = |pid: Pid| {
        let sums =
            std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
        let own = sums.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
        Some(own.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
    };
    below(root).into_iter().filter_map(of_one).sum()
}

pub fn descendants() -> Vec<Pid> {
    below(rustix::process::getpid())
}

fn below(root: Pid) -> Vec<Pid> {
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
    let mut found = Vec::new();
    let mut open = vec![root];
    while let Some(parent) = open.pop() {
        let own = children.remove(&parent.as_raw_nonzero().get()).unwrap_or_default();
        found.extend(&own);
        open.extend(own);
    }
    found
}
