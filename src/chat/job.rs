//! Work that happens by the clock.

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::{ChatId, Person, Speech, Watch};
use crate::time::{Millis, Schedule};

pub type JobId = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// Zero until it is stored.
    pub id: JobId,
    /// Where it was made, which decides who sees it and which workspace it has.
    pub chat: ChatId,
    pub to: ChatId,
    pub person: Person,
    pub name: String,
    pub action: Action,
    pub schedule: Schedule,
    pub zone: Tz,
    pub until: Option<Millis>,
    pub state: JobState,
    /// A paused job has one only when someone asked to run it now.
    pub next_at: Option<Millis>,
    /// Failed runs in a row.
    pub failures: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Say(String),
    Task(String),
    Watch(Box<Watch>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Active,
    Paused,
    Done,
}

impl Job {
    pub const REVOKED: &str =
        "the person who made it has lost the access that it needs, so it is paused";

    /// One of its notices, with what can be done about it.
    pub fn with_buttons(&self, notice: Speech) -> Speech {
        let command = |verb| format!("/jobs {verb} {}", self.id);
        let notice = notice.with_button("Snooze", command("snooze"));
        if self.watch().is_some() { notice.with_button("Pause", command("pause")) } else { notice }
    }

    /// The usual time between two runs around `now`.
    pub fn interval(&self, now: Millis) -> Millis {
        let mut runs = self.schedule.runs_after(now, self.zone);
        runs.next().zip(runs.next()).map_or(0, |(first, second)| second - first)
    }

    pub fn watch(&self) -> Option<&Watch> {
        match &self.action {
            Action::Watch(watch) => Some(watch),
            _ => None,
        }
    }

    /// Its runs after `moment`, ending at `until`.
    pub fn runs_after(&self, moment: Millis) -> impl Iterator<Item = Millis> {
        let runs = self.schedule.runs_after(moment, self.zone);
        runs.take_while(|run| self.until.is_none_or(|until| *run <= until))
    }

    /// Points an unpaused job at its first run after `now`, or ends it if there is none.
    pub fn advance(&mut self, now: Millis) {
        let next = self.runs_after(now).next();
        (self.state, self.next_at) = match (self.state, next) {
            (JobState::Paused, _) => (JobState::Paused, None),
            (_, None) => (JobState::Done, None),
            (_, next) => (JobState::Active, next),
        };
    }
}
