//! Uptime Kuma's monitors as watches.

mod content;
mod data;
mod http;
mod jsonata;
mod network;

use std::collections::HashMap;

use anyhow::{Result, bail};
pub use data::Data;

use self::data::{Monitor, Row, Tag};
use super::{
    lenient::Flag,
    plan::{self, Plan, millis, written},
    translation::{Fate, Translation},
};
use crate::{
    text,
    time::{Millis, SECOND, show_duration},
};

const USUAL_SECONDS: f64 = 60.0;
const MOST_CONFIRMATIONS: f64 = 20.0;
/// A watch repeats a check that awaits confirmation after this long at most.
const RECHECK: Millis = 20 * SECOND;
/// Groups that hold each other would go on for ever.
const DEEPEST_GROUP: usize = 20;

/// `least` is the shortest interval that a job may have.
pub fn translate(data: &Data, least: Millis) -> Translation {
    let mut translation = Translation::new("Uptime Kuma");
    let by_id: HashMap<&str, &Row> = data.rows.iter().map(|row| (row.id.as_str(), row)).collect();
    let parent_of = |row: &&Row| by_id.get(row.monitor.as_ref().ok()?.parent.given()?).copied();
    for row in &data.rows {
        let name = name_of(row);
        match &row.monitor {
            Err(why) => translation.list(&name, Fate::Skipped(why.to_string())),
            Ok(monitor) if monitor.kind.given() == Some("group") => {
                translation.list(&name, Fate::Tag(plan::tag(&name)));
            }
            Ok(monitor) => {
                let groups = std::iter::successors(parent_of(&row), parent_of);
                let groups: Vec<&Row> = groups.take(DEEPEST_GROUP).collect();
                translation.add(&name, &identity(row, monitor), plan(monitor, &groups, least));
            }
        }
    }
    let left = [
        (data.notifications, "notification setting", "every watch tells the chat of --to"),
        (data.maintenance_windows, "maintenance window", "use /jobs pause TAG for 2h"),
        (data.status_pages, "status page", "the dashboard and /uptime show how things stand"),
    ];
    for (count, noun, instead) in left.into_iter().filter(|(count, ..)| *count > 0) {
        let what = text::counted(count, noun);
        translation.remarks.push(format!("Not carried over: {what}; {instead}"));
    }
    translation
}

fn name_of(row: &Row) -> String {
    let of_target = || {
        let monitor = row.monitor.as_ref().ok()?;
        if is_http(monitor) {
            plan::name_of(&monitor.url.0)
        } else {
            monitor.hostname.given().map(str::to_owned)
        }
    };
    let name = row.name.given().map(str::to_owned).or_else(of_target);
    name.unwrap_or_else(|| format!("Monitor {}", row.id).trim().to_owned())
}

/// An export says nothing of which Kuma it is from, so a monitor is known by its number together
/// with what it checks.
fn identity(row: &Row, monitor: &Monitor) -> String {
    let Monitor { kind, url, hostname, port, keyword, json_path, push_token, .. } = monitor;
    let fields = [kind, url, hostname, port, keyword, json_path, push_token];
    format!("{}\n{}", row.id, fields.map(|it| it.0.as_str()).join("\n"))
}

fn is_http(monitor: &Monitor) -> bool {
    matches!(monitor.kind.given(), Some("http" | "keyword" | "json-query" | "real-browser"))
}

/// `groups` are those that it is in, from the inside out.
fn plan(monitor: &Monitor, groups: &[&Row], least: Millis) -> Result<Plan> {
    let mut plan = Plan::default();
    plan.set("when", "down");
    match monitor.kind.given() {
        _ if is_http(monitor) => http::plan(monitor, &mut plan)?,
        Some("port") => network::port(monitor, &mut plan)?,
        Some("ping") => network::ping(monitor, &mut plan)?,
        Some("dns") => network::dns(monitor, &mut plan)?,
        Some("push") => plan.set("url", "push"),
        Some(other) => bail!("Lapwing has no {other} check{}", network::port_instead(monitor)),
        None => bail!("it has no type"),
    }
    match monitor.kind.given() {
        Some("push") if monitor.upside_down.0 => {
            plan.set("when", "called");
            plan.doubt("it was upside down, so it tells of each call, even one with status=down");
        }
        Some("push") => time_calls(monitor, least, &mut plan),
        _ => time_checks(monitor, least, &mut plan),
    }
    let group_monitors = || groups.iter().filter_map(|row| row.monitor.as_ref().ok());
    plan.is_paused = group_monitors().chain([monitor]).any(|it| Flag::is_off(it.active));
    let with_value = |Tag { name, value }: &Tag| {
        let valued = value.given().map(|value| format!("{}:{value}", name.0.trim()));
        [name.0.clone()].into_iter().chain(valued)
    };
    let tags = monitor.tags.iter().flat_map(with_value);
    plan.tags(tags.chain(groups.iter().map(|row| name_of(row))));
    if monitor.description.given().is_some() {
        plan.note("its description is not kept");
    }
    if monitor.domain_expiry_notification.0 {
        plan.note("it does not warn when the domain's registration ends");
    }
    Ok(plan)
}

/// Sets `every` and `repeat`. Returns the first, and the time between Kuma's retries.
fn pace(monitor: &Monitor, least: Millis, plan: &mut Plan) -> (Millis, Millis) {
    let seconds = monitor.interval.map_or(USUAL_SECONDS, |it| it.0);
    let every = plan.interval("every", seconds, least);
    if let Some(checks) = monitor.resend_interval.positive() {
        plan.interval("repeat", checks * seconds, least);
    }
    (every, millis(monitor.retry_interval.positive().unwrap_or(seconds)))
}

fn time_checks(monitor: &Monitor, least: Millis, plan: &mut Plan) {
    let (every, between_retries) = pace(monitor, least, plan);
    let retries = monitor.maxretries.0.max(0.0);
    plan.set("confirm", (retries + 1.0).min(MOST_CONFIRMATIONS) as u32);
    if retries >= MOST_CONFIRMATIONS {
        plan.note(format!("it speaks after {MOST_CONFIRMATIONS} checks, not {}", retries + 1.0));
    }
    if retries > 0.0 && between_retries != every.min(RECHECK) {
        let [now, before] = [every.min(RECHECK), between_retries].map(show_duration);
        plan.note(format!("a failed check is tried again after {now}, not {before}"));
    }
    if let Some(seconds) = monitor.timeout.positive() {
        plan.timeout(seconds);
    }
}

fn time_calls(monitor: &Monitor, least: Millis, plan: &mut Plan) {
    let (_, between_retries) = pace(monitor, least, plan);
    let retries = monitor.maxretries.0.max(0.0) as Millis;
    plan.set("grace", written(retries.saturating_mul(between_retries).saturating_add(SECOND)));
    if retries > 0 {
        plan.note("its retries are its `grace` now, and a call with status=down is told at once");
    }
}
