//! Why a tool call has no result.

use anyhow::anyhow;

use super::Output;
use crate::{access::Question, jobs::JobError, sandbox::ParseError, store, web::FetchError};

pub type ToolResult<T = Output> = Result<T, ToolError>;

pub enum ToolError {
    /// It has done nothing yet, and is to be run again if an owner allows it.
    NeedsApproval(Question),
    /// The person has lost their role since the turn began.
    Revoked,
    /// The model is given this as the call's result.
    Failed(anyhow::Error),
}

impl ToolError {
    /// Puts `what` in front of a failure's message.
    pub fn context(self, what: String) -> Self {
        match self {
            Self::Failed(error) => Self::Failed(error.context(what)),
            Self::NeedsApproval(_) | Self::Revoked => self,
        }
    }

    /// Puts `note` after a failure's message.
    pub fn noted(self, note: &str) -> Self {
        match self {
            Self::Failed(error) if !note.is_empty() && !store::is_outage(&error) => {
                Self::Failed(anyhow!("{error:#}{note}"))
            }
            Self::Failed(_) | Self::NeedsApproval(_) | Self::Revoked => self,
        }
    }
}

impl From<Question> for ToolError {
    fn from(question: Question) -> Self {
        Self::NeedsApproval(question)
    }
}

impl From<JobError> for ToolError {
    fn from(error: JobError) -> Self {
        match error {
            JobError::NeedsApproval(question) => Self::NeedsApproval(question),
            JobError::NotFound(_)
            | JobError::Forbidden(_)
            | JobError::Withheld { .. }
            | JobError::Invalid(_)
            | JobError::Store(_) => Self::Failed(error.into()),
        }
    }
}

impl From<anyhow::Error> for ToolError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl From<FetchError> for ToolError {
    fn from(error: FetchError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<ParseError> for ToolError {
    fn from(error: ParseError) -> Self {
        Self::Failed(error.into())
    }
}
