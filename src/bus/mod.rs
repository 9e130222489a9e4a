//! The inbox and the outbox as queues of work, and the live signals that go with them.

mod backlog;
mod inbox;
mod lanes;
mod live;
mod nodes;
mod outbox;
mod stops;

pub use backlog::merge_backlog;
pub use inbox::{command_lanes, or_set_aside, turn_lanes};
pub use lanes::{Lane, Lanes, persist, with_claim};
pub use live::{Downloader, Downloaders, Progress};
pub use nodes::{relay_signals, wait_for_lease};
pub use outbox::{record_piece, send};
pub use stops::interrupt_stopped;
