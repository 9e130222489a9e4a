//! What the kernel, and the gateway itself, have counted.

use std::{fs, net::SocketAddr, path::Path, time::Instant};

use crate::support::World;

pub struct Gauges {
    at: Instant,
    /// Processor seconds, with those of its children.
    busy: f64,
    /// MiB, now and at most.
    pub resident: f64,
    pub peak: f64,
    /// The MiB that its children have now.
    pub children: f64,
    pub written: u64,
    pub files: usize,
    pub threads: u64,
}

impl Gauges {
    pub fn of(w: &World) -> Self {
        let folder = format!("/proc/{}", w.pid().as_raw_nonzero());
        let read = |name: &str| fs::read_to_string(format!("{folder}/{name}")).unwrap();
        let field = |file: &str, key: &str| -> u64 {
            read(file)
                .split_once(key)
                .unwrap()
                .1
                .split_whitespace()
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        let pid = f64::from(w.pid().as_raw_nonzero().get());
        let all = fs::read_dir("/proc").unwrap().filter_map(|it| stat_in(&it.ok()?.path()));
        let children: Vec<Vec<f64>> = all.filter(|stat| stat[1] == pid).collect();
        let own = stat_in(Path::new(&folder)).unwrap();
        let ticks = children.iter().chain([&own]).flat_map(|stat| &stat[11..15]);
        Self {
            at: Instant::now(),
            busy: ticks.sum::<f64>() / 100.0,
            children: children.iter().map(|stat| stat[21] / 256.0).fold(0.0, |sum, it| sum + it),
            resident: field("status", "VmRSS:") as f64 / 1024.0,
            peak: field("status", "VmHWM:") as f64 / 1024.0,
            written: field("io", "\nwrite_bytes:"),
            files: fs::read_dir(format!("{folder}/fd")).unwrap().count(),
            threads: field("status", "Threads:"),
        }
    }

    /// In percent of one core.
    pub fn load_since(&self, before: &Self) -> f64 {
        100.0 * (self.busy - before.busy) / (self.at - before.at).as_secs_f64()
    }
}

/// The fields that follow a process's name. The first is a letter, and reads as 0.
fn stat_in(folder: &Path) -> Option<Vec<f64>> {
    let stat = fs::read_to_string(folder.join("stat")).ok()?;
    Some(stat.rsplit_once(')')?.1.split_whitespace().map(|it| it.parse().unwrap_or(0.0)).collect())
}

pub async fn tasks(server: SocketAddr, token: &str) -> u64 {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = client.get(format!("http://{server}/metrics")).bearer_auth(token).send().await;
    let metrics = response.unwrap().text().await.unwrap();
    metrics
        .lines()
        .find_map(|line| line.strip_prefix("lapwing_async_tasks ")?.parse().ok())
        .unwrap()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
