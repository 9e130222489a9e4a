//! Starting the checks that are due. Each then waits its turn in a queue of its own kind, so those
//! that have to wait keep no other from starting.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{task::JoinSet, time::Instant};

use super::{
    replan::{Kind, Planner},
    waking::Sleeper,
};
use crate::{
    app::App,
    bus,
    bus::{Lane, with_claim},
    domain::JobId,
    jobs,
    store::{Claim, Topic},
    time,
    time::Millis,
    watches,
};

/// How many more checks each reading of the table may start.
const BATCH: i64 = 256;
const POLL: Duration = Duration::from_secs(1);
/// However busy it gets, the table is read no more often than this.
const LEAST_PAUSE: Duration = Duration::from_millis(25);
/// The checks under way are among the rows that are read, so the pause grows with their number.
const PAUSE_FOR_EACH: Duration = Duration::from_micros(50);

pub async fn serve(app: Arc<App>) {
    let mut checks = JoinSet::new();
    let mut sleeper = Sleeper::default();
    let mut planner = Planner::of(Kind::Watches);
    let mut under_way: HashMap<tokio::task::Id, JobId> = HashMap::new();
    loop {
        sleeper.wait_for_the_network(&app).await;
        // Read first, so that a jump which has not been planned for makes nothing due.
        let now = time::now();
        planner.follow_the_clock(&app).await;
        while let Some(ended) = checks.try_join_next_with_id() {
            under_way.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        let (due, next) = find_due(&app, now, under_way.len()).await.unwrap_or_else(|error| {
            tracing::error!("cannot start due checks: {error:#}");
            <_>::default()
        });
        let busy: std::collections::HashSet<JobId> = under_way.values().copied().collect();
        for id in due.into_iter().filter(|id| !busy.contains(id)) {
            under_way.insert(checks.spawn(check(app.clone(), id)).id(), id);
        }
        let wait = next.map_or(POLL, |at| time::to_std(at - time::now()).min(POLL));
        let rested = Instant::now() + LEAST_PAUSE + PAUSE_FOR_EACH * under_way.len() as u32;
        tokio::select! {
            Some(ended) = checks.join_next_with_id() => {
                under_way.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            () = app.store.notified(Topic::Watches) => {}
            running = app.pause(wait) => if !running { return },
        }
        tokio::time::sleep_until(rested).await;
    }
}

/// The watches that are due, and when the next will be.
async fn find_due(
    app: &App,
    now: Millis,
    under_way: usize,
) -> Result<(Vec<JobId>, Option<Millis>)> {
    if let Err(error) = watches::release_alerts(app).await {
        tracing::error!("cannot send held alerts: {error:#}");
    }
    let taken = app.store.claimed_elsewhere(Claim::Watch).await?;
    let limit = i64::try_from(under_way + taken.len())? + BATCH;
    let upcoming = app.store.read().await?.upcoming_checks(limit).await?;
    let (due, later) = upcoming.split_at(upcoming.partition_point(|(_, at)| *at <= now));
    let is_ours = |(id, at): &&(JobId, Millis)| {
        !taken.contains(&id.0) && (app.store.is_assigned(id.0) || now - at > time::SECOND)
    };
    let has_more = due.len() as i64 == limit;
    Ok((
        due.iter().filter(is_ours).map(|(id, _)| *id).collect(),
        later.first().map(|(_, at)| *at).or(has_more.then_some(now)),
    ))
}

async fn check(app: Arc<App>, id: JobId) {
    let check = async {
        let Some(why) = bus::persist(|| watches::check(&app, id)).await? else { return Ok(()) };
        let mut tx = app.store.write().await?;
        jobs::set_aside(&mut tx, id, &why).await?;
        tx.commit().await
    };
    with_claim(app.store.clone(), Claim::Watch, Lane::new(id.into(), id), check).await;
}
