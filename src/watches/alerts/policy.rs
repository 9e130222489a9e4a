//! Whether a watch speaks, and when. These are pure functions, and the only ones that decide it.

use crate::{
    time::{MINUTE, Millis},
    watches::{Watch, news::NewsKind},
};

/// This many failures or recoveries at once make one message.
const MANY: usize = 3;
/// How long a failure waits to learn whether others have failed with it.
const GATHERING: Millis = 2 * MINUTE;

pub struct Situation {
    pub now: Millis,
    /// The usual time between two of the watch's checks.
    pub interval: Millis,
    pub is_flapping: bool,
    /// When the chat's quiet hours end, if it is within them.
    pub quiet_until: Option<Millis>,
    /// When the watch's snooze ends, if it is in one.
    pub snoozed_until: Option<Millis>,
    /// Someone has acknowledged the condition that holds.
    pub is_acknowledged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Send,
    Hold { until: Millis, reason: Reason },
    Suppress(Reason),
}

/// Its text is what `/jobs explain` shows.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "unstable, so silent")]
    Flapping,
    #[strum(to_string = "the notice is waiting for the quiet hours to end")]
    QuietHours,
    #[strum(to_string = "the notice is waiting for others that may have the same cause")]
    Gathering,
    #[strum(to_string = "the notice is waiting for its snooze to end")]
    Snoozed,
    #[strum(to_string = "acknowledged, so not repeated")]
    Acknowledged,
    #[strum(to_string = "not repeated in quiet hours or a snooze")]
    Resting,
}

pub fn decide(kind: NewsKind, watch: &Watch, situation: &Situation) -> Verdict {
    let Situation { now, interval, is_flapping, quiet_until, snoozed_until, is_acknowledged } =
        *situation;
    let quiet_until = quiet_until.filter(|_| !watch.is_urgent());
    let is_a_repeat = kind == NewsKind::Still;
    if is_flapping && (is_finding(kind) || is_a_repeat) {
        return Verdict::Suppress(Reason::Flapping);
    }
    if is_a_repeat && is_acknowledged {
        return Verdict::Suppress(Reason::Acknowledged);
    }
    if is_a_repeat && quiet_until.or(snoozed_until).is_some() {
        return Verdict::Suppress(Reason::Resting);
    }
    if let Some(until) = snoozed_until.filter(|end| Some(*end) > quiet_until) {
        return Verdict::Hold { until, reason: Reason::Snoozed };
    }
    // Each watch learns only at its own next check that the machine is back online. The delay lets
    // their notices share one summary.
    let delay = if kind == NewsKind::Online { GATHERING.min(interval) } else { 0 };
    match quiet_until {
        Some(end) => Verdict::Hold { until: end + delay, reason: Reason::QuietHours },
        None if is_trouble(kind, watch) => {
            Verdict::Hold { until: now + delay, reason: Reason::Gathering }
        }
        None => Verdict::Send,
    }
}

/// Whether it is about what the watch was set to find, and not about the watch itself.
pub fn is_finding(kind: NewsKind) -> bool {
    matches!(kind, NewsKind::Changed | NewsKind::Started | NewsKind::Ended)
}

/// Whether it is about the watch's own health, which is for its maker to hear.
pub fn is_upkeep(kind: NewsKind) -> bool {
    matches!(kind, NewsKind::Broken | NewsKind::Mended | NewsKind::Online)
}

/// Whether it is about reaching a target, which many watches can fail to do for one cause.
pub fn is_trouble(kind: NewsKind, watch: &Watch) -> bool {
    is_upkeep(kind)
        || (watch.rule.is_about_outages() && matches!(kind, NewsKind::Started | NewsKind::Ended))
}

/// A chat's held notices of trouble whose time has come.
pub struct Troubles {
    pub watches: usize,
    pub longest_wait: Millis,
    /// Another of the chat's watches is about to confirm a failure or a recovery.
    pub may_grow: bool,
    pub is_chat_unreachable: bool,
}

#[derive(Debug, PartialEq)]
pub enum Release {
    NotYet,
    Separately,
    AsSummary,
}

pub fn release(troubles: &Troubles) -> Release {
    // While the chat cannot be reached, notices stay held, so that later ones can join their
    // summary.
    if troubles.is_chat_unreachable || (troubles.may_grow && troubles.longest_wait < GATHERING) {
        Release::NotYet
    } else if troubles.watches >= MANY {
        Release::AsSummary
    } else {
        Release::Separately
    }
}
