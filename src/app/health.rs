//! The status of each channel, as of its last poll or connection attempt, and what else is wrong.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use tokio::sync::Notify;

use crate::{
    domain::{ChannelStatus, Platform, Problem},
    sync::lock,
};

#[derive(Default)]
pub struct Health {
    statuses: Mutex<BTreeMap<Platform, ChannelStatus>>,
    unreachable: Mutex<BTreeSet<Platform>>,
    problems: Mutex<Vec<Problem>>,
    changed: Notify,
}

impl Health {
    /// Logs changes only, so that a long outage is one line.
    pub fn set(&self, platform: Platform, status: ChannelStatus) {
        if !matches!(status, ChannelStatus::Failing(_)) {
            self.set_reachable(platform, true);
        }
        if lock(&self.statuses).insert(platform, status.clone()).as_ref() == Some(&status) {
            return;
        }
        self.changed.notify_one();
        match status {
            ChannelStatus::Starting => {}
            ChannelStatus::Healthy => tracing::info!("{platform} {status}"),
            ChannelStatus::Failing(_) => tracing::warn!("{platform} {status}"),
            ChannelStatus::Stopped(_) => tracing::error!("{platform} {status}"),
        }
    }

    /// Waits for a change since this was last called.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn all(&self) -> Vec<(Platform, ChannelStatus)> {
        lock(&self.statuses).iter().map(|(platform, status)| (*platform, status.clone())).collect()
    }

    /// Returns those that it replaces.
    pub fn set_problems(&self, problems: Vec<Problem>) -> Vec<Problem> {
        std::mem::replace(&mut lock(&self.problems), problems)
    }

    pub fn problems(&self) -> Vec<Problem> {
        lock(&self.problems).clone()
    }

    /// Whether the platform answers at all. It may do so while receiving from it fails.
    pub fn set_reachable(&self, platform: Platform, is_reachable: bool) {
        let mut unreachable = lock(&self.unreachable);
        if is_reachable {
            unreachable.remove(&platform);
        } else {
            unreachable.insert(platform);
        }
    }

    pub fn is_unreachable(&self, platform: Platform) -> bool {
        lock(&self.unreachable).contains(&platform)
    }

    /// With every channel out of reach, the fault is most likely this machine's.
    pub fn seems_offline(&self) -> bool {
        let all = lock(&self.statuses);
        !all.is_empty() && all.keys().all(|platform| self.is_unreachable(*platform))
    }

    pub fn is_stopped(&self, platform: Platform) -> bool {
        matches!(lock(&self.statuses).get(&platform), Some(ChannelStatus::Stopped(_)))
    }
}
