//! Starts reminders and tasks when they are due, and prunes old rows. Schedules are rows in the
//! store. tokio-cron-scheduler supplies only the periodic ticks, because it fixes a zone's offset
//! when a job is added and forgets its jobs on restart.

mod fire;
mod replan;
mod upkeep;
mod waking;
pub mod watches;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::sync::Notify;
use tokio_cron_scheduler::{Job, JobScheduler};
use tokio_util::task::AbortOnDropHandle;

use self::replan::{Kind, Planner};
use crate::{app::App, crash, jobs, memory, store, store::Topic, time, time::Millis};

/// How many due jobs share one commit.
const BATCH: i64 = 200;
/// The tick also finds jobs that another process added.
const TICK: Duration = Duration::from_secs(1);
/// Ticks stop when the system's time is set back, so the loop waits no longer than this for one.
const NO_TICK: Duration = Duration::from_secs(2);
const PRUNE_EVERY: Duration = Duration::from_secs(6 * 60 * 60);

/// The timers that wake the two loops. They run by the system's time.
#[derive(Default)]
struct Ticks {
    schedule: Arc<Notify>,
    prune: Arc<Notify>,
}

impl Ticks {
    async fn start(&self) -> Result<JobScheduler> {
        let timers = JobScheduler::new().await?;
        for (every, tick) in [(TICK, self.schedule.clone()), (PRUNE_EVERY, self.prune.clone())] {
            timers.add(Job::new_repeated(every, move |_, _| tick.notify_one())?).await?;
        }
        timers.start().await?;
        // Pruning reads whole tables, so it lets the messages that waited for this start go first.
        let prune = self.prune.clone();
        timers
            .add(Job::new_one_shot(Duration::from_secs(3), move |_, _| prune.notify_one())?)
            .await?;
        Ok(timers)
    }
}

pub async fn serve(app: Arc<App>) -> Result<()> {
    let ticks = Ticks::default();
    let _pruning =
        AbortOnDropHandle::new(tokio::spawn(keep_pruned(app.clone(), ticks.prune.clone())));
    keep_schedules(&app, &ticks).await
}

async fn keep_pruned(app: Arc<App>, tick: Arc<Notify>) {
    loop {
        tick.notified().await;
        if let Err(error) = crash::caught(upkeep::prune(&app)).await.flatten() {
            tracing::warn!("cannot prune: {error:#}");
        }
    }
}

async fn keep_schedules(app: &App, ticks: &Ticks) -> Result<()> {
    let mut timers = ticks.start().await?;
    let mut sleeper = waking::Sleeper::default();
    let mut planner = Planner::of(Kind::Schedules);
    loop {
        sleeper.wait_for_the_network(app).await;
        if planner.follow_the_clock(app).await {
            timers.shutdown().await?;
            timers = ticks.start().await?;
        }
        let next = start_due(app).await.unwrap_or_else(|error| {
            tracing::error!("cannot start due jobs: {error:#}");
            None
        });
        // A run that falls due between two ticks is started at its exact time.
        let wait = next.map_or(NO_TICK, |at| time::to_std(at - time::now()).min(NO_TICK));
        tokio::select! {
            () = ticks.schedule.notified() => {}
            () = app.store.notified(Topic::Jobs) => {}
            running = app.pause(wait) => if !running { break },
        }
    }
    Ok(timers.shutdown().await?)
}

/// Returns when to look again, if any job is waiting.
async fn start_due(app: &App) -> Result<Option<Millis>> {
    let now = time::now();
    resume_paused(app, now).await?;
    let next = app.store.read().await?.upcoming(1).await?.pop().map(|(_, at)| at);
    if next.is_none_or(|at| at > now) {
        return Ok(next);
    }
    let start = || async {
        let mut tx = app.store.write().await?;
        for id in tx.due(now, BATCH).await? {
            match fire::fire(app, &mut tx, id).await {
                // One unreadable job must not hold up all the others.
                Err(error) if store::is_in_a_row(&error) => {
                    jobs::set_aside(&mut tx, id, &store::explain(&error)).await?
                }
                fired => fired?,
            }
        }
        tx.commit().await
    };
    app.until_stored(start).await?;
    Ok(Some(now))
}

async fn resume_paused(app: &App, now: Millis) -> Result<()> {
    let due = app.store.read().await?.jobs_to_resume(now).await?;
    for id in due {
        let mut tx = app.store.write().await?;
        match jobs::end_pause(&mut tx, id, now).await {
            Err(error) if store::is_in_a_row(&error) => {
                jobs::set_aside(&mut tx, id, &store::explain(&error)).await?
            }
            ended => ended?,
        }
        tx.commit().await?;
    }
    Ok(())
}

/// Runs apart from the scheduler's loop, since after an upgrade there may be years of history to
/// index.
pub async fn keep_history_indexed(app: Arc<App>) {
    while app.pause(Duration::from_secs(60)).await {
        if let Err(error) = memory::index_history(&app).await {
            tracing::warn!("cannot index the history: {error:#}");
        }
    }
}
