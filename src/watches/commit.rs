//! Storing what a check found. A watch's state and its notice commit together, so a restart neither
//! repeats a notice nor misses one.

use std::borrow::Cow;

use anyhow::Result;
use tokio::sync::Semaphore;

use super::{
    Watch,
    alerts::{
        Alert,
        policy::{self, Verdict},
    },
    baseline::Baseline,
    checkpoint::Checkpoint,
    conditions::{Check, Seen, Trigger},
    diff, heartbeat, history,
    news::{News, NewsKind, news},
    probe::Probed,
    reading::Reading,
    timing,
    timing::NextCheck,
};
use crate::{
    app::App,
    capacity,
    config::Config,
    domain::{Job, JobState},
    store::{Db, RecheckClass, Tx},
    text,
};

/// At most this many checks are ahead of anyone else in the queue for the writer.
static COMMITTING: Semaphore = Semaphore::const_new(16);
/// Of a change that is kept with its run.
const MOST_DIFF_CHARS: usize = 200_000;

/// What the last check left.
struct Known {
    checkpoint: Checkpoint,
    /// As it is stored, and only if there is a reading to compare with it.
    baseline: Option<String>,
}

/// What follows from a check.
struct Judgement<'a> {
    check: Cow<'a, Check>,
    checkpoint: Checkpoint,
    /// As it is to be stored, if it has changed.
    baseline: Option<String>,
    news: Vec<News>,
}

/// `checked` is the job as it was when the check began.
pub async fn commit(
    app: &App,
    checked: &Job,
    watch: &Watch,
    probed: &Probed,
    trigger: Trigger,
) -> Result<()> {
    let check = &probed.check;
    // Comparing a page takes too long to hold the writer for, and a watch has one check at a time.
    // Calls come several at a time, so each is compared with what the one before it has left.
    let mut judgement = None;
    if !watch.is_pushed() {
        let known = Known::load(&mut app.store.read_for_a_check().await?, checked, check).await?;
        let judged = judgement.insert(known.judge(checked, watch, probed, trigger)?);
        if let Some((news, picture)) = judged.news.last_mut().zip(probed.screenshot.as_deref()) {
            news.screenshot = Some(app.store.add_file(picture, picture.len() as u64).await?);
        }
    }
    let _turn = COMMITTING.acquire().await?;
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
        let judgement = match judgement {
            Some(judgement) => judgement,
            None => Known::load(&mut tx, &job, check).await?.judge(&job, watch, probed, trigger)?,
        };
        act_on(&app.config(), &mut tx, job, watch, judgement).await?;
    }
    tx.commit().await
}

impl Known {
    async fn load(db: &mut Db, job: &Job, check: &Check) -> Result<Self> {
        let has_reading = matches!(check.seen, Seen::Content(_));
        let baseline = if has_reading { db.baseline(job.id).await? } else { None };
        Ok(Self { checkpoint: Checkpoint::load(db, job.id).await?, baseline })
    }

    fn judge<'a>(
        self,
        job: &Job,
        watch: &Watch,
        probed: &'a Probed,
        trigger: Trigger,
    ) -> Result<Judgement<'a>> {
        let Self { mut checkpoint, baseline: stored } = self;
        checkpoint.validators = probed.validators.clone();
        checkpoint.was_slow = probed.is_slow;
        checkpoint.checked_at = probed.check.at;
        let size = probed.check.size() + stored.as_ref().map_or(0, String::len);
        capacity::off_thread_if_large(size, || {
            let known = stored.map(|json| serde_json::from_str(&json)).transpose()?;
            let known: Baseline = known.unwrap_or_default();
            let check = if watch.is_pushed() && !known.is_feed() {
                Cow::Owned(heartbeat::in_context(&probed.check, trigger, watch, &mut checkpoint))
            } else {
                keeping_its_kind(&probed.check, &known)
            };
            let mut baseline = known.clone();
            let mut news =
                checkpoint.state.step(watch, job.interval(check.at), &mut baseline, &check);
            if matches!(check.seen, Seen::Content(_) | Seen::Same) && checkpoint.state.failures == 0
            {
                checkpoint.read_at = Some(check.at);
            }
            follow_the_selector(&mut checkpoint, watch, probed, &mut news);
            news.splice(..0, checkpoint.browsing.learn(watch, probed));
            let baseline = (baseline != known).then(|| baseline.to_json()).transpose()?;
            Ok(Judgement { check, checkpoint, baseline, news })
        })
    }
}

async fn act_on(
    config: &Config,
    tx: &mut Tx,
    mut job: Job,
    watch: &Watch,
    judgement: Judgement<'_>,
) -> Result<()> {
    let Judgement { check, mut checkpoint, baseline, news: all_news } = judgement;
    if let Some(baseline) = baseline {
        tx.set_baseline(job.id, &baseline).await?;
    }
    let state = &checkpoint.state;
    // Other watches are rechecked at the first failure and again when it is confirmed, in case they
    // were in the middle of a check the first time.
    let has_turned = (job.failures > 0) != (state.failures.max(state.faults) > 0)
        || all_news.iter().any(|news| policy::is_trouble(news.kind, watch));
    if has_turned && !state.unstable {
        let has_recovered = state.failures == 0;
        tx.recheck_neighbours(&job, has_recovered, check.at + timing::FREQUENT).await?;
    }
    job.failures = state.failures.max(state.faults).into();
    let mut alerts = Vec::new();
    let mut change = None;
    for mut news in all_news {
        change = change.or(news.whole.as_deref().map(|it| diff::capped(it, MOST_DIFF_CHARS)));
        news.whole = news.whole.filter(|_| watch.options.then.is_some());
        alerts.push(Alert::new(config, tx, &job, watch, state, news).await?);
    }
    let run = history::record(tx, &job, watch, state, &check, &alerts).await?;
    if let Some(change) = change {
        tx.keep_diff(job.id, run, &change).await?;
    }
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
    timing::keep_appointments(&mut job, watch, state);
    let class = timing::recheck_class(&job, watch, &checkpoint);
    let class = timing::keep_wait(&mut job, check.not_before).unwrap_or(class);
    checkpoint.ledger.enter(tx, &job, watch, &checkpoint.state, &check).await?;
    checkpoint.save(tx, &job, class).await
}

/// Remembers what the selector has found, or passes on an offer to replace it.
fn follow_the_selector(
    known: &mut Checkpoint,
    watch: &Watch,
    probed: &Probed,
    all: &mut Vec<News>,
) {
    if known.state.failures == 0 {
        known.offer = None;
        let found = probed.likeness.clone().filter(|_| watch.options.select.is_some());
        known.likeness = found.or(known.likeness.take());
    }
    let is_told = known.state.has_told_of_failing(&watch.rule);
    let Some(offer) = probed.offer.as_ref().filter(|_| is_told && known.offer.is_none()) else {
        return;
    };
    // It may have been broken for another reason first, such as the site's maintenance.
    if all.is_empty() {
        let why = probed.check.failure().unwrap_or_default();
        all.push(news(NewsKind::Broken, "is still broken", why));
    }
    let is_the_failure =
        |news: &&mut News| matches!(news.kind, NewsKind::Broken | NewsKind::Started);
    if let Some(failure) = all.iter_mut().find(is_the_failure) {
        failure.offer = Some(offer.clone());
        known.offer = Some(offer.clone());
    }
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
