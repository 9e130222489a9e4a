//! Why a request about a job was not carried out.

use crate::{access::Question, errors, errors::AtKey, store, watches::Pictured};

pub type JobResult<T> = Result<T, JobError>;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// With the id or name that was asked for.
    #[error("there is no job `{0}` here; list the jobs to see their ids")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    /// A key that cannot be set in this way.
    #[error("{why}")]
    Withheld { key: &'static str, why: String },
    /// The request cannot work as it stands.
    #[error(transparent)]
    Invalid(anyhow::Error),
    #[error("an owner has to allow this first, with a button; ask the model to set it up")]
    NeedsApproval(Question),
    #[error("the database failed")]
    Store(#[source] anyhow::Error),
}

impl JobError {
    /// The key that caused it, if one did.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Withheld { key, .. } => Some(key),
            Self::Invalid(error) => errors::key_of(error),
            _ => None,
        }
    }

    /// Of the page on which a first check failed.
    pub fn screenshot(&self) -> Option<&[u8]> {
        let Self::Invalid(error) = self else { return None };
        error.downcast_ref::<Pictured>().map(|it| &it.screenshot[..])
    }
}

impl<T> AtKey for JobResult<T> {
    fn at_key(self, key: &str) -> Self {
        self.map_err(|error| match error {
            JobError::Invalid(error) => JobError::Invalid(errors::with_key(key, error)),
            other => other,
        })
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
