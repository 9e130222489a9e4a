//! How a turn can end.

use crate::domain::Reply;

pub enum End {
    /// Not yet in the journal: it is committed together with its delivery.
    Answered(Reply),
    /// The model had nothing to say, even when asked again.
    Empty(String),
    /// With the cause and the remedy.
    Failed(String),
    /// It needed no answer from the model, and this says what was done.
    Done(String),
    /// All that there is to say has been said.
    Told,
    /// There is no longer anyone to do it for.
    Revoked,
}
