//! A watch that depends on another. When its check fails, the other is checked before anything is
//! made of that.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Watch, checkpoint::Checkpoint, timing::RECHECK};
use crate::{
    app::App,
    domain::{Job, JobId, JobState},
    time,
    time::Millis,
};

/// After this the failure is taken as the watch's own.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq)]
enum Verdict {
    Innocent,
    /// With the name of the watch that is down.
    Cause(String),
    Unchecked,
    Confirming,
}

/// The name of the watch whose outage explains a failure just now, if there is one.
pub async fn cause(app: &App, parent: JobId) -> Result<Option<String>> {
    let failed_at = time::now();
    let began = Instant::now();
    while began.elapsed() < LONGEST_WAIT {
        let mut db = app.store.read_for_a_check().await?;
        let Some(job) = db.job(parent).await? else { break };
        // A damaged parent is reported by its own check, and explains nothing.
        let (Ok(Some(watch)), Ok(known)) =
            (Watch::of(&job), Checkpoint::load(&mut db, parent).await)
        else {
            break;
        };
        drop(db);
        match judge(&job, &watch, &known, failed_at) {
            Verdict::Innocent => break,
            Verdict::Cause(name) => return Ok(Some(name)),
            Verdict::Unchecked if job.next_at > Some(time::now()) => ask(app, parent).await?,
            Verdict::Unchecked | Verdict::Confirming => {}
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(None)
}

pub async fn ask(app: &App, parent: JobId) -> Result<()> {
    let mut tx = app.store.write_without_sync().await?;
    tx.check_now(parent).await?;
    tx.commit().await
}

fn judge(job: &Job, watch: &Watch, known: &Checkpoint, failed_at: Millis) -> Verdict {
    let state = &known.state;
    let is_down = state.since.is_some() || (state.unstable && state.failures > 0);
    let cause = is_down.then(|| job.name.clone()).or(state.behind.clone().map(|it| it.cause));
    let is_resting = job.resume_at.is_some() || job.snooze_after(failed_at).is_some();
    if !watch.rule.is_about_outages() || (job.state != JobState::Active && !is_resting) {
        return Verdict::Innocent;
    }
    // The last that is known of one that cannot be asked has to do.
    let is_settled = is_resting || watch.is_pushed();
    match cause {
        Some(name) if is_settled || known.checked_at >= failed_at - RECHECK => Verdict::Cause(name),
        None if is_settled => Verdict::Innocent,
        None if state.failures > 0 && state.faults == 0 => Verdict::Confirming,
        None if known.checked_at >= failed_at => Verdict::Innocent,
        Some(_) | None => Verdict::Unchecked,
    }
}
