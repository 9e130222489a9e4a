//! One job: how it stands, its buttons, its history, its runs and its settings.

use axum::{
    Extension,
    extract::{Path, State},
    http::StatusCode,
};
use maud::{Markup, html};

use super::{
    address::Local,
    diff, history,
    layout::{self, action, button},
    runs,
    standing::{self, Group},
    visit::{Page, Visit, Visiting},
};
use crate::{
    domain::{JobId, JobState, JobVerb, RunId},
    jobs,
    jobs::{Actor, Explanation, JobError, JobKind, JobView, prose},
    server::{Refusal, Shared},
    store::{DIFFS_KEPT, Db},
    watches::Standing,
};

/// Of each side of the latest change. Its own page has them all.
const LINES_PREVIEWED: usize = 12;

/// A name would also find a job, and could be another's by the next request.
pub async fn find(db: &mut Db, id: &str) -> Result<Explanation, Refusal> {
    let gone = || {
        let why = format!("there is no job {id}; it may have been removed");
        Refusal(StatusCode::NOT_FOUND, why)
    };
    let id: JobId = id.parse().map_err(|_| gone())?;
    match jobs::explain(db, Actor::Operator, &id.to_string()).await {
        Err(JobError::NotFound(_)) => Err(gone()),
        found => Ok(found?),
    }
}

pub async fn show(State(app): Shared, Extension(visit): Visiting, Path(id): Path<String>) -> Page {
    let db = &mut app.store.read_at_length().await?;
    let explanation = find(db, &id).await?;
    let Explanation { view, runs } = &explanation;
    let is_wrong = standing::group(view) == Group::Wrong;
    let change = match runs.iter().find(|run| run.has_diff) {
        Some(run) => db.diff(run.id).await?.map(|diff| (run, diff)),
        None => None,
    };
    let content = html! {
        section.card.stack.wrong[is_wrong] #job {
            .name { (standing::badge(view, runs)) h1 { (view.job.name) } }
            @if let Some(trouble) = standing::trouble(view, runs) { p.bad[is_wrong] { (layout::sentence(&trouble)) } }
            @if let Some(reading) = standing::reading(view) { p { (reading) } }
            p.dim { (prose::terms(view)) @if let Some(next) = standing::next(view) { " · " (next) } }
            @if let Some(address) = view.watch().and_then(|it| it.push_address(&app.config())) {
                p { "Its secret address: " code { (address) } }
            }
            (buttons(&visit, view))
        }
        @if view.watch().is_some() { (history::section(db, &visit, view).await?) }
        @if let Some((run, diff)) = change {
            .heading { h2 { "Latest change, " (layout::moment(run.started_at, view.job.zone)) } (runs::diff_link(run)) }
            .card.stack { (diff::sides(&diff, LINES_PREVIEWED)) }
        }
        (runs::section(&visit, view, runs)?)
        h2 { "Settings" }
        .card.stack {
            p.lines { (prose::details(&explanation)) }
            @if !view.tags().is_empty() {
                .bar { @for tag in view.tags() { a.button href=(Local::home().with("tag", tag)) { "All tagged " (tag) } } }
            }
        }
    };
    layout::page(&visit, &view.job.name, content)
}

fn buttons(visit: &Visit, view: &JobView) -> Markup {
    let job = &view.job;
    let back = visit.here.at("job");
    let is_readable = !matches!(view.kind, JobKind::Unreadable(_));
    let is_repeating = view.watch().is_some_and(|watch| watch.options.repeat.is_some())
        && matches!(view.latest.standing, Standing::Holding { since, .. } if job.acknowledged_at < Some(since));
    let press = |controls| action(visit, &back, job.id, controls);
    let remove =
        html! { button.danger name="verb" value=(JobVerb::Remove) { "Remove it for good" } };
    html! {
        .bar {
            @if is_repeating { (press(button(JobVerb::Acknowledge, "Acknowledge"))) }
            @if is_readable {
                @if !view.is_pushed() && job.state != JobState::Done { (press(button(JobVerb::Run, "Run now"))) }
                a.button href=(format!("/jobs/{}/edit", job.id)) { "Edit" }
            }
            @match job.state {
                JobState::Active => (press(layout::timed_pause("Pause"))),
                JobState::Paused => (press(button(JobVerb::Resume, "Resume"))),
                JobState::Done => {},
            }
            (layout::confirmed("Remove", "Its runs and its history go with it.", action(visit, "/", job.id, remove)))
        }
    }
}

pub async fn show_diff(
    State(app): Shared,
    Extension(visit): Visiting,
    Path((id, run)): Path<(String, RunId)>,
) -> Page {
    let db = &mut app.store.read_at_length().await?;
    let Explanation { view, runs } = find(db, &id).await?;
    let found = runs.iter().find(|it| it.id == run).zip(db.diff(run).await?);
    let Some((run, diff)) = found else {
        let why = format!("that change is not kept; a watch keeps its last {DIFFS_KEPT} at most");
        return Err(Refusal(StatusCode::NOT_FOUND, why));
    };
    let content = html! {
        .heading {
            h1 { (view.job.name) ", " (layout::moment(run.started_at, view.job.zone)) }
            a.button href=(format!("/jobs/{}#runs", view.job.id)) { "Back to the watch" }
        }
        .card.stack { (diff::sides(&diff, usize::MAX)) }
    };
    layout::page(&visit, &view.job.name, content)
}
