//! Work that happens by the clock.

use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use super::{ChatId, JobId, MessageBody, Person, Rule, Source, Watch};
use crate::time::{HOUR, Millis, SECOND, Schedule, Zone};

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
    pub action: Action,
    pub schedule: Schedule,
    pub zone: Zone,
    #[sqlx(rename = "until_at")]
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

    /// One of its notices, with what can be done about it.
    pub fn with_buttons(&self, notice: MessageBody) -> MessageBody {
        let command = |verb| format!("/jobs {verb} {}", self.id);
        let notice = if self.hook().is_some() {
            notice
        } else {
            notice.with_button("Snooze", command("snooze"))
        };
        if self.watch().is_some() { notice.with_button("Pause", command("pause")) } else { notice }
    }
}

impl<Id> Job<Id> {
    pub fn with_id<New>(self, id: New) -> Job<New> {
        let Self {
            id: _,
            chat,
            to,
            person,
            name,
            action,
            schedule,
            zone,
            until,
            state,
            next_at,
            failures,
        } = self;
        Job { id, chat, to, person, name, action, schedule, zone, until, state, next_at, failures }
    }

    pub fn hook(&self) -> Option<&str> {
        match &self.watch()?.source {
            Source::Push(secret) => Some(secret),
            _ => None,
        }
    }

    /// When a push watch that was last called at `now` has been silent for too long.
    fn overdue_at(&self, now: Millis) -> Option<Millis> {
        let every = self.interval(now);
        let expected = match self.schedule {
            Schedule::Every { length, .. } => now + length,
            // A call that comes a little early is the one that was due.
            _ => self.schedule.next_after(now + every / 10, self.zone)?,
        };
        let is_expected = self.watch()?.rule == Rule::Down;
        is_expected.then(|| expected + (every / 5).clamp(2 * SECOND, 2 * HOUR))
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
            _ if self.hook().is_some() && self.until.is_none_or(|until| now < until) => {
                (JobState::Active, self.overdue_at(now).into_iter().chain(self.until).min())
            }
            (_, None) => (JobState::Done, None),
            (_, next) => (JobState::Active, next),
        };
    }
}
