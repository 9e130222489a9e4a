//! changedetection.io's watches as Lapwing's.

mod data;
mod filters;
mod patterns;
mod request;
mod restock;
mod scope;

use anyhow::{Result, bail};
pub use data::{Data, Files, OLD_SETTINGS, SETTINGS, WATCH, is_wanted};

use self::{
    data::{Row, Watch},
    scope::Scope,
};
use super::{
    plan::{self, Plan},
    translation::{Fate, Translation},
};
use crate::time::Millis;

const USUAL_SECONDS: f64 = 3.0 * 3600.0;

/// `least` is the shortest interval that a job may have.
pub fn translate(data: &Data, least: Millis) -> Translation {
    let mut translation = Translation::new("changedetection.io");
    for row in &data.watches {
        match &row.watch {
            Ok(watch) => {
                let plan = plan(&Scope::of(data, &row.uuid, watch), least);
                translation.add(&name_of(row), &format!("{}\n{}", row.uuid, watch.url.0), plan);
            }
            Err(why) => translation.list(&name_of(row), Fate::Skipped(format!("{why:#}"))),
        }
    }
    translation.remarks = remarks(data);
    translation
}

fn name_of(row: &Row) -> String {
    let of_page = |watch: &Watch| {
        let address = watch.url.0.trim_start_matches("source:");
        watch.page_title.given().map(str::to_owned).or_else(|| plan::name_of(address))
    };
    let name = row.title.clone().or_else(|| of_page(row.watch.as_ref().ok()?));
    name.unwrap_or_else(|| row.uuid.clone())
}

fn plan(scope: &Scope, least: Millis) -> Result<Plan> {
    let Scope { watch, data, .. } = scope;
    let mut plan = Plan::default();
    request::plan(scope, &mut plan)?;
    match watch.processor.given() {
        Some("text_json_diff") | None => filters::plan(scope, &mut plan),
        Some("restock_diff") => restock::plan(scope, &mut plan),
        Some(other) => bail!("Lapwing has no {other} check"),
    }
    timing(scope, least, &mut plan);
    let application = &data.settings.application;
    plan.is_paused = watch.paused.0 || application.all_paused.0;
    if scope.any(|it| it.notification_muted.0) || application.all_muted.0 {
        plan.is_paused = true;
        plan.note("it was muted, and is paused here, since a watch that checks also speaks");
    }
    plan.tags(scope.tag_names());
    for (uuid, why) in scope.damaged_tags() {
        plan.doubt(format!("it lacks the filters of the tag {uuid}: {why:#}"));
    }
    if scope.any(|it| it.llm_intent.given().is_some()) {
        plan.doubt("no model judges its changes; put its intent in `then`");
    }
    if scope.any(|it| it.llm_change_summary.given().is_some()) {
        plan.note("no model sums up its changes; `then` can ask for that");
    }
    if watch.notification_title.given().or(watch.notification_body.given()).is_some() {
        plan.note("its own wording of notices is not kept; `say` can give one");
    }
    if watch.link_to_open.given().is_some() {
        plan.note("its notices link to the watched page, and not to its own link");
    }
    Ok(plan)
}

fn timing(Scope { watch, data, .. }: &Scope, least: Millis, plan: &mut Plan) {
    let requests = &data.settings.requests;
    let is_own = !watch.time_between_check_use_default.0;
    let own = watch.time_between_check.seconds(watch.minutes_between_check).filter(|_| is_own);
    let usual = requests.time_between_check.seconds(requests.minutes_between_check);
    plan.interval("every", own.or(usual).unwrap_or(USUAL_SECONDS), least);
    let hours = if is_own { &watch.time_schedule_limit } else { &requests.time_schedule_limit };
    if hours.enabled.0 {
        plan.note(
            "it checks at all hours; `every` can name days and times, and /quiet holds notices",
        );
    }
    if let Some(seconds) = requests.timeout.positive() {
        plan.timeout(seconds);
    }
}

fn remarks(data: &Data) -> Vec<String> {
    let application = &data.settings.application;
    let all = || data.watches.iter().chain(&data.tags).filter_map(|row| row.watch.as_ref().ok());
    let cases = [
        (
            !application.notification_urls.is_empty()
                || all().any(|it| !it.notification_urls.is_empty()),
            "Not carried over: the notification settings; every watch tells the chat of --to",
        ),
        (
            !data.watches.is_empty(),
            "Snapshots are not carried over, so each watch starts afresh, and a condition that holds already is told once",
        ),
        (
            !data.watches.is_empty(),
            "Requests say that they come from Lapwing, unless a watch has a User-Agent of its own",
        ),
        (!data.watches.is_empty(), "Lines that only change places are no change"),
        (
            all().any(|it| it.url.0.contains("https://")),
            "Certificates are verified here; /allow HOST accepts a self-signed one",
        ),
        (application.render_anchor_tag_content.0, "A change in only a link's address is not told"),
        (application.empty_pages_are_a_change.0, "An empty page is a failed check, and no change"),
    ];
    let applying = cases.into_iter().filter(|(applies, _)| *applies);
    data.remarks.iter().cloned().chain(applying.map(|(_, remark)| remark.to_owned())).collect()
}
