//! Watches' histories in words.

use super::Reader;
use crate::{
    jobs::{Histories, History},
    store::{Incident, Totals},
    text, time,
    time::{Millis, Period, Zone, show_duration},
};

const MOST_INCIDENTS: usize = 15;

/// One watch in full, or a line for each, the worst first.
pub fn report(all: &Histories, period: &Period, reader: Reader) -> String {
    let text = match &all.worst[..] {
        [] => return "There are no watches.".to_owned(),
        [only] => in_full(only, period),
        _ => overview(all, period, reader),
    };
    // The cause of an incident may be a page's own words.
    if reader == Reader::Model { text::as_data(&text) } else { text }
}

fn overview(all: &Histories, period: &Period, reader: Reader) -> String {
    let mut lines = vec![format!("Uptime, {}:", period.name)];
    for history in &all.worst {
        let job = &history.view.job;
        lines.push(format!("#{} {}: {}", job.id, job.name, uptime(history)));
        if reader == Reader::Model {
            lines.extend(values(history));
            lines.extend(history.incidents.iter().take(3).map(|it| incident(it, job.zone)));
        }
    }
    if all.others > 0 {
        lines.push(format!("… and {} more, none of them worse", all.others));
    }
    lines.extend(
        (reader == Reader::Person).then(|| "\n/uptime ID lists a watch's incidents.".to_owned()),
    );
    lines.join("\n")
}

fn in_full(history: &History, period: &Period) -> String {
    let job = &history.view.job;
    let mut lines = vec![format!("#{} {}, {}: {}", job.id, job.name, period.name, uptime(history))];
    lines.extend(values(history));
    lines.extend(history.incidents.iter().take(MOST_INCIDENTS).map(|it| incident(it, job.zone)));
    if history.incidents.len() > MOST_INCIDENTS {
        lines.push(format!("… and {} earlier", history.incidents.len() - MOST_INCIDENTS));
    }
    lines.join("\n")
}

fn uptime(History { view, totals, incidents }: &History) -> String {
    let Totals { watched, down, .. } = *totals;
    let reads_content = view.watch().is_some_and(|watch| watch.rule.input().is_content());
    if watched == 0 {
        let is_a_webhook = view.is_pushed() && reads_content;
        return if is_a_webhook { "a webhook has no uptime" } else { "not watched" }.to_owned();
    }
    let (good, bad) = if reads_content { ("readable", "failing") } else { ("up", "down") };
    let mut text =
        format!("{} {good} in {} watched", share(watched - down, watched), show_duration(watched));
    if down > 0 {
        text += &format!(", {bad} for {}", show_duration(down));
    }
    if !incidents.is_empty() {
        text += &format!(", {}", text::counted(incidents.len(), "incident"));
    }
    text
}

/// It is rounded down, so that only a perfect record reads 100%.
pub fn share(part: Millis, whole: Millis) -> String {
    format!("{}%", (i128::from(part) * 10_000 / i128::from(whole)) as f64 / 100.0)
}

fn values(history: &History) -> Option<String> {
    let Totals { low, high, .. } = history.totals;
    let (name, notation) = history.measure();
    let [mean, low, high] = [history.mean()?, low?, high?].map(|value| notation.write(value));
    let last = history.view.latest.value.map(|it| format!(", and now {}", notation.write(it)));
    Some(format!("{name}: {mean} on average, from {low} to {high}{}", last.unwrap_or_default()))
}

fn incident(Incident { began_at, ended_at, cause }: &Incident, zone: Zone) -> String {
    let length = show_duration(ended_at.unwrap_or_else(time::now) - began_at);
    let state = if ended_at.is_some() { "" } else { " so far" };
    format!(
        "• {}, for {length}{state}: {cause}",
        time::local(*began_at, zone).format("%-d %b %Y %H:%M")
    )
}
