//! One check, from the look to the commit. A watch's state and its notice commit together, so a
//! restart neither repeats a notice nor misses one.

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{
    notices,
    probe::{self, Marks, Probe},
    rules::{self, Baseline, Check, Kind, News, Seen, State},
};
use crate::{
    bus::Bus,
    chat::{Job, JobId, JobState, Origin, Rule, Source, Watch},
    sandbox::Exit,
    store::{self, Db, RunState, Standing, Tx},
    text,
    time::{self, Millis, SECOND},
};

const RECHECK: Millis = 20 * SECOND;
const MOST_JITTER: Millis = 30 * SECOND;

/// What one check leaves for the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    state: State,
    marks: Marks,
    /// News that waits for the watch's fix to end, and the run that found it.
    owed: Option<(i64, News)>,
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
pub struct First {
    memory: Memory,
    baseline: Baseline,
    pub report: String,
}

/// Fails if the watch could not work as it stands. `is_heard` says that whoever gets its notices
/// also reads the report.
pub async fn first_look(
    bus: &Bus,
    origin: &Origin,
    watch: &Watch,
    is_heard: bool,
) -> Result<First> {
    let mut probe = Probe::new(bus, origin, watch, Marks::default());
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
        (state.since, probe.marks) = (None, Marks::default());
    }
    Ok(First { memory: Memory { state, marks: probe.marks, owed: None }, baseline, report })
}

impl First {
    pub async fn keep(&self, tx: &mut Tx, job: &Job) -> Result<()> {
        tx.set_baseline(job.id, &self.baseline).await?;
        let standing =
            job.watch().map_or(Standing::Fixed, |watch| standing(watch, &self.memory.state));
        tx.checked(job, standing, Some(&serde_json::to_string(&self.memory)?)).await
    }
}

/// Checks a watch if it is due.
pub async fn check(bus: &Bus, id: JobId) -> Result<()> {
    let mut db = bus.store.read().await?;
    let job = db.job(id).await?.filter(|job| job.next_at.is_some_and(|at| at <= time::now()));
    let Some((job, watch)) = job.as_ref().and_then(|job| Some((job, job.watch()?))) else {
        return Ok(());
    };
    let memory = Memory::of(&mut db, id).await?;
    let origin = bus.origin_of(&mut db, job).await?;
    drop(db);
    let Some(origin) = origin else { return bus.until_stored(|| revoke(bus, job)).await };
    if memory.owed.is_some() {
        let outcome = "A restart interrupted the fix, which may or may not have run.";
        return bus.until_stored(|| settle(bus, job, outcome)).await;
    }
    let marks = Some(memory.marks).filter(|_| memory.state.is_steady()).unwrap_or_default();
    let mut probe = Probe::new(bus, &origin, watch, marks);
    let check = match probe.look().await {
        Err(error) if store::is_outage(&error) => return Err(error),
        Err(refusal) => {
            let seen = Seen::Failed(format!("{refusal:#}"));
            Check { at: time::now(), took: 0, seen, certified_until: None }
        }
        Ok(check) => check,
    };
    let commit = || async {
        let mut tx = bus.store.write().await?;
        let owes = record(bus, &mut tx, job, &check, &probe.marks).await?;
        tx.commit().await.map(|()| owes)
    };
    if let (true, Some(fix)) = (bus.until_stored(commit).await?, &watch.fix) {
        let outcome = run_fix(bus, &origin, watch, fix).await;
        bus.until_stored(|| settle(bus, job, &outcome)).await?;
    }
    Ok(())
}

