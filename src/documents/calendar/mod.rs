//! An iCalendar file, as the list of its coming events.

mod agenda;
mod event;
mod lines;
mod rule;
mod values;
mod windows_zones;
mod zones;

use anyhow::{Result, ensure};
use chrono::{NaiveDateTime, TimeDelta, TimeZone};
use serde::{Deserialize, Serialize};

use self::{agenda::Agenda, event::Occurrence, lines::Component, zones::Zones};
use crate::{
    sandbox::Isolated,
    text,
    time::{self, Millis, Zone},
};

const WINDOW: TimeDelta = TimeDelta::days(366);
const MOST_EVENTS: usize = 1000;
const MOST_PROBLEMS: usize = 30;
const DAY: &str = "%a %Y-%m-%d";
const MINUTE: &str = "%a %Y-%m-%d %H:%M";

#[derive(Serialize, Deserialize)]
pub struct EventsOf {
    pub now: Millis,
    /// The reader's.
    pub zone: Zone,
    pub content_type: String,
}

/// The content decides, since calendars are served under every type.
pub fn is_calendar(file: &[u8]) -> bool {
    const START: &[u8] = b"BEGIN:VCALENDAR";
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file).trim_ascii_start();
    file.get(..START.len()).is_some_and(|start| start.eq_ignore_ascii_case(START))
}

impl Isolated for EventsOf {
    const NAME: &str = "calendar";
    type Output = String;

    fn run(self, file: Vec<u8>) -> Result<String> {
        let calendars = Component::parse_all(&file, &self.content_type);
        ensure!(
            !calendars.is_empty(),
            "it is a calendar, but not in the encoding that its server names"
        );
        let now = time::local(self.now, self.zone).naive_utc();
        let window = now..now + WINDOW;
        let horizon = (window.end + WINDOW).date();
        let zones: Vec<Zones> =
            calendars.iter().map(|it| Zones::of(it, self.zone, horizon)).collect();
        let mut agenda = Agenda::default();
        for (calendar, zones) in calendars.iter().zip(&zones) {
            agenda.add(calendar, zones, &window);
        }
        agenda.coming.sort_by_key(|it| (it.span.start, it.days.is_none()));

        let name = calendars.iter().find_map(|it| it.text("X-WR-CALNAME").or(it.text("NAME")));
        let mut lines =
            Vec::from_iter(name.map(|name| format!("# {}", text::one_line(&name, 200))));
        lines.push(format!(
            "A calendar with {} from {} to {}. Times are in {}.",
            text::counted(agenda.coming.len(), "event"),
            self.show(window.start, MINUTE),
            self.show(window.end, MINUTE),
            self.zone
        ));
        // These come first, so that they are on the first page.
        lines.extend(self.omissions(&agenda));
        lines.push(String::new());
        lines.extend(agenda.coming.iter().take(MOST_EVENTS).map(|it| self.entry(it)));
        Ok(lines.join("\n").trim_end().to_owned())
    }
}

impl EventsOf {
    fn show(&self, utc: NaiveDateTime, format: &str) -> String {
        self.zone.from_utc_datetime(&utc).format(format).to_string()
    }

    fn omissions(&self, agenda: &Agenda) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(next) = agenda.coming.get(MOST_EVENTS) {
            let from = self.show(next.span.start, MINUTE);
            lines.push(format!(
                "Only the first {MOST_EVENTS} are listed; the rest are from {from} on."
            ));
        }
        if let Some(first) = agenda.later.iter().min() {
            let events = text::counted(agenda.later.len(), "event");
            lines.push(format!(
                "Not listed: {events} beginning later, from {} on.",
                self.show(*first, DAY)
            ));
        }
        for (count, what) in
            [(agenda.cancelled, "cancelled event"), (agenda.other_entries, "to-do or other item")]
        {
            lines.extend(
                (count > 0).then(|| format!("Not listed: {}.", text::counted(count, what))),
            );
        }
        if !agenda.problems.is_empty() {
            lines.push("Not understood:".to_owned());
            lines.extend(agenda.problems.iter().take(MOST_PROBLEMS).map(|it| format!("- {it}")));
        }
        if agenda.problems.len() > MOST_PROBLEMS {
            lines.push(format!("- and {} more", agenda.problems.len() - MOST_PROBLEMS));
        }
        lines
    }

    fn entry(&self, occurrence: &Occurrence) -> String {
        let event = occurrence.event;
        let mut entry = format!("{}: {}", self.when(occurrence), agenda::title(event));
        if event.has("STATUS", "TENTATIVE") {
            entry += " (tentative)";
        }
        for (name, label, limit) in
            [("LOCATION", "Where: ", 150), ("URL", "", 300), ("DESCRIPTION", "", 200)]
        {
            let words = event.text(name).map(|words| text::one_line(&words, limit));
            entry.extend(words.filter(|it| !it.is_empty()).map(|it| format!("\n  {label}{it}")));
        }
        entry
    }

    fn when(&self, Occurrence { span, days, .. }: &Occurrence) -> String {
        match days {
            Some(days) if days.start() == days.end() => {
                format!("{}, all day", days.start().format(DAY))
            }
            Some(days) => {
                format!("{} to {}, all day", days.start().format(DAY), days.end().format(DAY))
            }
            None if span.is_empty() => self.show(span.start, MINUTE),
            None => {
                let is_one_day = self.show(span.start, DAY) == self.show(span.end, DAY);
                let end = self.show(span.end, if is_one_day { "%H:%M" } else { MINUTE });
                format!("{} to {end}", self.show(span.start, MINUTE))
            }
        }
    }
}
