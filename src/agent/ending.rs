//! Where a turn's answer goes. It is committed with the turn's end, so that no crash falls between
//! "handled" and "reply queued".

use anyhow::Result;

use super::{journal::commit_with_usage, outcome::End};
use crate::{
    app::App,
    domain::{ChatId, Entry, Reply, Speech, Work},
    jobs,
    jobs::RunEnd,
    store::{Ending, NewWork, Outgoing, Queued, RunState, Tx},
    text, time,
    tools::Context,
};

const REPORT_CHARS: usize = 16_000;

pub async fn conclude(app: &App, cx: Option<&Context>, row: &Queued, end: &End) -> Result<()> {
    let mut tx = app.store.write().await?;
    if tx.queued(row.id).await?.is_none() {
        return Ok(());
    }
    if let End::Answered(reply) = end {
        tx.append(row.conversation, row.id, &Entry::Reply(reply.clone())).await?;
    }
    if row.is_set_aside() {
        tx.append(row.conversation, row.id, &Entry::SetAside).await?;
    }
    let ending = match &row.work {
        Work::Subagent { label, announce, .. } => {
            report_back(&mut tx, row, end, label, *announce).await?
        }
        Work::Task { run, late, .. } => end_task(&mut tx, row, end, *run, late.as_deref()).await?,
        Work::Then { run, fallback, .. } => pass_on(&mut tx, end, *run, fallback).await?,
        _ => answer_chat(&mut tx, row, end, cx.is_some_and(|cx| cx.origin.chat.listens)).await?,
    };
    if let Work::Subagent { .. } | Work::Task { .. } | Work::Then { .. } = row.work {
        tx.set_prefix(row.conversation, None).await?;
    }
    tx.finish(row, ending).await?;
    match cx {
        Some(cx) => commit_with_usage(cx, tx).await?,
        None => tx.commit().await?,
    }
    let (id, took) = (row.id, time::show_duration(time::now() - row.created_at));
    match end {
        End::Failed(why) => {
            tracing::info!("turn {id} for {} failed after {took}: {why}", row.person)
        }
        _ => tracing::info!("turn {id} for {} ended after {took}: {ending:?}", row.person),
    }
    Ok(())
}

fn words(reply: &Reply) -> String {
    match reply.cut_off {
        true => format!("{}\n\n(The model's output limit cut this answer short.)", reply.text),
        false => reply.text.clone(),
    }
}

/// What the turn already sent to `chat` with the `message` tool.
async fn already_said(tx: &mut Tx, row: &Queued, chat: ChatId) -> Result<Vec<String>> {
    let said = tx.said_by(row.id, chat).await?;
    Ok(said.into_iter().map(|sent| sent.speech.text.trim().to_owned()).collect())
}

/// `overhears` says that the chat is answered even when the bot is not addressed.
async fn answer_chat(tx: &mut Tx, row: &Queued, end: &End, overhears: bool) -> Result<Ending> {
    let said = already_said(tx, row, row.chat).await?;
    let fallback = match &row.work {
        Work::Wakeup { fallback, .. } => Some(fallback),
        _ => None,
    };
    let (ending, speech) = match (end, fallback) {
        (End::Revoked, _) => return Ok(Ending::Stopped),
        (End::Told, _) => (Ending::Failed, None),
        (End::Done(text), _) => (Ending::Done, Some(Speech::plain(text))),
        (End::Answered(reply), _)
            if text::is_silence(&reply.text) && (overhears || fallback.is_some()) =>
        {
            return Ok(Ending::Quiet);
        }
        (End::Answered(reply), _) => {
            let adds_nothing =
                said.contains(&reply.text) || (text::is_silence(&reply.text) && !said.is_empty());
            (Ending::Done, (!adds_nothing).then(|| Speech::markdown(words(reply))))
        }
        (End::Empty(_), Some(fallback)) => (Ending::Done, Some(Speech::markdown(fallback))),
        (End::Failed(why), Some(fallback)) => {
            tx.say(Outgoing::reply(row.chat, row.id, Speech::markdown(fallback))).await?;
            (Ending::Failed, Some(Speech::plain(why)).filter(|_| !fallback.contains(why)))
        }
        (End::Empty(_), None) if !said.is_empty() => (Ending::Done, None),
        (End::Empty(why) | End::Failed(why), None) => (Ending::Failed, Some(Speech::plain(why))),
    };
    if let Some(speech) = speech {
        tx.say(Outgoing::reply(row.chat, row.id, speech)).await?;
    }
    Ok(ending)
}

