//! Merging a chat's backlog of notices, since a platform takes about one message a second.
//!
//! The message at the head is left as it is. It may have been sent just before a crash, and Discord
//! would then drop it as a repeat, along with all that had been added to it.

use anyhow::Result;

use crate::{
    domain::MessageBody,
    store::{Delivery, Priority, Store},
};

/// Fewer than this are sent one by one, each with its buttons.
const MANY: usize = 10;
const MOST_AT_ONCE: i64 = 500;
const LARGEST: usize = 1 << 20;
/// A message with buttons is never sent as a file, so a longer one loses them.
const LARGEST_WITH_BUTTONS: usize = 8000;

/// Only the worker that holds the chat's lane may call this.
pub async fn merge_backlog(store: &Store, head: &Delivery) -> Result<()> {
    if !matches!(head.priority, Priority::Alert | Priority::Notice) {
        return Ok(());
    }
    if store.read().await?.queued_behind(head, MANY as i64).await?.len() < MANY {
        return Ok(());
    }
    let backlog = store.read().await?.queued_behind(head, MOST_AT_ONCE).await?;
    let mut tx = store.write_without_sync().await?;
    for run in runs(&backlog) {
        if let [first, others @ ..] = run
            && !others.is_empty()
        {
            tx.merge_messages(first.id, &merged(run), others.iter().map(|row| row.id)).await?;
        }
    }
    tx.commit().await
}

/// Neighbours that can share a message. What a turn has said stays apart, since it is read back.
fn runs(backlog: &[Delivery]) -> impl Iterator<Item = &[Delivery]> {
    let can_merge = |row: &Delivery| {
        row.turn.is_none() && row.body.files.is_empty() && row.pieces_sent == 0 && row.attempts == 0
    };
    let mut size = 0;
    backlog.chunk_by(move |last, next| {
        size += last.body.text.len();
        let joins = can_merge(last)
            && can_merge(next)
            && last.body.markdown == next.body.markdown
            && size + next.body.text.len() <= LARGEST;
        if !joins {
            size = 0;
        }
        joins
    })
}

fn merged(run: &[Delivery]) -> MessageBody {
    let texts: Vec<&str> = run.iter().map(|row| row.body.text.as_str()).collect();
    let mentions = run.iter().flat_map(|row| row.body.mentions.all()).cloned().collect();
    let mut body = MessageBody { text: texts.join("\n\n"), mentions, ..run[0].body.clone() };
    if body.text.len() > LARGEST_WITH_BUTTONS
        || run.iter().any(|it| it.body.buttons != body.buttons)
    {
        body.buttons.clear();
    }
    body
}
