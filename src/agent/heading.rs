//! The line that tells the model when a message was written, and by whom.
//!
//! It is not in the system prompt, which providers cache. A person's is a sentence in their own
//! voice: small models take a line in brackets for a format to copy, and a quotation for something
//! to discuss and not to do.

use crate::{
    domain::Work,
    store::Queued,
    time::{self, Zone},
    tools::Context,
};

pub fn heading(cx: &Context, row: &Queued) -> String {
    let zone = cx.app.config().zone_for(&cx.origin);
    let time = when(row, zone);
    let role = if cx.origin.is_owner() { "an owner" } else { "a member" };
    match &row.work {
        Work::Message { from, .. } => format!("I am {from:?}, {role}, and it is {time}."),
        Work::Subagent { .. } | Work::Task { .. } | Work::Then { .. } => {
            format!("On {time}, {role} gave you this task:")
        }
        Work::Wakeup { .. }
        | Work::Note { .. }
        | Work::Command { .. }
        | Work::Process(_)
        | Work::Compact => of_event(row, zone),
    }
}

/// For what nobody said, such as a note that joins the history between turns.
pub fn of_event(row: &Queued, zone: Zone) -> String {
    format!("On {}, there was this background event:", when(row, zone))
}

fn when(row: &Queued, zone: Zone) -> String {
    format!("{} ({zone})", time::local(row.created_at, zone).format("%A %Y-%m-%d %H:%M"))
}
