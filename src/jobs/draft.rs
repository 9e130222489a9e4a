//! From what someone asked for to a valid job.

use anyhow::{Context, Result, bail, ensure};

use super::Change;
use crate::{
    access,
    app::App,
    domain::{Action, Job, JobState, Origin},
    text, time,
    time::{Millis, Schedule, Zone},
    watches::Watch,
};

/// What every kind of job has. In an update, whatever is left out stays as it was.
#[derive(Default)]
pub struct Common<'a> {
    pub name: Option<&'a str>,
    pub to: Option<&'a str>,
    pub until: Option<&'a str>,
    pub timezone: Option<&'a str>,
}

pub enum Timing<'a> {
    At(&'a str),
    Every(&'a str),
    Cron(&'a str),
    Known(Schedule),
}

impl Timing<'_> {
    fn schedule(self, now: Millis, zone: Zone) -> Result<Schedule> {
        match self {
            Self::At(text) => Schedule::at(text, now, zone),
            Self::Every(text) => Schedule::every(text, now),
            Self::Cron(text) => Schedule::cron(text, now, zone),
            Self::Known(schedule) => Ok(schedule),
        }
    }
}

/// Checks a new job, or the changes to `old`. Nothing is stored until the result is applied.
pub async fn draft(
    app: &App,
    origin: &Origin,
    old: Option<Job>,
    common: Common<'_>,
    timing: Option<Timing<'_>>,
    action: Action,
) -> Result<Change> {
    if let Some(old) = &old {
        ensure!(old.chat == origin.chat.id, "job {} can be edited only where it was made", old.id);
        let tool = if old.is_watch() { "watch" } else { "schedule" };
        ensure!(
            old.is_watch() == matches!(action, Action::Watch(_)),
            "job {} is of another kind; change it with the {tool} tool",
            old.id
        );
    }
    let now = time::now();
    let zone = match common.timezone {
        Some(name) => name.parse()?,
        None => old.as_ref().map_or(app.config().zone_of(&origin.chat), |old| old.zone),
    };
    let schedule = match (timing, &old) {
        (Some(timing), _) => timing.schedule(now, zone)?,
        (None, Some(old)) => old.schedule.clone(),
        (None, None) => bail!("say when, with one of at (`in 20m`), every (`2h`) and cron"),
    };
    check_interval(&schedule, now, zone, app.config().schedule.min_interval.0)?;
    let until = match common.until {
        Some("never" | "none") => None,
        Some(text) => Some(time::parse_moment(text, now, zone).context("until")?),
        None => old.as_ref().and_then(|old| old.until),
    };
    let person = old.as_ref().map_or(origin.person, |old| old.person);
    let to = match common.to {
        Some(to) => {
            ensure!(person == origin.person, "only the person who made a job can redirect it");
            Some(access::destination(app, origin, to).await?)
        }
        None => None,
    };
    let own_name = old.as_ref().filter(|old| old.name != default_name(&old.action));
    let name = common.name.or(own_name.map(|old| old.name.as_str()));
    let job = Job {
        id: old.as_ref().map(|old| old.id),
        chat: origin.chat.id,
        to: old.as_ref().map_or(origin.chat.id, |old| old.to),
        person,
        name: name.map_or_else(|| default_name(&action), |name| text::one_line(name, 60)),
        action,
        schedule,
        zone,
        until,
        state: JobState::Active,
        next_at: None,
        failures: 0,
    };
    let timing_kept = old.is_some_and(|old| old.schedule == job.schedule && old.until == job.until);
    ensure!(
        timing_kept || job.runs_after(now).next().is_some(),
        "it would end before its first run; choose a later `until`, such as `in 7d`"
    );
    Ok(Change::Save {
        job: Box::new(job),
        to,
        asked_at: now,
        limited: !origin.is_owner(),
        first: None,
        is_for_model: false,
    })
}

fn default_name(action: &Action) -> String {
    match action {
        Action::Say(text) | Action::Task(text) => text::one_line(text, 50),
        Action::Watch(watch) => {
            let source = serde_json::from_str::<Watch>(watch.0.get())
                .map(|it| it.source.to_string())
                .unwrap_or_default();
            let bare = source.trim_start_matches("https://").trim_start_matches("http://");
            text::one_line(bare.trim_end_matches('/'), 60)
        }
    }
}

fn check_interval(schedule: &Schedule, now: Millis, zone: Zone, least: Millis) -> Result<()> {
    let runs: Vec<Millis> = schedule.runs_after(now, zone).take(24).collect();
    ensure!(
        runs.array_windows().all(|[first, second]| second - first >= least),
        "that is more often than schedule.min_interval allows; use `every {}` or longer",
        time::show_duration(least)
    );
    Ok(())
}
