//! What a page has asked for, and how that went.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use anyhow::Result;
use serde::Deserialize;
use url::Url;

use super::{cdp::Event, proxy::Gate};
use crate::text;

const MOST_TRACKED: usize = 1000;
/// A page does not wait longer than this for what it asks of other sites.
const PATIENCE_WITH_OTHERS: Duration = Duration::from_secs(5);

pub struct Traffic {
    /// The id of the top frame.
    frame: String,
    /// The address that the top frame last asked for.
    pub url: Url,
    /// The answer to that, or the browser's name for the error.
    pub document: Option<Result<Head, String>>,
    /// The requests for documents, scripts and data that have not ended, by their ids.
    open: HashMap<String, Open>,
    /// What went wrong with those to the page's own site, by their [`label`].
    failed: BTreeMap<String, String>,
    /// Those that got a 4xx, which many a whole page does too, with the status.
    refused: BTreeMap<String, u16>,
    answered: BTreeSet<String>,
    pub last_active: Instant,
}

struct Open {
    url: Url,
    since: Instant,
    is_the_page: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub status: u16,
    pub headers: HashMap<String, String>,
    mime_type: String,
    pub security_details: Option<Certificate>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    /// In seconds.
    pub valid_to: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    request_id: String,
    frame_id: Option<String>,
    /// It is empty for a worker's script, whose end is told only to the worker.
    loader_id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    request: Option<Asked>,
    response: Option<Head>,
    error_text: Option<String>,
}

#[derive(Deserialize)]
struct Asked {
    url: String,
}

impl Traffic {
    pub fn new(frame: &str, url: &Url) -> Self {
        Self {
            frame: frame.to_owned(),
            url: url.clone(),
            document: None,
            open: HashMap::new(),
            failed: BTreeMap::new(),
            refused: BTreeMap::new(),
            answered: BTreeSet::new(),
            last_active: Instant::now(),
        }
    }

