//! A job as flat keys, which is how a file, the API and a form give it and get it back.

use std::sync::LazyLock;

use anyhow::Result;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

use super::{JobView, ScheduleSpec, view::JobKind};
use crate::{
    domain::{Job, Mention},
    errors::bail,
    text, time,
    time::{DAY, Millis, Schedule, Zone},
    watches::{Options, Pen, RuleName, WatchSpec},
};

/// Keys as they have come in, not yet checked.
pub type Keys = Map<String, Value>;

/// The keys that together say when a job runs.
pub const TIMING: [&str; 5] = ["at", "every", "cron", "until", "timezone"];
/// The keys that are no watch's options, in the order in which they are written.
const ORDER: [&str; 13] = [
    "name", "url", "command", "search", "at", "every", "cron", "until", "timezone", "when",
    "value", "to", "mention",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Kind {
    Watch,
    /// A reminder or a task.
    Schedule,
}

pub enum Spec {
    Watch(Box<WatchSpec>),
    Schedule(Box<ScheduleSpec>),
}

/// A key, as its spec declares it.
pub struct Key {
    pub name: String,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Text,
    Flag,
    Number,
    List,
    Table,
}

impl Kind {
    pub fn of(job: &Job) -> Self {
        if job.is_watch() { Self::Watch } else { Self::Schedule }
    }

    pub fn schema(self) -> Schema {
        fn of<T: JsonSchema>() -> Schema {
            schemars::schema_for!(T)
        }
        match self {
            Self::Watch => of::<WatchSpec>(),
            Self::Schedule => of::<ScheduleSpec>(),
        }
    }

    /// In the order in which they are written.
    pub fn keys(self) -> &'static [Key] {
        static WATCH: LazyLock<Vec<Key>> = LazyLock::new(|| declared(&Kind::Watch.schema()));
        static SCHEDULE: LazyLock<Vec<Key>> = LazyLock::new(|| declared(&Kind::Schedule.schema()));
        match self {
            Self::Watch => &WATCH,
            Self::Schedule => &SCHEDULE,
        }
    }

    pub fn has(self, name: &str) -> bool {
        self.keys().iter().any(|key| key.name == name)
    }

    /// Refuses a key that it does not have. `others` are those that the caller has taken out, and
    /// may have been meant.
    pub fn spec(self, mut keys: Keys, others: &[&str]) -> Result<Spec> {
        // As a chat has it: `when below 5`.
        let rule = keys.get("when").and_then(Value::as_str).map(str::to_owned).unwrap_or_default();
        if let Some((rule, value)) = rule.trim().split_once(' ')
            && rule.parse::<RuleName>().is_ok()
            && !keys.contains_key("value")
        {
            keys.extend([("when".to_owned(), rule.into()), ("value".to_owned(), value.into())]);
        }
        for (name, value) in &mut keys {
            let Some(key) = self.keys().iter().find(|key| key.name == *name) else {
                bail!(at name, "{}", self.unknown(name, others));
            };
            match value {
                Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
                Value::Array(lines) if name == "headers" => {
                    *value = lines.iter().map(as_text).collect::<Vec<_>>().join("\n").into();
                }
                Value::Array(_) | Value::Object(_) if !key.takes_many() => {
                    bail!(at name, "`{name}` takes one text, in quotes, and not a list or a table");
                }
                _ => {}
            }
        }
        Ok(match self {
            Self::Watch => Spec::Watch(serde_json::from_value(keys.into())?),
            Self::Schedule => Spec::Schedule(serde_json::from_value(keys.into())?),
        })
    }

    fn unknown(self, name: &str, others: &[&str]) -> String {
        if let Some(other) = [Self::Watch, Self::Schedule].into_iter().find(|it| it.has(name)) {
            return format!("`{name}` is a key of a {other}, and not of a {self}; leave it out");
        }
        if name == "reach" {
            return "`reach` is only for a file; leave it out".to_owned();
        }
        let names = self.keys().iter().map(|key| key.name.as_str());
        let names: Vec<&str> = names.chain(others.iter().copied()).collect();
        let lower = name.to_lowercase();
        let meant = match &*lower {
            "interval" => Some("every"),
            "selector" => Some("select"),
            _ => text::nearest(&lower, names.iter().copied()),
        };
        let name = text::one_line(name, 60);
        match meant {
            Some(meant) => format!("`{name}` is not a key of a {self}; did you mean `{meant}`?"),
            None => format!("`{name}` is not a key of a {self}; the keys are {}", names.join(", ")),
        }
    }
}

