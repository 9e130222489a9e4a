//! A job's runs, and why each did or did not notify.

use anyhow::Result;
use maud::{Markup, html};

use super::{diff, layout, paging::Pager, visit::Visit};
use crate::{
    jobs::JobView,
    store::{Run, RunState},
};

const RUNS_ON_A_PAGE: usize = 15;

pub fn diff_link(run: &Run) -> Markup {
    html! { a.button href=(format!("/jobs/{}/runs/{}", run.job, run.id)) { "Whole change" } }
}

/// `all` are newest first.
pub fn section(visit: &Visit, view: &JobView, all: &[Run]) -> Result<Markup> {
    let hides_quiet = visit.here.get("quiet").is_some();
    let runs: Vec<&Run> =
        all.iter().filter(|run| !hides_quiet || run.state != RunState::Quiet).collect();
    let pager = Pager::new(&visit.here, "runs", RUNS_ON_A_PAGE, runs.len())?;
    let link = |quiet, label| {
        let href = visit.here.with("runs", "").with("quiet", quiet).at("runs");
        layout::choice(href, hides_quiet != quiet.is_empty(), html! { (label) })
    };
    Ok(html! {
        .heading #runs {
            h2 { "Runs" }
            @if all.iter().any(|run| run.state == RunState::Quiet) {
                nav.choices aria-label="Which runs" { (link("", "All")) (link("hidden", "Not quiet")) }
            }
        }
        @if all.is_empty() {
            p.card.dim { "It has not run yet." }
        } @else if runs.is_empty() {
            p.card.dim { "All the runs that are kept were quiet." }
        } @else {
            ul.rows.runs {
                @for run in pager.of(&runs) {
                    li {
                        (layout::moment(run.started_at, view.job.zone))
                        strong.bad[matches!(run.state, RunState::Failed | RunState::Undelivered)].dim[run.state == RunState::Quiet] { (run.state) }
                        div { p.lines { (diff::inline(&run.detail)) } @if run.has_diff { (diff_link(run)) } }
                    }
                }
            }
        }
        (pager.links("runs"))
    })
}
