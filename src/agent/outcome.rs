//! How a turn can end.

use crate::{domain::Reply, model::Fault, store::StoreFailure};

pub enum TurnOutcome {
    /// Not yet in the journal: it is committed together with its delivery.
    Answered(Reply),
    /// The model had nothing to say, even when asked again.
    Empty(String),
    /// With the cause and the remedy.
    Failed(String),
    /// It needed no answer from the model, and this says what was done.
    Done(String),
    /// The chat has been told everything already, so nothing more is sent.
    Told,
    /// There is no longer anyone to do it for.
    Revoked,
}

pub type TurnResult<T> = Result<T, TurnError>;

/// Why a turn cannot go on.
pub enum TurnError {
    /// It was stopped or taken over, so this worker may write nothing more.
    Stale,
    /// The person that it is for has lost their role.
    Revoked,
    Model(Fault),
    /// Any other failure, usually of the store.
    Other(anyhow::Error),
}

impl From<anyhow::Error> for TurnError {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

impl StoreFailure for TurnError {
    fn outage(&self) -> Option<&anyhow::Error> {
        match self {
            Self::Other(error) => error.outage(),
            Self::Stale | Self::Revoked | Self::Model(_) => None,
        }
    }
}

/// An answer as people are given it.
pub fn words(reply: &Reply) -> String {
    if reply.cut_off {
        format!("{}\n\n(The model's output limit cut this answer short.)", reply.text)
    } else {
        reply.text.clone()
    }
}
