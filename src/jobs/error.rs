//! Why a request about a job was not carried out.

use crate::{access::Question, store, watches::Pictured};

pub type JobResult<T> = Result<T, JobError>;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// With the id or name that was asked for.
    #[error("there is no job `{0}` here; list the jobs to see their ids")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    /// The request cannot work as it stands.
    #[error(transparent)]
    Invalid(anyhow::Error),
    #[error("an owner has to allow this first, with a button; ask the model to set it up")]
    NeedsApproval(Question),
    #[error("the database failed")]
    Store(#[source] anyhow::Error),
}

impl JobError {
    /// Of the page on which a first check failed.
    pub fn screenshot(&self) -> Option<&[u8]> {
        let Self::Invalid(error) = self else { return None };
        error.downcast_ref::<Pictured>().map(|it| &it.screenshot[..])
    }
}

impl From<anyhow::Error> for JobError {
    fn from(error: anyhow::Error) -> Self {
        if store::is_failure(&error) { Self::Store(error) } else { Self::Invalid(error) }
    }
}

impl From<Question> for JobError {
    fn from(question: Question) -> Self {
        Self::NeedsApproval(question)
    }
}

pub fn forbid_unless(is_allowed: bool, why: impl Into<String>) -> JobResult<()> {
    if is_allowed { Ok(()) } else { Err(JobError::Forbidden(why.into())) }
}
