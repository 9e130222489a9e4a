//! A watch as it is stored and run.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{
    Input, Options,
    reading::Wanted,
    rule::Rule,
    sources::{CacheValidators, Request, Source, Way},
};
use crate::{
    app::App,
    capacity::Workload,
    config::Config,
    domain::{Action, Job, Origin, WatchJson},
    errors::ensure,
};

/// The newest format of a stored watch. One of format 1 goes on asking for HTML in no language, and
/// reads a page's first number where no price stands out, until it gets a new first check.
pub(super) const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    #[serde(default = "first_version")]
    pub(super) version: u32,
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

    /// Whether it is called at any time, and so has no timing.
    pub fn is_a_webhook(&self) -> bool {
        self.is_pushed() && self.rule.input().is_content()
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

    /// Where to call it, if it is a push watch and the HTTP server is on.
    pub fn push_address(&self, config: &Config) -> Option<String> {
        let secret = self.source.traits().hook?;
        Some(config.http.address()?.join(&format!("hook/{secret}")).to_string())
    }

    /// The shell commands that it runs.
    pub fn commands(&self) -> Vec<&str> {
        self.source.traits().command.into_iter().chain(self.options.fix.as_deref()).collect()
    }

    /// Whether it makes a request that a browser's address bar could not.
    pub fn has_own_request(&self) -> bool {
        let Options { method, headers, body, steps, .. } = &self.options;
        method.is_some() || headers.is_some() || body.is_some() || steps.is_some()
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

    /// Whether the two take the same answers as good.
    pub fn judges_like(&self, other: &Self) -> bool {
        let Options { status, expect, timeout, .. } = &self.options;
        (status, expect, timeout)
            == (&other.options.status, &other.options.expect, &other.options.timeout)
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
            way: if self.options.needs_the_browser() {
                Way::Browser(None)
            } else {
                Way::PlainFirst
            },
            workload,
        }
    }
}
