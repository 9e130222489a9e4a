//! `/remind` and `/jobs`.

use anyhow::{Result, anyhow, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    domain::{Action, JobVerb},
    jobs,
    jobs::{Change, Common, Timing},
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
    let common = Common { name: Some(text), ..Common::default() };
    let action = format!("⏰ {text}");
    let timing = Some(Timing::Known(schedule));
    apply(call, jobs::draft(app, origin, None, common, timing, Action::Say(action)).await?).await
}

pub async fn manage(call: &Invocation<'_>) -> Result<Answer> {
    const USAGE: &str = "/jobs explain ID, or pause, resume, snooze, run or remove";
    let origin = Some(&call.origin);
    let mut tx = call.app.store.write().await?;
    let (word, id) = call.rest.split_once(' ').unwrap_or((call.rest, ""));
    let verb = match word.to_lowercase().as_str() {
        "" | "list" => {
            let list = jobs::list(&mut tx, Some(call.origin.chat.id)).await?;
            let hint = if list.starts_with('#') { USAGE } else { "/help shows how to add one." };
            return Ok(Answer::new(tx, format!("{list}\n\n{hint}")));
        }
        "pause" => JobVerb::Pause,
        "resume" => JobVerb::Resume,
        "run" => JobVerb::Run,
        "snooze" => JobVerb::Snooze,
        "remove" | "delete" => JobVerb::Remove,
        word => {
            let id = if matches!(word, "explain" | "why" | "show") { id } else { call.rest };
            let Ok(job) = jobs::find(&mut tx, origin, id).await else {
                bail!("there is no job `{id}` here. /jobs lists them; then write {USAGE}");
            };
            let text = jobs::explain(&mut tx, &job).await?;
            return Ok(Answer::new(tx, text));
        }
    };
    ensure!(!id.is_empty(), "say which job, as in /jobs {word} 3");
    let job = jobs::find_own(&mut tx, origin, id).await?;
    let text = Change::Do(verb, job.id).apply(&mut tx).await?;
    Ok(Answer::new(tx, text))
}

pub async fn apply(call: &Invocation<'_>, change: Change) -> Result<Answer> {
    let mut tx = call.app.store.write().await?;
    let text = change.apply(&mut tx).await?;
    Ok(Answer::new(tx, text))
}
