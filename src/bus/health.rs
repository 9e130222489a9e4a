//! What each channel last proved about itself.

use std::{collections::BTreeMap, fmt, sync::Mutex};

use tokio::sync::Notify;

use super::Bus;
use crate::{chat::Platform, config::redact, sync::lock};

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Starting,
    /// The last poll completed, or the gateway's session is live.
    Healthy,
    /// Trying again, after this.
    Failing(String),
    /// Given up until a person does what this says.
    Stopped(String),
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starting => f.write_str("connecting"),
            Self::Healthy => f.write_str("connected"),
            Self::Failing(why) => write!(f, "retrying: {why}"),
            Self::Stopped(why) => write!(f, "stopped: {why}"),
        }
    }
}

#[derive(Default)]
pub struct Health(Mutex<BTreeMap<Platform, Status>>, pub(super) Notify);

impl Health {
    /// Logs changes only, so that a long outage is one line.
    pub fn set(&self, platform: Platform, status: Status) {
        if lock(&self.0).insert(platform, status.clone()).as_ref() == Some(&status) {
            return;
        }
        self.1.notify_one();
        match status {
            Status::Starting => {}
            Status::Healthy => tracing::info!("{platform} {status}"),
            Status::Failing(_) => tracing::warn!("{platform} {status}"),
            Status::Stopped(_) => tracing::error!("{platform} {status}"),
        }
    }

    pub fn all(&self) -> Vec<(Platform, Status)> {
        lock(&self.0).iter().map(|(platform, status)| (*platform, status.clone())).collect()
    }

    pub fn is_failing(&self, platform: Platform) -> bool {
        matches!(lock(&self.0).get(&platform), Some(Status::Failing(_)))
    }

    /// With every channel out of reach, the fault is most likely this machine's.
    pub fn seems_offline(&self) -> bool {
        let all = lock(&self.0);
        !all.is_empty() && all.values().all(|status| matches!(status, Status::Failing(_)))
    }

    pub fn is_stopped(&self, platform: Platform) -> bool {
        matches!(lock(&self.0).get(&platform), Some(Status::Stopped(_)))
    }
}

impl Bus {
    /// Marks a channel as stopped and tells an owner through another.
    pub async fn stop_channel(&self, platform: Platform, why: &str) {
        let why = redact(why);
        self.health.set(platform, Status::Stopped(why.clone()));
        let text = format!("{platform} has stopped: {why}");
        let tell = || async {
            let mut tx = self.store.write().await?;
            self.tell_an_owner(&mut tx, &text, &text, None).await?;
            tx.commit().await
        };
        if let Err(error) = self.until_stored(tell).await {
            tracing::error!("cannot tell an owner that {platform} has stopped: {error:#}");
        }
    }
}
