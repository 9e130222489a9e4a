//! One job with its runs, and one conversation with every call.

use anyhow::{Context, Result};
use axum::{
    extract::{Path, Query, State},
    response::Html,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    Refusal, Shared, charts,
    layout::{self, button, relative},
};
use crate::{
    app::App,
    domain::{ConversationId, Entry, EntryId, JobId, JobState},
    jobs,
    jobs::{Actor, Explanation, JobView, prose},
    store::{ConversationSummary, Run, RunState},
    text, time,
    watches::{Standing, Tone},
};

const ENTRIES_ON_A_PAGE: usize = 100;

pub fn job_card(app: &App, view: &JobView, runs: &[Run]) -> Markup {
    let job = &view.job;
    let news = runs.iter().find(|run| run.state == RunState::Notified).filter(|_| job.is_watch());
    let is_paused = job.state == JobState::Paused;
    let colour = match view.latest.standing {
        _ if is_paused => "",
        Standing::Holding { tone: Tone::Bad, .. }
        | Standing::Failing { .. }
        | Standing::Behind { .. }
        | Standing::Unstable => "bad",
        Standing::Calm if job.failures > 0 => "bad",
        Standing::Holding { tone: Tone::Neutral, .. } => "used",
        Standing::Holding { tone: Tone::Good, .. } | Standing::Calm => "good",
    };
    let chart =
        charts::line(runs).filter(|_| view.watch().is_some_and(|it| !it.rule.is_about_outages()));
    html! {
        .card.job {
            h3 { span.dot.(colour) {} a href=(format!("/jobs/{}", job.id)) { (job.name) } }
            p.dim { (prose::terms(view)) }
            @if let Some(standing) = prose::standing(view) { p.(colour) { (standing) } }
            (chart.unwrap_or_else(|| charts::strip(runs)))
            @if let Some(run) = news { (diff(&text::clip(&run.detail, 300))) }
            .row {
                span.dim { @if is_paused { "paused" } @else if let Some(next) = job.next_at { "next " (relative(next)) } }
                .buttons {
                    @if !view.is_pushed() { (button(app, "Run now", "run", job.id)) }
                    @if is_paused { (button(app, "Resume", "resume", job.id)) } @else { (button(app, "Pause", "pause", job.id)) }
                }
            }
        }
    }
}

fn diff(detail: &str) -> Markup {
    html! { pre { @for line in detail.lines() { span.good[line.starts_with("+ ")].bad[line.starts_with("− ")] { (line) "\n" } } } }
}

pub async fn job(State(app): Shared, Path(id): Path<JobId>) -> Result<Html<String>, Refusal> {
    let db = &mut app.store.read_at_length().await?;
    let explanation = jobs::explain(db, Actor::Operator, &id.to_string()).await?;
    let Explanation { view, runs } = &explanation;
    let content = html! {
        (job_card(&app, view, runs))
        pre.plain { (prose::details(&explanation)) }
        h2 { "Runs" }
        .card { @for run in runs {
            .run {
                span.dim { (time::show(run.started_at, view.job.zone)) }
                span.bad[run.state == RunState::Failed] { (run.state) }
                @if run.detail.contains('\n') { (diff(&run.detail)) } @else { span { (run.detail) } }
            }
        } }
    };
    Ok(layout::page(&format!("Job {id}"), content))
}

pub fn recent_conversations(all: &[ConversationSummary]) -> Markup {
    html! {
        .card {
            @if all.is_empty() { p.dim { "None yet." } }
            @for talk in all {
                .row {
                    a href=(format!("/conversations/{}", talk.id)) { (talk.chat) @if !talk.is_main { ": subagent or task " (talk.id) } }
                    span.dim { (relative(talk.at)) }
                }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Paging {
    before: Option<EntryId>,
}

pub async fn conversation(
    State(app): Shared,
    Path(id): Path<ConversationId>,
    Query(Paging { before }): Query<Paging>,
) -> Result<Html<String>, Refusal> {
    let db = &mut app.store.read_at_length().await?;
    let all = db.recent_conversations(Some(id)).await?;
    let (own, others) = all
        .split_first()
        .filter(|(own, _)| own.id == id)
        .context("there is no such conversation")?;
    let lines = db.entries(id, None, before, ENTRIES_ON_A_PAGE as i64).await?;
    let content = html! {
        @if let Some(first) = lines.first().filter(|_| lines.len() == ENTRIES_ON_A_PAGE) {
            p { a href=(format!("?before={}", first.id)) { "Earlier" } }
        }
        @for line in &lines { (entry(&line.entry)) }
        @if !others.is_empty() { h2 { "Also in this chat" } (recent_conversations(others)) }
    };
    Ok(layout::page(&own.chat, content))
}

fn entry(entry: &Entry) -> Markup {
    let folded = |label: Markup, whole: &str| {
        html! {
            details { summary { (label) " " span.dim { (text::one_line(whole, 100)) } } pre { (whole) } }
        }
    };
    match entry {
        Entry::User { text, images } => html! {
            .card.said.user { (text) @if !images.is_empty() { "\n[" (images.len()) " picture(s)]" } }
        },
        Entry::Reply(reply) => html! {
            @if !reply.text.is_empty() { .card.said { (reply.text) } }
            @for call in &reply.calls { (folded(html! { (call.name) }, &call.arguments)) }
        },
        Entry::Result { text, failed, .. } => folded(html! { span.bad[*failed] { "→" } }, text),
        Entry::Asked { approval, .. } => {
            html! { p.dim { "An owner was asked (question " (approval) ")." } }
        }
        Entry::Undone => html! { p { "This turn was set aside by /undo or /retry." } },
        Entry::SetAside => html! { p.bad { "This turn crashed the gateway and was set aside." } },
        Entry::Started { .. } => html! {},
    }
}
