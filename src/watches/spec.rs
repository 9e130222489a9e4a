//! A watch as people ask for it ([`WatchSpec`]), and as it is stored and run ([`Watch`]).

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Input, Options, fit,
    options::GivenOptions,
    reading::{self, Wanted},
    rule::Rule,
    sources::{CacheValidators, Request, Source},
};
use crate::{
    app::App,
    capacity::Workload,
    domain::{Action, Job, Origin, WatchJson},
    errors::ensure,
};

/// The newest format of a stored watch. One of format 1 goes on asking for HTML in no language, and
/// reads a page's first number where no price stands out, until it gets a new first check.
const VERSION: u32 = 2;

// The model reads the comments on these fields. In an update, what is left out stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub struct WatchSpec {
    /// Short label
    pub name: Option<String>,
    /// Only to notify another chat
    pub to: Option<String>,
    /// When to stop watching, or when a pause ends
    pub until: Option<String>,
    /// Any site, page, feed or JSON API; tcp://host:port; ping://host; dns:name?type=MX; disk:/ (% used); or "push" for a webhook or heartbeat
    pub url: Option<String>,
    /// In place of url: shell command whose output is watched. It sees the sandbox's disks and processes, not the host's
    pub command: Option<String>,
    /// In place of url: web search whose new results are news
    pub search: Option<String>,
    /// How often to check, default "5m"
    pub every: Option<String>,
    /// One word: changes (default), down (unreachable), slower, contains (value appears), lacks (value stops appearing), above, below, drops, rises (by value), lowest, available (in stock), new (item in a list), matches (regex), unchanged (for value), called (each webhook call)
    pub when: Option<String>,
    /// The text, number or time that when compares with
    pub value: Option<String>,
    #[serde(flatten)]
    pub options: GivenOptions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    #[serde(default = "first_version")]
    version: u32,
    pub source: Source,
    #[serde(default)]
    pub rule: Rule,
    #[serde(flatten)]
    pub options: Options,
    /// An owner chose or allowed its address, so its requests can go where that owner's can.
    #[serde(default, rename = "vouched")]
    pub has_owner_reach: bool,
}

fn first_version() -> u32 {
    1
}

impl WatchSpec {
    /// The watch that this asks for, checked as far as that can be done without fetching.
    pub fn resolve(&self, old: Option<&Watch>) -> Result<Watch> {
        let old_source = old.map(|old| &old.source);
        let source = Source::parse(self, old_source)?;
        let mut watch = old.cloned().unwrap_or_else(|| Watch::new(source.clone()));
        watch.has_owner_reach &= watch.source == source;
        watch.source = source;
        watch.options.update(&self.options)?;
        watch.rule = watch.rule.updated(self.when.as_deref(), self.value.as_deref())?;
        ensure!(
            (1..=20).contains(&watch.confirm()),
            "confirm is a number of checks, from 1 to 20, as in confirm=3"
        );
        reading::validate(&watch.options)?;
        fit::check(self, &watch)?;
        ensure!(
            watch.options.headers.is_none()
                || self.options.headers.is_some()
                || old.is_none_or(|old| old.source.traits().target == watch.source.traits().target),
            "its `headers` are secrets for the old host; give them again, or write headers=none"
        );
        if !old.is_some_and(|old| old.reads_like(&watch)) {
            watch.version = VERSION;
        }
        Ok(watch)
    }
}

impl Watch {
    pub fn new(source: Source) -> Self {
        let rule = source.traits().default_rule;
        Self { version: VERSION, source, rule, options: Options::default(), has_owner_reach: false }
    }

    /// `None` if the job is a reminder or a task.
    pub fn of<Id>(job: &Job<Id>) -> Result<Option<Self>> {
        match &job.action {
            Action::Watch(json) => Self::from_json(json).map(Some),
            Action::Say(_) | Action::Task(_) => Ok(None),
            Action::Unreadable(why) => Err(anyhow::anyhow!("{why}")),
        }
    }

    pub fn from_json(json: &WatchJson) -> Result<Self> {
        let watch: Self =
            serde_json::from_str(json.0.get()).context("the stored watch cannot be read")?;
        ensure!(watch.version <= VERSION, "this watch was stored by a newer Lapwing; upgrade");
        Ok(watch)
    }

