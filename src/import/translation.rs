//! What has become of all of another program's monitors.

use std::collections::HashSet;

use anyhow::Result;

use super::plan::{Carried, Plan, name_of};
use crate::text;

pub struct Translation {
    /// It is also the source under which imports are remembered, so it cannot change.
    pub program: &'static str,
    /// By their names.
    pub monitors: Vec<(String, Fate)>,
    /// What differs for all of them.
    pub remarks: Vec<String>,
    /// The names that watches have been given, in lower case.
    names: HashSet<String>,
    keys: HashSet<String>,
}

pub enum Fate {
    Carried(Carried),
    /// It was a group, and its members have this tag.
    Tag(String),
    Skipped(String),
}

impl Translation {
    pub(super) fn new(program: &'static str) -> Self {
        let (names, keys) = <_>::default();
        Self { program, monitors: Vec::new(), remarks: Vec::new(), names, keys }
    }

    pub fn carried(&self) -> impl Iterator<Item = &Carried> {
        self.monitors.iter().filter_map(|(_, fate)| match fate {
            Fate::Carried(carried) => Some(carried),
            Fate::Tag(_) | Fate::Skipped(_) => None,
        })
    }

    /// `identity` is what stays the same about the monitor from one import to the next.
    pub(super) fn add(&mut self, name: &str, identity: &str, plan: Result<Plan>) {
        let mut key = text::long_digest(identity);
        while !self.keys.insert(key.clone()) {
            key.push('+');
        }
        let fate = match plan
            .and_then(|plan| plan.finish(&without_secrets(name), &key, &mut self.names))
        {
            Ok(carried) => Fate::Carried(carried),
            Err(why) => Fate::Skipped(text::one_line(&format!("{why:#}"), 300)),
        };
        self.list(name, fate);
    }

    pub(super) fn list(&mut self, name: &str, fate: Fate) {
        self.monitors.push((text::one_line(&without_secrets(name), 100), fate));
    }
}

/// Some monitors are named after their whole address.
fn without_secrets(name: &str) -> String {
    let may_have_one = name.contains("://") && name.contains(['?', '@']);
    name_of(name).filter(|_| may_have_one).unwrap_or_else(|| name.to_owned())
}
