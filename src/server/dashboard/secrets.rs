//! Keeping watches' secrets out of conversations and messages. The message or the call that set
//! one still holds it, and the model may repeat it.

use std::{cmp::Reverse, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::{
    jobs,
    jobs::{Actor, JobError, JobView},
    store::Db,
    watches::{Pen, SECRET},
};

/// A shorter one could be an ordinary word.
const SHORTEST: usize = 6;

static PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(://[^\s/:@]*:)[^\s/]+@").expect("a valid pattern"));

/// Longest first.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Pen for Secrets {
    fn secret(&mut self, _: &str, text: &str) -> String {
        // What follows a `Bearer ` is a secret by itself.
        let parts = [text, text.rsplit(' ').next().unwrap_or(text)];
        self.0.extend(parts.into_iter().filter(|it| it.len() >= SHORTEST).map(str::to_owned));
        SECRET.to_owned()
    }
}

impl Secrets {
    pub async fn load(db: &mut Db) -> Result<Self, JobError> {
        let mut views = jobs::list(db, Actor::Operator).await?;
        views.extend(jobs::ended(db).await?);
        let mut all = Self::default();
        views.iter().filter_map(JobView::watch).for_each(|watch| drop(watch.written(&mut all)));
        all.0.sort_by(|one, other| (Reverse(one.len()), one).cmp(&(Reverse(other.len()), other)));
        all.0.dedup();
        Ok(all)
    }

    pub fn blank(&self, text: &str) -> String {
        let text = PASSWORD.replace_all(text, format!("${{1}}{SECRET}@")).into_owned();
        self.0.iter().fold(text, |text, secret| {
            if text.contains(secret) { text.replace(secret, SECRET) } else { text }
        })
    }

    /// A call's `headers` and `steps` go whole, since their watch may be gone or never have been
    /// stored.
    pub fn blank_arguments(&self, arguments: &str) -> String {
        const KEYS: [&str; 2] = ["headers", "steps"];
        let Ok(Value::Object(mut fields)) = serde_json::from_str(arguments) else {
            let start = KEYS.iter().filter_map(|key| arguments.find(key)).min();
            return match start.and_then(|start| arguments.get(..start)) {
                Some(before) => self.blank(before) + SECRET,
                None => self.blank(arguments),
            };
        };
        for key in KEYS {
            fields.entry(key).and_modify(|value| *value = SECRET.into());
        }
        self.blank(&Value::Object(fields).to_string())
    }
}
