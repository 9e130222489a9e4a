//! Work that happens by the clock.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::FromRow;

use super::{ChatId, JobId, Mentions, Person};
use crate::time::{Millis, Schedule, Zone};

/// A reminder, a task or a watch. One that is not stored yet is a `Job<()>`.
#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Job<Id = JobId> {
    pub id: Id,
    /// Where it was made, which decides who sees it and which workspace it has.
    #[sqlx(rename = "chat_id")]
    pub chat: ChatId,
    #[sqlx(rename = "to_chat_id")]
    pub to: ChatId,
    pub person: Person,
    pub name: String,
    /// Whom its messages to `to` ping.
    pub mentions: Mentions,
    pub action: Action,
    pub schedule: Schedule,
    pub zone: Zone,
    #[sqlx(rename = "until_at")]
    pub until: Option<Millis>,
    pub state: JobState,
    /// The time of its next run. A paused job has one only when someone asked to run it now.
    pub next_at: Option<Millis>,
    /// When its pause ends by itself.
    pub resume_at: Option<Millis>,
    /// A watch's notices wait until then.
    pub snoozed_until: Option<Millis>,
    /// A watch's condition that began before then is not repeated.
    pub acknowledged_at: Option<Millis>,
    /// Failed runs in a row.
    pub failures: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Say(String),
    Task(String),
    Watch(WatchJson),
    /// Stands for a job whose row is damaged, and says how. It is never stored.
    #[serde(skip)]
    Unreadable(String),
}

/// A watch as it is stored. Only `watches` reads it, so one that is unreadable spoils nothing else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchJson(pub Box<RawValue>);

impl PartialEq for WatchJson {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// What can be done to a job without editing it.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum JobVerb {
    #[strum(to_string = "remove", serialize = "delete")]
    Remove,
    Pause,
    Resume,
    Run,
    Snooze,
    #[strum(to_string = "ack", serialize = "acknowledge", serialize = "done")]
    Acknowledge,
    /// Takes the selector that a broken watch has offered.
    Use,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum JobState {
    Active,
    Paused,
    Done,
}

impl Job {
    pub const REVOKED: &str =
        "the person who made it has lost the access that it needs, so it is paused";
}

impl<Id> Job<Id> {
    pub fn with_id<New>(self, id: New) -> Job<New> {
        let Self {
            id: _,
            chat,
            to,
            person,
            name,
            mentions,
            action,
            schedule,
            zone,
            until,
            state,
            next_at,
            resume_at,
            snoozed_until,
            acknowledged_at,
            failures,
        } = self;
        Job {
            id,
            chat,
            to,
            person,
            name,
            mentions,
            action,
            schedule,
            zone,
            until,
            state,
            next_at,
            resume_at,
            snoozed_until,
            acknowledged_at,
            failures,
        }
    }

    /// The usual time between two runs around `now`.
    pub fn interval(&self, now: Millis) -> Millis {
        let mut runs = self.schedule.runs_after(now, self.zone);
        runs.next().zip(runs.next()).map_or(0, |(first, second)| second - first)
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.action, Action::Watch(_))
    }

    pub fn is_reminder(&self) -> bool {
        matches!(self.action, Action::Say(_))
    }

    /// When its snooze ends, if it is in one.
    pub fn snooze_after(&self, now: Millis) -> Option<Millis> {
        self.snoozed_until.filter(|end| *end > now)
    }

    pub fn pause(&mut self) {
        self.state = JobState::Paused;
        self.next_at = None;
    }

    /// Its runs after `moment`, ending at `until`.
    pub fn runs_after(&self, moment: Millis) -> impl Iterator<Item = Millis> {
        let runs = self.schedule.runs_after(moment, self.zone);
        runs.take_while(|run| self.until.is_none_or(|until| *run <= until))
    }

    /// Points an unpaused job at its first run after `now`, or ends it if there is none.
    pub fn advance(&mut self, now: Millis) {
        if self.state == JobState::Paused {
            return self.pause();
        }
        let next = self.runs_after(now).next();
        self.next_at = next;
        self.state = if next.is_some() { JobState::Active } else { JobState::Done };
    }
}
