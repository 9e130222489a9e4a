//! The messages that have not got through, oldest first.

use axum::{Extension, extract::State};
use maud::{Markup, html};

use super::{
    layout::{self, action, button},
    paging::Pager,
    secrets::Secrets,
    visit::{Page, Visit, Visiting},
};
use crate::{
    server::Shared,
    store::{DeliveryState, StuckMessage},
    text,
};

const MESSAGES_ON_A_PAGE: usize = 50;
const SUMMARY_CHARS: usize = 140;
const MOST_CHARS: usize = 20_000;

pub async fn show(State(app): Shared, Extension(visit): Visiting) -> Page {
    let db = &mut app.store.read_at_length().await?;
    let (parked, retried) = db.count_stuck().await?;
    let pager = Pager::new(&visit.here, "skip", MESSAGES_ON_A_PAGE, parked + retried)?;
    let messages = db.stuck_messages(pager.skip, pager.size).await?;
    let secrets = Secrets::load(db).await?;
    let back = visit.here.to_string();
    let content = html! {
        .heading {
            h1 { (text::counted(parked, "parked message")) }
            // With the last one's id, so that none is discarded that was parked after this page.
            @if let Some(last) = db.last_parked().await? {
                @let discard = html! { button.danger name="verb" value="discard-all" { "Discard " (text::counted(parked, "message")) } };
                (action(&visit, &back, last, html! { button.primary name="verb" value="retry-all" { "Retry all" } }))
                (layout::confirmed("Discard all", "They will never be sent.", action(&visit, &back, last, discard)))
            }
        }
        @if messages.is_empty() {
            p.card.dim { "No message has been refused." }
        } @else {
            ul.rows.messages #messages {
                @for (message, place) in messages.iter().zip(1..) {
                    // After the last one has gone, the one before it is where to be.
                    @let stay = format!("message-{}", place.min(messages.len() - 1));
                    li id=(format!("message-{place}")) { (line(&visit, &stay, message, &secrets)) }
                }
            }
        }
        (pager.links("messages"))
    };
    layout::page(&visit, "Outbox", content)
}

fn line(visit: &Visit, anchor: &str, message: &StuckMessage, secrets: &Secrets) -> Markup {
    let words = message.body.as_ref().map_or("It is too damaged to read.", |body| &body.text);
    let words = &secrets.blank(words);
    let summary = text::one_line(words, SUMMARY_CHARS);
    let buttons = html! { (button("retry", "Retry")) (button("discard", "Discard")) };
    html! {
        div {
            p { strong { (message.chat) } " " span.dim { (layout::relative(message.created_at)) } }
            @if summary == words.trim() {
                p { (summary) }
            } @else {
                details { summary { (summary) } pre { (text::head_and_tail(words, MOST_CHARS)) } }
            }
            p.note.bad { (message.error) }
        }
        .bar {
            @if let Some(job) = message.job { a.button href=(format!("/jobs/{job}")) { "Job " (job) } }
            @if message.state == DeliveryState::Parked {
                (action(visit, &visit.here.at(anchor), message.id, buttons))
            } @else {
                span.dim { "still trying" }
            }
        }
    }
}
