//! One request of someone who is signed in.

use anyhow::Result;
use axum::{Extension, http::StatusCode, response::Html};
use serde::{Deserialize, Serialize};

use super::address::Local;
use crate::{
    server::{Refusal, auth},
    store::Tx,
};

pub type Visiting = Extension<Visit>;
pub type Page = Result<Html<String>, Refusal>;

#[derive(Clone)]
pub struct Visit {
    pub here: Local,
    /// Every form carries it, and no other site can know it.
    pub proof: String,
    /// The digest of the session. A caller who bears the token has none.
    pub session: Option<String>,
    /// For this page to show.
    pub report: Option<Report>,
}

/// What a button did.
#[derive(Clone, Serialize, Deserialize)]
pub enum Report {
    Done(String),
    Refused(String),
}

impl Visit {
    pub fn check(&self, proof: &str) -> Result<(), Refusal> {
        if auth::is_same(&self.proof, proof) {
            return Ok(());
        }
        let why = "nothing was done, since this form is not from this session; go back, reload \
            the page and try again";
        Err(Refusal(StatusCode::FORBIDDEN, why.to_owned()))
    }

    /// Has the session's next page show `report`.
    pub async fn tell(&self, tx: &mut Tx, report: Report) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        tx.set_report(session, Some(&serde_json::to_string(&report)?)).await
    }
}
