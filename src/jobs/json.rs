//! A job in JSON: its keys, flat, with how it stands.

use schemars::JsonSchema;
use serde::Serialize;

use super::{JobView, Keys, Kind, keys, prose, view::JobKind};
use crate::{
    config::Config,
    time,
    time::Millis,
    watches::{Blanking, Standing, Watch},
};

#[derive(Serialize)]
pub struct JobJson {
    #[serde(flatten)]
    facts: Facts,
    #[serde(flatten)]
    keys: Keys,
}

/// What a job has beside the keys of its spec.
#[derive(Serialize, JsonSchema)]
pub struct Facts {
    id: i64,
    /// watch or schedule
    kind: String,
    /// active, paused or done
    state: String,
    /// Whom it acts for; terminal if it came from a file, the API or the dashboard
    maker: String,
    /// The chat that lists it
    made_in: String,
    next_run: Option<String>,
    /// When its pause ends by itself
    paused_until: Option<String>,
    /// Where to call a push watch
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    standing: StandingJson,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct StandingJson {
    condition: Condition,
    /// Since when it has been in that condition
    since: Option<String>,
    /// What is wrong or holds, in words
    text: Option<String>,
    checked_at: Option<String>,
    /// What the last check that could be read has seen
    seen: Option<String>,
    /// The number that the last check read, or its response time in milliseconds
    value: Option<f64>,
    /// Failed runs in a row
    failures: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(inline)]
pub enum Condition {
    /// Nothing is wrong, and no condition holds
    Fine,
    /// A watch that has had no check or call yet
    Unchecked,
    /// A watch with when down has found it so
    Down,
    /// Another rule's condition holds
    Holding,
    /// Its checks or runs fail
    Failing,
    /// It keeps flipping
    Unstable,
    /// It fails while the watch that it depends on is down
    CutOff,
    /// What is stored of it is damaged
    Unreadable,
}

impl JobView {
    /// With the time since which it has been so, if that is known.
    pub fn condition(&self) -> (Condition, Option<Millis>) {
        let is_about_outages = self.watch().is_some_and(|watch| watch.rule.is_about_outages());
        match self.latest.standing {
            _ if matches!(self.kind, JobKind::Unreadable(_)) => (Condition::Unreadable, None),
            Standing::Holding { since, .. } if is_about_outages => (Condition::Down, Some(since)),
            Standing::Holding { since, .. } => (Condition::Holding, Some(since)),
            Standing::Failing { since } => (Condition::Failing, Some(since)),
            Standing::Behind { since } => (Condition::CutOff, Some(since)),
            Standing::Unstable => (Condition::Unstable, None),
            Standing::Calm if self.job.failures > 0 => (Condition::Failing, None),
            Standing::Calm if self.job.is_watch() && self.latest.checked_at.is_none() => {
                (Condition::Unchecked, None)
            }
            Standing::Calm => (Condition::Fine, None),
        }
    }
}

impl JobJson {
    /// The keys that only report. A request may send them back, to no effect.
    pub const READ_ONLY: [&str; 7] =
        ["id", "maker", "made_in", "next_run", "paused_until", "address", "standing"];

    pub fn of(view: &JobView, config: &Config) -> Self {
        let JobView { job, latest, .. } = view;
        let (condition, since) = view.condition();
        let standing = StandingJson {
            condition,
            since: since.map(time::iso),
            text: prose::standing(view),
            checked_at: latest.checked_at.map(time::iso),
            seen: Some(latest.seen.clone()).filter(|seen| !seen.is_empty()),
            value: latest.value,
            failures: job.failures,
        };
        let facts = Facts {
            id: job.id.into(),
            kind: Kind::of(job).to_string(),
            state: job.state.to_string(),
            maker: job.person.to_string(),
            made_in: view.home.to_string(),
            next_run: job.next_at.map(time::iso),
            paused_until: job.resume_at.map(time::iso),
            address: view.watch().and_then(|watch: &Watch| watch.push_address(config)),
            standing,
        };
        let keys = keys::written(view, &mut Blanking).into_iter();
        Self { facts, keys: keys.map(|(key, value)| (key.to_owned(), value)).collect() }
    }
}
