//! Charts as inline SVG. Only the shapes stretch, so that labels keep their size on any screen.

use std::ops::Range;

use chrono::Offset;
use maud::{Markup, html};

use crate::{
    store::{CheckResult, Run, RunState, Totals},
    text::number::Notation,
    time,
    time::{DAY, HOUR, MINUTE, Millis, SECOND, Zone},
    watches::Chart,
};

pub const RUNS_IN_A_STRIP: usize = 24;
/// The width and the height of a plot, in its own units.
const SIDE: f64 = 1000.0;
const MOST_TIME_LABELS: Millis = 5;

/// One mark for each of the last runs, the newest on the right. A bad one is taller.
pub fn strip(runs: &[Run]) -> Markup {
    let class = |run: &Run| match (run.state, run.result) {
        (RunState::Skipped, _) => "idle",
        (RunState::Failed | RunState::Undelivered, _) | (_, Some(CheckResult::Amiss)) => "bad",
        (_, Some(CheckResult::Holds)) => "met",
        (_, Some(CheckResult::Fine) | None) => "good",
    };
    let bad = runs.iter().filter(|run| class(run) == "bad").count();
    let label = format!("{bad} of the last {} runs went wrong", runs.len());
    html! {
        svg.strip viewBox=(format!("0 0 {} 10", RUNS_IN_A_STRIP * 5)) preserveAspectRatio="none" role="img" aria-label=(label) {
            @for (run, place) in runs.iter().zip((0..RUNS_IN_A_STRIP).rev()) {
                @let height = if class(run) == "bad" { 10 } else { 5 };
                rect class=(class(run)) x=(place * 5) y=(10 - height) width="3.5" height=(height) {}
            }
        }
    }
}

/// Round values that enclose all of a plot's.
struct ValueAxis {
    low: f64,
    step: f64,
    steps: u32,
}

impl ValueAxis {
    fn around(low: f64, high: f64) -> Self {
        let spread = if high > low { high - low } else { low.abs().max(1.0) };
        let rough = (spread / 4.0).max(1e-8);
        let power = 10_f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0].into_iter().find(|it| it * power >= rough);
        let step = round.unwrap_or(10.0) * power;
        let low = (low / step).floor() * step;
        Self { low, step, steps: (((high - low) / step).ceil() as u32).clamp(1, 8) }
    }

    fn y(&self, value: f64) -> f64 {
        SIDE - SIDE * (value - self.low) / (self.step * f64::from(self.steps))
    }

    /// From the top down.
    fn values(&self) -> impl Iterator<Item = f64> {
        (0..=self.steps).rev().map(|step| self.low + self.step * f64::from(step))
    }

    fn plot(&self, label: &str, notation: &Notation, shapes: Markup) -> Markup {
        html! {
            .values aria-hidden="true" { @for value in self.values() { span { (notation.write(value)) } } }
            svg.plot viewBox=(format!("0 0 {SIDE} {SIDE}")) preserveAspectRatio="none" role="img" aria-label=(label) {
                @for y in self.values().map(|value| self.y(value).round()) { line x1="0" x2=(SIDE) y1=(y) y2=(y) {} }
                (shapes)
            }
        }
    }
}

struct TimeAxis {
    period: Range<Millis>,
    zone: Zone,
}

impl TimeAxis {
    fn length(&self) -> Millis {
        (self.period.end - self.period.start).max(1)
    }

    fn x(&self, at: Millis) -> f64 {
        let share = (at - self.period.start) as f64 / self.length() as f64;
        (share.clamp(0.0, 1.0) * SIDE * 10.0).round() / 10.0
    }

    /// The left edge and the width of a stretch, which is never too thin to see.
    fn band(&self, from: Millis, to: Millis) -> (f64, f64) {
        let width = (self.x(to) - self.x(from)).round().max(4.0);
        (self.x(from).min(SIDE - width), width)
    }

    fn labels(&self) -> Markup {
        let steps = [(SECOND, [2, 5, 15, 30]), (MINUTE, [1, 5, 15, 30]), (HOUR, [1, 3, 6, 12])];
        let steps = steps.into_iter().flat_map(|(unit, counts)| counts.map(|count| count * unit));
        let mut steps = steps.chain([1, 2, 7, 14, 28, 56, 91].map(|days| days * DAY));
        let step = steps.find(|step| self.length() / step < MOST_TIME_LABELS).unwrap_or(182 * DAY);
        let format = match step {
            ..MINUTE => "%H:%M:%S",
            _ if self.length() <= DAY + HOUR => "%H:%M",
            _ if step < DAY => "%a %H:%M",
            _ => "%-d %b",
        };
        let offset = time::local(self.period.end, self.zone).offset().fix().local_minus_utc();
        let offset = Millis::from(offset) * SECOND;
        let last = (self.period.end + offset) / step * step - offset;
        let ticks = (0..=MOST_TIME_LABELS).map(|back| last - back * step);
        html! {
            svg.times aria-hidden="true" {
                @for at in ticks.filter(|at| (40.0..960.0).contains(&self.x(*at))) {
                    @let x = format!("{:.1}%", self.x(at) * 100.0 / SIDE);
                    line x1=(x) x2=(x) y1="0" y2="4" {}
                    text x=(x) y="17" { (time::local(at, self.zone).format(format)) }
                }
            }
        }
    }
}

