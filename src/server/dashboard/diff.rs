//! A change, with what is new before what is gone.

use maud::{Markup, html};

use crate::text;

const ADDED: &str = "+ ";
const REMOVED: &str = "− ";

/// At most `most` lines of each side. A feed's items and a webhook's body have no sides.
pub fn sides(diff: &str, most: usize) -> Markup {
    let starting = |sign| diff.lines().filter(|line| line.starts_with(sign)).collect::<Vec<_>>();
    let has_no_side = |line: &&str| !line.starts_with(ADDED) && !line.starts_with(REMOVED);
    let parts = [
        (None, diff.lines().filter(has_no_side).collect()),
        (Some("added"), starting(ADDED)),
        (Some("removed"), starting(REMOVED)),
    ];
    html! {
        @for (side, lines) in parts.iter().filter(|(_, lines)| !lines.is_empty()) {
            @if let Some(side) = side { h3 { (text::counted(lines.len(), "line")) " " (side) } }
            pre class=[side] { @for line in lines.iter().take(most) { (line) "\n" } }
            @if lines.len() > most { p.dim { "… and " (text::counted(lines.len() - most, "more line")) } }
        }
    }
}

/// A run's own words, which may end in a shortened diff.
pub fn inline(detail: &str) -> Markup {
    html! {
        @for line in detail.lines() {
            span.good[line.starts_with(ADDED)].bad[line.starts_with(REMOVED)] { (line) "\n" }
        }
    }
}
