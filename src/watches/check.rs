//! One scheduled check, from its place in the queue to its commit.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{
    Watch,
    checkpoint::Checkpoint,
    commit::commit,
    conditions::{Seen, Trigger},
    fix, parent,
    probe::{Probed, probe},
    queue,
    reading::Hints,
    sources::Cost,
};
use crate::{
    access,
    app::App,
    capacity::Workload,
    config::Config,
    domain::{Job, JobId, JobState, Origin},
    store,
    store::{Db, RunState},
    time,
};

/// After a wait this long the watch is read again, since it may have been changed or paused.
const STALE_AFTER: Duration = Duration::from_millis(500);

/// A watch whose check is due.
struct Due {
    job: Job,
    watch: Watch,
    checkpoint: Checkpoint,
    origin: Origin,
}

/// Checks a watch if it is due. Thousands of these can be waiting, so all but the wait is boxed.
pub async fn check(app: &App, id: JobId) -> Result<()> {
    let Some(mut due) = Box::pin(Due::load(app, id)).await? else { return Ok(()) };
    let has_fix = due.checkpoint.pending_fix.is_some();
    let cost = if has_fix { Cost::Process } else { due.checkpoint.cost(&due.watch) };
    let workload = queue::workload(id, &due.watch.source, due.checkpoint.was_slow && !has_fix);
    let began = Instant::now();
    let turn = queue::wait_for_turn(&due.job, cost, workload).await;
    if began.elapsed() > STALE_AFTER {
        let Some(fresh) = Box::pin(Due::load(app, id)).await? else { return Ok(()) };
        due = fresh;
    }
    let Due { job, watch, checkpoint, origin } = &*due;
    if checkpoint.pending_fix.is_some() {
        let fix = fix::run_pending(app, origin, job, watch, checkpoint, workload);
        return turn.run(Box::pin(fix)).await;
    }
    // A check that has to ask its parent gives up its place first.
    match turn.run(Box::pin(due.run(app, workload))).await? {
        Some((parent, failed)) => Box::pin(due.blame(app, parent, *failed)).await,
        None => Ok(()),
    }
}

impl Due {
    async fn load(app: &App, id: JobId) -> Result<Option<Box<Self>>> {
        let mut db = app.store.read_for_a_check().await?;
        let Some(job) = db.job(id).await? else { return Ok(None) };
        let watch = Watch::of(&job)?.context("it is stored as a watch, and is none")?;
        if job.next_at.is_none_or(|at| at > time::now()) {
            return Ok(None);
        }
        let checkpoint = Checkpoint::load(&mut db, id).await?;
        let origin = maker(&app.config(), &mut db, &job, &watch).await?;
        drop(db);
        if origin.is_none() {
            app.until_stored(|| revoke(app, id)).await?;
        }
        Ok(origin.map(|origin| Box::new(Self { job, watch, checkpoint, origin })))
    }

    /// Returns a failure that its parent may explain, and commits anything else.
    async fn run(&self, app: &App, workload: Workload) -> Result<Option<(JobId, Box<Probed>)>> {
        let Self { watch, checkpoint, origin, .. } = self;
        let mut request = watch.request(app, origin, workload);
        request.way = checkpoint.browsing.way(watch, &checkpoint.state);
        request.likeness = checkpoint.likeness.clone();
        // A watch from an earlier release is read once more, to learn what it selects.
        let knows_its_part = watch.options.select.is_none() || checkpoint.likeness.is_some();
        if checkpoint.state.is_steady() && knows_its_part {
            request.known = checkpoint.validators.clone();
        }
        let probed = match probe(&watch.source, request, Hints::NotWanted).await {
            Ok(probed) => probed,
            Err(error) if store::is_outage(&error) => return Err(error),
            Err(refusal) => Probed::of(Seen::Fault(format!("{refusal:#}"))),
        };
        let is_news =
            probed.check.failure().is_some() && !checkpoint.state.has_told_of_failing(&watch.rule);
        match watch.options.depends_on.filter(|_| is_news) {
            Some(parent) => Ok(Some((parent, Box::new(probed.without_its_body())))),
            None => {
                self.commit(app, &probed).await?;
                // That it answers again suggests that its parent does.
                if let Some(parent) =
                    watch.options.depends_on.filter(|_| checkpoint.state.behind.is_some())
                {
                    parent::ask(app, parent).await?;
                }
                Ok(None)
            }
        }
    }

    async fn blame(&self, app: &App, parent: JobId, mut failed: Probed) -> Result<()> {
        if let Some(cause) = parent::cause(app, parent).await? {
            failed.check.seen = Seen::Behind(cause);
        }
        self.commit(app, &failed).await
    }

    async fn commit(&self, app: &App, probed: &Probed) -> Result<()> {
        app.until_stored(|| commit(app, &self.job, &self.watch, probed, Trigger::Schedule)).await
    }
}

/// `None` if the watch's maker no longer has the role that it needs.
pub async fn maker(
    config: &Config,
    db: &mut Db,
    job: &Job,
    watch: &Watch,
) -> Result<Option<Origin>> {
    let origin = access::origin_of_job(config, db, job).await?;
    Ok(origin.filter(|origin| origin.is_owner() || !watch.needs_an_owner()))
}

async fn revoke(app: &App, id: JobId) -> Result<()> {
    let mut tx = app.store.write().await?;
    if tx.job(id).await?.is_some_and(|job| job.state != JobState::Done) {
        tx.pause_job(id).await?;
        if let Some(run) = tx.start_run(id, time::now()).await? {
            tx.finish_run(run, RunState::Skipped, Job::REVOKED).await?;
        }
    }
    tx.commit().await
}
