//! Searching the list of jobs, and narrowing it by state, kind and tag.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use maud::{Markup, html};

use super::{
    address::Local,
    layout::choice,
    standing::{self, Group},
};
use crate::jobs::{JobKind, JobView, Kind};

const STATES: [(Group, &str); 4] = [
    (Group::Wrong, "Wrong"),
    (Group::Met, "Met"),
    (Group::Fine, "Fine"),
    (Group::Paused, "Paused"),
];
const KINDS: [(Kind, &str); 2] = [(Kind::Watch, "Watches"), (Kind::Schedule, "Schedules")];

#[derive(Default, PartialEq)]
pub struct Filter {
    search: Option<String>,
    pub state: Option<Group>,
    kind: Option<Kind>,
    pub tag: Option<String>,
}

impl Filter {
    pub fn of(here: &Local) -> Result<Self> {
        let state = here.get("state").map(|it| it.parse()).transpose();
        let kind = here.get("kind").map(|it| it.parse()).transpose();
        Ok(Self {
            search: here.get("q"),
            state: state.ok().context("`state` is wrong, met, fine, paused or ended")?,
            kind: kind.ok().context("`kind` is watch or schedule")?,
            tag: here.get("tag").map(|tag| tag.to_lowercase()),
        })
    }

    /// By all but its state, which the links to each state count for themselves.
    pub fn finds(&self, view: &JobView) -> bool {
        self.kind.is_none_or(|kind| Kind::of(&view.job) == kind)
            && self.tag.as_ref().is_none_or(|tag| view.tags().contains(tag))
            && self.search.as_ref().is_none_or(|search| {
                let text = searched_text(view).to_lowercase();
                let id = format!("#{}", view.job.id);
                let words = search.to_lowercase().replace(['"', '“', '”'], " ");
                words.split_whitespace().all(|it| it == id || text.contains(it))
            })
    }

    /// `all` are the live jobs.
    pub fn controls(&self, here: &Local, all: &[JobView]) -> Markup {
        let tags: BTreeSet<&String> = all.iter().flat_map(JobView::tags).chain(&self.tag).collect();
        let found: Vec<Group> =
            all.iter().filter(|it| self.finds(it)).map(standing::group).collect();
        let link = |state: Option<Group>, label: &str, count: Option<usize>| {
            let name = state.map(|state| state.to_string()).unwrap_or_default();
            let label =
                html! { (label) @if let Some(count) = count { " " span.count { (count) } } };
            choice(here.with("skip", "").with("state", &name), state == self.state, label)
        };
        html! {
            form.search role="search" action="/" {
                input type="search" name="q" value=[&self.search] aria-label="Search jobs" placeholder="Name, address or tag";
                select name="kind" aria-label="Kind" {
                    option value="" { "All kinds" }
                    @for (kind, label) in KINDS { option value=(kind) selected[self.kind == Some(kind)] { (label) } }
                }
                select name="tag" aria-label="Tag" {
                    option value="" { "All tags" }
                    @for tag in tags { option value=(tag) selected[self.tag.as_ref() == Some(tag)] { (tag) } }
                }
                @if let Some(state) = self.state { input type="hidden" name="state" value=(state); }
                button { "Search" }
            }
            nav.choices aria-label="State" {
                (link(None, "All", Some(found.len())))
                @for (state, label) in STATES {
                    (link(Some(state), label, Some(found.iter().filter(|it| **it == state).count())))
                }
                (link(Some(Group::Ended), "Ended", None))
            }
        }
    }
}

/// No secret is in it, since a search could then guess at one.
fn searched_text(view: &JobView) -> String {
    let subject = match &view.kind {
        JobKind::Reminder(text) | JobKind::Task(text) => text.clone(),
        JobKind::Watch(watch) => watch.source.to_string(),
        JobKind::Unreadable(_) => String::new(),
    };
    format!("{} {subject} {}", view.job.name, view.tags().join(" "))
}
