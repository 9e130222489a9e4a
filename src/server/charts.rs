//! Small charts, as inline SVG.

use maud::{Markup, html};

use crate::store::{CheckResult, Run, RunState};

pub const SHOWN: usize = 60;

/// One mark for each of the last runs, the newest on the right. `runs` are newest first.
pub fn strip(runs: &[Run]) -> Markup {
    let class = |run: &Run| match (run.state, run.result) {
        (RunState::Skipped, _) => "none",
        (RunState::Failed, _) | (_, Some(CheckResult::Amiss)) => "bad",
        (_, Some(CheckResult::Holds)) => "used",
        (_, Some(CheckResult::Fine) | None) => "good",
    };
    html! {
        svg.strip viewBox=(format!("0 0 {} 10", SHOWN * 5)) preserveAspectRatio="none" role="img" aria-label="The last runs" {
            @for position in 0..SHOWN {
                @let run = runs.get(SHOWN - 1 - position);
                rect class=(run.map_or("none", class)) x=(position * 5) width="4" height="10" {
                    @if let Some(run) = run { title { (super::layout::relative(run.started_at)) ": " (run.detail) } }
                }
            }
        }
    }
}

/// The values that the last runs measured, if there are two or more.
pub fn line(runs: &[Run]) -> Option<Markup> {
    let values: Vec<f64> = runs.iter().take(SHOWN).rev().filter_map(|run| run.value).collect();
    let low = values.iter().copied().reduce(f64::min)?;
    let high = values.iter().copied().reduce(f64::max)?;
    let steps = values.len().checked_sub(1).filter(|steps| *steps > 0)? as f64;
    let height =
        |value: f64| if high > low { 38.0 - 36.0 * (value - low) / (high - low) } else { 20.0 };
    let points = values
        .iter()
        .zip(0..)
        .map(|(value, at)| format!("{:.1},{:.1} ", 300.0 * f64::from(at) / steps, height(*value)));
    Some(html! {
        svg.line viewBox="0 0 300 40" preserveAspectRatio="none" role="img" aria-label="The value over time" {
            polyline points=(points.collect::<String>()) {}
        }
        p.dim { "now " strong { (values.last()?) } ", between " (low) " and " (high) }
    })
}

/// One bar for each label, oldest first.
pub fn bars(days: &[(String, i64)]) -> Markup {
    let most = days.iter().map(|(_, tokens)| *tokens).max().unwrap_or(0).max(1);
    html! {
        svg.bars viewBox=(format!("0 0 {} 60", days.len() * 10)) preserveAspectRatio="none" role="img" aria-label="Tokens by day" {
            @for ((day, tokens), position) in days.iter().zip(0..) {
                @let height = (tokens * 59 / most).max(1);
                rect class=(if *tokens > 0 { "used" } else { "none" }) x=(position * 10) y=(60 - height) width="8" height=(height) {
                    title { (day) ": " (tokens) }
                }
            }
        }
    }
}
