//! A job's runs, and a watch's uptime, incidents and values.

use axum::{
    Json,
    extract::{Path, RawQuery, State},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::jobs::{ApiResult, parameters, stored};
use crate::{
    errors::AtKey,
    jobs,
    jobs::Actor,
    server::Shared,
    store::Totals,
    time,
    time::{Millis, Period, SECOND},
};

const POINTS: Millis = 240;

#[derive(Deserialize, JsonSchema)]
pub struct Asked {
    /// Such as "7d", "last month" or "2026-11"; default "30d"
    period: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct History {
    from: String,
    until: String,
    #[serde(flatten)]
    totals: Measures,
    /// Up to 240 stretches of the period, oldest first
    series: Vec<Stretch>,
    /// Newest first
    incidents: Vec<Incident>,
    /// Those of the period that are still kept, newest first
    runs: Vec<Run>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Measures {
    /// In per cent of the time that was watched
    uptime: Option<f64>,
    watched_seconds: i64,
    down_seconds: i64,
    /// Of the numbers read, or of response times in milliseconds
    mean: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Stretch {
    at: Option<String>,
    #[serde(flatten)]
    measures: Measures,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Incident {
    began_at: String,
    ended_at: Option<String>,
    cause: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Run {
    at: String,
    /// running, notified, undelivered, quiet, failed or skipped
    state: String,
    detail: String,
    value: Option<f64>,
}

impl From<&Totals> for Measures {
    fn from(&Totals { watched, down, mean, low, high, .. }: &Totals) -> Self {
        Self {
            uptime: (watched > 0).then(|| 100.0 * (watched - down) as f64 / watched as f64),
            watched_seconds: watched / SECOND,
            down_seconds: down / SECOND,
            mean,
            low,
            high,
        }
    }
}

pub async fn history(
    State(app): Shared,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> ApiResult<Json<History>> {
    let Asked { period } = parameters(query.as_deref())?;
    let db = &mut app.store.read().await?;
    let view = stored(db, &id).await?;
    let (id, now) = (view.job.id, time::now());
    let period = period.map_or(Ok(Period::usual(now)), |it| Period::read(&it, now, view.job.zone));
    let period = period.at_key("period")?;
    let range = &period.range;
    let history = jobs::history_of(db, view, &period).await?;
    let watched_from = history.totals.first.unwrap_or(range.start);
    let series = db.series(id, range, (range.end - watched_from) / (POINTS - 2) + 1).await?;
    let runs = jobs::explain(db, Actor::Operator, &id.to_string()).await?.runs.into_iter();
    let runs = runs.filter(|run| range.contains(&run.started_at)).map(|run| Run {
        at: time::iso(run.started_at),
        state: run.state.to_string(),
        detail: run.detail,
        value: run.value,
    });
    let incidents = history.incidents.into_iter().map(|it| Incident {
        began_at: time::iso(it.began_at),
        ended_at: it.ended_at.map(time::iso),
        cause: it.cause,
    });
    let stretch = |it: &Totals| Stretch { at: it.first.map(time::iso), measures: it.into() };
    Ok(Json(History {
        from: time::iso(range.start),
        until: time::iso(range.end),
        totals: (&history.totals).into(),
        series: series.iter().map(stretch).collect(),
        incidents: incidents.collect(),
        runs: runs.collect(),
    }))
}
