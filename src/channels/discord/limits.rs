//! The rate limits that Discord has announced. Ignoring them gets the machine's address banned.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use reqwest::{Method, header::HeaderMap};
use tokio::time::Instant;

use crate::sync::lock;

/// What a limit is counted for: a method, and a path without the id of any one message.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route(Method, String);

impl Route {
    /// `path` is what follows the API's version.
    pub fn new(method: Method, path: &str) -> Self {
        let path = match path.split_once("/messages/") {
            Some((channel, _)) => format!("{channel}/messages/"),
            None => path.to_owned(),
        };
        Self(method, path)
    }

    /// Answers to interactions do not count toward the bot's global limit.
    fn is_exempt(&self) -> bool {
        self.1.starts_with("interactions/") || self.1.starts_with("webhooks/")
    }
}

#[derive(Clone, Copy)]
pub struct Bucket {
    pub remaining: u64,
    pub resets_at: Instant,
}

#[derive(Default)]
pub struct Limits {
    paused_until: Mutex<Option<Instant>>,
    buckets: Mutex<HashMap<Route, Bucket>>,
}

impl Limits {
    /// What is left of the route's allowance, if Discord has said so since it was last reset.
    pub fn bucket(&self, route: &Route) -> Option<Bucket> {
        lock(&self.buckets).get(route).copied().filter(|it| it.resets_at > Instant::now())
    }

    /// How long a request has to wait, if at all.
    pub fn wait(&self, route: &Route) -> Option<Duration> {
        let paused = lock(&self.paused_until).filter(|_| !route.is_exempt());
        let spent = self.bucket(route).filter(|it| it.remaining == 0).map(|it| it.resets_at);
        paused.max(spent)?.checked_duration_since(Instant::now())
    }

    pub fn pause_all(&self, length: Duration) {
        let mut until = lock(&self.paused_until);
        *until = (*until).max(Some(Instant::now() + length));
    }

    /// Notes the allowance that a response states.
    pub fn learn(&self, route: Route, headers: &HeaderMap) {
        let remaining = header(headers, "x-ratelimit-remaining");
        let reset = header(headers, "x-ratelimit-reset-after").map(seconds);
        let Some((remaining, reset)) = remaining.zip(reset) else { return };
        let now = Instant::now();
        let mut buckets = lock(&self.buckets);
        buckets.retain(|_, bucket| bucket.resets_at > now);
        buckets.insert(route, Bucket { remaining, resets_at: now + reset });
    }
}

pub fn header<T: std::str::FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

/// A wait that Discord names, of at most a day.
pub fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.clamp(0.0, 86_400.0)).unwrap_or_default()
}
