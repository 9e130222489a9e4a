//! Lapwing's own health, and what waits for an owner.

use anyhow::Result;
use maud::{Markup, html};

use super::{
    layout::{action, button},
    visit::Visit,
};
use crate::{access, app::App, domain::ChannelStatus, status::Overview, store::Db, text};

/// Each part's name, its state, and whether that is well.
fn parts(app: &App, now: &Overview) -> Vec<(String, String, bool)> {
    let channels = now.nodes.iter().flat_map(|node| &node.channels);
    let mut parts: Vec<_> = channels
        .map(|(name, state)| (name.clone(), state.to_string(), *state == ChannelStatus::Healthy))
        .collect();
    let (model, is_well) = match &now.model {
        Some(name) if app.models().is_failing() => (format!("{name} is failing"), false),
        Some(name) => (name.clone(), true),
        None => ("none".to_owned(), true),
    };
    parts.push(("model".to_owned(), model, is_well));
    let used = format!("{}% used today", now.budget_used * 100 / now.budget.max(1));
    parts.push(("budget".to_owned(), used, now.budget_used < now.budget));
    parts
}

pub fn health(app: &App, now: &Overview) -> Markup {
    let counts = &now.counts;
    html! {
        dl.health aria-label="Health" {
            @for (name, state, is_well) in parts(app, now) { div { dt { (name) } dd.bad[!is_well] { (state) } } }
            div { dt { "work" } dd { (counts.turns) " turns, " (counts.subagents) " subagents, " (counts.waiting) " to send" } }
        }
    }
}

/// It is empty while all is well.
pub async fn needed(app: &App, db: &mut Db, visit: &Visit, now: &Overview) -> Result<Markup> {
    let ailing = parts(app, now).into_iter().filter(|(.., is_well)| !is_well);
    let problems = (app.health.problems().into_iter().map(|problem| problem.text))
        .chain(ailing.map(|(name, state, _)| format!("{name}: {state}")))
        .chain(now.logins_needed.iter().cloned());
    let (parked, retried) = db.count_stuck().await?;
    let pairings = db.pairings().await?;
    let has_owner = access::has_owner(&app.config(), db).await?;
    let back = visit.here.at("attention");
    Ok(html! {
        section #attention aria-label="Needs attention" {
            @for problem in problems { .notice.wrong { p { (problem) } } }
            @if parked + retried > 0 {
                .notice.wrong {
                    p {
                        @if parked > 0 { strong { (text::counted(parked, "message")) } " could not be delivered. " }
                        @if retried > 0 { "Still trying to send " (text::counted(retried, "message")) "." }
                    }
                    a.button href="/outbox" { "Review" }
                }
            }
            @for it in &pairings {
                .notice {
                    p {
                        strong { (it.name) } " asks to be let in " span.dim { (it.person) ", code " (it.code) }
                        @if !has_owner {
                            span.warning { "There is no owner yet, so this person becomes the owner, with every tool and your files. Approve only yourself." }
                        }
                    }
                    (action(visit, &back, &it.code, button("pair", if has_owner { "Approve" } else { "Make owner" })))
                }
            }
        }
    })
}