    pub fn to_action(&self) -> Result<Action> {
        Ok(Action::Watch(WatchJson(serde_json::value::to_raw_value(self)?)))
    }

    /// How many checks in a row must agree before anything is said.
    pub fn confirm(&self) -> u32 {
        let can_blip = !self.rule.input().is_content() && !self.is_pushed();
        self.options.confirm.unwrap_or(if can_blip { 2 } else { 1 })
    }

    /// Whether it speaks during quiet hours.
    pub fn is_urgent(&self) -> bool {
        self.options.urgent.unwrap_or(self.rule.is_about_outages())
    }

    /// Whether it is called, and so never fetches.
    pub fn is_pushed(&self) -> bool {
        self.source.traits().hook.is_some()
    }

    /// The shell commands that it runs.
    pub fn commands(&self) -> Vec<&str> {
        self.source.traits().command.into_iter().chain(self.options.fix.as_deref()).collect()
    }

    /// Whether it makes a request that a browser's address bar could not.
    pub fn has_own_request(&self) -> bool {
        let Options { method, headers, body, .. } = &self.options;
        method.is_some() || headers.is_some() || body.is_some()
    }

    /// Whether only an owner may have it.
    pub fn needs_an_owner(&self) -> bool {
        !self.commands().is_empty() || self.has_own_request() || self.source.traits().reads_the_host
    }

    pub fn needs_content(&self) -> bool {
        let Options { select, expect, .. } = &self.options;
        self.rule.input().is_content() || select.is_some() || expect.is_some()
    }

    /// Whether what one has seen is of any use to the other.
    pub fn reads_like(&self, other: &Self) -> bool {
        self.source == other.source
            && self.rule == other.rule
            && self.options.reads_like(&other.options)
    }

    pub fn wanted(&self) -> Wanted {
        match self.rule.input() {
            Input::Number if self.version == 1 => Wanted::AnyNumber,
            Input::Number => Wanted::Number,
            Input::List => Wanted::List,
            Input::Stock => Wanted::Stock,
            Input::Success | Input::Duration if self.options.select.is_none() => Wanted::Nothing,
            Input::Words | Input::Success | Input::Duration => Wanted::Words,
        }
    }

