//! Watches' uptime, incidents and values over a period.

use std::{collections::HashMap, ops::Range};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Actor, JobView, error::JobResult, selection, selection::Selection, view};
use crate::{
    capacity::Workload,
    domain::JobId,
    errors::{bail, ensure},
    sandbox,
    store::{Db, Incident, Totals, Uptime},
    text::number::Notation,
    time::{MINUTE, Millis, Period},
    watches::{Chart, Input},
};

/// About one for every four pixels.
const POINTS: i64 = 240;
const MOST_WATCHES: usize = 50;

/// Whether a list of several watches has their values, which take far longer to sum up.
#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    Wanted,
    NotWanted,
}

pub struct Histories {
    /// The one that was down for the greatest share of its time comes first.
    pub worst: Vec<History>,
    /// How many more watches there are.
    pub others: usize,
}

pub struct History {
    pub view: JobView,
    pub totals: Totals,
    /// Newest first.
    pub incidents: Vec<Incident>,
}

impl History {
    /// With no more decimals than mean anything.
    pub fn mean(&self) -> Option<f64> {
        let mean = self.totals.mean?;
        Some(match mean.abs() {
            _ if self.measure().1.sign() == "ms" => mean.round(),
            1.0.. => (mean * 100.0).round() / 100.0,
            _ => mean,
        })
    }

    /// What its values are, and how they are written.
    pub fn measure(&self) -> (&'static str, Notation) {
        let in_milliseconds = || Notation::After("ms".to_owned());
        let notation = self.view.latest.notation.clone();
        match self.view.watch().map(|watch| watch.rule.input()) {
            Some(Input::Success) if self.view.is_pushed() => ("Run time", in_milliseconds()),
            Some(Input::Success | Input::Duration) => ("Response time", in_milliseconds()),
            _ if matches!(notation, Notation::Before(_) | Notation::After(_)) => {
                ("Price", notation)
            }
            _ => ("Value", notation),
        }
    }
}

/// The watches that `what` selects, or else all that `actor` sees.
pub async fn watches(db: &mut Db, actor: Actor<'_>, what: Option<&str>) -> JobResult<Vec<JobView>> {
    let mut views = Vec::new();
    match what {
        None => views = view::list(db, actor).await?,
        Some(what) => match selection::select(db, actor, what).await? {
            Selection::Group(jobs) => views = view::views_of(db, actor, jobs).await?,
            named => {
                for job in named.into_jobs() {
                    views.push(JobView::of(db, job).await?);
                }
            }
        },
    }
    views.retain(|view| view.watch().is_some());
    ensure!(
        what.is_none() || !views.is_empty(),
        "that is no watch; /jobs explain ID shows the runs of a reminder or a task"
    );
    Ok(views)
}

pub async fn histories(
    db: &mut Db,
    views: Vec<JobView>,
    period: &Period,
    values: Values,
) -> JobResult<Histories> {
    let has_values = views.len() == 1 || values == Values::Wanted;
    let others = views.len().saturating_sub(MOST_WATCHES);
    let uptimes = uptimes(db, &views.iter().collect::<Vec<_>>(), &period.range).await?;
    let mut ranked: Vec<_> = views.iter().map(|view| (view, uptimes[&view.job.id])).collect();
    let share_down = |it: &Uptime| it.down as f64 / it.watched.max(1) as f64;
    ranked.sort_by(|(_, one), (_, other)| share_down(other).total_cmp(&share_down(one)));
    let mut worst = Vec::new();
    for (view, Uptime { watched, down }) in ranked.into_iter().take(MOST_WATCHES) {
        worst.push(if has_values {
            history_of(db, view.clone(), period).await?
        } else {
            let totals = Totals { watched, down, ..Totals::default() };
            let incidents = db.incidents(view.job.id, &period.range).await?;
            History { view: view.clone(), totals, incidents }
        });
    }
    Ok(Histories { worst, others })
}

/// Of each of these jobs, with the time since its last check.
pub async fn uptimes(
    db: &mut Db,
    views: &[&JobView],
    period: &Range<Millis>,
) -> Result<HashMap<JobId, Uptime>> {
    let ids: Vec<JobId> = views.iter().map(|view| view.job.id).collect();
    let mut uptimes = db.uptimes(&ids, period).await?;
    for view in views {
        let uptime = uptimes.entry(view.job.id).or_default();
        let since_the_last = view.latest.ledger.unrecorded(period.clone());
        uptime.watched += since_the_last.watched;
        uptime.down += since_the_last.down;
    }
    Ok(uptimes)
}

pub async fn history_of(db: &mut Db, view: JobView, period: &Period) -> Result<History> {
    let mut totals = db.totals(view.job.id, &period.range).await?;
    let since_the_last = view.latest.ledger.unrecorded(period.range.clone());
    totals.watched += since_the_last.watched;
    totals.down += since_the_last.down;
    let incidents = db.incidents(view.job.id, &period.range).await?;
    Ok(History { view, totals, incidents })
}

/// Time before the first sample is left out.
pub async fn chart_of(db: &mut Db, history: &History, period: &Period) -> JobResult<Chart> {
    let job = &history.view.job;
    let Some(first) = history.totals.first else {
        bail!("job {} has no checks to draw in {}; try again after its next", job.id, period.name);
    };
    let first =
        history.incidents.last().map_or(first, |it| it.began_at.clamp(period.range.start, first));
    let end = period.range.end;
    let range = first.min(end - MINUTE / 6)..end;
    let (name, notation) = history.measure();
    Ok(Chart {
        name: job.name.clone(),
        measure: history.totals.mean.map(|_| (name.to_owned(), notation)),
        zone: job.zone,
        series: db.series(job.id, &range, (range.end - range.start) / POINTS).await?,
        incidents: history.incidents.clone(),
        period: range,
    })
}

/// Returns a PNG file.
pub async fn draw(chart: &Chart, workload: Workload) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(sandbox::isolated(chart, &[], workload).await?)?)
}
