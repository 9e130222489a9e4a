//! Telling an owner of each problem with Lapwing itself, at most once a day.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::time::timeout;

use super::examine::Examiner;
use crate::{
    access,
    app::App,
    channels::Courier,
    domain::{Address, Problem, ProblemKind},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const TELL_EVERY: Duration = Duration::from_secs(24 * 60 * 60);
const TRY_EVERY: Duration = Duration::from_secs(3);
const STORE_DEADLINE: Duration = Duration::from_secs(3);

pub async fn serve(app: Arc<App>, courier: Arc<Courier>) {
    let mut examiner = Examiner::new(app.clone());
    let mut told: HashMap<ProblemKind, Instant> = HashMap::new();
    let mut untold: HashMap<ProblemKind, Problem> = HashMap::new();
    let watch = async {
        loop {
            tokio::time::sleep(if untold.is_empty() { LOOK_EVERY } else { TRY_EVERY }).await;
            let problems = examiner.problems().await;
            let before = app.health.set_problems(problems.clone());
            for problem in &problems {
                if before.iter().all(|it| it.kind != problem.kind) {
                    tracing::error!("{}", problem.text);
                }
                // The node that holds a channel speaks for the database that all of them share.
                let is_ours = problem.kind == ProblemKind::Late
                    || !app.store.is_shared()
                    || courier.holds_a_channel();
                if is_ours && told.get(&problem.kind).is_none_or(|at| at.elapsed() > TELL_EVERY) {
                    untold.insert(problem.kind, problem.clone());
                }
            }
            for mut problem in untold.clone().into_values() {
                if problems.iter().all(|it| it.kind != problem.kind) {
                    problem.text =
                        format!("This is over, but I could not tell you sooner: {}", problem.text);
                }
                match tell(&app, &courier, &problem).await {
                    Ok(()) => {
                        untold.remove(&problem.kind);
                        told.insert(problem.kind, Instant::now());
                    }
                    Err(error) => tracing::debug!("cannot tell an owner yet: {error:#}"),
                }
            }
        }
    };
    app.shutdown.run_until_cancelled::<_>(watch).await.unwrap_or(())
}

/// A message about the store may never come out of it, so that is first sent past the outbox.
async fn tell(app: &App, courier: &Courier, Problem { kind, text }: &Problem) -> Result<()> {
    let text = format!("⚠️ {text}");
    if *kind != ProblemKind::Late
        && let Some(owner) = owner(app).await
        && courier.send_unrecorded(owner, &text).await.is_ok()
    {
        return Ok(());
    }
    let queue = async {
        let mut tx = app.store.write().await?;
        access::notify_owner(app, &mut tx, &format!("{kind:?}"), &text, None).await?;
        tx.commit().await
    };
    timeout(STORE_DEADLINE, queue).await.context("the database does not answer")?
}

/// If the store cannot say, an owner in the config. On Telegram their id is also their chat's.
async fn owner(app: &App) -> Option<Address> {
    let stored = async { access::owners_chat(app, &mut app.store.read().await?, None).await };
    if let Ok(Ok(place)) = timeout(STORE_DEADLINE, stored).await {
        return Some(place.address);
    }
    app.config().telegram.owners.0.first().map(|id| Address::Telegram { chat: *id, topic: None })
}
