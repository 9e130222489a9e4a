//! A watch's uptime, values and incidents over a period.

use maud::{Markup, html};

use super::{charts, layout, paging::Pager, visit::Visit};
use crate::{
    jobs,
    jobs::{History, JobView, prose},
    server::Refusal,
    store::{Db, Totals},
    time,
    time::{Period, show_duration},
};

const PERIODS: [&str; 5] = ["24h", "7d", "30d", "90d", "365d"];
const INCIDENTS_ON_A_PAGE: usize = 10;

pub async fn section(db: &mut Db, visit: &Visit, view: &JobView) -> Result<Markup, Refusal> {
    let reads_content = view.watch().is_some_and(|watch| watch.rule.input().is_content());
    let usual = if reads_content { "30d" } else { "24h" };
    let chosen = visit.here.get("period").unwrap_or(usual.to_owned());
    let zone = view.job.zone;
    let period = Period::read(&chosen, time::now(), zone)?;
    let history = jobs::history_of(db, view.clone(), &period).await?;
    let chart = match history.totals.first {
        Some(_) => Some(jobs::chart_of(db, &history, &period).await?),
        None => None,
    };
    let pager = Pager::new(&visit.here, "incidents", INCIDENTS_ON_A_PAGE, history.incidents.len())?;
    let link = |period| visit.here.with("incidents", "").with("period", period).at("history");
    Ok(html! {
        .heading #history {
            h2 { "History" }
            nav.choices aria-label="Period" {
                @for it in PERIODS { (layout::choice(link(it), it == chosen, html! { (it) })) }
            }
        }
        .card.stack {
            (figures(&history, reads_content))
            @if let Some(chart) = &chart {
                (charts::over_time(chart, view.latest.ledger.unrecorded(period.range.clone()).watched))
            } @else {
                p.dim { "There is nothing to draw for " (period.name) "." }
            }
        }
        @if !history.incidents.is_empty() {
            h2 #incidents { "Incidents" }
            ul.rows.runs {
                @for it in pager.of(&history.incidents) {
                    @let length = show_duration(it.ended_at.unwrap_or_else(time::now) - it.began_at);
                    li {
                        (layout::moment(it.began_at, zone))
                        @if it.ended_at.is_some() { strong { (length) } } @else { strong.bad { (length) " so far" } }
                        div { (it.cause) }
                    }
                }
            }
            (pager.links("incidents"))
        }
    })
}

fn figures(history: &History, reads_content: bool) -> Markup {
    let Totals { watched, down, low, high, .. } = history.totals;
    let (good, bad) = if reads_content { ("Readable", "Failing") } else { ("Uptime", "Down") };
    let (_, notation) = history.measure();
    let values = [("Average", history.mean()), ("Lowest", low), ("Highest", high)];
    html! {
        dl.totals {
            @if watched > 0 {
                div { dt { (good) } dd { (prose::share(watched - down, watched)) } }
                div { dt { (bad) " for" } dd { @if down > 0 { (show_duration(down)) } @else { "0s" } } }
            }
            div { dt { "Incidents" } dd { (history.incidents.len()) } }
            @for (name, value) in values {
                @if let Some(value) = value { div { dt { (name) } dd { (notation.write(value)) } } }
            }
        }
    }
}
