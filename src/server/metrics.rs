//! `/healthz` and `/metrics`.

use std::time::{Duration, Instant};

use axum::{extract::State, http::StatusCode};
use tokio::sync::Mutex;

use super::{Refusal, Shared};
use crate::{app::ChannelStatus, status, status::Overview};

/// Anyone can ask, and each look costs a write.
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
    match stuck.is_empty() {
        true => (StatusCode::OK, "ok\n".to_owned()),
        false => (StatusCode::SERVICE_UNAVAILABLE, format!("stuck: {}\n", stuck.join(", "))),
    }
}

pub async fn metrics(State(app): Shared) -> Result<String, Refusal> {
    let Overview { counts, usage_today: usage, budget, budget_used, .. } =
        status::overview(&app, true).await?;
    let mut out = String::new();
    // Every label's value is one of our own words, so none needs escaping.
    let mut gauge = |name: &str, help: &str, label: &str, values: &[(&str, i64)]| {
        out += &format!("# HELP lapwing_{name} {help}\n# TYPE lapwing_{name} gauge\n");
        for (which, value) in values {
            let labels =
                if label.is_empty() { String::new() } else { format!("{{{label}=\"{which}\"}}") };
            out += &format!("lapwing_{name}{labels} {value}\n");
        }
    };
    let channels: Vec<_> = app
        .health
        .all()
        .iter()
        .map(|(on, it)| (on.key(), i64::from(*it == ChannelStatus::Healthy)))
        .collect();
    gauge("channel_up", "Whether the channel is receiving.", "channel", &channels);
    gauge(
        "model_up",
        "Whether the main model has not lately failed.",
        "",
        &[("", (!app.models().is_failing()).into())],
    );
    gauge(
        "inbox",
        "Unfinished work.",
        "kind",
        &[("turn", counts.turns), ("subagent", counts.subagents)],
    );
    gauge(
        "outbox",
        "Undelivered messages.",
        "state",
        &[("waiting", counts.waiting), ("parked", counts.parked)],
    );
    let jobs =
        [("schedule", counts.schedules), ("watch", counts.watches), ("paused", counts.paused)];
    gauge("jobs", "Active jobs by kind, and paused ones.", "kind", &jobs);
    gauge("jobs_failing", "Active jobs whose last run failed.", "", &[("", counts.failing)]);
    let tokens = [("input", usage.input), ("cached", usage.cached), ("output", usage.output)];
    gauge("tokens_today", "Tokens since midnight.", "kind", &tokens);
    gauge(
        "budget_tokens",
        "The day's budget.",
        "part",
        &[("used", budget_used), ("limit", budget)],
    );
    gauge("start_time_seconds", "When this process started.", "", &[("", app.started_at / 1000)]);
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    gauge(
        "async_tasks",
        "Tasks alive in this process.",
        "",
        &[("", tasks.try_into().unwrap_or(i64::MAX))],
    );
    Ok(out)
}
