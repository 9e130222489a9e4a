//! Where a turn's answer goes. It is committed with the turn's end, so that no crash falls between
//! "handled" and "reply queued".

use anyhow::Result;

use super::{
    journal::commit_with_usage,
    outcome::{TurnOutcome, words},
    pictures::Illustrated,
    reports,
};
use crate::{
    app::App,
    domain::{ChatId, ConversationId, Entry, FileId, MessageBody, Reply, RunId, Work},
    jobs,
    jobs::TaskResult,
    store::{FinalState, Outgoing, Queued, RunState, Tx},
    text, time,
    tools::Context,
    watches,
};

pub async fn finish_turn(
    app: &App,
    cx: Option<&Context>,
    row: &Queued,
    conversation: ConversationId,
    outcome: &TurnOutcome,
    answer: Illustrated,
) -> Result<()> {
    let mut tx = app.store.write().await?;
    // Read again, for the receipts that the turn has left.
    let Some(row) = &tx.queued(row.id).await? else { return Ok(()) };
    if let TurnOutcome::Answered(reply) = outcome {
        tx.append(conversation, row.id, &Entry::Reply(reply.clone())).await?;
    }
    if row.is_set_aside() {
        tx.append(conversation, row.id, &Entry::SetAside).await?;
    }
    let state = match &row.work {
        Work::Subagent { label, announce, .. } => {
            reports::of_subagent(&mut tx, row, outcome, label, *announce).await?
        }
        Work::Task { run, late, .. } => {
            finish_task(&mut tx, row, outcome, answer, *run, late.as_deref()).await?
        }
        Work::Then { run, fallback, screenshot, .. } => {
            pass_on(&mut tx, conversation, outcome, *run, fallback, *screenshot).await?
        }
        _ => {
            answer_chat(
                &mut tx,
                row,
                outcome,
                answer,
                cx.is_some_and(|cx| cx.origin.chat.listens()),
            )
            .await?
        }
    };
    if row.work.is_background() {
        tx.set_prefix(conversation, None).await?;
    }
    tx.finish(row, state).await?;
    if let TurnOutcome::Failed(why) | TurnOutcome::Empty(why) = outcome {
        tx.set_cause(row.id, why).await?;
    }
    match cx {
        Some(cx) => commit_with_usage(cx, tx).await?,
        None => tx.commit().await?,
    }
    let id = row.id;
    let took = time::show_duration(time::now() - row.created_at);
    match outcome {
        TurnOutcome::Failed(why) => {
            tracing::info!("turn {id} for {} failed after {took}: {why}", row.person)
        }
        _ => tracing::info!("turn {id} for {} ended after {took}: {state}", row.person),
    }
    Ok(())
}

/// What the turn already sent to `chat` with the `message` tool.
async fn already_said(tx: &mut Tx, row: &Queued, chat: ChatId) -> Result<Vec<String>> {
    let said = tx.messages_of_turn(row.id, chat).await?;
    Ok(said.into_iter().map(|sent| sent.body.text.trim().to_owned()).collect())
}

