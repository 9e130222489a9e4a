//! Lapwing's own record of what a turn did to jobs. People see it, and the model never does, so a
//! model can neither forget it nor learn to fake it.

use serde::{Deserialize, Serialize};

use super::JobId;
use crate::text::RECEIPT_MARK;

const MOST_SHOWN: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub job: JobId,
    /// Such as `Added`.
    pub verb: String,
    /// What follows the job's number.
    pub detail: String,
}

impl Receipt {
    pub const UPDATED: &str = "Updated";
}

/// One for each job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipts(Vec<Receipt>);

impl Receipts {
    pub fn add(&mut self, new: Receipt) {
        let Some(old) = self.0.iter_mut().find(|old| old.job == new.job) else {
            return self.0.push(new);
        };
        old.detail = new.detail;
        if new.verb != Receipt::UPDATED && !old.verb.starts_with(&new.verb) {
            old.verb = format!("{}, then {}", old.verb, new.verb.to_lowercase());
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |Receipt { job, verb, detail }: &Receipt| {
            format!("{RECEIPT_MARK} {verb} job {job}{detail}")
        };
        let more = self.0.len().checked_sub(MOST_SHOWN).filter(|more| *more > 0);
        let rest = more.map(|more| format!("{RECEIPT_MARK} … and {more} more jobs"));
        self.0.iter().take(MOST_SHOWN).map(line).chain(rest).collect()
    }
}
