//! A question that is edited before it has been answered is answered as edited.

use anyhow::Result;

use super::Incoming;
use crate::{
    domain::{Part, Work},
    store::{Asked, FinalState, NewWork, Tx},
    time::{self, HOUR},
};

/// Whether the edit is to be taken in as a new message, as when it adds the mention that was
/// forgotten. An old message is not woken, and no edit runs a command.
pub async fn is_a_new_question(tx: &mut Tx, edit: &Incoming, work: &Work) -> Result<bool> {
    Ok(edit.addressed
        && work.part().is_some()
        && edit.sent_at > time::now() - HOUR
        && !tx.has_seen(&edit.key()).await?)
}

/// A row that waits is rewritten. A turn that has read the old words gets the new ones as a further
/// part of its question, which supersedes a model call under way.
pub async fn apply(tx: &mut Tx, edit: &Incoming, edited: Work) -> Result<()> {
    let Some(Asked { id, chat, mut work, final_state, .. }) =
        tx.asked_with_key(&edit.key()).await?
    else {
        return Ok(());
    };
    let (
        Work::Message { text, files, part, .. },
        Work::Message { text: new, files: new_files, .. },
    ) = (&mut work, edited)
    else {
        return Ok(());
    };
    if *text == new {
        return Ok(());
    }
    let chat = tx.chat(chat).await?;
    let open = tx.queued_in(chat.id).await?;
    let running =
        open.iter().find(|row| row.started && row.conversation == Some(chat.conversation));
    let has_joined_it =
        final_state == Some(FinalState::Done) && tx.entries_of_turn(id).await?.is_empty();
    let is_being_answered = running.is_some_and(|turn| {
        turn.id == id || (has_joined_it && turn.id < id && turn.person == edit.person)
    });
    if final_state.is_some() && !is_being_answered {
        return Ok(());
    }
    if is_being_answered {
        let words = format!("I have edited my message, so answer this in its place:\n{new}");
        let mut correction = Work::from_text(&edit.name, &words);
        if let Work::Message { part: own, .. } = &mut correction {
            *own = Part { first: part.first.or(Some(id)), ..Part::default() };
        }
        let row = NewWork::new(&chat, edit.person, &correction);
        tx.enqueue_work(NewWork { parent: Some(id), ..row }).await?;
    }
    *text = new;
    *files = new_files;
    tx.rewrite(id, &work).await
}
