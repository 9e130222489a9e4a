//! What every page has. maud escapes whatever is put into one, so users' text stays text.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::proof;
use crate::{app::App, config::redact, time, time::Millis};

pub fn page(title: &str, content: Markup) -> Html<String> {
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
                header { a href="/" { "Lapwing" } span.dim { (title) } }
                main { (content) }
            }
        }
    };
    Html(redact(&page.into_string()))
}

pub fn button(app: &App, label: &str, verb: &str, id: impl ToString) -> Markup {
    html! {
        form method="post" action="/do" {
            input type="hidden" name="proof" value=[proof::proof(app, "form")];
            input type="hidden" name="id" value=(id.to_string());
            button name="verb" value=(verb) { (label) }
        }
    }
}

/// "5m ago" or "in 5m".
pub fn relative(moment: Millis) -> String {
    let gap = moment - time::now();
    let length = time::show_duration(gap.abs().max(1000) / 1000 * 1000);
    let length = length.split(' ').next().unwrap_or_default();
    if gap > 0 { format!("in {length}") } else { format!("{length} ago") }
}
