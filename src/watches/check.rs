//! One check, from the fetch to the commit. A watch's state and its notice commit together, so a
//! restart neither repeats a notice nor misses one.

use std::borrow::Cow;

use anyhow::Result;

use super::{
    Watch,
    alerts::{
        Alert,
        policy::{self, Verdict},
    },
    baseline::Baseline,
    checkpoint::Checkpoint,
    conditions::{Check, Seen},
    fix, history,
    news::NewsKind,
    probe::probe,
    reading::{Hints, Reading},
    sources::CacheValidators,
    timing,
    timing::NextCheck,
};
use crate::{
    access,
    app::App,
    config::Config,
    domain::{Job, JobId, JobState, Origin},
    store,
    store::{Db, RecheckClass, RunState, Tx},
    text, time,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    Schedule,
    Call,
}

/// Checks a watch if it is due.
pub async fn check(app: &App, id: JobId) -> Result<()> {
    let mut db = app.store.read().await?;
    let job = db.job(id).await?.filter(|job| job.next_at.is_some_and(|at| at <= time::now()));
    let Some(job) = job else { return Ok(()) };
    let Some(watch) = Watch::of(&job)? else { return Ok(()) };
    let checkpoint = Checkpoint::load(&mut db, id).await?;
    let origin = maker(&app.config(), &mut db, &job, &watch).await?;
    drop(db);
    let Some(origin) = origin else { return app.until_stored(|| revoke(app, id)).await };
    if checkpoint.pending_fix.is_some() {
        return fix::run_pending(app, &origin, &job, &watch, &checkpoint).await;
    }
    let mut request = watch.request(app, &origin);
    if checkpoint.state.is_steady() {
        request.known = checkpoint.validators;
    }
    let (check, validators) = match probe(&watch.source, request, Hints::NotWanted).await {
        Ok(probed) => (probed.check, probed.validators),
        Err(error) if store::is_outage(&error) => return Err(error),
        Err(refusal) => {
            (Check::untimed(Seen::Fault(format!("{refusal:#}"))), CacheValidators::default())
        }
    };
    app.until_stored(|| commit(app, &job, &watch, &check, &validators, Trigger::Schedule)).await
}

/// `None` if the watch's maker no longer has the role that it needs.
pub async fn maker(
    config: &Config,
    db: &mut Db,
    job: &Job,
    watch: &Watch,
) -> Result<Option<Origin>> {
    let origin = access::origin_of_job(config, db, job).await?;
    Ok(origin.filter(|origin| origin.is_owner() || watch.commands().is_empty()))
}

/// `checked` is the job as it was when the check began.
pub async fn commit(
    app: &App,
    checked: &Job,
    watch: &Watch,
    check: &Check,
    validators: &CacheValidators,
    trigger: Trigger,
) -> Result<()> {
    let mut tx = match trigger {
        // If a power cut loses this check, the next one finds the same.
        Trigger::Schedule => app.store.write_without_sync().await?,
        Trigger::Call => app.store.write().await?,
    };
    // Meanwhile it may have been edited, paused, removed, or checked by another node.
    let is_still_wanted = |job: &Job| match trigger {
        Trigger::Schedule => job.next_at.is_some_and(|at| Some(at) <= checked.next_at),
        Trigger::Call => job.state == JobState::Active,
    };
    let job = tx
        .job(checked.id)
        .await?
        .filter(|job| job.action == checked.action && is_still_wanted(job));
    let Some(mut job) = job else { return Ok(()) };
    let has_expired = job.until.is_some_and(|until| until <= check.at);
    if watch.is_pushed() && trigger == Trigger::Schedule && has_expired {
        timing::advance(&mut job, watch, check.at);
        tx.save_watch_state(&job, RecheckClass::Fixed, None).await?;
    } else {
        let checkpoint = Checkpoint {
            validators: validators.clone(),
            ..Checkpoint::load(&mut tx, job.id).await?
        };
        act_on(&app.config(), &mut tx, job, watch, check, checkpoint).await?;
    }
    tx.commit().await
}

async fn act_on(
    config: &Config,
    tx: &mut Tx,
    mut job: Job,
    watch: &Watch,
    check: &Check,
    mut checkpoint: Checkpoint,
) -> Result<()> {
    let known = match check.seen {
        Seen::Content(_) => tx.baseline(job.id).await?.unwrap_or_default(),
        Seen::Same | Seen::Ignored(_) | Seen::Failed(_) | Seen::Fault(_) | Seen::Unknown => {
            Baseline::None
        }
    };
    let check = &*keeping_its_kind(check, &known);
    let mut baseline = known.clone();
    let all_news = checkpoint.state.step(watch, job.interval(check.at), &mut baseline, check);
    if baseline != known {
        tx.set_baseline(job.id, &baseline).await?;
    }
    let state = &checkpoint.state;
    // Other watches are rechecked at the first failure and again when it is confirmed, in case they
    // were in the middle of a check the first time.
    let has_turned = (job.failures > 0) != (state.failures.max(state.faults) > 0)
        || all_news.iter().any(|news| policy::is_trouble(news.kind, watch));
    if has_turned && !state.unstable {
        let has_recovered = state.failures == 0;
        tx.recheck_neighbours(&job, has_recovered).await?;
    }
    job.failures = state.failures.max(state.faults).into();
    let mut alerts = Vec::new();
    for news in all_news {
        alerts.push(Alert::new(config, tx, &job, watch, state, news).await?);
    }
    let run = history::record(tx, &job, watch, state, check, &alerts).await?;
    for alert in alerts {
        let starts = matches!(alert.news().kind, NewsKind::Started | NewsKind::Changed)
            && !matches!(alert.verdict, Verdict::Suppress(_));
        if starts && watch.options.fix.is_some() && checkpoint.pending_fix.is_none() {
            checkpoint.pending_fix = Some((run, alert.news().clone()));
        } else {
            alert.dispatch(tx, run).await?;
        }
    }
    if checkpoint.pending_fix.is_some() {
        job.next_at = Some(check.at);
    } else if state.is_unsure(&watch.rule) {
        timing::plan_next(&mut job, watch, NextCheck::Soon);
    } else {
        timing::plan_next(&mut job, watch, NextCheck::OnSchedule);
    }
    let class = timing::recheck_class(watch, state);
    let class = timing::keep_wait(&mut job, check.not_before).unwrap_or(class);
    checkpoint.save(tx, &job, class).await
}

/// Whatever stands in for a feed, such as a maintenance page, is a failure and not its new content.
fn keeping_its_kind<'a>(check: &'a Check, baseline: &Baseline) -> Cow<'a, Check> {
    match &check.seen {
        Seen::Content(Reading::Text(text)) if baseline.is_feed() => {
            let why =
                format!("it is not a feed now, but reads: {}", text::one_line(&text.plain, 100));
            Cow::Owned(Check { seen: Seen::Failed(why), ..check.clone() })
        }
        _ => Cow::Borrowed(check),
    }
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
