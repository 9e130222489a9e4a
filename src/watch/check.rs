//! One check, from the look to the commit. A watch's state and its notice commit together, so a
//! restart neither repeats a notice nor misses one.

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{
    notices,
    probe::{self, CacheValidators, Probe},
    rules::{self, Baseline, Check, Kind, News, Seen, State},
};
use crate::{
    access,
    app::App,
    config::redact,
    domain::{Job, JobId, JobState, Origin, Rule, RunId, Source, Watch},
    sandbox::Exit,
    store,
    store::{CheckResult, Db, RecheckClass, RunState, Tx},
    text, time,
    time::{Millis, SECOND},
};

const RECHECK: Millis = 20 * SECOND;
const MOST_JITTER: Millis = 30 * SECOND;

/// What one check leaves for the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    state: State,
    marks: CacheValidators,
    /// News that waits for the watch's fix to end, and the run that found it.
    owed: Option<(RunId, News)>,
    is_fixing: bool,
}

impl Memory {
    async fn of(db: &mut Db, job: JobId) -> Result<Self> {
        let stored = db.job_memory(job).await?;
        Ok(stored.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    async fn keep(&self, tx: &mut Tx, job: JobId) -> Result<()> {
        tx.set_job_memory(job, Some(&serde_json::to_string(self)?)).await
    }
}

/// What a watch saw when it was added.
#[derive(Clone, Debug)]
pub struct FirstCheck {
    memory: Memory,
    baseline: Baseline,
    pub report: String,
}

/// Fails if the watch could not work as it stands. `is_heard` says that whoever gets its notices
/// also reads the report.
pub async fn first_check(
    app: &App,
    origin: &Origin,
    watch: &Watch,
    is_heard: bool,
) -> Result<FirstCheck> {
    if let Source::Push(secret) = &watch.source {
        let base = app
            .config()
            .http
            .address()
            .context("a push watch needs the HTTP server; the owner can set http.listen")?;
        let how = match watch.rule {
            Rule::Down => "Call it after each run, and add /fail to report a failure",
            _ => "POST to it",
        };
        let report =
            format!("Its secret address is {}\n{how}.", base.join(&format!("hook/{secret}")));
        return Ok(FirstCheck { memory: Memory::default(), baseline: Baseline::None, report });
    }
    let mut probe = Probe::new(app, origin, watch, CacheValidators::default());
    probe.hints = Some(String::new());
    let check = probe.look().await?;
    let (mut state, baseline) = State::begin(watch, &check)
        .map_err(|why| anyhow!("the first check failed, so nothing was stored: {why}"))?;
    let mut report = format!("Seen now: {}", state.shown);
    if let (Rule::Above(_) | Rule::Below(_), Some(value)) = (&watch.rule, state.value) {
        report += &format!("\nRead as the number {value}.");
    }
    if state.since.is_some() {
        report +=
            &format!("\nThe condition holds already: it {}.", rules::describe(&watch.rule, true));
    }
    report += &probe.hints.unwrap_or_default();
    // Whatever is to be done about a condition that holds already is left to the next check.
    if state.since.is_some() && !(is_heard && watch.fix.is_none() && watch.then.is_none()) {
        state.since = None;
        probe.marks = CacheValidators::default();
    }
    Ok(FirstCheck {
        memory: Memory { state, marks: probe.marks, ..Memory::default() },
        baseline,
        report,
    })
}

impl FirstCheck {
    pub async fn keep(&self, tx: &mut Tx, job: &Job) -> Result<()> {
        tx.set_baseline(job.id, &self.baseline).await?;
        let standing =
            job.watch().map_or(RecheckClass::Fixed, |watch| standing(watch, &self.memory.state));
        tx.save_watch_state(job, standing, Some(&serde_json::to_string(&self.memory)?)).await
    }
}

/// Checks a watch if it is due.
pub async fn check(app: &App, id: JobId) -> Result<()> {
    let mut db = app.store.read().await?;
    let job = db.job(id).await?.filter(|job| job.next_at.is_some_and(|at| at <= time::now()));
    let Some((job, watch)) = job.as_ref().and_then(|job| Some((job, job.watch()?))) else {
        return Ok(());
    };
    let memory = Memory::of(&mut db, id).await?;
    let origin = access::origin_of_job(&app.config(), &mut db, job).await?;
    drop(db);
    let Some(origin) = origin else { return app.until_stored(|| revoke(app, job)).await };
    if memory.owed.is_some() {
        let outcome = match &watch.fix {
            Some(fix) if !memory.is_fixing => run_fix(app, &origin, job.id, watch, fix).await?,
            _ => "A restart interrupted the fix, which may or may not have run.".to_owned(),
        };
        return app.until_stored(|| settle(app, job, &outcome)).await;
    }
    let marks = Some(memory.marks).filter(|_| memory.state.is_steady()).unwrap_or_default();
    let mut probe = Probe::new(app, &origin, watch, marks);
    let check = match probe.look().await {
        Err(error) if store::is_outage(&error) => return Err(error),
        Err(refusal) => {
            let seen = Seen::Failed(format!("{refusal:#}"));
            Check { at: time::now(), took: 0, seen, certified_until: None }
        }
        Ok(check) => check,
    };
    app.until_stored(|| record(app, job, &check, &probe.marks, false)).await
}

/// Takes in a call to a push watch. Returns false if none has this secret.
pub async fn receive(app: &App, secret: &str, has_failed: bool, body: &str) -> Result<bool> {
    let mut db = app.store.read().await?;
    let Some(job) = db.job_of_hook(secret).await? else { return Ok(false) };
    let (Some(watch), Some(origin)) =
        (job.watch(), access::origin_of_job(&app.config(), &mut db, &job).await?)
    else {
        return Ok(false);
    };
    drop(db);
    let body = redact(body);
    let seen = match watch.rule {
        _ if has_failed && watch.rule == Rule::Down => Seen::Failed(
            format!("it reported a failure\n{}", text::head_and_tail(&body, 1000))
                .trim()
                .to_owned(),
        ),
        Rule::Down => Seen::Same,
        // A sender has many kinds of event, and those that the selector misses are none of ours.
        _ => Probe::new(app, &origin, watch, CacheValidators::default())
            .read(body.as_bytes(), 0, false, None)
            .await
            .unwrap_or(Seen::Same),
    };
    let check = Check { at: time::now(), took: 0, seen, certified_until: None };
    record(app, &job, &check, &CacheValidators::default(), true).await.map(|()| true)
}

async fn record(
    app: &App,
    looked: &Job,
    check: &Check,
    marks: &CacheValidators,
    was_pushed: bool,
) -> Result<()> {
    // If a power cut loses a check, the next one finds the same. A call does not come again.
    let mut tx =
        if was_pushed { app.store.write().await? } else { app.store.write_without_sync().await? };
    // It may have been edited, paused, removed or checked by another node since it was looked at.
    let is_wanted = |job: &Job| {
        if was_pushed {
            job.state == JobState::Active
        } else {
            job.next_at.is_some_and(|at| Some(at) <= looked.next_at)
        }
    };
    let job = tx.job(looked.id).await?.filter(|job| job.action == looked.action && is_wanted(job));
    let (Some(mut job), Some(watch)) = (job, looked.watch()) else { return Ok(()) };
    if watch.is_pushed() && !was_pushed && job.until.is_some_and(|until| until <= check.at) {
        job.advance(check.at);
        tx.save_watch_state(&job, RecheckClass::Fixed, None).await?;
    } else {
        conclude(app, &mut tx, job, watch, check, marks).await?;
    }
    tx.commit().await
}

async fn conclude(
    app: &App,
    tx: &mut Tx,
    mut job: Job,
    watch: &Watch,
    check: &Check,
    marks: &CacheValidators,
) -> Result<()> {
    let mut memory = Memory { marks: marks.clone(), ..Memory::of(tx, job.id).await? };
    let known = match check.seen {
        Seen::Content(_) => tx.baseline(job.id).await?.unwrap_or_default(),
        _ => Baseline::None,
    };
    let mut baseline = known.clone();
    let every = job.interval(check.at);
    let mut all = memory.state.step(watch, every, &mut baseline, check);
    if baseline != known {
        tx.set_baseline(job.id, &baseline).await?;
    }
    let state = &memory.state;
    // Asked again on confirmation, for those whose check was under way the first time.
    let has_turned = (job.failures > 0) != (state.failures > 0)
        || all.iter().any(|news| notices::is_trouble(watch, news.kind));
    if has_turned && !state.unstable {
        tx.recheck_neighbours(&job, state.failures == 0).await?;
    }
    job.failures = state.failures.into();
    let mut slot = job.next_at.map_or(check.at, |due| due.min(check.at));
    let run = loop {
        // Two calls can come in one millisecond.
        match tx.start_run(job.id, slot).await? {
            Some(run) => break run,
            None => slot += 1,
        }
    };
    let (outcome, detail) = explanation(watch, state, check, &all);
    let result = if state.failures == 0 && state.since.is_none() {
        CheckResult::Fine
    } else {
        CheckResult::Amiss
    };
    tx.finish_check(run, (outcome, &detail), state.value.filter(|_| state.failures == 0), result)
        .await?;
    let starts = all.iter().position(|news| matches!(news.kind, Kind::Started | Kind::Changed));
    if let Some(at) = starts.filter(|_| watch.fix.is_some() && memory.owed.is_none()) {
        memory.owed = Some((run, all.remove(at)));
    }
    for news in all {
        notices::tell(app, tx, &job, run, news).await?;
    }
    match memory.owed {
        // The fix is run as the watch's next check, so that a restart finds the notice that it owes.
        Some(_) => job.next_at = Some(check.at),
        None => plan_next(&mut job, memory.state.is_unsure(&watch.rule)),
    }
    tx.save_watch_state(
        &job,
        standing(watch, &memory.state),
        Some(&serde_json::to_string(&memory)?),
    )
    .await
}

fn standing(watch: &Watch, state: &State) -> RecheckClass {
    match watch.source {
        _ if state.is_unsure(&watch.rule) => RecheckClass::Unsure,
        Source::Url(_) | Source::Tcp { .. } if !state.unstable => RecheckClass::Steady,
        _ => RecheckClass::Fixed,
    }
}

fn plan_next(job: &mut Job, is_unsure: bool) {
    let now = time::now();
    let every = job.interval(now);
    job.advance(now);
    job.next_at = job.next_at.map(|next| match is_unsure {
        _ if job.hook().is_some() => next,
        true => now + every.min(RECHECK),
        false => next + fastrand::i64(0..=(every / 20).min(MOST_JITTER)),
    });
}

/// Why a check did or did not notify.
fn explanation(watch: &Watch, state: &State, check: &Check, all: &[News]) -> (RunState, String) {
    let shown = text::clip(&state.shown, 80);
    match &check.seen {
        _ if !all.is_empty() => (RunState::Running, "the notice is waiting".to_owned()),
        Seen::Unknown => (RunState::Skipped, "this machine was offline".to_owned()),
        Seen::Failed(why) if watch.rule != Rule::Down => {
            (RunState::Failed, text::one_line(why, 200))
        }
        _ if state.unstable => (RunState::Quiet, format!("unstable, so silent; {shown}")),
        _ if state.is_unsure(&watch.rule) => {
            (RunState::Quiet, format!("not yet confirmed; {shown}"))
        }
        _ if state.failures > 0 && watch.rule != Rule::Down => {
            (RunState::Failed, "the rule could not be applied to it".to_owned())
        }
        _ if state.since.is_some() => (RunState::Quiet, format!("already told; {shown}")),
        _ if watch.rule == Rule::Changes => (RunState::Quiet, "no change".to_owned()),
        _ => (RunState::Quiet, format!("the condition does not hold; {shown}")),
    }
}

async fn run_fix(
    app: &App,
    origin: &Origin,
    job: JobId,
    watch: &Watch,
    fix: &str,
) -> Result<String> {
    let mut tx = app.store.write().await?;
    let memory = Memory::of(&mut tx, job).await?;
    ensure!(memory.owed.is_some() && !memory.is_fixing, "another node has run the fix");
    Memory { is_fixing: true, ..memory }.keep(&mut tx, job).await?;
    tx.commit().await?;
    let ran = match probe::run(app, origin, watch, fix).await {
        Ok(ran) => ran,
        Err(error) => return Ok(format!("The fix could not be run: {error:#}")),
    };
    let end = match ran.exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::TimedOut => "timed out".to_owned(),
    };
    let output = format!("{}\n{}", ran.stdout.trim(), ran.stderr.trim());
    Ok(format!("Ran the fix ({end}).\n{}", text::head_and_tail(output.trim(), 1000)))
}

/// Sends the news that waited for a fix.
async fn settle(app: &App, job: &Job, outcome: &str) -> Result<()> {
    let mut tx = app.store.write().await?;
    let mut memory = Memory::of(&mut tx, job.id).await?;
    if let Some((mut job, (run, mut news))) = tx.job(job.id).await?.zip(memory.owed.take()) {
        news.detail = format!("{}\n{outcome}", news.detail).trim().to_owned();
        notices::tell(app, &mut tx, &job, run, news).await?;
        memory.is_fixing = false;
        memory.keep(&mut tx, job.id).await?;
        // Soon, to see whether the fix worked.
        plan_next(&mut job, true);
        tx.save_watch_state(&job, RecheckClass::Fixed, None).await?;
    }
    tx.commit().await
}

async fn revoke(app: &App, job: &Job) -> Result<()> {
    let mut tx = app.store.write().await?;
    if let Some(job) = tx.job(job.id).await?.filter(|job| job.state != JobState::Done) {
        tx.pause_job(job.id).await?;
        if let Some(run) = tx.start_run(job.id, time::now()).await? {
            tx.finish_run(run, RunState::Skipped, Job::REVOKED).await?;
        }
    }
    tx.commit().await
}
