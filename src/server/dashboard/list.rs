//! The front page: every job in a line, with what is wrong first.

use std::collections::HashMap;

use anyhow::Result;
use axum::{Extension, extract::State};
use maud::{Markup, html};

use super::{
    attention, charts,
    filter::Filter,
    layout::{self, action, button},
    paging::Pager,
    standing::{self, Group},
    visit::{Page, Visit, Visiting},
};
use crate::{
    domain::{JobId, JobState, JobVerb},
    jobs,
    jobs::{Actor, JobView, prose},
    server::Shared,
    status,
    store::{Db, Run, Uptime},
    text, time,
    time::{DAY, Millis},
};

const JOBS_ON_A_PAGE: usize = 50;
/// Of the schedules that the first page has no room for.
const SCHEDULES_PREVIEWED: usize = 5;

/// What the lines of one page show beside their jobs.
struct Recent {
    /// Newest first.
    runs: HashMap<JobId, Vec<Run>>,
    /// The time watched in the last day, and the part of it that was down.
    uptimes: HashMap<JobId, Uptime>,
}

pub async fn show(State(app): Shared, Extension(visit): Visiting) -> Page {
    let filter = Filter::of(&visit.here)?;
    let overview = status::overview(&app).await?;
    let db = &mut app.store.read_at_length().await?;
    let mut live = jobs::list(db, Actor::Operator).await?;
    live.sort_by_cached_key(|view| (standing::rank(view), view.job.name.to_lowercase()));
    let wants_ended = filter.state == Some(Group::Ended);
    let ended = if wants_ended { jobs::ended(db).await? } else { Vec::new() };
    let is_in_state = |view: &&JobView| filter.state.is_none_or(|it| standing::group(view) == it);
    let found: Vec<&JobView> =
        live.iter().chain(&ended).filter(is_in_state).filter(|it| filter.finds(it)).collect();
    let pager = Pager::new(&visit.here, "skip", JOBS_ON_A_PAGE, found.len())?;
    let shown = pager.of(&found);
    let is_the_front = filter == Filter::default() && pager.skip == 0;
    let previewed =
        if is_the_front { soonest_schedules(&found[shown.len()..]) } else { Vec::new() };
    let recent = Recent::of(db, &[shown, &previewed].concat()).await?;
    let content = html! {
        (attention::needed(&app, db, &visit, &overview).await?)
        .heading {
            h1 { "Jobs" }
            a.button.primary href="/jobs/new" { "Add a watch" }
            a.button href="/jobs/new?kind=schedule" { "Add a reminder" }
        }
        .filters { (filter.controls(&visit.here, &live)) }
        @if let Some(tag) = &filter.tag { (tag_buttons(&visit, tag, &live)) }
        @if live.is_empty() && !wants_ended {
            p.card.dim { "There are no jobs yet. Add one here, or ask the bot." }
        } @else if shown.is_empty() {
            .card.heading { p { "No job matches." } a.button href="/" { "Show all" } }
        } @else {
            (lines(&visit, "jobs", shown, &recent))
        }
        (pager.links("jobs"))
        @if !previewed.is_empty() {
            @let count = live.iter().filter(|view| !view.job.is_watch()).count();
            .heading { h2 { "Next reminders and tasks" } a.button href="/?kind=schedule" { "All " (count) } }
            (lines(&visit, "schedules", &previewed, &recent))
        }
        (attention::health(&app, &overview))
    };
    let wrong = live.iter().filter(|view| standing::group(view) == Group::Wrong).count();
    let title = if wrong > 0 { format!("{wrong} wrong · Jobs") } else { "Jobs".to_owned() };
    layout::page(&visit, &title, content)
}

fn soonest_schedules<'a>(views: &[&'a JobView]) -> Vec<&'a JobView> {
    let mut schedules: Vec<_> = views.iter().copied().filter(|it| !it.job.is_watch()).collect();
    schedules.sort_by_key(|view| view.job.next_at.unwrap_or(Millis::MAX));
    schedules.truncate(SCHEDULES_PREVIEWED);
    schedules
}

impl Recent {
    async fn of(db: &mut Db, views: &[&JobView]) -> Result<Self> {
        let ids: Vec<JobId> = views.iter().map(|view| view.job.id).collect();
        let mut runs: HashMap<JobId, Vec<Run>> = HashMap::new();
        for run in db.runs_of_each(&ids, charts::RUNS_IN_A_STRIP as i64).await? {
            runs.entry(run.job).or_default().push(run);
        }
        let now = time::now();
        Ok(Self { runs, uptimes: jobs::uptimes(db, views, &(now - DAY..now)).await? })
    }

    fn uptime(&self, view: &JobView) -> Option<String> {
        let Uptime { watched, down } = *self.uptimes.get(&view.job.id)?;
        (watched > 0).then(|| prose::share(watched - down, watched))
    }
}

fn tag_buttons(visit: &Visit, tag: &String, live: &[JobView]) -> Markup {
    let count = live.iter().filter(|view| view.tags().contains(tag)).count();
    let back = visit.here.at("tag");
    html! {
        @if count > 0 {
            .card.heading #tag {
                p { (text::counted(count, "job")) " tagged " strong { (tag) } }
                (action(visit, &back, tag, layout::timed_pause("Pause all")))
                (action(visit, &back, tag, button(JobVerb::Resume, "Resume all")))
            }
        }
    }
}

/// A line's anchor is its place and not its job, since a button can move the job to another page.
fn lines(visit: &Visit, id: &str, views: &[&JobView], recent: &Recent) -> Markup {
    html! {
        ul.rows.jobs id=(id) {
            @for (view, place) in views.iter().zip(1..) { (line(visit, &format!("{id}-{place}"), view, recent)) }
        }
    }
}

fn line(visit: &Visit, anchor: &str, view: &JobView, recent: &Recent) -> Markup {
    let job = &view.job;
    let runs = recent.runs.get(&job.id).map_or(&[][..], Vec::as_slice);
    let is_wrong = standing::group(view) == Group::Wrong;
    let trouble = standing::trouble(view, runs);
    let reading = standing::reading(view);
    let subject = || match view.watch().filter(|watch| !watch.is_pushed()) {
        Some(watch) => watch.source.to_string(),
        None => prose::terms(view),
    };
    let toggle = match job.state {
        JobState::Active => Some((JobVerb::Pause, "Pause")),
        JobState::Paused => Some((JobVerb::Resume, "Resume")),
        JobState::Done => None,
    };
    html! {
        li.wrong[is_wrong] id=(anchor) {
            a.about href=(format!("/jobs/{}", job.id)) {
                (standing::badge(view, runs))
                span.title { strong { (job.name) } @for tag in view.tags() { " " span.tag { (tag) } } }
                @if let Some(trouble) = &trouble { span.note.bad[is_wrong] { (trouble) } }
                @if trouble.is_none() || reading.is_some() { span.note.cut[trouble.is_none()] { (reading.unwrap_or_else(subject)) } }
            }
            (charts::strip(runs))
            span.figures {
                @if let Some(uptime) = recent.uptime(view) { span { (uptime) span.dim { " in 24h" } } }
                span.dim { (standing::next(view).unwrap_or_default()) }
            }
            @if let Some((verb, label)) = toggle {
                @let press = html! { button name="verb" value=(verb) aria-label=(format!("{label} {}", job.name)) { (label) } };
                (action(visit, &visit.here.at(anchor), job.id, press))
            }
        }
    }
}
