//! What a push watch's check means, given the calls before it.

use super::{
    Watch,
    checkpoint::Checkpoint,
    conditions::{Check, Seen, Trigger},
};
use crate::time;

pub fn in_context(check: &Check, trigger: Trigger, watch: &Watch, known: &mut Checkpoint) -> Check {
    let mut check = check.clone();
    match (trigger, known.started_at) {
        (Trigger::Call, started) => {
            known.started_at = None;
            if let Some(started) = started.filter(|_| check.took == 0) {
                check.took = (check.at - started).max(0);
            }
        }
        (Trigger::Schedule, _) if !watch.rule.is_about_outages() => check.seen = Seen::Same,
        (Trigger::Schedule, _) if check.failure().is_none() => {}
        (Trigger::Schedule, _) if known.state.since.is_some() => {
            check.seen = Seen::Failed(known.state.shown.clone());
        }
        (Trigger::Schedule, Some(started)) => {
            let ago = time::show_duration(check.at - started);
            check.seen = Seen::Failed(format!("it started {ago} ago, and has not ended"));
        }
        (Trigger::Schedule, None) => {}
    }
    check
}
