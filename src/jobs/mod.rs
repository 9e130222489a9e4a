//! Making, changing and describing jobs, the same way for tools, commands and the command line.

mod change;
mod draft;
mod runs;
mod show;
mod watches;

use anyhow::{Context, Result, ensure};
pub use change::Change;
pub use draft::{Common, Timing, draft};
pub use runs::{TaskResult, finish_task_run};
pub use show::{explain, list, terms};
pub use watches::draft_watch;

use crate::{
    domain::{Job, Origin},
    store::Db,
};

/// The job with this id or name. A chat sees only its own; the command line, with no `origin`,
/// sees all.
pub async fn find(db: &mut Db, origin: Option<&Origin>, id: &str) -> Result<Job> {
    let chat = origin.map(|origin| origin.chat.id);
    let found = match id.trim().trim_start_matches('#').parse() {
        Ok(number) => db.job(number).await?,
        Err(_) => {
            let mut named = db.jobs(chat).await?;
            named.retain(|job| job.name.to_lowercase() == id.trim().to_lowercase());
            ensure!(
                named.len() < 2,
                "several jobs are called `{id}`; use the number from the list"
            );
            named.pop()
        }
    };
    found
        .filter(|job| origin.is_none_or(|origin| is_here(job, origin)))
        .with_context(|| format!("there is no job `{id}` here; list the jobs to see their ids"))
}

/// Its maker can also press a job's buttons in the chat that it delivers to.
fn is_here(job: &Job, origin: &Origin) -> bool {
    job.chat == origin.chat.id || (job.to == origin.chat.id && job.person == origin.person)
}

/// Like [`find`], for a job that is about to be changed.
pub async fn find_own(db: &mut Db, origin: Option<&Origin>, id: &str) -> Result<Job> {
    let job = find(db, origin, id).await?;
    ensure!(
        origin.is_none_or(|origin| origin.is_owner() || origin.person == job.person),
        "job {} is someone else's; only they or an owner can change it",
        job.id
    );
    Ok(job)
}