/// `overhears` says that the chat is answered even when the bot is not addressed.
async fn answer_chat(
    tx: &mut Tx,
    row: &Queued,
    outcome: &TurnOutcome,
    answer: Illustrated,
    overhears: bool,
) -> Result<FinalState> {
    let said = already_said(tx, row, row.chat).await?;
    let fallback = match &row.work {
        Work::Wakeup { fallback, .. } => {
            Some(format!("{fallback}{}", reports::still_running(tx, row.chat).await?))
        }
        _ => None,
    };
    let (state, body) = match (outcome, &fallback) {
        (TurnOutcome::Revoked, _) => (FinalState::Stopped, None),
        (TurnOutcome::Told, _) => (FinalState::Failed, None),
        (TurnOutcome::Done(text), _) => (FinalState::Done, Some(MessageBody::plain(text))),
        (TurnOutcome::Answered(reply), _)
            if text::is_silence(&reply.text) && (overhears || fallback.is_some()) =>
        {
            (FinalState::Quiet, None)
        }
        (TurnOutcome::Answered(reply), _) => {
            let adds_nothing =
                said.contains(&reply.text) || (text::is_silence(&reply.text) && !said.is_empty());
            (FinalState::Done, (!adds_nothing).then_some(answer.body))
        }
        (TurnOutcome::Empty(_), Some(fallback)) => {
            (FinalState::Done, Some(MessageBody::markdown(fallback)))
        }
        (TurnOutcome::Failed(why), Some(fallback)) => {
            tx.enqueue_message(Outgoing::reply(row.chat, row.id, MessageBody::markdown(fallback)))
                .await?;
            (FinalState::Failed, Some(MessageBody::plain(why)).filter(|_| !fallback.contains(why)))
        }
        (TurnOutcome::Empty(_), None) if !said.is_empty() => (FinalState::Done, None),
        (TurnOutcome::Empty(why) | TurnOutcome::Failed(why), None) => {
            (FinalState::Failed, Some(MessageBody::plain(why)))
        }
    };
    let receipts = row.receipts.lines();
    if body.is_some() || !receipts.is_empty() {
        let files = if body.is_some() { answer.files } else { Vec::new() };
        let body = MessageBody { receipts, ..body.unwrap_or_default() };
        tx.enqueue_message(Outgoing { files, ..Outgoing::reply(row.chat, row.id, body) }).await?;
    }
    Ok(state)
}

async fn finish_task(
    tx: &mut Tx,
    row: &Queued,
    outcome: &TurnOutcome,
    answer: Illustrated,
    run: RunId,
    late: Option<&str>,
) -> Result<FinalState> {
    let Some(job) = tx.job_of_run(run).await? else { return Ok(FinalState::Stopped) };
    let mut said = already_said(tx, row, job.to).await?;
    let is_news = |reply: &Reply| !text::is_silence(&reply.text) && !said.contains(&reply.text);
    let (state, result) = match outcome {
        TurnOutcome::Answered(reply) if is_news(reply) => {
            let Illustrated { mut body, files } = answer;
            body.text.extend(late.map(|late| format!("\n\n{late}")));
            (FinalState::Done, TaskResult::Report(body, files))
        }
        TurnOutcome::Answered(_) | TurnOutcome::Empty(_) if !said.is_empty() => {
            (FinalState::Done, TaskResult::Reported(said.pop().unwrap_or_default()))
        }
        TurnOutcome::Answered(_) => (FinalState::Quiet, TaskResult::Quiet),
        TurnOutcome::Revoked | TurnOutcome::Told | TurnOutcome::Done(_) => {
            (FinalState::Stopped, TaskResult::Quiet)
        }
        TurnOutcome::Empty(why) | TurnOutcome::Failed(why) => {
            (FinalState::Failed, TaskResult::Failed(why.clone()))
        }
    };
    tx.link_messages_of_turn(run, row.id).await?;
    jobs::finish_task_run(tx, run, result).await?;
    Ok(state)
}

/// What the model made of a watch's news, or the plain notice if it made nothing of it.
async fn pass_on(
    tx: &mut Tx,
    conversation: ConversationId,
    outcome: &TurnOutcome,
    run: RunId,
    fallback: &str,
    screenshot: Option<FileId>,
) -> Result<FinalState> {
    let (_, fold) = tx.prefix_and_fold(conversation).await?;
    let was_cut = fold.capped.is_some();
    let caveat = if was_cut { "\n\nThe model could not read all of this change." } else { "" };
    let (state, body) = match outcome {
        TurnOutcome::Answered(reply) if !text::is_silence(&reply.text) => {
            (FinalState::Done, MessageBody::markdown(format!("{}{caveat}", words(reply))))
        }
        TurnOutcome::Answered(_) if was_cut => {
            (FinalState::Done, MessageBody::plain(format!("{fallback}{caveat}")))
        }
        TurnOutcome::Empty(_) | TurnOutcome::Failed(_) => {
            (FinalState::Failed, MessageBody::plain(fallback))
        }
        _ => {
            let why = format!("the model judged this not worth telling:\n{fallback}");
            return tx.finish_run(run, RunState::Quiet, &why).await.map(|()| FinalState::Quiet);
        }
    };
    watches::pass_on(tx, run, body, fallback, screenshot).await?;
    Ok(state)
}
