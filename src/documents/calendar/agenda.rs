//! What is coming up in a calendar, and what could not be placed.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use chrono::NaiveDateTime;

use super::{
    event::{Event, Occurrence},
    lines::{Component, Property},
    zones::Zones,
};
use crate::text;

#[derive(Default)]
pub struct Agenda<'a> {
    /// Those in the window, in no order.
    pub coming: Vec<Occurrence<'a>>,
    /// The starts of the events that take place only after it.
    pub later: Vec<NaiveDateTime>,
    /// Occurrences in the window.
    pub cancelled: usize,
    /// Such as to-dos.
    pub other_entries: usize,
    pub problems: Vec<String>,
}

impl<'a> Agenda<'a> {
    pub fn add(
        &mut self,
        calendar: &'a Component,
        zones: &'a Zones<'a>,
        window: &Range<NaiveDateTime>,
    ) {
        if !calendar.is_closed {
            self.problems.push("The file breaks off, so events may be missing".to_owned());
        }
        self.note_stray_lines("The calendar", calendar);
        let is_other = |it: &&Component| !["VEVENT", "VTIMEZONE"].contains(&it.name.as_str());
        self.other_entries += calendar.children.iter().filter(is_other).count();

        let mut replaced: HashMap<&str, Vec<&Property>> = HashMap::new();
        let mut cancelled_series = HashSet::new();
        for source in calendar.children_named("VEVENT") {
            match (uid(source), source.first("RECURRENCE-ID")) {
                (Some(uid), Some(id)) => replaced.entry(uid).or_default().push(id),
                (Some(uid), None) if is_cancelled(source) => _ = cancelled_series.insert(uid),
                _ => {}
            }
        }
        for source in calendar.children_named("VEVENT") {
            let id = source.first("RECURRENCE-ID");
            let replaced = uid(source).filter(|_| id.is_none()).and_then(|uid| replaced.get(uid));
            let is_off = is_cancelled(source)
                || calendar.has("METHOD", "CANCEL")
                || (id.is_some() && uid(source).is_some_and(|uid| cancelled_series.contains(uid)));
            if id.is_some_and(|id| id.parameter("RANGE").is_some()) {
                let what =
                    "also changes or cancels the repeats after it, which are shown unchanged";
                self.problems.push(format!("{} {what}", label(source)));
            }
            let placed = Event::read(source, zones)
                .and_then(|event| event.occurrences(window, replaced.map_or(&[], Vec::as_slice)));
            match placed {
                Ok(all) if is_off => {
                    self.cancelled += all.iter().filter(|it| it.span.start < window.end).count();
                }
                // A cancellation need not repeat the start of what it cancels.
                Err(_) if is_off => {}
                Ok(all) => self.place(source, all, window),
                Err(error) => {
                    self.problems.push(format!("{} is left out: {error:#}", label(source)))
                }
            }
        }
    }

    fn place(
        &mut self,
        source: &Component,
        all: Vec<Occurrence<'a>>,
        window: &Range<NaiveDateTime>,
    ) {
        match all.first() {
            Some(first) if first.span.start >= window.end => self.later.push(first.span.start),
            _ => self.coming.extend(all.into_iter().filter(|it| it.span.start < window.end)),
        }
        self.note_stray_lines(&label(source), source);
    }

    fn note_stray_lines(&mut self, owner: &str, component: &Component) {
        if let Some(first) = component.stray_lines.first() {
            let lines = text::counted(component.stray_lines.len(), "unreadable line");
            self.problems
                .push(format!("{owner} has {lines}, starting `{}`", text::clip(first, 60)));
        }
    }
}

fn uid(event: &Component) -> Option<&str> {
    event.first("UID").map(|uid| uid.value.as_str())
}

fn is_cancelled(event: &Component) -> bool {
    event.has("STATUS", "CANCELLED")
}

pub fn title(event: &Component) -> String {
    event.text("SUMMARY").map_or("(no title)".to_owned(), |title| text::one_line(&title, 200))
}

fn label(event: &Component) -> String {
    let start = event.text("DTSTART").map(|start| format!(" ({})", text::one_line(&start, 20)));
    format!("\"{}\"{}", title(event), start.unwrap_or_default())
}
