//! Finding what is wrong with Lapwing itself. While all is well, this writes nothing.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio_util::task::AbortOnDropHandle;

use crate::{
    app::App,
    domain::{Problem, ProblemKind},
    jobs, status, store, text, time,
    time::{MINUTE, Millis},
    watches,
};

/// With less than this free, the disk counts as full.
const LEAST_FREE: u64 = 256 << 10;
/// A database server that is back within this time has only restarted.
const RESTART: Duration = Duration::from_secs(10);
/// Longer than any check takes, or waits before its own queue calls it late.
const OVERDUE: Millis = 15 * MINUTE;
const FIRST_AUDIT: Duration = Duration::from_secs(2);
const AUDIT_EVERY: Duration = Duration::from_secs(30);
const FIRST_FULL_AUDIT: Duration = Duration::from_secs(60 * 60);
const FULL_AUDIT_EVERY: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Examiner {
    app: Arc<App>,
    next_audit: Instant,
    full_audit: AbortOnDropHandle<()>,
    /// It does not heal, so it is not forgotten.
    is_damaged: bool,
    unwritable_since: Option<Instant>,
    /// The time of the job that has been due for longest, and when that was first seen.
    due: Option<(Millis, Instant)>,
    /// What became of the copy of a vanished database.
    rescue: Option<String>,
}

impl Examiner {
    pub fn new(app: Arc<App>) -> Self {
        Self {
            full_audit: AbortOnDropHandle::new(tokio::spawn(until_damaged(app.clone()))),
            app,
            next_audit: Instant::now() + FIRST_AUDIT,
            is_damaged: false,
            unwritable_since: None,
            due: None,
            rescue: None,
        }
    }

    pub async fn problems(&mut self) -> Vec<Problem> {
        let found = [
            (ProblemKind::Vanished, self.vanished().await),
            (ProblemKind::Unwritable, self.unwritable().await),
            (ProblemKind::Damaged, self.damaged().await),
            (ProblemKind::Late, self.late()),
        ];
        found.into_iter().filter_map(|(kind, text)| Some(Problem { kind, text: text? })).collect()
    }

    async fn vanished(&mut self) -> Option<String> {
        if !self.app.store.has_vanished() {
            return None;
        }
        let database = self.app.home.database();
        if self.rescue.is_none() || Instant::now() >= self.next_audit {
            let is_first = self.rescue.is_none();
            let save = async {
                if is_first {
                    store::rescue::keep_earlier(&database)?;
                }
                rescue(&self.app).await
            };
            self.rescue = Some(match save.await {
                Ok(copy) => format!(
                    "I keep saving what it holds as {}. Restart Lapwing soon. If there is no \
                     lapwing.db then, that copy takes its place; otherwise the copy is left beside it.",
                    copy.display()
                ),
                Err(error) => format!("No copy could be saved ({error:#}); restore a backup."),
            });
        }
        Some(format!(
            "My database, {}, has been deleted or replaced while I run. {}",
            database.display(),
            self.rescue.as_ref()?
        ))
    }

    async fn unwritable(&mut self) -> Option<String> {
        let app = &self.app;
        let is_in_doubt = app.store.has_failed_to_write() || self.unwritable_since.is_some();
        let failure = if is_in_doubt { status::try_writing(app).await.err() } else { None };
        let failure = failure.filter(|_| !app.store.has_met_damage());
        self.unwritable_since =
            failure.as_ref().map(|_| self.unwritable_since.unwrap_or_else(Instant::now));
        let home = app.home.path();
        let meanwhile = "Messages, reminders and alerts wait meanwhile, and none is lost.";
        match failure {
            Some(why) if app.store.is_shared() => {
                let is_lasting = self.unwritable_since?.elapsed() > RESTART;
                let text = format!(
                    "I cannot write to PostgreSQL ({why:#}). Check that it runs and has disk space."
                );
                is_lasting.then(|| format!("{text} {meanwhile}"))
            }
            Some(why) => Some(format!(
                "I cannot write to my database ({why:#}). The disk of {} is probably full; free \
                 some space. {meanwhile}",
                home.display()
            )),
            None => {
                let disk = rustix::fs::statvfs(home).ok().filter(|disk| disk.f_blocks > 0)?;
                let is_full = disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE;
                is_full.then(|| format!("The disk of {} is full; free some space.", home.display()))
            }
        }
    }

    async fn damaged(&mut self) -> Option<String> {
        if Instant::now() >= self.next_audit && self.unwritable_since.is_none() {
            self.next_audit = Instant::now() + AUDIT_EVERY;
            if let Err(error) = self.audit().await {
                tracing::debug!("cannot look over the jobs: {error:#}");
            }
        }
        self.is_damaged |= self.app.store.has_met_damage() || self.full_audit.is_finished();
        self.is_damaged.then(|| {
            format!(
                "My database, {}, is damaged, so jobs and messages may fail. Stop Lapwing and \
                 restore a backup; `lapwing doctor` says what is damaged.",
                self.app.home.database().display()
            )
        })
    }

    async fn audit(&mut self) -> anyhow::Result<()> {
        self.is_damaged |= !self.app.store.are_jobs_whole().await?;
        self.set_stranded_jobs_aside().await?;
        let due = self.app.store.earliest_due().await?.filter(|at| *at < time::now());
        if due != self.due.map(|(at, _)| at) {
            self.due = due.map(|at| (at, Instant::now()));
        }
        Ok(())
    }

    async fn set_stranded_jobs_aside(&self) -> anyhow::Result<()> {
        if self.app.store.read_at_length().await?.stranded_jobs().await?.is_empty() {
            return Ok(());
        }
        let mut tx = self.app.store.write().await?;
        for id in tx.stranded_jobs().await? {
            jobs::set_aside(&mut tx, id, "the time of its next run is damaged").await?;
        }
        tx.commit().await
    }

    fn late(&self) -> Option<String> {
        let waiting = watches::late_checks();
        if let Some(first) = waiting.first() {
            return Some(format!(
                "Checks are running late: {} had to wait too long, job {first} the longest. Too \
                 many are slow or on one host; pause some, or check them less often.",
                text::counted(waiting.len(), "check")
            ));
        }
        let (due, seen) = self.due?;
        (time::from_std(seen.elapsed()) > OVERDUE).then(|| {
            format!(
                "Jobs are running late: one has been due for {}. The log says what fails.",
                time::show_duration(time::now() - due)
            )
        })
    }
}

/// Reads the whole database now and then, and returns if it is damaged.
async fn until_damaged(app: Arc<App>) {
    tokio::time::sleep(FIRST_FULL_AUDIT).await;
    while !matches!(app.store.find_damage().await, Ok(Some(_))) {
        tokio::time::sleep(FULL_AUDIT_EVERY).await;
    }
}

/// Copies a vanished database from a connection that still has it open.
pub async fn rescue(app: &App) -> anyhow::Result<PathBuf> {
    let copy = store::rescue::copy_of(&app.home.database());
    app.store.copy_to(&copy).await.map(|()| copy)
}