impl Key {
    fn takes_many(&self) -> bool {
        matches!(self.shape, Shape::List | Shape::Table)
            || ["mention", "status", "body"].contains(&&*self.name)
    }
}

fn place_of(name: &str) -> Option<usize> {
    let options = Options::EXAMPLES.iter().map(|(key, _)| *key);
    ORDER.into_iter().chain(options).chain(["task"]).position(|key| key == name)
}

fn declared(schema: &Schema) -> Vec<Key> {
    let key = |(name, about): (&String, &Value)| {
        let shape = match about["type"].get(0).unwrap_or(&about["type"]).as_str() {
            Some("boolean") => Shape::Flag,
            Some("integer") => Shape::Number,
            Some("array") => Shape::List,
            Some("object") => Shape::Table,
            _ => Shape::Text,
        };
        Key { name: name.clone(), shape }
    };
    let properties = schema.get("properties").and_then(Value::as_object);
    let mut keys: Vec<Key> = properties.into_iter().flatten().map(key).collect();
    keys.sort_by_key(|key| place_of(&key.name));
    keys
}

/// The keys that would make this job again. One that cannot be read has only its name and chat.
pub fn written(view: &JobView, pen: &mut dyn Pen) -> Vec<(&'static str, Value)> {
    let job = &view.job;
    let mut keys = vec![("name", pen.plain(&job.name).into()), ("to", view.to.to_string().into())];
    match &view.kind {
        JobKind::Reminder(text) => keys.push(("say", pen.plain(text).into())),
        JobKind::Task(text) => keys.push(("task", pen.plain(text).into())),
        JobKind::Watch(watch) => keys.extend(watch.written(pen)),
        JobKind::Unreadable(_) => return keys,
    }
    keys.extend(timing(view).into_iter().map(|(key, text)| (key, text.into())));
    if !job.mentions.is_empty() {
        let all: Vec<String> = job.mentions.all().iter().map(Mention::written).collect();
        keys.push(("mention", all.join(", ").into()));
    }
    keys.sort_by_key(|(key, _)| place_of(key));
    keys
}

/// Whether its time zone has a say in when it runs.
pub fn follows_a_zone(job: &Job) -> bool {
    job.until.is_some()
        || !matches!(job.schedule, Schedule::Every { from, .. } if from <= time::now())
}

fn timing(view: &JobView) -> Vec<(&'static str, String)> {
    let Job { schedule, zone, until, .. } = &view.job;
    let now = time::now();
    let in_words = |schedule: &Schedule| {
        ("every", schedule.describe(now, *zone).trim_start_matches("every ").to_owned())
    };
    let mut keys = match *schedule {
        _ if view.watch().is_some_and(|watch| watch.is_a_webhook()) => Vec::new(),
        Schedule::Once(at) => vec![("at", moment(at, *zone))],
        Schedule::Cron(ref line) => vec![("cron", line.clone())],
        Schedule::Every { length, from } if from > now && !view.job.is_watch() => {
            let pace = in_words(&Schedule::Every { length, from: now });
            vec![("at", moment(from + length, *zone)), pace]
        }
        // `1d` would follow the calendar.
        Schedule::Every { length, from } if from <= now && length < DAY => {
            vec![("every", humantime::format_duration(time::to_std(length)).to_string())]
        }
        Schedule::Every { .. } | Schedule::Calendar(_) => vec![in_words(schedule)],
    };
    keys.extend(until.map(|until| ("until", moment(until, *zone))));
    keys.extend(follows_a_zone(&view.job).then(|| ("timezone", zone.to_string())));
    keys
}

fn moment(at: Millis, zone: Zone) -> String {
    let exact = time::local(at, zone).format("%Y-%m-%d %H:%M:%S").to_string();
    exact.strip_suffix(":00").map_or(exact.clone(), str::to_owned)
}

/// A value as it stands in a form's field, from which it reads back as it is.
pub fn as_text(value: &Value) -> String {
    let lines = |all: Vec<String>, gap| all.join(gap);
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            lines(items.iter().map(as_text).collect(), ", ")
        }
        Value::Object(fields) => {
            let line = |(name, value)| format!("{name}: {}", as_text(value));
            lines(fields.iter().map(line).collect(), "\n")
        }
        other => other.to_string(),
    }
}
