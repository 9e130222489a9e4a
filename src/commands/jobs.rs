//! `/remind` and `/jobs`.

use anyhow::{Result, anyhow, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    domain::JobVerb,
    jobs,
    jobs::{Actor, Change, JobError, prose},
    time,
    time::Schedule,
};

const REMIND: &str = "Write, for example:\n/remind in 20m take the bread out\n\
    /remind tomorrow 9am call the bank\n/remind every weekday 9:00 stand-up";

pub async fn remind(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { app, origin, rest, .. } = call;
    let (schedule, text) = Schedule::leading(
        rest.strip_prefix("me ").unwrap_or(rest),
        time::now(),
        app.config().zone_of(&origin.chat),
    )
    .map_err(|error| anyhow!("{error}. {REMIND}"))?;
    let text = text.strip_prefix("to ").unwrap_or(text);
    ensure!(!text.is_empty(), "say what to remind you of. {REMIND}");
    apply(call, jobs::prepare_reminder(app, call.requester(), schedule, text).await?).await
}

pub async fn manage(call: &Invocation<'_>) -> Result<Answer> {
    const USAGE: &str = "/jobs explain ID, or pause, resume, snooze, run or remove";
    let actor = Actor::InChat(&call.origin);
    let mut db = call.app.store.read().await?;
    let (word, rest) = call.rest.split_once(' ').unwrap_or((call.rest, ""));
    if let Ok(verb) = word.parse::<JobVerb>() {
        ensure!(!rest.is_empty(), "say which job, as in /jobs {word} 3");
        let change = jobs::prepare_verb(&mut db, actor, verb, rest).await?;
        drop(db);
        return apply(call, change).await;
    }
    let which = match word.to_lowercase().as_str() {
        "" | "list" => None,
        "explain" | "why" | "show" => Some(rest),
        _ => Some(call.rest),
    };
    let text = match which {
        None => {
            let views = jobs::list(&mut db, actor).await?;
            let hint = if views.is_empty() { "/help shows how to add one." } else { USAGE };
            format!("{}\n\n{hint}", prose::list(&views, actor))
        }
        Some(which) => match jobs::explain(&mut db, actor, which).await {
            Err(JobError::NotFound(_)) => {
                bail!("there is no job `{which}` here. /jobs lists them; then write {USAGE}")
            }
            explanation => prose::explanation(&explanation?),
        },
    };
    drop(db);
    call.says(text).await
}

pub async fn apply(call: &Invocation<'_>, change: Change) -> Result<Answer> {
    let mut tx = call.app.store.write().await?;
    let outcome = change.apply(&mut tx).await?;
    Ok(Answer::new(tx, prose::outcome(&outcome, prose::Reader::Person)))
}
