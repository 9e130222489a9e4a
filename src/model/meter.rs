//! Counting an answer as it arrives, so that one that never ends is cut off, and one that is stopped
//! or breaks off is charged all the same.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Fault, FaultKind};

/// Several times what any model writes in one answer.
const MOST_TOKENS: usize = 500_000;
/// About what an event holds besides the model's words.
const ENVELOPE_BYTES: usize = 250;

#[derive(Default)]
pub struct Meter(AtomicUsize);

impl Meter {
    pub fn count(&self, event: &str) -> Result<(), Fault> {
        let tokens = (event.len().saturating_sub(ENVELOPE_BYTES) / 4).max(1);
        if self.0.fetch_add(tokens, Relaxed) > MOST_TOKENS { Err(endless()) } else { Ok(()) }
    }

    /// An estimate.
    pub fn tokens(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// It is not tried again, since each try would cost as much.
pub fn endless() -> Fault {
    let sentence = "The model's answer would not end, so I cut it off. Set model.max_tokens, or \
        ask in another way.";
    Fault::new(FaultKind::Rejected, sentence)
}
