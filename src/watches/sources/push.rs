//! A secret address that other programs call: a webhook, or a heartbeat.

use std::fmt;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Answer, Cost, Kind, NoAnswer, Request, Traits};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook(String);

impl Hook {
    /// A watch that has a secret keeps it, so that its callers go on working.
    pub fn keeping(secret: Option<&str>) -> Result<Self> {
        secret.map_or_else(|| text::random_code(32), |secret| Ok(secret.to_owned())).map(Self)
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("push")
    }
}

#[async_trait]
impl Kind for Hook {
    fn traits(&self) -> Traits<'_> {
        Traits { cost: Cost::Nothing, hook: Some(&self.0), ..Traits::of_document("a push watch") }
    }

    /// Each call postpones the next check, so a check comes due only when a call is missing.
    async fn fetch(&self, _: &Request<'_>) -> Result<Answer, NoAnswer> {
        Err(NoAnswer::Unreachable(anyhow!("its call is overdue")))
    }
}
