//! Cancelling running turns. The store records that a turn is stopped, and the token here only
//! makes its worker notice at once.

use std::{collections::HashMap, sync::Mutex};

use tokio_util::sync::CancellationToken;

use crate::{domain::TurnId, sync::lock};

#[derive(Default)]
pub struct RunningTurns(Mutex<HashMap<TurnId, CancellationToken>>);

impl RunningTurns {
    /// Runs `work`, or drops it and returns `None` as soon as the turn is cancelled.
    pub async fn run<T>(&self, turn: TurnId, work: impl Future<Output = T>) -> Option<T> {
        struct Leave<'a>(&'a RunningTurns, TurnId);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                lock(&self.0.0).remove(&self.1);
            }
        }
        let token = lock(&self.0).entry(turn).or_default().clone();
        let _leave = Leave(self, turn);
        token.run_until_cancelled(work).await
    }

    pub fn oldest(&self) -> Option<TurnId> {
        lock(&self.0).keys().min().copied()
    }

    pub fn cancel(&self, turn: TurnId) {
        if let Some(token) = lock(&self.0).get(&turn) {
            token.cancel();
        }
    }
}
