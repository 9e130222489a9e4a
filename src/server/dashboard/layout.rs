//! What every page has. maud escapes whatever is put into one, so users' text stays text.

use std::fmt::Display;

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::visit::{Page, Report, Visit};
use crate::{
    config::redact,
    time,
    time::{Millis, Zone},
};

const SECTIONS: [(&str, &str); 4] =
    [("/", "Jobs"), ("/conversations", "Chats"), ("/outbox", "Outbox"), ("/usage", "Usage")];

pub fn page(visit: &Visit, title: &str, content: Markup) -> Page {
    Ok(frame(Some(visit), title, content))
}

/// With no `visit`, it has no menu.
pub fn frame(visit: Option<&Visit>, title: &str, content: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Lapwing" }
                link rel="stylesheet" href="/style.css";
            }
            body {
                a.skip.button href="#main" { "Skip to the content" }
                header { a.brand href="/" { "Lapwing" } @if let Some(visit) = visit { (menu(visit)) } }
                main #main { (content) }
                @if let Some(it) = visit.and_then(|visit| visit.report.as_ref()) { (report(it)) }
            }
        }
    };
    Html(redact(&page.into_string()))
}

fn menu(visit: &Visit) -> Markup {
    let current = SECTIONS.iter().rfind(|(path, _)| visit.here.path().starts_with(path));
    html! {
        nav aria-label="Sections" {
            @for section in &SECTIONS {
                a href=(section.0) aria-current=[(Some(section) == current).then_some("page")] { (section.1) }
            }
        }
        @if visit.session.is_some() {
            form method="post" action="/logout" { (proof(visit)) button.quiet { "Sign out" } }
        }
    }
}

/// It stays in view wherever the page is scrolled to.
fn report(report: &Report) -> Markup {
    let is_refused = matches!(report, Report::Refused(_));
    let (Report::Done(text) | Report::Refused(text)) = report;
    html! {
        dialog.report.refused[is_refused] open aria-label="Result" {
            p.lines role="alert" { @if is_refused { strong { "Not done. " } (sentence(text)) } @else { (text) } }
            form method="dialog" { button { "Close" } }
        }
    }
}

pub fn proof(visit: &Visit) -> Markup {
    html! { input type="hidden" name="proof" value=(visit.proof); }
}

/// A form for buttons that act on `id`, and then lead `back`.
pub fn action(visit: &Visit, back: &str, id: impl Display, controls: Markup) -> Markup {
    html! {
        form.bar method="post" action="/do" {
            (proof(visit))
            input type="hidden" name="back" value=(back);
            input type="hidden" name="id" value=(id);
            (controls)
        }
    }
}

pub fn button(verb: impl Display, label: &str) -> Markup {
    html! { button name="verb" value=(verb) { (label) } }
}

/// For an [`action`]: the length of a pause, and its button.
pub fn timed_pause(label: &str) -> Markup {
    html! {
        span.joined {
            (button("pause", label))
            input name="until" aria-label="For how long; empty for good" placeholder="for, e.g. 2h" autocapitalize="none";
        }
    }
}

/// What cannot be undone takes a second press.
pub fn confirmed(label: &str, warning: &str, form: Markup) -> Markup {
    html! { details.confirm { summary.button { (label) } .card.stack { p { (warning) } (form) } } }
}

/// One of several links that choose a view.
pub fn choice(href: impl Display, is_chosen: bool, label: Markup) -> Markup {
    html! { a href=(href) aria-current=[is_chosen.then_some("true")] { (label) } }
}

/// An error's words, with a capital and a full stop.
pub fn sentence(text: &str) -> String {
    let mut letters = text.trim().chars();
    let capital = letters.next().map(|first| first.to_ascii_uppercase());
    let stop = if text.trim().ends_with(['.', '?', '!']) { "" } else { "." };
    capital.into_iter().chain(letters).chain(stop.chars()).collect()
}

/// "5m ago" or "in 5m".
pub fn relative(moment: Millis) -> String {
    let gap = moment - time::now();
    let length = time::show_duration(gap.abs().max(1000) / 1000 * 1000);
    let length = length.split(' ').next().unwrap_or_default();
    if gap > 0 { format!("in {length}") } else { format!("{length} ago") }
}

pub fn moment(at: Millis, zone: Zone) -> Markup {
    html! { time datetime=(time::iso(at)) { (time::show(at, zone)) } }
}