/// Returns whether the fix is now to be run.
async fn record(
    bus: &Bus,
    tx: &mut Tx,
    looked: &Job,
    check: &Check,
    marks: &Marks,
) -> Result<bool> {
    // It may have been edited, paused or removed while it was being looked at.
    let job = tx.job(looked.id).await?.filter(|job| job.action == looked.action);
    let (Some(mut job), Some(watch)) = (job, looked.watch()) else { return Ok(false) };
    let Some(slot) = job.next_at.filter(|slot| *slot <= check.at) else { return Ok(false) };
    let mut memory = Memory { marks: marks.clone(), ..Memory::of(tx, job.id).await? };
    let known = match check.seen {
        Seen::Content(_) => tx.baseline(job.id).await?.unwrap_or_default(),
        _ => Baseline::None,
    };
    let (mut baseline, every) = (known.clone(), job.interval(check.at));
    let mut all = memory.state.step(watch, every, &mut baseline, check);
    if baseline != known {
        tx.set_baseline(job.id, &baseline).await?;
    }
    let state = &memory.state;
    // Asked again on confirmation, for those whose check was under way the first time.
    let has_turned = (job.failures > 0) != (state.failures > 0)
        || all.iter().any(|news| notices::is_trouble(watch, news.kind));
    if has_turned && !state.unstable {
        tx.call_on_neighbours(&job, state.failures == 0).await?;
    }
    job.failures = state.failures.into();
    let run = tx.claim(job.id, slot).await?;
    if let Some(run) = run {
        let (outcome, detail) = explanation(watch, state, check, &all);
        let is_fine = state.failures == 0 && state.since.is_none();
        tx.measured(run, (outcome, &detail), state.value.filter(|_| state.failures == 0), is_fine)
            .await?;
        let starts =
            all.iter().position(|news| news.kind == Kind::Started || news.kind == Kind::Changed);
        memory.owed = starts.filter(|_| watch.fix.is_some()).map(|at| (run, all.remove(at)));
        for news in all {
            notices::tell(bus, tx, &job, run, news).await?;
        }
    }
    // With a fix to run it stays due, so that a restart finds the notice that it owes.
    if memory.owed.is_none() {
        plan_next(&mut job, memory.state.is_unsure(&watch.rule));
    }
    tx.checked(&job, standing(watch, &memory.state), Some(&serde_json::to_string(&memory)?))
        .await?;
    Ok(memory.owed.is_some())
}

fn standing(watch: &Watch, state: &State) -> Standing {
    match watch.source {
        _ if state.is_unsure(&watch.rule) => Standing::Unsure,
        Source::Url(_) | Source::Tcp { .. } if !state.unstable => Standing::Steady,
        _ => Standing::Fixed,
    }
}

fn plan_next(job: &mut Job, is_unsure: bool) {
    let now = time::now();
    let every = job.interval(now);
    job.advance(now);
    job.next_at = job.next_at.map(|next| match is_unsure {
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

async fn run_fix(bus: &Bus, origin: &Origin, watch: &Watch, fix: &str) -> String {
    let ran = match probe::run(bus, origin, watch, fix).await {
        Ok(ran) => ran,
        Err(error) => return format!("The fix could not be run: {error:#}"),
    };
    let end = match ran.exit {
        Exit::Code(code) => format!("exit code {code}"),
        Exit::TimedOut => "timed out".to_owned(),
    };
    let output = format!("{}\n{}", ran.stdout.trim(), ran.stderr.trim());
    format!("Ran the fix ({end}).\n{}", text::head_and_tail(output.trim(), 1000))
}

/// Sends the news that waited for a fix.
async fn settle(bus: &Bus, job: &Job, outcome: &str) -> Result<()> {
    let mut tx = bus.store.write().await?;
    let mut memory = Memory::of(&mut tx, job.id).await?;
    if let Some((mut job, (run, mut news))) = tx.job(job.id).await?.zip(memory.owed.take()) {
        news.detail = format!("{}\n{outcome}", news.detail).trim().to_owned();
        notices::tell(bus, &mut tx, &job, run, news).await?;
        memory.keep(&mut tx, job.id).await?;
        // Soon, to see whether the fix worked.
        plan_next(&mut job, true);
        tx.checked(&job, Standing::Fixed, None).await?;
    }
    tx.commit().await
}

async fn revoke(bus: &Bus, job: &Job) -> Result<()> {
    let mut tx = bus.store.write().await?;
    if let Some(job) = tx.job(job.id).await?.filter(|job| job.state != JobState::Done) {
        tx.shelve_job(job.id).await?;
        if let Some(run) = tx.claim(job.id, time::now()).await? {
            tx.end_run(run, RunState::Skipped, Job::REVOKED).await?;
        }
    }
    tx.commit().await
}
