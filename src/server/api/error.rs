//! A failure, as the job routes answer it.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{config::redact, jobs::JobError, server::Refusal};

#[derive(Serialize, JsonSchema)]
pub struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    /// The cause, and how to fix it
    error: String,
    /// The key that caused it, if one did
    key: Option<String>,
}

impl ApiError {
    pub fn new(status: StatusCode, why: &str) -> Self {
        Self { status, error: redact(why), key: None }
    }
}

impl From<Refusal> for ApiError {
    fn from(Refusal(status, why): Refusal) -> Self {
        let is_invalid = status == StatusCode::BAD_REQUEST;
        Self::new(if is_invalid { StatusCode::UNPROCESSABLE_ENTITY } else { status }, &why)
    }
}

impl From<JobError> for ApiError {
    fn from(error: JobError) -> Self {
        Self { key: error.key().map(str::to_owned), ..Refusal::from(error).into() }
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        JobError::from(error).into()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
