//! The line that tells the model when a message was written, and by whom.
//!
//! It is not in the system prompt, which providers cache. It reads as a quotation's opening, since
//! small models take a line in brackets for a format and start their own answers with one.

use crate::{
    chat::Work,
    store::Queued,
    time::{self, Zone},
    tools::Context,
};

const SYSTEM: &str = "the system reported";

pub fn heading(cx: &Context, row: &Queued) -> String {
    let role = if cx.origin.is_owner() { "owner" } else { "member" };
    let sender = match &row.work {
        Work::Message { from, .. } => format!("{from:?} ({role}) wrote"),
        Work::Subagent { .. } | Work::Task { .. } | Work::Then { .. } => {
            format!("a task ({role}) wrote")
        }
        Work::Wakeup { .. } | Work::Note { .. } | Work::Command { .. } | Work::Compact => {
            SYSTEM.to_owned()
        }
    };
    line(row, cx.bus.zone(&cx.origin.chat), &sender)
}

/// For a note, which joins the history between turns.
pub fn of_note(row: &Queued, zone: Zone) -> String {
    line(row, zone, SYSTEM)
}

fn line(row: &Queued, zone: Zone, sender: &str) -> String {
    let time = time::local(row.created_at, zone).format("%A %Y-%m-%d at %H:%M");
    format!("On {time} ({zone}), {sender}:")
}
