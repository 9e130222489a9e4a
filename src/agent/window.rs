//! Asking the model for a conversation's next reply, with the history made to fit its window.

use super::{
    compaction,
    compaction::{Extent, Outcome},
    journal::Journal,
    outcome::{TurnError, TurnOutcome, TurnResult},
    session::ModelSession,
    view,
};
use crate::{
    domain::{Prefix, Reply},
    model,
    model::{Fault, FaultKind},
};

/// Each overflow teaches a smaller window, and then the view is fitted to it.
const REPAIRS: usize = 4;

/// The model's next reply in the journal's conversation.
pub async fn next_reply(
    session: &ModelSession<'_>,
    journal: &mut Journal<'_>,
) -> TurnResult<Reply> {
    if journal.steps() > 0 && journal.prefix.tools != journal.tools() {
        journal.renew(journal.fold.clone()).await?;
    }
    let mut repairs = 0;
    let mut was_stale = false;
    loop {
        match ask_within_window(session, journal).await {
            Err(TurnError::Model(fault)) if fault.is_about_size() && repairs < REPAIRS => {
                repairs += 1
            }
            Err(TurnError::Model(Fault { kind: FaultKind::StaleThinking, .. })) if !was_stale => {
                was_stale = true;
                journal.renew(journal.fold.clone()).await?;
            }
            answer => return answer,
        }
    }
}

async fn ask_within_window(
    session: &ModelSession<'_>,
    journal: &mut Journal<'_>,
) -> TurnResult<Reply> {
    let mut history = view::for_model(&journal.fold, &journal.lines);
    let may_compact = session.can_summarise();
    if may_compact && compaction::is_due(journal, &history, session.window().await) {
        let outcome = compaction::compact(journal, session, Extent::Enough).await?;
        if let Outcome::Postponed(_) = outcome {
            session.give_up_summarising();
        }
        history = view::for_model(&journal.fold, &journal.lines);
    }
    let window = session.request_window().await;
    if compaction::fits(&journal.prefix, &history, window) {
        return session.ask(&journal.prefix, &history).await;
    }
    // Earlier messages differ in this request, so no reasoning that is bound to them is valid.
    let prefix = Prefix { serial: fastrand::u32(1..), ..journal.prefix.clone() };
    let fold = compaction::for_one_request(journal, window);
    session.ask(&prefix, &view::for_model(&fold, &journal.lines)).await
}

pub async fn compact_now(
    session: &ModelSession<'_>,
    journal: &mut Journal<'_>,
) -> TurnResult<TurnOutcome> {
    let size =
        |journal: &Journal<'_>| model::tokens_of(&view::for_model(&journal.fold, &journal.lines));
    if journal.lines.is_empty() {
        return Ok(TurnOutcome::Done("There is nothing to compact.".to_owned()));
    }
    let before = size(journal);
    let how = match compaction::compact(journal, session, Extent::Everything).await? {
        Outcome::Compacted => String::new(),
        Outcome::Outlined(why) => {
            format!(" No summary could be made, so only the start of each message is kept. {why}")
        }
        Outcome::Postponed(why) => {
            return Ok(TurnOutcome::Failed(format!(
                "No summary could be made just now, so nothing was compacted. {why}"
            )));
        }
    };
    Ok(TurnOutcome::Done(format!(
        "Compacted from about {before} tokens to {}.{how} The originals can still be searched.",
        size(journal)
    )))
}
