//! `/healthz` and `/metrics`.

use std::{
    sync::atomic::AtomicU64,
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{extract::State, http::StatusCode};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use tokio::sync::Mutex;

use super::{Refusal, Shared};
use crate::{
    domain::{ChannelStatus, JobState},
    jobs,
    jobs::{Actor, JobView},
    status,
    status::Overview,
};

/// The answer is cached for this long, since the route needs no token and each probe costs a write.
const LOOK_EVERY: Duration = Duration::from_secs(1);
static LAST: Mutex<Option<(Instant, Vec<&str>)>> = Mutex::const_new(None);

/// Names the stuck parts and no more, since it needs no token.
pub async fn health(State(app): Shared) -> (StatusCode, String) {
    let mut last = LAST.lock().await;
    let stuck = match last.as_ref().filter(|(at, _)| at.elapsed() < LOOK_EVERY) {
        Some((_, stuck)) => stuck.clone(),
        None => {
            let stuck = status::stuck_parts(&app).await;
            last.insert((Instant::now(), stuck)).1.clone()
        }
    };
    if stuck.is_empty() {
        (StatusCode::OK, "ok\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("stuck: {}\n", stuck.join(", ")))
    }
}

pub async fn metrics(State(app): Shared) -> Result<String, Refusal> {
    let Overview { counts, usage_today: usage, budget, budget_used, .. } =
        status::overview(&app).await?;
    let mut gauges = Gauges(Registry::with_prefix("lapwing"));
    let channels = app.health.all().into_iter();
    let channels =
        channels.map(|(on, status)| (on.key(), (status == ChannelStatus::Healthy).into()));
    gauges.labelled("channel_up", "Whether the channel is receiving", "channel", channels);
    let model_is_up = !app.models().is_failing();
    gauges.single("model_up", "Whether the main model has not lately failed", model_is_up.into());
    let inbox = [("turn", counts.turns), ("subagent", counts.subagents)];
    gauges.labelled("inbox", "Unfinished work", "kind", inbox);
    let outbox = [("waiting", counts.waiting), ("parked", counts.parked)];
    gauges.labelled("outbox", "Undelivered messages", "state", outbox);
    let jobs =
        [("schedule", counts.schedules), ("watch", counts.watches), ("paused", counts.paused)];
    gauges.labelled("jobs", "Active jobs by kind, and paused ones", "kind", jobs);
    gauges.single("jobs_failing", "Active jobs whose last run failed", counts.failing);
    let tokens = [("input", usage.input), ("cached", usage.cached), ("output", usage.output)];
    gauges.labelled("tokens_today", "Tokens since midnight", "kind", tokens);
    let budget = [("used", budget_used), ("limit", budget)];
    gauges.labelled("budget_tokens", "The day's budget", "part", budget);
    gauges.single("start_time_seconds", "When this process started", app.started_at / 1000);
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    gauges.single("async_tasks", "Tasks alive in this process", tasks as i64);
    let views =
        jobs::watches(&mut app.store.read_at_length().await?, Actor::Operator, None).await?;
    let is_up = |view: &JobView| view.latest.is_up.map(f64::from);
    gauges.of_watches("watch_up", "Whether it is neither down nor broken", &views, is_up);
    gauges.of_watches("watch_value", "What it last measured", &views, |view| view.latest.value);
    let mut page = String::new();
    encode(&mut page, &gauges.0).context("cannot write the metrics")?;
    Ok(page)
}

struct Gauges(Registry);

impl Gauges {
    fn single(&mut self, name: &str, help: &str, value: i64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    /// A paused watch has no series.
    fn of_watches(
        &mut self,
        name: &str,
        help: &str,
        views: &[JobView],
        read: fn(&JobView) -> Option<f64>,
    ) {
        let family = Family::<[(&str, String); 2], Gauge<f64, AtomicU64>>::default();
        for view in views.iter().filter(|view| view.job.state == JobState::Active) {
            if let Some(value) = read(view) {
                let labels = [("id", view.job.id.to_string()), ("name", view.job.name.clone())];
                family.get_or_create(&labels).set(value);
            }
        }
        self.0.register(name, help, family);
    }

    fn labelled(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: impl IntoIterator<Item = (&'static str, i64)>,
    ) {
        let family = Family::<[(&str, &str); 1], Gauge>::default();
        for (which, value) in values {
            family.get_or_create(&[(label, which)]).set(value);
        }
        self.0.register(name, help, family);
    }
}
