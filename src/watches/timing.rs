//! When a watch is next checked.

use anyhow::Result;

use super::{Watch, checkpoint::Checkpoint, sources::Cost, state::State};
use crate::{
    domain::{Job, JobState},
    store::{RecheckClass, Tx},
    time,
    time::{HOUR, MINUTE, Millis, SECOND, Schedule},
};

pub const RECHECK: Millis = 20 * SECOND;
/// A watch behind a dead parent looks this often whether that is still the cause.
const RECHECK_BEHIND: Millis = 5 * MINUTE;
/// Only a watch that is checked at least this often may be checked ahead of its time.
pub const FREQUENT: Millis = 15 * MINUTE;
const MOST_JITTER: Millis = 30 * SECOND;

/// Like [`Job::advance`], except that a push watch is due only when a call is overdue.
pub fn advance<Id>(job: &mut Job<Id>, watch: &Watch, now: Millis) {
    let is_live = job.state != JobState::Paused && job.until.is_none_or(|until| now < until);
    if !(watch.is_pushed() && is_live) {
        return job.advance(now);
    }
    let overdue = overdue_at(job, watch, now).filter(|_| watch.rule.is_about_outages());
    job.state = JobState::Active;
    job.next_at = overdue.into_iter().chain(job.until).min();
}

/// When a heartbeat that was last heard at `now` has been silent for too long.
fn overdue_at<Id>(job: &Job<Id>, watch: &Watch, now: Millis) -> Option<Millis> {
    let every = job.interval(now);
    let expected = match job.schedule {
        Schedule::Every { length, .. } => now + length,
        // A call that comes a little early is the one that was due.
        Schedule::Once(_) | Schedule::Calendar(_) | Schedule::Cron(_) => {
            job.schedule.next_after(now + every / 10, job.zone)?
        }
    };
    Some(expected + grace(job, watch, now))
}

/// How late a heartbeat may be, and how long a run may take that has said that it started.
pub fn grace<Id>(job: &Job<Id>, watch: &Watch, now: Millis) -> Millis {
    watch
        .options
        .grace
        .map_or_else(|| (job.interval(now) / 5).clamp(2 * SECOND, 2 * HOUR), |it| it.0)
}

pub enum NextCheck {
    OnSchedule,
    /// Something awaits confirmation.
    Soon,
}

pub fn plan_next(job: &mut Job, watch: &Watch, when: NextCheck) {
    let now = time::now();
    let every = job.interval(now);
    advance(job, watch, now);
    if !watch.is_pushed() {
        job.next_at = job.next_at.map(|next| match when {
            NextCheck::Soon => now + every.min(RECHECK),
            NextCheck::OnSchedule => next + fastrand::i64(0..=(every / 20).min(MOST_JITTER)),
        });
    }
}

/// Brings the next check forward to when the watch has to repeat itself, or to ask its parent again.
pub fn keep_appointments(job: &mut Job, watch: &Watch, state: &State) {
    let now = time::now();
    let repeat = state.repeats_at(watch).filter(|_| job.acknowledged_at < state.since);
    let repeat = repeat.map(|at| if at > now { at } else { now + RECHECK });
    let again = state.behind.as_ref().map(|_| now + RECHECK_BEHIND);
    if job.state == JobState::Active {
        job.next_at = [job.next_at, repeat, again].into_iter().flatten().min();
    }
}

/// For an edit that needs no first check and keeps the schedule.
pub fn follow_an_edit<Id>(job: &mut Job<Id>, watch: &Watch, earlier: &Watch, now: Millis) {
    let more_grace = grace(job, watch, now) - grace(job, earlier, now);
    if watch.is_pushed() {
        job.next_at =
            job.next_at.map(|next| (next + more_grace).min(job.until.unwrap_or(Millis::MAX)));
    } else if !watch.judges_like(earlier) {
        job.next_at = job.next_at.min(Some(now));
    }
}

/// For a watch that has just been given a `repeat`, in case its condition holds already.
pub async fn plan_repeat(tx: &mut Tx, job: &mut Job, watch: &Watch) -> Result<()> {
    keep_appointments(job, watch, &Checkpoint::load(tx, job.id).await?.state);
    tx.save_watch_state(job, RecheckClass::Fixed, None).await
}

/// Puts the next check off until the time that the site named. Returns its class if there is one.
pub fn keep_wait(job: &mut Job, not_before: Option<Millis>) -> Option<RecheckClass> {
    job.next_at = Some(job.next_at?.max(not_before?));
    Some(RecheckClass::Fixed)
}

/// A watch with times of its own, such as each weekday at nine, is checked at no other.
pub fn recheck_class(job: &Job, watch: &Watch, checkpoint: &Checkpoint) -> RecheckClass {
    let state = &checkpoint.state;
    let is_frequent = matches!(job.schedule, Schedule::Every { length, .. } if length <= FREQUENT);
    if state.is_unsure(&watch.rule) {
        RecheckClass::Unsure
    } else if checkpoint.cost(watch) == Cost::Request && is_frequent && !state.unstable {
        RecheckClass::Steady
    } else {
        RecheckClass::Fixed
    }
}
