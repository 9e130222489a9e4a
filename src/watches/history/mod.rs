//! What is kept of a watch's checks: its last runs in words, and a long history in numbers.

mod chart;
mod ledger;
mod runs;

pub use chart::Chart;
pub use ledger::Ledger;
pub use runs::{note, record, record_first};
