//! The dashboard's front page, and its buttons.

use anyhow::{Context, Result};
use axum::{
    Form,
    extract::{Query, State},
    http::StatusCode,
    response::{Html, Redirect},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    Refusal, Shared, charts, details, layout,
    layout::{button, relative},
    proof,
};
use crate::{
    access,
    app::App,
    budget,
    domain::{ChannelStatus, JobState, JobVerb, Role},
    jobs,
    jobs::{Actor, JobView},
    status,
    status::Overview,
    store::{Db, DeliveryState},
    text, time,
    time::{DAY, Zone},
};

const JOBS_ON_A_PAGE: usize = 40;
const DAYS: i64 = 30;
const JOB_BUTTONS: [JobVerb; 3] = [JobVerb::Pause, JobVerb::Resume, JobVerb::Run];
const NO_SUCH_BUTTON: &str = "there is no such button";

#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    skip: usize,
}

pub async fn overview(
    State(app): Shared,
    Query(Paging { skip }): Query<Paging>,
) -> Result<Html<String>, Refusal> {
    let now = status::overview(&app).await?;
    let db = &mut app.store.read_at_length().await?;
    let mut jobs = jobs::list(db, Actor::Operator).await?;
    jobs.sort_by_key(|JobView { job, .. }| (job.failures == 0, job.state == JobState::Paused));
    let mut watches = Vec::new();
    let mut schedules = Vec::new();
    for view in jobs.iter().skip(skip).take(JOBS_ON_A_PAGE) {
        let card = details::job_card(&app, view, &db.runs(view.job.id, 200).await?);
        if view.job.is_watch() {
            watches.push(card);
        } else {
            schedules.push(card);
        }
    }
    let next = skip.saturating_add(JOBS_ON_A_PAGE);
    let content = html! {
        (health(&app, &now))
        (waiting(&app, db).await?)
        @for (title, cards, hint) in [("Watches", watches, "/watch"), ("Schedules", schedules, "/remind")] {
            h2 { (title) }
            @if cards.is_empty() { p.dim { "None here. Ask the bot, or use " code { (hint) } "." } }
            .grid { @for card in cards { (card) } }
        }
        @if next < jobs.len() { p { a href=(format!("/?skip={next}")) { (jobs.len() - next) " more jobs" } } }
        .grid.wide {
            section { h2 { "Conversations" } (details::recent_conversations(&db.recent_conversations(None).await?)) }
            section { h2 { "Tokens by day" } (tokens(&app, db).await?) }
        }
    };
    Ok(layout::page("Overview", content))
}

fn health(app: &App, now: &Overview) -> Markup {
    let tile = |name: &str, state: &str, is_well: bool| {
        html! {
            .card { p.dim.name { (name) } p { span.dot.good[is_well].bad[!is_well] {} (state) } }
        }
    };
    let counts = &now.counts;
    let is_failing = app.models().is_failing();
    let model = now
        .model
        .as_ref()
        .map(|name| if is_failing { format!("{name} is failing") } else { name.clone() });
    html! {
        @for problem in app.health.problems() { .card { p.bad { (problem.text) } } }
        .grid.tiles {
            @for (channel, state) in now.nodes.iter().flat_map(|node| &node.channels) { (tile(channel, &state.to_string(), *state == ChannelStatus::Healthy)) }
            (tile("model", model.as_deref().unwrap_or("none"), model.is_some() && !is_failing))
            (tile("work", &format!("{} turns, {} subagents, {} to send", counts.turns, counts.subagents, counts.waiting), counts.parked == 0))
            (tile("budget", &format!("{}% used today", now.budget_used * 100 / now.budget.max(1)), now.budget_used < now.budget))
        }
    }
}

/// What needs an owner.
async fn waiting(app: &App, db: &mut Db) -> Result<Markup> {
    let pairings = db.pairings().await?;
    let mut failed = Vec::new();
    for row in db.undelivered().await?.into_iter().filter(|row| row.error.is_some()).rev().take(20)
    {
        failed.push((db.chat(row.chat).await?.place.name, row));
    }
    Ok(html! {
        @if !pairings.is_empty() { h2 { "Asking to be let in" } }
        @for it in &pairings {
            .card.row { p { strong { (it.name) } " " span.dim { (it.person) ", code " (it.code) } } (button(app, "Approve", "pair", &it.code)) }
        }
        @if !failed.is_empty() { h2 { "Failed deliveries" } }
        @for (chat, row) in &failed {
            .card.row {
                div {
                    p { strong { (chat) } " " (text::one_line(&row.body.text, 120)) }
                    p.bad { (row.error.as_deref().unwrap_or_default()) " " span.dim { (relative(row.created_at)) } }
                }
                @if row.state == DeliveryState::Parked { (button(app, "Retry", "retry", row.id)) } @else { span.dim { "retrying" } }
            }
        }
    })
}

async fn tokens(app: &App, db: &mut Db) -> Result<Markup> {
    let first = budget::today(&app.config()) - DAYS + 1;
    let rows = db.usage_since(first).await?;
    let of = |day| rows.iter().filter(|row| row.day == day).map(|row| row.usage.weight()).sum();
    let days: Vec<(String, i64)> = (first..first + DAYS)
        .map(|day| (time::local(day * DAY, Zone::UTC).format("%F").to_string(), of(day)))
        .collect();
    Ok(
        html! { .card { (charts::bars(&days)) pre.plain { (budget::report(&app.config(), db, None).await?) } } },
    )
}

#[derive(Deserialize)]
pub struct Press {
    #[serde(default)]
    proof: String,
    verb: String,
    id: String,
}

pub async fn act(State(app): Shared, Form(press): Form<Press>) -> Result<Redirect, Refusal> {
    if !proof::is_proof(&app, "form", &press.proof) {
        return Err(Refusal(
            StatusCode::FORBIDDEN,
            "this did not come from the dashboard; reload it".to_owned(),
        ));
    }
    let mut tx = app.store.write().await?;
    match press.verb.as_str() {
        "pair" => drop(access::pair(&app.config(), &mut tx, &press.id, Role::Member).await?),
        "retry" => drop(tx.unpark(Some(press.id.parse().context(NO_SUCH_BUTTON)?)).await?),
        verb => {
            let verb = verb.parse().ok().filter(|verb| JOB_BUTTONS.contains(verb));
            let verb = verb.context(NO_SUCH_BUTTON)?;
            jobs::prepare_verb(&mut tx, Actor::Operator, verb, &press.id)
                .await?
                .apply(&mut tx)
                .await?;
        }
    }
    tx.commit().await?;
    Ok(Redirect::to("/"))
}
