//! Starts reminders and tasks when they are due, and prunes old rows. Schedules are rows in the
//! store. tokio-cron-scheduler supplies only the periodic ticks, because it fixes a zone's offset
//! when a job is added and forgets its jobs on restart.

mod fire;
mod waking;
pub mod watches;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::sync::Notify;
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::{app::App, jobs, memory, store, store::Topic, time, time::Millis};

/// How many due jobs share one commit.
const BATCH: i64 = 200;
/// The tick also finds jobs that another process added, and notices a change of the system's time.
const TICK: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(6 * 60 * 60);

pub async fn serve(app: Arc<App>) -> Result<()> {
    let tick = Arc::new(Notify::new());
    let prune_due = Arc::new(Notify::new());
    let mut clock = JobScheduler::new().await?;
    for (every, topic) in [(TICK, tick.clone()), (PRUNE_EVERY, prune_due.clone())] {
        clock.add(Job::new_repeated(every, move |_, _| topic.notify_one())?).await?;
    }
    clock.start().await?;
    // Pruning reads whole tables, so it lets the messages that waited for this start go first.
    let first_prune = prune_due.clone();
    clock
        .add(Job::new_one_shot(Duration::from_secs(3), move |_, _| first_prune.notify_one())?)
        .await?;
    let mut sleeper = waking::Sleeper::default();
    loop {
        sleeper.wait_for_the_network(&app).await;
        let next = start_due(&app).await.unwrap_or_else(|error| {
            tracing::error!("cannot start due jobs: {error:#}");
            None
        });
        // A run that falls due between two ticks is started at its exact time.
        let wait = next.map_or(PRUNE_EVERY, |at| time::to_std(at - time::now()));
        tokio::select! {
            () = tick.notified() => {}
            () = app.store.notified(Topic::Jobs) => {}
            () = prune_due.notified() => {
                if let Err(error) = prune(&app).await {
                    tracing::warn!("cannot prune old rows: {error:#}");
                }
            }
            running = app.pause(wait) => if !running { break },
        }
    }
    Ok(clock.shutdown().await?)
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

async fn prune(app: &App) -> Result<()> {
    let mut tx = app.store.write().await?;
    tx.prune(time::now()).await?;
    tx.commit().await
}
