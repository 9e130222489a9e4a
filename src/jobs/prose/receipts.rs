//! A change to a job in one short line.

use super::{own_name, pause_end, snooze_end, terms};
use crate::{
    domain::{JobVerb, Receipt},
    jobs::{JobView, Outcome},
    text,
};

const LONGEST: usize = 240;

pub fn receipts(outcome: &Outcome) -> Vec<Receipt> {
    match outcome {
        Outcome::Added { view, .. } => vec![with_terms(Receipt::ADDED, view)],
        Outcome::Updated(view, _) => vec![with_terms(Receipt::UPDATED, view)],
        Outcome::Unchanged(_) => Vec::new(),
        Outcome::But(outcome, _) => receipts(outcome),
        Outcome::Removed(view, _) => Vec::from_iter(of_verb(JobVerb::Remove, view)),
        Outcome::Did(verb, view) => Vec::from_iter(of_verb(*verb, view)),
        Outcome::DidEach(verb, views, _) => {
            views.iter().filter_map(|view| of_verb(*verb, view)).collect()
        }
    }
}

fn with_terms(verb: &str, view: &JobView) -> Receipt {
    let name = own_name(view).map(|name| format!(" ({name})")).unwrap_or_default();
    let terms = format!(". {}", text::one_line(&terms(view), LONGEST));
    Receipt { job: view.job.id, verb: verb.to_owned(), name, end: String::new(), terms }
}

/// `None` for what leaves the job as it was.
fn of_verb(verb: JobVerb, view: &JobView) -> Option<Receipt> {
    let job = &view.job;
    let (verb, end) = match verb {
        JobVerb::Run | JobVerb::Acknowledge => return None,
        JobVerb::Use => return Some(with_terms(Receipt::UPDATED, view)),
        JobVerb::Remove => (Receipt::REMOVED, String::new()),
        JobVerb::Pause => ("Paused", pause_end(job)),
        JobVerb::Resume => ("Resumed", String::new()),
        JobVerb::Snooze => ("Snoozed", snooze_end(job)),
    };
    let name = format!(" ({})", job.name);
    Some(Receipt { job: job.id, verb: verb.to_owned(), name, end, terms: String::new() })
}
