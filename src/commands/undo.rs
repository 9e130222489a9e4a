//! `/undo` and `/retry`. The last exchange leaves the model's view, and stays in the journal.

use anyhow::{Result, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    domain::{Entry, Part, StoredEntry, Work},
    store::{Asked, FinalState, NewWork, Tx},
    text, tools,
};

const MOST_DEEDS: usize = 15;

struct Exchange {
    asked: Asked,
    entries: Vec<Entry>,
}

pub async fn undo(call: &Invocation<'_>) -> Result<Answer> {
    let mut tx = call.app.store.write().await?;
    let exchange = last_exchange(&mut tx, call, "undo").await?;
    let deeds = set_aside(&mut tx, call, &exchange).await?;
    let deeds = deeds.unwrap_or_else(|| " It changed nothing.".to_owned());
    Ok(Answer::new(tx, format!("I have set aside {} and my answer.{deeds}", exchange.question())))
}

pub async fn retry(call: &Invocation<'_>) -> Result<Answer> {
    let mut tx = call.app.store.write().await?;
    let exchange = last_exchange(&mut tx, call, "retry").await?;
    let deeds = set_aside(&mut tx, call, &exchange).await?;
    // It runs as whoever asked, so that an owner's retry lends a member's words no rights.
    let work = exchange.again();
    let again = NewWork::new(&call.origin.chat, exchange.asked.person, &work);
    let again = NewWork { parent: Some(call.id), question: exchange.asked.question, ..again };
    tx.enqueue_work(again).await?;
    let text = deeds.map(|deeds| format!("I am trying {} again.{deeds}", exchange.question()));
    Ok(Answer::new(tx, text.unwrap_or_default()))
}

async fn last_exchange(tx: &mut Tx, call: &Invocation<'_>, verb: &str) -> Result<Exchange> {
    let chat = &call.origin.chat;
    let (_, fold) = tx.prefix_and_fold(chat.conversation).await?;
    let all = tx.asked_before(chat.id, call.id).await?;
    ensure!(
        all.iter().all(|asked| asked.final_state.is_some()),
        "I am still answering; wait for that or /stop it, and then /{verb}"
    );
    for asked in all {
        let lines: Vec<StoredEntry> = tx.entries_of_turn(asked.id).await?;
        let has_joined_another = lines.is_empty() && asked.final_state == Some(FinalState::Done);
        if has_joined_another || lines.iter().any(|line| line.entry.hides_its_turn()) {
            continue;
        }
        if lines.first().is_some_and(|first| Some(first.id) <= fold.after) {
            ensure!(
                fold.summary.is_empty(),
                "the last exchange is part of a summary now; ask again, or start afresh with /new"
            );
            break;
        }
        ensure!(
            call.origin.is_owner() || asked.person == call.origin.person,
            "the last exchange is someone else's, so only they or an owner can {verb} it"
        );
        return Ok(Exchange { asked, entries: lines.into_iter().map(|line| line.entry).collect() });
    }
    bail!("there is nothing from the last week to {verb} in this conversation")
}

/// Returns the words for what stays done, if anything does. The model is told of that too, or it
/// would do it again.
async fn set_aside(
    tx: &mut Tx,
    call: &Invocation<'_>,
    exchange: &Exchange,
) -> Result<Option<String>> {
    let chat = &call.origin.chat;
    tx.append(chat.conversation, exchange.asked.id, &Entry::Undone).await?;
    tx.set_prefix(chat.conversation, None).await?;
    let mut deeds = tools::deeds(&exchange.entries);
    if deeds.is_empty() {
        return Ok(None);
    }
    if let Some(more @ 1..) = deeds.len().checked_sub(MOST_DEEDS) {
        deeds.truncate(MOST_DEEDS);
        deeds.push(format!("and {more} more"));
    }
    let list: String = deeds.iter().map(|deed| format!("\n• {deed}")).collect();
    let text = format!(
        "The user set an exchange aside. What you did in it stays done, so do not repeat it:\n{}",
        text::as_data(list.trim())
    );
    tx.enqueue_work(NewWork::new(chat, call.origin.person, &Work::Note { text })).await?;
    Ok(Some(format!(" These stay done:{list}")))
}

impl Exchange {
    fn question(&self) -> String {
        match &self.asked.work {
            Work::Message { text, .. } if !text.is_empty() => {
                format!("“{}”", text::one_line(text, 60))
            }
            _ => "the last message".to_owned(),
        }
    }

    /// All that the person said in it, as the model was given it, less each heading.
    fn again(&self) -> Work {
        let mut work = self.asked.work.clone();
        let Work::Message { text, context, files, images, part, .. } = &mut work else {
            return work;
        };
        *part = Part::default();
        let mut said = Vec::new();
        let mut pictures = Vec::new();
        for entry in &self.entries {
            if let Entry::User { text, images } = entry {
                said.push(text.split_once('\n').map_or("", |(_heading, words)| words));
                pictures.extend(images.iter().cloned());
            }
        }
        if !said.is_empty() {
            let all = said.join("\n\n");
            *text = all.strip_prefix(context.as_str()).unwrap_or(&all).to_owned();
            *images = pictures;
            files.clear();
        }
        work
    }
}
