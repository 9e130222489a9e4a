//! What every kind of job has in common: its timing, its end, its name and its audience.

use anyhow::{Context, Result};

use super::{
    JobError,
    error::{JobResult, forbid_unless},
    mention,
};
use crate::{
    access,
    access::Requester,
    config::Config,
    domain::{Action, Job, JobId, JobState, Mentions, Place, Role},
    errors::{AtKey, bail, ensure},
    store::Db,
    text, time,
    time::{Millis, Schedule, When, Zone},
    watches::{FirstCheck, Watch, Written},
};

/// In an edit, whatever is `None` stays as it was.
#[derive(Default)]
pub struct Common<'a> {
    pub name: Option<&'a str>,
    pub to: Option<&'a str>,
    pub mention: Option<&'a Written<String>>,
    pub until: Option<&'a str>,
    pub timezone: Option<&'a str>,
    pub timing: Option<Timing<'a>>,
    /// When words such as `tomorrow` were written, if not now.
    pub written_at: Option<Millis>,
}

pub enum Timing<'a> {
    At(&'a str),
    Every(&'a str),
    /// With its first run.
    EveryFrom(&'a str, &'a str),
    /// The time between a heartbeat's calls. Here a day is 24 hours after the last call.
    Period(&'a str),
    Cron(&'a str),
    Interval(Millis),
    Known(When),
}

impl Timing<'_> {
    fn key(&self) -> &'static str {
        match self {
            Self::At(_) => "at",
            Self::Every(_)
            | Self::EveryFrom(..)
            | Self::Period(_)
            | Self::Interval(_)
            | Self::Known(_) => "every",
            Self::Cron(_) => "cron",
        }
    }

    fn read(self, now: Millis, zone: Zone) -> Result<When> {
        let endless = |schedule| When { schedule, until: None };
        match self {
            Self::At(text) => time::parse_when(text, now, zone),
            Self::Period(text)
                if let Ok(length) = time::parse_duration(text.trim_start_matches("every ")) =>
            {
                Ok(endless(Schedule::Every { length, from: now }))
            }
            Self::Every(text) | Self::Period(text) => time::parse_every(text, now, zone),
            Self::EveryFrom(text, first) => time::parse_every_from(text, first, now, zone),
            Self::Cron(text) => Schedule::cron(text, now, zone).map(endless),
            Self::Interval(length) => Ok(endless(Schedule::Every { length, from: now })),
            Self::Known(when) => Ok(when),
        }
    }
}

/// A job that has passed every check and is not stored yet.
#[derive(Clone, Debug)]
pub struct Draft {
    /// With the id of the job that it replaces, if any.
    pub job: Job<Option<JobId>>,
    /// Where it is to deliver from now on. That chat may not have an id yet.
    pub to: Option<Place>,
    /// Runs count from here, so that one that falls due before the commit is still made.
    pub asked_at: Millis,
    pub asked_by: Role,
    pub first_check: Option<FirstCheck>,
    pub caveat: Option<Caveat>,
}

/// What else the person who changed a job should know.
#[derive(Clone, Debug)]
pub enum Caveat {
    /// These watches depended on the one that has been removed.
    Orphans(Vec<JobId>),
    /// It is due more often than there are searches in a day, of which this is the number.
    TooManySearches(u32),
    /// It repeated, and has been given a single time.
    NoLongerRepeats,
}

/// Checks a new job, or the changes to `old`. `subject` is what an owner is told that it delivers.
pub async fn draft(
    config: &Config,
    db: &mut Db,
    by: Requester<'_>,
    old: Option<&Job>,
    common: Common<'_>,
    action: Action,
    subject: &str,
) -> JobResult<Draft> {
    let origin = by.origin;
    if let Some(old) = old {
        let tool = if old.is_watch() { "watch" } else { "schedule" };
        ensure!(
            old.is_watch() == matches!(action, Action::Watch(_)),
            "job {} is of another kind; change it with the {tool} tool",
            old.id
        );
    }
    let asked_at = time::now();
    let now = common.written_at.unwrap_or(asked_at);
    let zone = match (common.timezone, old) {
        (None, Some(old)) => old.zone,
        (None | Some("none"), _) => config.zone_for(origin),
        (Some(name), _) => name.parse().at_key("timezone")?,
    };
    let timing_key = common.timing.as_ref().map_or("every", Timing::key);
    let When { mut schedule, until: named_end } = match (common.timing, old) {
        (Some(timing), _) => timing.read(now, zone).at_key(timing_key)?,
        (None, Some(old)) => When { schedule: old.schedule.clone(), until: None },
        (None, None) => {
            bail!(at "at", "say when, with one of at (`in 20m`), every (`2h`) and cron")
        }
    };
    // An interval that is given again keeps its beat.
    let is_as_before =
        |old: &&Job| old.schedule.describe(now, old.zone) == schedule.describe(now, zone);
    if let Some(old) = old.filter(is_as_before).filter(|old| old.zone == zone)
        && !matches!(schedule, Schedule::Once(_))
    {
        schedule = old.schedule.clone();
    }
    check_interval(&schedule, now, zone, config.schedule.min_interval.0).at_key(timing_key)?;
    let until = match (common.until, named_end) {
        (Some("never" | "none"), named) => named,
        (Some(_), Some(_)) => bail!(at "until", "the end is given twice; leave out `until`"),
        (Some(text), None) => {
            Some(time::parse_end(text, now, zone).context("until").at_key("until")?)
        }
        (None, named) => named.or(old.and_then(|old| old.until)),
    };
    let name = match (common.name, old) {
        (Some(name), _) if !name.trim().is_empty() => text::one_line(name, 60),
        (None, Some(old)) if old.name != default_name(&old.action)? => old.name.clone(),
        _ => default_name(&action)?,
    };
    let mut job = Job {
        id: old.map(|old| old.id),
        chat: origin.chat.id,
        to: old.map_or(origin.chat.id, |old| old.to),
        person: old.map_or(origin.person, |old| old.person),
        name,
        mentions: old.map(|old| old.mentions.clone()).unwrap_or_default(),
        action,
        schedule,
        zone,
        until,
        state: JobState::Active,
        next_at: None,
        resume_at: None,
        snoozed_until: None,
        acknowledged_at: None,
        failures: 0,
    };
    let keeps_its_timing =
        old.is_some_and(|old| old.schedule == job.schedule && old.until == job.until);
    ensure!(
        keeps_its_timing || job.runs_after(now).next().is_some(),
        at "until",
        "it would end before its first run; choose a later `until`, such as `in 7d`"
    );
    let to = audience(config, db, by, &job, common.to, subject).await.at_key("to")?;
    job.mentions = mentions(db, by, &job, to.as_ref(), common.mention).await.at_key("mention")?;
    let is_once = |schedule: &Schedule| matches!(schedule, Schedule::Once(_));
    let repeated = old.is_some_and(|old| !is_once(&old.schedule));
    let caveat = (repeated && is_once(&job.schedule)).then_some(Caveat::NoLongerRepeats);
    Ok(Draft { job, to, asked_at, asked_by: origin.role, first_check: None, caveat })
}

/// The chat that `to` names. A job that delivers elsewhere reaches beyond this chat at every run,
/// so each edit of one may need approval.
async fn audience<Id>(
    config: &Config,
    db: &mut Db,
    by: Requester<'_>,
    job: &Job<Id>,
    to: Option<&str>,
    subject: &str,
) -> JobResult<Option<Place>> {
    let place = match to {
        Some(to) => {
            forbid_unless(
                by.origin.has_made(job),
                "only the person who made a job can redirect it",
            )?;
            access::destination(config, db, by.origin, to).await?
        }
        None => db.chat(job.to).await?.place,
    };
    if place.address != by.origin.chat.place.address {
        by.may_reach_out(|| format!("Deliver to {} ({}): {subject}", place.name, place.address))?;
    }
    Ok(to.map(|_| place))
}

/// Whom `job` pings from now on. `to` is where it is being redirected.
async fn mentions<Id>(
    db: &mut Db,
    by: Requester<'_>,
    job: &Job<Id>,
    to: Option<&Place>,
    written: Option<&Written<String>>,
) -> JobResult<Mentions> {
    let before = db.chat(job.to).await?.place;
    let to = to.unwrap_or(&before);
    let Some(written) = written else {
        let has_same_people = to.address.id() == before.address.id()
            || (to.server().is_some() && to.server() == before.server());
        ensure!(
            job.mentions.is_empty() || has_same_people,
            "its `mention` is for the chat that it delivered to; give it again, or write mention=none"
        );
        return Ok(job.mentions.clone());
    };
    let Some(written) = written.text() else { return Ok(Mentions::default()) };
    let is_makers = by.origin.is_owner() && by.origin.has_made(job);
    forbid_unless(is_makers, "only an owner can set `mention`, and only in their own job")?;
    let mentions = mention::resolve(db, written, by.origin.person, to).await;
    mentions.context("mention").map_err(JobError::from)
}

fn default_name(action: &Action) -> Result<String> {
    Ok(match action {
        Action::Say(text) | Action::Task(text) => text::one_line(text, 50),
        Action::Unreadable(_) => String::new(),
        Action::Watch(json) => {
            let source = Watch::from_json(json)?.source.to_string();
            let bare = source.trim_start_matches("https://").trim_start_matches("http://");
            text::one_line(if bare.ends_with(":/") { bare } else { bare.trim_end_matches('/') }, 60)
        }
    })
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
