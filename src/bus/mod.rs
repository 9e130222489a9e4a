//! The inbox and the outbox as queues of work, and the live signals that go with them.

mod lanes;
mod live;
mod nodes;
mod outbox;

pub use lanes::{Lanes, with_claim};
pub use live::{Downloader, Downloaders, Progress};
pub use nodes::{cancel_turn, relay_signals, wait_for_lease};
pub use outbox::{record_piece, send};
