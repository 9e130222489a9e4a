//! From what someone asked for to a valid watch that has had its first check.

use anyhow::{Context, Result, bail, ensure};

use super::{Change, Common, Timing, draft};
use crate::{
    access,
    app::App,
    domain::{Action, Job, Origin, Rule, Source, Watch},
    text, time,
    time::{MINUTE, Schedule},
    watch, web,
};

/// In an update, what is left out stays as it was, and `none` clears it.
#[derive(Default)]
pub struct WatchRequest<'a> {
    pub common: Common<'a>,
    pub url: Option<&'a str>,
    pub command: Option<&'a str>,
    pub every: Option<&'a str>,
    pub select: Option<&'a str>,
    pub when: Option<&'a str>,
    pub value: Option<&'a str>,
    pub ignore: Option<&'a str>,
    pub confirm: Option<u32>,
    pub urgent: Option<bool>,
    pub then: Option<&'a str>,
    pub fix: Option<&'a str>,
    pub host: Option<bool>,
}

impl WatchRequest<'_> {
    /// The watch that this asks for, checked as far as that can be done without looking.
    pub fn watch(&self, old: Option<&Job>) -> Result<Watch> {
        let source = match (self.url, self.command) {
            (Some(_), Some(_)) => bail!("give one of url and command, not both"),
            (Some(url), None) if url.trim().eq_ignore_ascii_case("push") => {
                match old.and_then(Job::hook) {
                    Some(_) => None,
                    None => Some(Source::Push(access::random_code(32)?)),
                }
            }
            (Some(url), None) => Some(address(url)?),
            (None, command) => command.map(|command| Source::Command(command.to_owned())),
        };
        let mut watch = match (old.and_then(Job::watch), source) {
            (Some(old), None) => old.clone(),
            (Some(old), Some(source)) => {
                let mut watch = old.clone();
                watch.vouched = old.vouched && old.source == source;
                watch.source = source;
                watch
            }
            (None, Some(source)) => Watch::new(source),
            (None, None) => bail!("say what to watch, with url (https://example.org) or command"),
        };
        for (field, given) in [
            (&mut watch.select, self.select),
            (&mut watch.ignore, self.ignore),
            (&mut watch.then, self.then),
            (&mut watch.fix, self.fix),
        ] {
            if let Some(text) = given.map(str::trim) {
                *field = Some(text.to_owned()).filter(|text| !text.is_empty() && text != "none");
            }
        }
        watch.rule = rule(self.when, self.value, &watch.rule)?;
        watch.host = self.host.unwrap_or(watch.host);
        watch.tune(self.confirm, self.urgent);
        ensure!((1..=20).contains(&watch.confirm()), "confirm is a number of checks, from 1 to 20");
        ensure!(
            !matches!(watch.source, Source::Tcp { .. }) || !watch.rule.reads_content(),
            "a TCP port has no content; use when down or when slower"
        );
        ensure!(
            !(watch.is_pushed() && matches!(watch.rule, Rule::Slower(_))),
            "a push watch makes no request to time; use when down"
        );
        watch::validate(&watch)?;
        Ok(watch)
    }
}

/// `vouched` says that an owner stands behind the address as it is now.
pub async fn draft_watch(
    app: &App,
    origin: &Origin,
    old: Option<Job>,
    request: WatchRequest<'_>,
    vouched: bool,
) -> Result<Change> {
    let mut watch = request.watch(old.as_ref())?;
    watch.vouched |= vouched && origin.is_owner();
    if watch.commands().next().is_some() {
        let is_maker = old.as_ref().is_none_or(|old| old.person == origin.person);
        ensure!(origin.is_owner() && is_maker, "only an owner's own watch can run a command");
    }
    let usual = Schedule::Every { length: 5 * MINUTE, from: time::now() };
    let timing = request.every.map(Timing::Every).or(old.is_none().then_some(Timing::Known(usual)));
    let has_looked = old.as_ref().and_then(Job::watch).is_some_and(|old| old.looks_like(&watch));
    let is_heard = request.common.to.is_none() && old.as_ref().is_none_or(|old| old.to == old.chat);
    let action = Action::Watch(Box::new(watch.clone()));
    let mut change = draft(app, origin, old, request.common, timing, action).await?;
    if let (Change::Save { first, .. }, false) = (&mut change, has_looked) {
        *first = Some(Box::new(watch::first_check(app, origin, &watch, is_heard).await?));
    }
    Ok(change)
}

fn address(text: &str) -> Result<Source> {
    if !text.trim().to_lowercase().starts_with("tcp://") {
        return web::parse_url(text).map(Source::Url);
    }
    let read = || {
        let url = url::Url::parse(text.trim()).ok()?;
        Some(Source::Tcp {
            host: url.host_str()?.trim_matches(['[', ']']).to_owned(),
            port: url.port()?,
        })
    };
    read().with_context(|| format!("`{text}` needs a host and a port, as in tcp://example.org:22"))
}

fn rule(when: Option<&str>, value: Option<&str>, old: &Rule) -> Result<Rule> {
    let kept = old.to_string();
    let kept = kept.split(' ').next().unwrap_or_default();
    let when = when.unwrap_or(kept).trim().to_lowercase();
    let value = value.map(str::trim).filter(|value| !value.is_empty());
    if when == kept && value.is_none() {
        return Ok(old.clone());
    }
    let needs = |example| format!("when {when} needs a value, such as {example}");
    let words = || value.map(str::to_owned).with_context(|| needs("\"in stock\""));
    let number = || value.and_then(text::read_number).with_context(|| needs("40 or 1.299,00"));
    Ok(match when.as_str() {
        "changes" if value.is_some() => bail!("value needs a rule to go with, as in when below"),
        "changes" => Rule::Changes,
        "down" => Rule::Down,
        "contains" => Rule::Contains(words()?),
        "lacks" => Rule::Lacks(words()?),
        "above" => Rule::Above(number()?),
        "below" => Rule::Below(number()?),
        "slower" => Rule::Slower(value.and_then(slowness).with_context(|| needs("2s or 500ms"))?),
        _ => bail!(
            "`{when}` is not a rule; use changes, down, slower, contains, lacks, above or below"
        ),
    })
}

/// A bare number is seconds unless it is too large for that, since no request takes over 30.
fn slowness(text: &str) -> Option<time::Millis> {
    let text = text.trim_start_matches("than").trim();
    let seconds = text.trim_end_matches(['s', ' ']).parse::<f64>().ok();
    let millis = match seconds {
        Some(number) if number > 30.0 && !text.ends_with('s') => number as i64,
        Some(seconds) => (seconds * 1000.0) as i64,
        None => time::parse_duration(text).ok()?,
    };
    Some(millis).filter(|millis| *millis > 0)
}
