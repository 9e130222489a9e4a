//! A SearXNG instance. It passes a query on to other engines, which may ignore its operators, so
//! sites and dates are checked here as well.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::NaiveDate;
use reqwest::{
    Client, StatusCode,
    header::{ACCEPT, ACCEPT_LANGUAGE},
};
use serde::Deserialize;
use url::Url;

use super::{Hit, Query, Results};
use crate::{
    config::{Config, WebUrl},
    text,
    time::{self, Zone},
    web,
};

/// A word that starts with one of these picks an engine, a language or a timeout, or redirects.
const COMMAND_MARKS: [char; 3] = ['!', ':', '<'];
/// Each `time_range`, with the days that it is sure to cover.
const RANGES: [(&str, i64); 4] = [("day", 1), ("week", 7), ("month", 30), ("year", 365)];

#[derive(Deserialize)]
struct Answer {
    results: Vec<Entry>,
    /// Each is a name and a reason.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// Absent from what is no page, such as a table of facts.
    url: Option<String>,
    title: Option<String>,
    content: Option<String>,
    published_date: Option<String>,
}

impl Entry {
    fn day(&self) -> Option<NaiveDate> {
        Some(NaiveDate::parse_and_remainder(self.published_date.as_ref()?, "%F").ok()?.0)
    }

    fn is_within_dates(&self, query: &Query) -> bool {
        let dates = query.after.unwrap_or(NaiveDate::MIN)..=query.before.unwrap_or(NaiveDate::MAX);
        self.day().is_none_or(|day| dates.contains(&day))
    }

    fn into_hit(self) -> Option<Hit> {
        let plain = |words: Option<String>| text::one_line(&words.unwrap_or_default(), 600);
        Some(Hit {
            date: self.day().map(|day| day.to_string()),
            url: self.url.filter(|url| !url.is_empty())?,
            title: plain(self.title),
            description: plain(self.content),
        })
    }
}

pub async fn find(
    client: &Client,
    base: &WebUrl,
    config: &Config,
    query: &Query,
) -> Result<Results> {
    let terms = Terms::of(&query.text);
    let response = client
        .get(base.join("search"))
        // Its limiter takes a request without these two for a bot's.
        .header(ACCEPT, "application/json, text/html;q=0.9")
        .header(ACCEPT_LANGUAGE, config.web.language.0.clone())
        .query(&[("q", terms.words.join(" ").as_str()), ("format", "json")])
        .query(&[("language", &config.search.language)])
        .query(&[("time_range", query.after.and_then(time_range))])
        .timeout(Duration::from_secs(20))
        .send()
        .await
        .map_err(|error| {
            anyhow!(
                "cannot reach SearXNG: {}; check that it runs at search.api_url",
                web::cause(&error)
            )
        })?;
    check_status(response.status())?;
    let body = web::read_body(response, 4 << 20).await.context("cannot read SearXNG's answer")?;
    let answer: Answer = serde_json::from_slice(&body).map_err(|error| {
        let error = text::one_line(&error.to_string(), 100);
        anyhow!("the answer is not SearXNG's JSON ({error}); check search.api_url")
    })?;

    let failures: Vec<String> =
        answer.unresponsive_engines.iter().map(|it| it.join(": ")).collect();
    let failures = text::one_line(&failures.join(", "), 200);
    ensure!(
        !answer.results.is_empty() || failures.is_empty(),
        "SearXNG has no results while engines behind it fail ({failures}); try again later, or \
         enable other engines in its settings.yml"
    );
    let hits: Vec<Hit> = answer
        .results
        .into_iter()
        .filter(|entry| entry.is_within_dates(query))
        .filter_map(Entry::into_hit)
        .filter(|hit| terms.allows(&hit.url))
        .take(query.count as usize)
        .collect();
    let mut notes = Vec::new();
    if !failures.is_empty() {
        notes.push(format!("Some of SearXNG's engines did not answer ({failures})"));
    }
    if query.after.or(query.before).is_some() {
        let note = "SearXNG cannot search between dates. Results dated outside them were dropped, \
            and one without a date may be from any time";
        notes.push(note.to_owned());
    }
    Ok(Results { hits, notes })
}

fn check_status(status: StatusCode) -> Result<()> {
    let fix = match status.as_u16() {
        200..=299 => return Ok(()),
        300..=399 => "set search.api_url to the address that it redirects to",
        401 => "put its login into search.api_url, as in https://NAME:PASSWORD@HOST",
        403 => "add `json` to search.formats in its settings.yml, and restart it",
        404 => "search.api_url must be the instance's front page, without /search",
        429 => {
            "its limiter allows programs few searches; set server.limiter to false in its \
             settings.yml, or add this machine to pass_ip in its limiter.toml"
        }
        _ => "its log should say why",
    };
    bail!("SearXNG answered {status}; {fix}")
}

/// The shortest one that reaches back to the start of `after`, if any does.
fn time_range(after: NaiveDate) -> Option<&'static str> {
    let age = (time::local(time::now(), Zone::UTC).date_naive() - after).num_days();
    RANGES.into_iter().find(|(_, days)| age < *days).map(|(name, _)| name)
}

/// A query's words, of which none is a command, and the sites that they ask for and against.
#[derive(Default)]
struct Terms {
    words: Vec<String>,
    sites: Vec<Url>,
    excluded_sites: Vec<Url>,
}

impl Terms {
    fn of(query: &str) -> Self {
        let mut terms = Self::default();
        let mut is_in_phrase = false;
        // SearXNG also splits at some control characters.
        for word in query.split(|c: char| c.is_whitespace() || c.is_control()) {
            if !is_in_phrase {
                terms.sites.extend(site_after("site:", word));
                terms.excluded_sites.extend(site_after("-site:", word));
            }
            let needs_quotes =
                word.starts_with(COMMAND_MARKS) && !is_in_phrase && !word.contains('"');
            terms.words.push(if needs_quotes {
                format!("\"{word}\"")
            } else {
                // More quotes would end the phrase, in which engines ignore punctuation anyway.
                word.trim_start_matches(COMMAND_MARKS).to_owned()
            });
            is_in_phrase ^= word.matches('"').count() % 2 == 1;
        }
        terms.words.retain(|word| !word.is_empty());
        terms
    }

    fn allows(&self, address: &str) -> bool {
        let Ok(url) = Url::parse(address) else { return self.sites.is_empty() };
        let dotted = |url: &Url| format!(".{}", url.host_str().unwrap_or_default());
        let holds_it = |site: &Url| {
            dotted(&url).ends_with(&dotted(site)) && url.path().starts_with(site.path())
        };
        (self.sites.is_empty() || self.sites.iter().any(holds_it))
            && !self.excluded_sites.iter().any(holds_it)
    }
}

/// `None` if the word is not that operator followed by a site.
fn site_after(operator: &str, word: &str) -> Option<Url> {
    let site = word.trim_matches(['(', ')']).strip_prefix(operator)?;
    web::parse_url(site.trim_start_matches(['*', '.'])).ok()
}
