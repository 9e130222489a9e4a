//! What the kernel, and the gateway itself, have counted.

use std::{fs, net::SocketAddr, time::Instant};

use crate::support::World;

pub struct Gauges {
    at: Instant,
    /// Processor seconds, with those of children that have ended.
    busy: f64,
    /// MiB, now and at most.
    pub resident: f64,
    pub peak: f64,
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
        let stat = read("stat");
        let ticks = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(4);
        Self {
            at: Instant::now(),
            busy: ticks.map(|count| count.parse::<f64>().unwrap() / 100.0).sum(),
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
