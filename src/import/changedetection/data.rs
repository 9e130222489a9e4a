//! changedetection.io's watches, tags and settings, in its old layout or its new one.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::Value;

use crate::import::lenient::{Flag, Number, Text, typed};

pub const SETTINGS: &str = "changedetection.json";
pub const OLD_SETTINGS: &str = "url-watches.json";
pub const WATCH: &str = "watch.json";
const TAG: &str = "tag.json";
const RESTOCK: &str = "restock_diff.json";

/// By their paths in the datastore: each file's text, or why it could not be read.
pub type Files = BTreeMap<String, Result<String, String>>;

/// Whether a file has settings, and not snapshots.
pub fn is_wanted(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    [SETTINGS, OLD_SETTINGS, WATCH, TAG, RESTOCK].contains(&&*name) || has_headers(&name)
}

fn has_headers(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|it| it.starts_with("headers") && it.ends_with(".txt"))
}

pub struct Data {
    pub(super) settings: Settings,
    pub(super) watches: Vec<Row>,
    /// A tag has the same fields as a watch.
    pub(super) tags: Vec<Row>,
    pub(super) header_files: Files,
    pub(super) remarks: Vec<String>,
}

pub(super) struct Row {
    pub uuid: String,
    /// It is known even of most damaged watches.
    pub title: Option<String>,
    pub watch: Result<Watch>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub headers: BTreeMap<String, Text>,
    pub requests: Requests,
    pub application: Application,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Requests {
    pub time_between_check: Interval,
    pub minutes_between_check: Number,
    pub time_schedule_limit: Hours,
    pub timeout: Number,
    pub proxy: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Application {
    pub all_paused: Flag,
    pub all_muted: Flag,
    pub fetch_backend: Text,
    pub global_ignore_text: Vec<Text>,
    pub global_subtractive_selectors: Vec<Text>,
    pub ignore_status_codes: Flag,
    pub render_anchor_tag_content: Flag,
    pub empty_pages_are_a_change: Flag,
    pub notification_urls: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Watch {
    pub url: Text,
    pub page_title: Text,
    pub date_created: Number,
    pub paused: Flag,
    pub processor: Text,
    /// Of its last answer.
    #[serde(rename = "content-type")]
    pub content_type: Text,
    pub tags: Vec<Text>,
    /// Names with commas between them, from before tags had settings.
    pub tag: Text,
    pub time_between_check: Interval,
    pub minutes_between_check: Number,
    pub time_between_check_use_default: Flag,
    pub time_schedule_limit: Hours,
    pub method: Text,
    pub headers: BTreeMap<String, Text>,
    pub body: Text,
    pub proxy: Text,
    pub ignore_status_codes: Flag,
    pub fetch_backend: Text,
    pub browser_steps: Vec<Step>,
    pub webdriver_delay: Number,
    pub webdriver_js_execute_code: Text,
    pub include_filters: Vec<Text>,
    /// The one filter, from before there were several.
    pub css_filter: Text,
    pub track_ldjson_price_data: Text,
    pub subtractive_selectors: Vec<Text>,
    pub ignore_text: Vec<Text>,
    pub extract_text: Vec<Text>,
    pub extract_lines_containing: Vec<Text>,
    pub trigger_text: Vec<Text>,
    pub text_should_not_be_present: Vec<Text>,
    pub conditions: Vec<Condition>,
    pub check_unique_lines: Flag,
    pub remove_duplicate_lines: Flag,
    pub filter_text_added: Option<Flag>,
    pub filter_text_removed: Option<Flag>,
    pub filter_text_replaced: Option<Flag>,
    pub llm_intent: Text,
    pub llm_change_summary: Text,
    pub notification_muted: Flag,
    pub notification_screenshot: Flag,
    pub notification_urls: Vec<Text>,
    pub notification_title: Text,
    pub notification_body: Text,
    pub link_to_open: Text,
    pub restock_settings: Option<Restock>,
    pub processor_config_restock_diff: Option<Restock>,
    /// These two are from before there were restock settings.
    pub in_stock_only: Option<Flag>,
    pub follow_price_changes: Option<Flag>,
    /// These two are a tag's.
    pub overrides_watch: Flag,
    pub url_match_pattern: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Interval {
    weeks: Number,
    days: Number,
    hours: Number,
    minutes: Number,
    seconds: Number,
}

impl Interval {
    /// `minutes` is where early releases kept it. `None` if neither is set.
    pub fn seconds(&self, minutes: Number) -> Option<f64> {
        let hours = (self.weeks.0 * 7.0 + self.days.0) * 24.0 + self.hours.0;
        let seconds = (hours * 60.0 + self.minutes.0) * 60.0 + self.seconds.0;
        Number(seconds).positive().or(Number(minutes.0 * 60.0).positive())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Hours {
    pub enabled: Flag,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Step {
    pub operation: Text,
    pub selector: Text,
    pub optional_value: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Condition {
    pub field: Text,
    pub operator: Text,
    pub value: Text,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Restock {
    pub in_stock_processing: Text,
    pub follow_price_changes: Option<Flag>,
    pub price_change_min: Number,
    pub price_change_max: Number,
    pub price_change_threshold_percent: Number,
}

impl Data {
    pub fn of_files(files: &Files) -> Result<Self> {
        let in_folders = |name: &str| -> Vec<Row> {
            let uuids = files.keys().filter_map(|path| path.strip_suffix(name)?.strip_suffix('/'));
            let row = |uuid: &str| Row::of(uuid, json(files, &format!("{uuid}/{name}")), files);
            uuids.filter(|uuid| !uuid.contains('/')).map(row).collect()
        };
        let in_table = |table: Option<&Value>| -> Vec<Row> {
            let entries = table.and_then(Value::as_object).into_iter().flatten();
            entries.map(|(uuid, json)| Row::of(uuid, Ok(json.clone()), files)).collect()
        };
        let source = [SETTINGS, OLD_SETTINGS].into_iter().find(|name| files.contains_key(*name));
        let whole = source.map(|name| json(files, name)).transpose();
        let whole = whole.map_err(|why| anyhow!("{why:#}; import a backup"))?.unwrap_or_default();
        let settings = match (source, whole.get("settings")) {
            (Some(name), Some(settings)) => typed(settings.clone()).context(name)?,
            _ => Settings::default(),
        };
        let mut remarks = Vec::new();
        let mut watches = in_folders(WATCH);
        // Moving to the new layout leaves the old file behind, as it then was.
        if watches.is_empty() && source == Some(OLD_SETTINGS) {
            let watching = whole.get("watching").filter(|it| it.is_object());
            watches = in_table(Some(watching.context("url-watches.json has no `watching`")?));
        } else if source != Some(SETTINGS) {
            let instead = source.unwrap_or("the defaults");
            remarks.push(format!("There is no {SETTINGS}, so the settings are from {instead}"));
        } else if files.contains_key(OLD_SETTINGS) {
            remarks.push(format!(
                "{OLD_SETTINGS} is left over from an older release, and is not read"
            ));
        }
        let age = |row: &Row| row.watch.as_ref().map_or(f64::MAX, |it| it.date_created.0);
        watches.sort_by(|one, other| age(one).total_cmp(&age(other)));
        let mut tags = in_folders(TAG);
        let mut older = in_table(whole.pointer("/settings/application/tags"));
        older.retain(|old| tags.iter().all(|tag| tag.uuid != old.uuid));
        tags.append(&mut older);
        let header_files = files.iter().filter(|(path, _)| has_headers(path));
        let header_files = header_files.map(|(path, text)| (path.clone(), text.clone())).collect();
        Ok(Self { settings, watches, tags, header_files, remarks })
    }
}

impl Row {
    fn of(uuid: &str, fields: Result<Value>, files: &Files) -> Self {
        let title = fields.as_ref().ok().and_then(|it| it.get("title")?.as_str());
        let title = title.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let watch = fields.and_then(typed).and_then(|mut watch: Watch| {
            let path = format!("{uuid}/{RESTOCK}");
            if files.contains_key(&path) && watch.processor.0 != "text_json_diff" {
                let settings = json(files, &path)?.get("restock_diff").cloned().map(typed);
                watch.processor_config_restock_diff = settings.transpose().context(RESTOCK)?;
            }
            Ok(watch)
        });
        Self { uuid: uuid.to_owned(), title, watch }
    }
}

fn json(files: &Files, path: &str) -> Result<Value> {
    let text = files.get(path).context("it is missing")?.as_ref();
    let text = text.map_err(|why| anyhow!("{path}: {why}"))?;
    serde_json::from_str(text).with_context(|| format!("{path} is damaged"))
}
