//! Why a guarded request has no answer.

use crate::capacity::NoRoom;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The guard does not let this request reach the address.
    #[error("{0}")]
    Refused(String),
    /// This machine lacks something that the request needs.
    #[error("{0}")]
    Local(String),
    /// The site or the network failed.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl From<NoRoom> for FetchError {
    fn from(error: NoRoom) -> Self {
        Self::Local(error.to_string())
    }
}