/// Every ending of a subagent comes back to its chat, behind the turn now running there.
async fn report_back(
    tx: &mut Tx,
    row: &Queued,
    end: &End,
    label: &str,
    announce: bool,
) -> Result<Ending> {
    let (ending, verb, report) = match end {
        End::Revoked | End::Told | End::Done(_) => return Ok(Ending::Stopped),
        End::Answered(reply) => (Ending::Done, "finished", words(reply)),
        End::Empty(why) | End::Failed(why) => (Ending::Failed, "failed", why.clone()),
    };
    let data = text::as_data(&text::head_and_tail(&report, REPORT_CHARS));
    let text =
        format!("Subagent {} ({label}) {verb}. The user has not seen its report:\n{data}", row.id);
    let work = match announce {
        true => Work::Wakeup {
            text,
            fallback: format!("Background job \"{label}\" {verb}.\n\n{report}"),
        },
        false => Work::Note { text },
    };
    let chat = tx.chat(row.chat).await?;
    tx.ask(NewWork { parent: Some(row.id), ..NewWork::new(&chat, row.person, &work) }).await?;
    Ok(ending)
}

async fn end_task(
    tx: &mut Tx,
    row: &Queued,
    end: &End,
    run: i64,
    late: Option<&str>,
) -> Result<Ending> {
    let Some(job) = tx.job_of_run(run).await? else { return Ok(Ending::Stopped) };
    let mut said = already_said(tx, row, job.to).await?;
    let is_news = |reply: &Reply| !text::is_silence(&reply.text) && !said.contains(&reply.text);
    let (ending, run_end) = match end {
        End::Answered(reply) if is_news(reply) => {
            let text = late.map_or(words(reply), |late| format!("{}\n\n{late}", words(reply)));
            (Ending::Done, RunEnd::Report(Speech::markdown(text)))
        }
        End::Answered(_) | End::Empty(_) if !said.is_empty() => {
            (Ending::Done, RunEnd::Reported(said.pop().unwrap_or_default()))
        }
        End::Answered(_) => (Ending::Quiet, RunEnd::Quiet),
        End::Revoked | End::Told | End::Done(_) => (Ending::Stopped, RunEnd::Quiet),
        End::Empty(why) | End::Failed(why) => (Ending::Failed, RunEnd::Failed(why.clone())),
    };
    jobs::end_run(tx, run, run_end).await?;
    Ok(ending)
}

/// What the model made of a watch's news, or the plain notice if it made nothing of it.
async fn pass_on(tx: &mut Tx, end: &End, run: i64, fallback: &str) -> Result<Ending> {
    let Some(job) = tx.job_of_run(run).await? else { return Ok(Ending::Stopped) };
    let (ending, speech) = match end {
        End::Answered(reply) if !text::is_silence(&reply.text) => {
            (Ending::Done, Speech::markdown(words(reply)))
        }
        End::Empty(_) | End::Failed(_) => (Ending::Failed, Speech::plain(fallback)),
        _ => {
            let why = format!("the model judged this not worth telling:\n{fallback}");
            return tx.end_run(run, RunState::Quiet, &why).await.map(|()| Ending::Quiet);
        }
    };
    tx.end_run(run, RunState::Notified, &text::clip(fallback, 1500)).await?;
    tx.say(Outgoing::notice(job.to, job.with_buttons(speech))).await?;
    Ok(ending)
}
