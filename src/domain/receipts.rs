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
    /// Its name in brackets, or nothing if its terms say the same.
    pub name: String,
    /// When its pause or snooze is over.
    pub end: String,
    /// What it now does, if that has changed.
    pub terms: String,
}

impl Receipt {
    pub const ADDED: &str = "Added";
    pub const UPDATED: &str = "Updated";
    pub const REMOVED: &str = "Removed";
}

/// One for each job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipts(Vec<Receipt>);

impl Receipts {
    pub fn add(&mut self, new: Receipt) {
        let Some(old) = self.0.iter_mut().find(|old| old.job == new.job) else {
            return self.0.push(new);
        };
        let is_an_edit = new.verb == Receipt::UPDATED;
        if is_an_edit || new.verb == Receipt::REMOVED {
            old.terms = new.terms;
        }
        if is_an_edit || old.terms.is_empty() {
            old.name = new.name;
        }
        if !is_an_edit {
            old.end = new.end;
        }
        let verb = new.verb.to_lowercase();
        let is_said = old.verb.to_lowercase().ends_with(&verb);
        if !(is_said || is_an_edit && old.verb.starts_with(Receipt::ADDED)) {
            old.verb = format!("{}, then {verb}", old.verb);
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |Receipt { job, verb, name, end, terms }: &Receipt| {
            format!("{RECEIPT_MARK} {verb} job {job}{name}{end}{terms}")
        };
        let more = self.0.len().checked_sub(MOST_SHOWN).filter(|more| *more > 0);
        let rest = more.map(|more| format!("{RECEIPT_MARK} … and {more} more jobs"));
        self.0.iter().take(MOST_SHOWN).map(line).chain(rest).collect()
    }
}
