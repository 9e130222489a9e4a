//! Planning jobs afresh when the system's time has been set.
//!
//! After a jump ahead, what was missed runs once, as after any downtime. Only heartbeats need a new
//! plan then, since their callers have had no time to call.

use anyhow::Result;

use crate::{
    app::App,
    domain::{Job, JobState},
    jobs, store,
    store::Tx,
    time,
    time::{HOUR, Jumps, MINUTE, Millis, Schedule},
    watches::Watch,
};

const BATCH: usize = 50;
/// As in cron: after a smaller step back, a run that has just been made is not made again. After a
/// larger one, the earlier time is taken to have been wrong.
const CORRECTION: Millis = 3 * HOUR;

/// Each of the scheduler's loops plans its own jobs, before it looks for due ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Schedules,
    Watches,
}

pub struct Planner {
    kind: Kind,
    jumps: Jumps,
    has_looked: bool,
}

impl Planner {
    pub fn of(kind: Kind) -> Self {
        Self { kind, jumps: Jumps::default(), has_looked: false }
    }

    /// Returns whether the time has been set back.
    pub async fn follow_the_clock(&mut self, app: &App) -> bool {
        let jump =
            if self.has_looked { Ok(self.jumps.take()) } else { jump_while_stopped(app).await };
        self.has_looked = true;
        let follow = async {
            let Some(jump) = jump? else { return Ok(false) };
            app.until_stored(|| replan(app, self.kind, jump)).await.map(|()| jump < 0)
        };
        follow.await.unwrap_or_else(|error| {
            tracing::error!("cannot plan the jobs by the new time: {error:#}");
            false
        })
    }
}

/// At least this far back, if rows bear a time that is yet to come.
async fn jump_while_stopped(app: &App) -> Result<Option<Millis>> {
    let latest = app.store.read().await?.latest_activity().await?;
    Ok(Some(time::now() - latest).filter(|jump| *jump < -MINUTE))
}

async fn replan(app: &App, kind: Kind, jump: Millis) -> Result<()> {
    if kind == Kind::Schedules {
        let way = if jump < 0 { "back" } else { "ahead" };
        tracing::warn!("the clock has been set {way} by {}", time::show_duration(jump.abs()));
        if jump > 0 {
            return Ok(());
        }
    }
    let mut all = app.store.read_at_length().await?.jobs(None).await?;
    all.retain(|job| job.is_watch() == (kind == Kind::Watches));
    all.retain(|job| jump < 0 || is_heartbeat(job));
    for batch in all.chunks(BATCH) {
        let mut tx = app.store.write().await?;
        for job in batch {
            let Some(job) = tx.job(job.id).await? else { continue };
            match replan_job(&mut tx, job, jump).await {
                // It is set aside when it is due.
                Err(error) if store::is_in_a_row(&error) => {}
                planned => planned?,
            }
        }
        tx.commit().await?;
    }
    if kind == Kind::Schedules {
        let mut tx = app.store.write().await?;
        tx.move_waits(jump).await?;
        tx.commit().await?;
    }
    Ok(())
}

fn is_heartbeat(job: &Job) -> bool {
    Watch::of(job).is_ok_and(|it| it.is_some_and(|it| it.is_pushed() && it.rule.is_about_outages()))
}

async fn replan_job(tx: &mut Tx, mut job: Job, jump: Millis) -> Result<()> {
    let now = time::now();
    let planned = job.next_at;
    if jump < 0 {
        // An interval counts from when it was set, and keeps its beat.
        if let Schedule::Every { length, from } = &mut job.schedule
            && (now..now - jump + MINUTE).contains(from)
        {
            *from = now - (now - *from).checked_rem_euclid(*length).unwrap_or(0);
        }
        let ahead = tx.latest_slot(job.id).await?.map_or(0, |slot| slot - now);
        if ahead > 0 && ahead >= job.interval(now).min(CORRECTION) {
            tx.move_runs_back(job.id, ahead + 1).await?;
        }
    }
    let was_waiting = planned.is_some_and(|at| at > now - jump.max(0));
    if job.state == JobState::Active && was_waiting && !matches!(job.schedule, Schedule::Once(_)) {
        jobs::advance(&mut job, now)?;
        if jump < 0 {
            job.state = JobState::Active;
            job.next_at = job.next_at.into_iter().chain(planned).min();
        }
    }
    tx.update_job(&job).await
}