    pub fn take_in(&mut self, event: &Event, gate: &Gate) -> Result<()> {
        match event.method.as_str() {
            "Network.requestWillBeSent" => self.begin(event.read()?),
            "Network.responseReceived" => self.answer(event.read()?, gate),
            "Network.loadingFinished" | "Network.loadingFailed" => self.end(event.read()?, gate),
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, it: Progress) {
        let Some(url) = it.request.and_then(|it| it.url.parse::<Url>().ok()) else { return };
        // A frame's content is not read, so only the top one is waited for.
        let is_on_top = it.frame_id.as_ref() == Some(&self.frame)
            && it.loader_id.is_some_and(|it| !it.is_empty());
        let is_the_page = it.kind.as_deref() == Some("Document");
        let is_data = matches!(it.kind.as_deref(), Some("Script" | "XHR" | "Fetch"));
        if !is_on_top || !(is_the_page || is_data) || !url.scheme().starts_with("http") {
            return;
        }
        if is_the_page {
            self.url = url.clone();
            self.document = None;
            self.open.clear();
            self.failed.clear();
            self.refused.clear();
            self.answered.clear();
        }
        self.last_active = Instant::now();
        if self.open.len() < MOST_TRACKED {
            self.open.insert(it.request_id, Open { url, since: Instant::now(), is_the_page });
        }
    }

    fn answer(&mut self, it: Progress, gate: &Gate) {
        let Some((open, head)) = self.open.get(&it.request_id).zip(it.response) else { return };
        let url = open.url.clone();
        if open.is_the_page {
            self.document = Some(Ok(head));
        } else if head.status >= 500 || head.status == 429 {
            self.fail(&url, format!("HTTP {}", head.status), gate);
        } else {
            self.note_answer(&url, head.status, gate);
            // A page may never read a stream or an empty answer to its end.
            if head.mime_type == "text/event-stream" || head.status >= 204 {
                self.open.remove(&it.request_id);
            }
        }
    }

    fn end(&mut self, it: Progress, gate: &Gate) {
        let Some(open) = self.open.remove(&it.request_id) else { return };
        self.last_active = Instant::now();
        match it.error_text {
            // An error status with no page of its own is still the site's answer.
            Some(why)
                if why.contains("HTTP_RESPONSE_CODE") && matches!(self.document, Some(Ok(_))) => {}
            Some(why) if open.is_the_page && why != "net::ERR_ABORTED" => {
                self.document = Some(Err(why))
            }
            // These are the page's own doing, or the browser's.
            Some(why) if ["ABORTED", "BLOCKED", "ERR_FAILED"].iter().any(|it| why.contains(it)) => {
            }
            Some(why) => self.fail(&open.url, why, gate),
            None => {}
        }
    }

    fn note_answer(&mut self, url: &Url, status: u16, gate: &Gate) {
        self.failed.remove(&label(url));
        let has_room = self.refused.len() + self.answered.len() < MOST_TRACKED;
        if !self.is_own(url) || gate.has_refused(url) || !has_room {
            return;
        }
        if status >= 400 {
            self.refused.insert(label(url), status);
            return;
        }
        self.answered.insert(label(url));
        // A page renews its token and asks again.
        self.refused.retain(|what, status| *status != 401 || *what != label(url));
    }

    /// What was refused before a step may be granted after it.
    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    /// The requests to its own site that got a 4xx, each with what is wrong.
    pub fn refusals(&self) -> impl Iterator<Item = (String, String)> {
        self.refused.iter().map(|(what, status)| (what.clone(), format!("HTTP {status}")))
    }

    /// Those that got an answer every time.
    pub fn answered(&self) -> impl Iterator<Item = String> {
        self.answered.iter().filter(|it| !self.refused.contains_key(*it)).cloned()
    }

    fn fail(&mut self, url: &Url, why: String, gate: &Gate) {
        if self.is_own(url) && !gate.has_refused(url) && self.failed.len() < MOST_TRACKED {
            self.failed.insert(label(url), why);
        }
    }

    fn is_own(&self, url: &Url) -> bool {
        is_own(url.host_str().unwrap_or_default(), &self.url)
    }

    /// A request that the page is still waiting for. `patience` is for those to its own site.
    pub fn awaited(&self, dispensable: &[String], patience: Duration) -> Option<String> {
        let is_awaited = |it: &&Open| {
            let patience =
                if self.is_own(&it.url) { patience } else { patience.min(PATIENCE_WITH_OTHERS) };
            it.is_the_page
                || (it.since.elapsed() < patience && !dispensable.contains(&label(&it.url)))
        };
        self.open.values().filter(is_awaited).min_by_key(|it| it.since).map(|it| label(&it.url))
    }

    /// The requests to its own site that have failed or been open for `long`, each with what is wrong.
    pub fn troubles(&self, long: Duration) -> BTreeMap<String, String> {
        let open =
            self.open.values().filter(|it| self.is_own(&it.url) && it.since.elapsed() >= long);
        open.map(|it| (label(&it.url), "no answer".to_owned())).chain(self.failed.clone()).collect()
    }
}

/// Whether `host` belongs to the site of `page`, as `api.shop.co.uk` does to `www.shop.co.uk`.
pub fn is_own(host: &str, page: &Url) -> bool {
    let Some(domain) = page.domain() else { return page.host_str() == Some(host) };
    let labels: Vec<&str> = domain.rsplit('.').collect();
    let has_long_suffix =
        matches!(labels[..], [country, kind, _, ..] if country.len() == 2 && kind.len() <= 3);
    let site = labels.iter().take(if has_long_suffix { 3 } else { 2 });
    host.rsplit('.').take(site.len()).eq(site.copied())
}

/// An address without the parts that differ from visit to visit, which may also be secret.
fn label(url: &Url) -> String {
    let is_an_id = |part: &str| part.len() > 2 && part.contains(|c: char| c.is_ascii_digit());
    let path: Vec<&str> =
        url.path().split('/').map(|part| if is_an_id(part) { "*" } else { part }).collect();
    text::clip(&format!("{}{}", url.host_str().unwrap_or_default(), path.join("/")), 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_includes_its_subdomains_and_no_neighbour() {
        let page = "https://www.shop.co.uk/kettle".parse().unwrap();
        let hosts = ["api.shop.co.uk", "shop.co.uk", "ads.co.uk", "co.uk"];
        assert_eq!(hosts.map(|host| is_own(host, &page)), [true, true, false, false]);
        assert!(is_own("cdn.shop.com", &"https://shop.com".parse().unwrap()));
    }

    #[test]
    fn a_label_has_no_id_and_no_query() {
        assert_eq!(
            label(&"https://a.org/v2/poll/8f3a9?token=x".parse().unwrap()),
            "a.org/v2/poll/*"
        );
    }
}
