//! Which of the inbox's rows may be worked now.
//!
//! A chat's rows keep their order, since `/new` or `/allow` changes what follows it. There are two
//! exceptions: an urgent command waits for nothing, and a slow one is waited for only briefly.

use std::collections::HashMap;

use anyhow::Result;

use super::{
    lanes::{Lane, Share},
    persist,
};
use crate::{
    app::App,
    domain::{ChatId, CommandLane, MessageBody, TurnId},
    store::{FinalState, Head, Outgoing, RunState},
    time,
    time::Millis,
};

/// How long a slow command holds back what was sent after it.
const SLOW_AFTER: Millis = 1500;

pub async fn turn_lanes(app: &App, only: Option<ChatId>) -> Result<Vec<Lane<TurnId>>> {
    let heads = app.store.read().await?.heads(only).await?;
    let lane = |head: &Head| {
        let kind =
            ["subagent", "task", "then", "process"].iter().position(|kind| *kind == head.kind);
        let share = kind.map(|kind| Share { chat: head.chat, kind });
        Some(Lane { key: head.conversation?.into(), head: head.id, share })
    };
    Ok(ready(&heads, time::now()).filter_map(lane).collect())
}

pub async fn command_lanes(app: &App, only: Option<ChatId>) -> Result<Vec<Lane<TurnId>>> {
    let heads = app.store.read().await?.heads(only).await?;
    let lane = |head: &Head| Lane {
        key: head.chat.0 * 3 + head.lane as i64,
        head: head.id,
        share: (head.lane == CommandLane::Slow).then_some(Share { chat: head.chat, kind: 0 }),
    };
    Ok(ready(&heads, time::now()).filter(|head| head.conversation.is_none()).map(lane).collect())
}

/// The heads that wait for no earlier command of their chat.
fn ready(heads: &[Head], now: Millis) -> impl Iterator<Item = &Head> {
    let holds_back = |head: &&Head| {
        head.conversation.is_none()
            && (head.lane != CommandLane::Slow || (now - head.created_at).abs() < SLOW_AFTER)
    };
    let newest_first = heads.iter().rev().filter(holds_back);
    let oldest: HashMap<ChatId, TurnId> = newest_first.map(|head| (head.chat, head.id)).collect();
    heads.iter().filter(move |head| {
        head.lane == CommandLane::Urgent || oldest.get(&head.chat).is_none_or(|it| head.id <= *it)
    })
}

/// Works a row. If that cannot be done, as with a damaged row, it is ended and its chat is told, so
/// that the rows behind it go on.
pub async fn or_set_aside<F>(app: &App, turn: TurnId, work: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let Some(why) = persist(work).await? else { return Ok(()) };
    let mut tx = app.store.write().await?;
    let Some((chat, job)) = tx.end(turn, FinalState::Failed).await? else { return Ok(()) };
    let text = match job {
        Some(job) => {
            tx.finish_open_runs(job, RunState::Failed, &why).await?;
            format!("A run of job {job} could not be worked on, and is set aside: {why}")
        }
        None => format!(
            "Something that was sent here could not be worked on, and is set aside: {why}. If a \
             message has no answer, please send it again."
        ),
    };
    tx.enqueue_message(Outgoing::reply(chat, turn, MessageBody::plain(text))).await?;
    tx.commit().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::ConversationId;

    /// One chat's heads, all made at time 0. `None` is a message.
    fn ready_at(now: Millis, lanes: &[Option<CommandLane>]) -> Vec<i64> {
        let head = |(lane, id): (&Option<CommandLane>, i64)| Head {
            id: TurnId(id),
            chat: ChatId(1),
            conversation: lane.is_none().then_some(ConversationId(1)),
            lane: lane.unwrap_or(CommandLane::Ordinary),
            kind: String::new(),
            created_at: 0,
        };
        let heads: Vec<Head> = lanes.iter().zip(1..).map(head).collect();
        ready(&heads, now).map(|head| head.id.0).collect()
    }

    #[test]
    fn a_slow_command_is_waited_for_briefly_and_never_by_an_urgent_one() {
        use CommandLane::*;
        assert_eq!(ready_at(10, &[Some(Slow), None, Some(Ordinary), Some(Urgent)]), [1, 4]);
        assert_eq!(ready_at(SLOW_AFTER, &[Some(Slow), None, Some(Ordinary)]), [1, 2, 3]);
        assert_eq!(ready_at(SLOW_AFTER, &[Some(Ordinary), Some(Slow), None]), [1]);
    }
}