/// A watch's values, if it has any, above the times at which it was up and down.
/// `unrecorded` is the time that has been watched since its last sample.
pub fn over_time(chart: &Chart, unrecorded: Millis) -> Markup {
    let times = TimeAxis { period: chart.period.clone(), zone: chart.zone };
    let stretches = stretches(&chart.series, times.length() / 100);
    let outages = html! {
        @for it in &chart.incidents {
            @let (x, width) = times.band(it.began_at, it.ended_at.unwrap_or(chart.period.end));
            rect.bad x=(x) width=(width) height=(SIDE) { title { (time::show(it.began_at, chart.zone)) ": " (it.cause) } }
        }
    };
    let watched = stretches.iter().filter_map(|it| it.first()?.first.zip(end_of(it.last()?)));
    let last = chart.series.last().and_then(|it| it.last);
    let latest = last.map(|last| (last, last + unrecorded));
    let low = chart.series.iter().filter_map(|it| it.low).reduce(f64::min);
    let high = chart.series.iter().filter_map(|it| it.high).reduce(f64::max);
    html! {
        figure.chart {
            @if let Some(((name, notation), (low, high))) = chart.measure.as_ref().zip(low.zip(high)) {
                @let values = ValueAxis::around(low, high);
                @let label = format!("{name}, from {} to {}", notation.write(low), notation.write(high));
                figcaption { (name) }
                (values.plot(&label, notation, html! {
                    g.faint { (outages) }
                    @for line in stretches.iter().flat_map(|it| it.split(|it| it.mean.is_none())) { (curve(line, &times, &values)) }
                }))
            }
            svg.uptime viewBox=(format!("0 0 {SIDE} {SIDE}")) preserveAspectRatio="none" role="img" aria-label="When it was watched, and its incidents" {
                @for (from, to) in watched.chain(latest) {
                    @let (x, width) = times.band(from, to);
                    rect.good x=(x) y=(SIDE / 2.0) width=(width) height=(SIDE / 2.0) {}
                }
                (outages)
            }
            (times.labels())
            p.dim { "Tall marks are incidents, and gaps were not watched. Times are in " (chart.zone) "." }
        }
    }
}

/// The sum of an hour or a day is dated at its start.
fn end_of(totals: &Totals) -> Option<Millis> {
    Some(totals.last?.max(totals.first? + totals.watched))
}

/// Splits a series where the watch was not checked, for longer than `slack` and than is usual.
fn stretches(series: &[Totals], slack: Millis) -> Vec<&[Totals]> {
    let follows = |one: &Totals, next: &Totals| {
        let gap = next.first.zip(one.last).map_or(0, |(next, one)| next - one);
        gap <= slack.max(2 * one.watched.max(next.watched))
    };
    series.chunk_by(follows).collect()
}

/// The means as a line, over the band from the lowest to the highest.
fn curve(line: &[Totals], times: &TimeAxis, values: &ValueAxis) -> Markup {
    let point = |it: &Totals, value: Option<f64>| {
        Some(format!("{},{:.0} ", times.x(it.first?), values.y(value?)))
    };
    let highs = line.iter().filter_map(|it| point(it, it.high));
    let band: String = highs.chain(line.iter().rev().filter_map(|it| point(it, it.low))).collect();
    // With its first point twice, a line of one point shows as a dot.
    let means = line.first().into_iter().chain(line).filter_map(|it| point(it, it.mean));
    html! {
        @if !line.is_empty() {
            polygon points=(band) {}
            polyline.dot[line.len() == 1] points=(means.collect::<String>()) {}
        }
    }
}

/// One bar for each day from `first`, in days since 1970.
pub fn by_day(label: &str, first: i64, amounts: &[i64]) -> Markup {
    let end = first + amounts.len() as i64;
    let times = TimeAxis { period: first * DAY..end * DAY, zone: Zone::UTC };
    let values = ValueAxis::around(0.0, amounts.iter().copied().max().unwrap_or(0).max(4) as f64);
    let bars = html! {
        @for (amount, day) in amounts.iter().zip(first..) {
            @let (x, width) = times.band(day * DAY, day * DAY + DAY * 4 / 5);
            @let y = values.y(*amount as f64).floor();
            rect.met x=(x) y=(y) width=(width) height=(SIDE - y) {
                title { (time::local(day * DAY, Zone::UTC).format("%F")) ": " (amount) }
            }
        }
    };
    html! { figure.chart { (values.plot(label, &Notation::Plain, bars)) (times.labels()) } }
}
