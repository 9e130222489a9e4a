//! Links the messages that a person sent as one question. In a group, all of them are addressed to
//! the bot if any one is.

use anyhow::Result;

use super::Incoming;
use crate::{
    domain::{Chat, Form, Part, Person, Platform, TurnId, Work},
    store::{Overheard, Tx, Unaddressed},
    text,
};

/// Telegram's clients cut a text at 4,096 UTF-16 units, or at a break in the second half of those.
/// Spelling out its links can lengthen a part, and a far longer text was evidently not cut.
const CUT_LENGTHS: std::ops::Range<usize> = 2048..8192;

pub fn of(message: &Incoming) -> Part {
    let may_be_cut = message.person.platform() == Platform::Telegram
        && CUT_LENGTHS.contains(&message.text.encode_utf16().count());
    let form = if message.is_forward {
        Form::Forward
    } else if may_be_cut {
        Form::Long
    } else {
        Form::Ordinary
    };
    Part { sent_at: message.sent_at, form, album: message.album.clone(), first: None }
}

/// The inbox row that `work` is a further part of, if there is one.
pub async fn previous(
    tx: &mut Tx,
    chat: &Chat,
    person: Person,
    work: &Work,
) -> Result<Option<(TurnId, Part)>> {
    let Some(part) = work.part() else { return Ok(None) };
    let latest = tx.latest_from(chat.id, person).await?;
    Ok(latest.iter().enumerate().find_map(|(age, (row, earlier))| {
        let earlier = earlier.part()?;
        // An album's id holds it together even when another message comes between its items.
        let belongs = part.shares_album_with(earlier) || (age == 0 && part.continues(earlier));
        belongs.then(|| (*row, earlier.clone()))
    }))
}

/// Queues the message numbered `id`, after any earlier parts of it that were only overheard.
pub async fn queue(
    tx: &mut Tx,
    chat: &Chat,
    message: &Incoming,
    id: i64,
    work: Work,
) -> Result<()> {
    let last = Unaddressed { key: message.key(), person: message.person.to_string(), work };
    // A redelivered message must not use up what the group has said.
    let chatter = if chat.place.is_shared() && !tx.has_seen(&last.key).await? {
        tx.take_chatter(message.moved_from.as_ref().unwrap_or(chat).id, id).await?
    } else {
        Vec::new()
    };
    let (mut parts, lines) = separate(chatter, last);
    if let Some(Work::Message { context, .. }) = parts.first_mut().map(|first| &mut first.work)
        && !lines.is_empty()
    {
        let said = text::as_data(&lines.join("\n"));
        *context = format!("Said in the group before this:\n{said}\n{context}");
    }
    for Unaddressed { key, mut work, .. } in parts {
        if let Some((row, earlier)) = previous(tx, chat, message.person, &work).await?
            && let Work::Message { part, .. } = &mut work
        {
            part.join(row, &earlier);
        }
        tx.enqueue_work(message.new_work(chat, &key, &work)).await?;
    }
    Ok(())
}

/// Returns the parts of the question that ends in `last`, and the other lines, both oldest first.
fn separate(chatter: Vec<Overheard>, last: Unaddressed) -> (Vec<Unaddressed>, Vec<String>) {
    let mut parts = vec![last];
    let mut lines = Vec::new();
    for Overheard { line, whole } in chatter.into_iter().rev() {
        match whole.filter(|earlier| parts.last().is_some_and(|next| leads_to(earlier, next))) {
            Some(earlier) => parts.push(earlier),
            None => lines.push(line),
        }
    }
    parts.reverse();
    lines.reverse();
    (parts, lines)
}

fn leads_to(earlier: &Unaddressed, next: &Unaddressed) -> bool {
    let parts = earlier.work.part().zip(next.work.part());
    earlier.person == next.person && parts.is_some_and(|(earlier, next)| next.continues(earlier))
}
