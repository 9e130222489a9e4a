//! The chats, the work done in their background, and one conversation.

use anyhow::Context;
use axum::{
    Extension,
    extract::{Path, State},
    http::StatusCode,
};
use maud::html;

use super::{
    layout::{self, choice},
    paging::Pager,
    secrets::Secrets,
    transcript::{self, Transcript},
    visit::{Page, Visiting},
};
use crate::{
    domain::{ConversationId, EntryId},
    server::{Refusal, Shared},
    store::Conversations,
};

const CONVERSATIONS_ON_A_PAGE: usize = 50;

pub async fn list(State(app): Shared, Extension(visit): Visiting) -> Page {
    let which = match visit.here.get("background").as_deref() {
        None => Conversations::Main,
        Some("all") => Conversations::Background(None),
        Some(chat) => Conversations::Background(Some(
            chat.parse().ok().context("`background` is all, or a chat's number")?,
        )),
    };
    let db = &mut app.store.read_at_length().await?;
    let total = db.count_conversations(which).await?;
    let pager = Pager::new(&visit.here, "skip", CONVERSATIONS_ON_A_PAGE, total)?;
    let shown = db.conversations(which, pager.skip, pager.size).await?;
    let is_main = matches!(which, Conversations::Main);
    let content = html! {
        .heading {
            h1 { "Conversations" }
            nav.choices aria-label="Which conversations" {
                (choice("/conversations", is_main, html! { "Chats" }))
                (choice("/conversations?background=all", !is_main, html! { "Tasks and subagents" }))
            }
        }
        @if shown.is_empty() {
            p.card.dim { "There are none yet." }
        } @else {
            ul.rows.talks #conversations {
                @for talk in &shown {
                    li {
                        a.about href=(format!("/conversations/{}", talk.id)) {
                            strong { (transcript::title(talk)) }
                            @if !talk.is_main { span.note { "in " (talk.chat) } }
                        }
                        span.dim { (layout::relative(talk.at)) }
                    }
                }
            }
        }
        (pager.links("conversations"))
    };
    layout::page(&visit, "Conversations", content)
}

pub async fn show(
    State(app): Shared,
    Extension(visit): Visiting,
    Path(id): Path<ConversationId>,
) -> Page {
    let before = visit.here.get("before").map(|it| it.parse::<EntryId>()).transpose();
    let before = before.ok().context("`before` must be a whole number")?;
    let db = &mut app.store.read_at_length().await?;
    let Some(talk) = db.conversation(id).await? else {
        let why = "there is no such conversation; a task's or a subagent's is kept for 30 days";
        return Err(Refusal(StatusCode::NOT_FOUND, why.to_owned()));
    };
    let transcript = Transcript::load(db, id, before).await?;
    let secrets = Secrets::load(db).await?;
    let title = transcript::title(&talk);
    let content = html! {
        .heading {
            h1 { (title) }
            @if let Some(job) = talk.job { a.button href=(format!("/jobs/{job}")) { "Its job" } }
            @if let Some(parent) = talk.parent { a.button href=(format!("/conversations/{parent}")) { "The chat that started it" } }
            a.button href=(format!("/conversations?background={}", talk.chat_id)) { "Tasks and subagents" }
            a.button href="#end" { "To the end" }
        }
        @if let Some(first) = transcript.earlier {
            nav.pager aria-label="Earlier" { a.button rel="prev" href=(visit.here.with("before", &first.to_string()).at("end")) { "Earlier" } }
        }
        (transcript.show(&secrets))
        .pager #end {
            @if before.is_some() { a.button href=(visit.here.with("before", "").at("end")) { "Latest" } }
        }
    };
    layout::page(&visit, &title, content)
}