    pub fn request<'a>(
        &'a self,
        app: &'a App,
        origin: &'a Origin,
        workload: Workload,
    ) -> Request<'a> {
        Request {
            app,
            origin,
            options: &self.options,
            input: self.rule.input(),
            wanted: self.wanted(),
            needs_content: self.needs_content(),
            negotiates: self.version > 1,
            has_owner_reach: self.has_owner_reach,
            known: CacheValidators::default(),
            likeness: None,
            workload,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolve(spec: Value, old: Option<&Watch>) -> Result<Watch> {
        serde_json::from_value::<WatchSpec>(spec)?.resolve(old)
    }

    fn stored(json: &Value) -> Result<Watch> {
        Watch::from_json(&WatchJson(serde_json::value::to_raw_value(json)?))
    }

    #[test]
    fn each_source_has_its_own_default_rule() {
        for (url, rule) in [("a.org", Rule::Changes), ("tcp://a.org:22", Rule::Down)] {
            assert_eq!(resolve(json!({ "url": url }), None).unwrap().rule, rule);
        }
    }

    #[test]
    fn an_update_keeps_what_it_leaves_out_and_none_clears_a_key() {
        let first =
            json!({ "url": "a.org", "select": "p", "ignore": "x", "when": "below", "value": "40" });
        let old = resolve(first, None).unwrap();
        let new = resolve(json!({ "value": "1.299,00", "ignore": "none" }), Some(&old)).unwrap();
        assert_eq!(new.rule, Rule::Below(1299.0));
        assert_eq!(new.options.listed(), [("select", "p".to_owned())]);
        assert!(!new.reads_like(&old));
        assert!(resolve(json!({ "urgent": true }), Some(&old)).unwrap().reads_like(&old));
    }

    #[test]
    fn a_new_address_loses_the_owners_reach() {
        let mut old = resolve(json!({ "url": "a.org" }), None).unwrap();
        old.has_owner_reach = true;
        assert!(resolve(json!({ "select": "p" }), Some(&old)).unwrap().has_owner_reach);
        assert!(!resolve(json!({ "url": "b.org" }), Some(&old)).unwrap().has_owner_reach);
    }

    #[test]
    fn what_could_never_work_is_refused() {
        for (spec, cause) in [
            (json!({}), "say what to watch"),
            (json!({ "url": "a.org", "command": "true" }), "only one of"),
            (json!({ "url": "a.org", "when": "sideways" }), "not a rule"),
            (json!({ "url": "a.org", "value": "4" }), "`4` has no effect"),
            (json!({ "url": "a.org", "when": "down", "value": "ok" }), "`ok` has no effect"),
            (json!({ "url": "a.org", "when": "belwo", "value": "4" }), "did you mean below"),
            (json!({ "url": "a.org", "when": "below", "value": "1e999" }), "not one plain number"),
            (json!({ "url": "a.org", "when": "below", "value": "4 or 5" }), "`4 or 5`"),
            (json!({ "url": "a.org", "when": "down", "ignore": "x" }), "`ignore` has no effect"),
            (json!({ "url": "tcp://a.org:22", "select": "p" }), "`select` has no effect"),
            (json!({ "url": "a.org", "host": true }), "`host` has no effect"),
            (json!({ "url": "push", "every": "1h" }), "`every` has no effect"),
            (json!({ "url": "ping://a.org", "status": "200" }), "`status` has no effect"),
            (json!({ "url": "ping://a.org", "expect": "ok" }), "`expect` has no effect"),
            (json!({ "url": "ping://a.org:22" }), "tcp://"),
            (json!({ "url": "dns:a.org", "select": "p" }), "`select` has no effect"),
            (json!({ "url": "dns:a.org?type=XX" }), "`XX` is not one of"),
            (json!({ "url": "dns://a.org" }), "dns://SERVER/NAME"),
            (json!({ "url": "disk:home" }), "disk:/"),
            (json!({ "url": "a.org", "method": "PSOT" }), "method=POST"),
            (json!({ "url": "a.org", "method": "head" }), "gets none to read"),
            (json!({ "url": "a.org", "body": "{“a”: 1}" }), "curly quotes"),
            (json!({ "url": "a.org", "timeout": 5000 }), "timeout=10s"),
            (json!({ "url": "a.org", "when": "drops", "value": "below 40" }), "when drops 10%"),
            (json!({ "url": "a.org", "when": "drops", "value": "120%" }), "cannot drop by"),
            (json!({ "url": "a.org", "when": "lowest", "value": "4" }), "`4` has no effect"),
            (json!({ "url": "a.org", "when": "matches", "value": "(" }), "not a valid regex"),
            (json!({ "url": "a.org", "when": "unchanged", "value": "2" }), "when unchanged 2d"),
            (json!({ "url": "a.org", "when": "called" }), "only a push watch"),
            (json!({ "url": "a.org", "when": "new", "confirm": 2 }), "`confirm` has no effect"),
            (json!({ "url": "push", "when": "unchanged", "value": "1h" }), "when down"),
            (json!({ "search": "herons", "when": "below", "value": "4" }), "use when new"),
            (json!({ "url": "a.org", "confirm": 0 }), "from 1 to 20"),
            (json!({ "url": "tcp://a.org:22", "when": "changes" }), "has no content"),
            (json!({ "url": "push", "when": "slower", "value": "2s" }), "no request to time"),
        ] {
            let error = resolve(spec, None).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_stored_watch_needs_only_its_source_and_no_newer_version() {
        let mut json = json!({ "source": { "url": "https://a.org/" } });
        let new = resolve(json!({ "url": "a.org" }), None).unwrap();
        assert_eq!(stored(&json).unwrap(), Watch { version: 1, ..new });
        json["version"] = (VERSION + 1).into();
        assert!(stored(&json).unwrap_err().to_string().contains("newer Lapwing"));
    }
}
