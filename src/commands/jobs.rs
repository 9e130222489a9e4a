//! `/remind` and `/jobs`.

use anyhow::{Result, bail, ensure};

use super::{Answer, Invocation, clauses, history};
use crate::{
    domain::{JobId, JobVerb, Work},
    jobs,
    jobs::{Actor, Change, JobError, JobView, Outcome, prose},
    store::NewWork,
    text, time,
    time::PhraseError,
};

pub const VERBS: [&str; 8] =
    ["explain", "chart", "set", "pause", "resume", "snooze", "run", "remove"];
const REMIND: &str = "Write, for example:\n/remind in 20m take the bread out\n\
    /remind tomorrow 9am call the bank\n/remind every weekday 9:00 stand-up";

pub async fn remind(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { app, origin, rest, .. } = call;
    ensure!(!rest.is_empty(), "say when and what. {REMIND}");
    let is_a_key = |word: &&str| word.starts_with("mention=") || word.starts_with("to=");
    if let Some(key) = rest.split_whitespace().find(is_a_key) {
        bail!("/remind takes no keys; add it without `{key}`, and then write /jobs set ID {key}");
    }
    let config = app.config();
    match time::parse_reminder(rest, time::now(), config.zone_for(origin)) {
        Ok((when, text)) => {
            apply(call, jobs::prepare_reminder(app, call.requester(), when, &text).await?).await
        }
        Err(PhraseError::Unread(_)) if !config.models.is_empty() => ask_the_model(call).await,
        Err(why) => bail!("{why}. {REMIND}"),
    }
}

async fn ask_the_model(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { app, origin, rest, .. } = call;
    let mut tx = app.store.write().await?;
    let name = tx.shown_name(origin.person).await?;
    let work = Work::from_text(
        &name,
        &format!("Set this reminder, or ask me if its time is unclear: {rest}"),
    );
    let work = NewWork::new(&origin.chat, origin.person, &work);
    tx.enqueue_work(NewWork { parent: Some(call.id), ..work }).await?;
    Ok(Answer::new(tx, ""))
}

/// Splits `3 until Friday`, `3 for 2h` or `3 2h` into the job and the end of its pause or snooze.
fn with_end(text: &str) -> Option<(&str, &str)> {
    let marks = [" until ", " till ", " for "].into_iter();
    let marked =
        marks.filter_map(|mark| text.split_once(mark)).min_by_key(|(which, _)| which.len());
    marked.or_else(|| {
        text.rsplit_once(' ').filter(|(_, length)| time::parse_duration(length).is_ok())
    })
}

pub async fn manage(call: &Invocation<'_>) -> Result<Answer> {
    const USAGE: &str = "/jobs explain ID, or chart, set, pause, resume, snooze, run or remove";
    let actor = Actor::InChat(&call.origin);
    let (word, rest) = call.rest.split_once(char::is_whitespace).unwrap_or((call.rest, ""));
    let rest = rest.trim();
    if word.eq_ignore_ascii_case("set") {
        return set(call, rest).await;
    }
    if word.eq_ignore_ascii_case("chart") {
        return history::chart(call, rest).await;
    }
    let mut db = call.app.store.read().await?;
    if let Ok(verb) = word.parse::<JobVerb>() {
        ensure!(!rest.is_empty(), "say which job, as in /jobs {word} 3");
        // A job's own name may have one of those words in it.
        let change = match (jobs::prepare_verb(&mut db, actor, verb, rest).await, with_end(rest)) {
            (Err(JobError::NotFound(_)), Some((which, end))) => {
                jobs::prepare_timed(&mut db, actor, verb, which, end).await?
            }
            (Err(JobError::NotFound(_)), None)
                if let Some((id, stray)) = rest.split_once(' ')
                    && id.parse::<i64>().is_ok() =>
            {
                let end = if matches!(verb, JobVerb::Pause | JobVerb::Snooze) {
                    ", with `for 2h` or `until monday` to end it"
                } else {
                    ""
                };
                bail!("`{stray}` has no effect; write /jobs {word} {id}{end}")
            }
            (change, _) => change?,
        };
        drop(db);
        return apply(call, change).await;
    }
    let which = match word.to_lowercase().as_str() {
        "" | "list" => {
            ensure!(rest.is_empty(), "`{rest}` has no effect; write /jobs, or {USAGE}");
            None
        }
        "explain" | "why" | "show" => {
            ensure!(!rest.is_empty(), "say which job, as in /jobs {word} 3");
            Some(rest)
        }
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
                if let Some(verb) = text::nearest(word, VERBS)
                    .filter(|it| which == call.rest && !rest.is_empty() && *it != word)
                {
                    bail!("I did not understand `{word}`; did you mean /jobs {verb} {rest}?");
                }
                bail!("there is no job `{which}` here. /jobs lists them; then write {USAGE}")
            }
            explanation => prose::explanation(&explanation?),
        },
    };
    drop(db);
    call.says(text).await
}

/// `text` is a job's id or name, and then its new keys.
async fn set(call: &Invocation<'_>, text: &str) -> Result<Answer> {
    let first = text.split_whitespace().next().unwrap_or_default();
    let end_of_name = || text.split_once('=')?.0.rfind(char::is_whitespace);
    let is_an_id = first.trim_start_matches('#').parse::<JobId>().is_ok();
    let end = if is_an_id { Some(first.len()) } else { end_of_name() };
    let (which, keys) = text.split_at(end.unwrap_or(0));
    ensure!(
        !which.is_empty() && !keys.is_empty(),
        "say which job and what to change, as in /jobs set 3 every=10m name=\"Club site\""
    );
    let Invocation { app, origin, .. } = call;
    let job = jobs::find(&mut app.store.read().await?, Actor::InChat(origin), which).await?;
    let change = if job.is_watch() {
        jobs::prepare_watch(app, call.requester(), Some(which), &clauses::spec(keys)?).await?
    } else {
        jobs::prepare_schedule(app, call.requester(), Some(which), &clauses::spec(keys)?).await?
    };
    apply(call, change).await
}

pub async fn apply(call: &Invocation<'_>, change: Change) -> Result<Answer> {
    let mut tx = call.app.store.write().await?;
    let outcome = change.apply(&mut tx).await?;
    let mut answer = Answer::new(tx, prose::outcome(&outcome, prose::Reader::Person));
    if let Outcome::Did(JobVerb::Snooze, JobView { job, .. }) = &outcome {
        let lengths = if job.is_watch() {
            ["4 hours", "1 day", "1 week"]
        } else {
            ["1 hour", "3 hours", "1 day"]
        };
        for length in lengths {
            answer.body =
                answer.body.with_button(length, format!("/jobs snooze {} for {length}", job.id));
        }
    }
    Ok(answer)
}
