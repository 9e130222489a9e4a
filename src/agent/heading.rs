//! The line that tells the model when a message was written, and by whom.

use crate::{
    chat::Work,
    store::Queued,
    time::{self, Zone},
    tools::Context,
};

/// The time and the sender go here and not in the system prompt, which providers cache.
pub fn heading(cx: &Context, row: &Queued) -> String {
    let sender = match &row.work {
        Work::Message { from, .. } => format!("{from:?}"),
        Work::Subagent { .. } | Work::Task { .. } | Work::Then { .. } => "task".to_owned(),
        _ => "system".to_owned(),
    };
    line(row, cx.bus.zone(&cx.origin.chat), &sender)
}

/// For a note, which joins the history between turns.
pub fn of_note(row: &Queued, zone: Zone) -> String {
    line(row, zone, "system")
}

fn line(row: &Queued, zone: Zone, sender: &str) -> String {
    format!("[{} {zone}, {sender}]", time::local(row.created_at, zone).format("%a %Y-%m-%d %H:%M"))
}
