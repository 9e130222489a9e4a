//! A web page, a feed or a JSON API.

use std::{
    fmt,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::Result;
use async_trait::async_trait;
use regex::Regex;
use reqwest::{
    StatusCode,
    header::{
        ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH,
    },
};
use serde::{Deserialize, Serialize};
use url::{Position, Url};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Answer, CacheValidators, Content, Found, Kind, NoAnswer, Rendering, Request, Traits, Way,
};
use crate::{
    browser,
    browser::{Rendered, Visit},
    capacity,
    capacity::Lease,
    errors::ensure,
    text, time,
    time::{DAY, Millis, SECOND},
    watches::{
        Input, Options, Pen,
        options::{Method, names_a_credential},
        reading::{Document, login_needed},
    },
    web,
    web::{Connection, Fetch, Target},
};

const LONGEST_WAIT: Millis = DAY;
/// A page is the second choice, since a JSONPath can read its JSON-LD.
const JSON_FIRST: &str = "application/json, text/html;q=0.5, */*;q=0.1";

static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let names = "log[-_]?[io]n|sign[-_]?[io]n|sso|oauth2?|authorize|authenticate|wp-login";
    Regex::new(&format!(r"(?i)^(?:login|sso|auth)\.|/(?:{names})(?:/|\.[a-z]+$|$)"))
        .expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page(pub Url);

impl Page {
    pub fn written(&self, pen: &mut dyn Pen) -> String {
        let url = &self.0;
        if let Some(recalled) = pen.recall(url.as_str()) {
            return recalled;
        }
        let mut written = pen.plain(&url[..Position::BeforePassword]);
        written.extend(url.password().map(|password| pen.secret("password", password)));
        written += &pen.plain(&url[Position::AfterPassword..Position::BeforeQuery]);
        let field = |field: &str| match field.split_once('=') {
            Some((name, value)) if names_a_credential(name) && !value.is_empty() => {
                format!("{}={}", pen.plain(name), pen.likely_secret(name, value))
            }
            _ => pen.plain(field),
        };
        let query: Vec<String> = url.query().unwrap_or_default().split('&').map(field).collect();
        written + &query.join("&") + &pen.plain(&url[Position::AfterQuery..])
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = self.0.clone();
        let _ = shown.set_password(None);
        shown.fmt(f)
    }
}

#[async_trait]
impl Kind for Page {
    fn traits(&self) -> Traits<'_> {
        Traits {
            target: Target::of(&self.0),
            is_http: true,
            link: Some(self.to_string()),
            ..Traits::of_document("a page")
        }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        if let Way::Browser(memory) = request.way {
            return Box::pin(self.render(request, memory)).await;
        }
        let reach = request.reach().await?;
        let config = request.app.config();
        let mut fetch = Fetch::get(&config, &self.0, &reach, request.workload);
        shape(&mut fetch, request).map_err(NoAnswer::NotAllowed)?;
        if !request.negotiates {
            fetch.preferences.remove(ACCEPT_LANGUAGE);
        } else if request.options.select.as_ref().is_some_and(|it| it.starts_with('$')) {
            fetch.preferences.insert(ACCEPT, HeaderValue::from_static(JSON_FIRST));
        }
        if request.input == Input::Success {
            // A kept connection would hide a server that accepts no new ones.
            fetch.connection = Connection::Fresh;
            fetch.reads_body = request.needs_content;
        }
        let began = Instant::now();
        let page = request.app.web.fetch(&config, fetch).await?;
        let paused = page.lease.as_ref().map(Lease::waited).unwrap_or_default();
        Ok(self.answer(page, began.elapsed().saturating_sub(paused), request))
    }
}

impl Page {
    async fn render(
        &self,
        request: &Request<'_>,
        memory: Option<&browser::Memory>,
    ) -> Result<Answer, NoAnswer> {
        let reach = request.reach().await?;
        let Options { select, headers, steps, screenshot, .. } = request.options;
        let headers =
            headers.as_ref().map(|it| it.to_map()).transpose().map_err(NoAnswer::NotAllowed)?;
        let visit = Visit {
            headers: headers.unwrap_or_default(),
            steps: steps.as_ref().map_or(&[], |it| &it.0),
            wanted: select.as_deref(),
            takes_screenshot: *screenshot == Some(true),
            timeout: request.timeout(browser::USUAL_TIMEOUT),
            memory,
            ..Visit::to(&self.0, &reach, !request.origin.is_owner())
        };
        let Rendered { page, took, screenshot, memory, doubt } =
            request.app.browser.render(&request.app.config(), visit).await?;
        let rendering = Some(Rendering { memory, screenshot, doubt });
        Ok(Answer { rendering, ..self.answer(page, took, request) })
    }

    fn answer(&self, page: web::Page, took: Duration, request: &Request<'_>) -> Answer {
        let retry_after = retry_after(&page).filter(|_| !is_accepted(page.status, request));
        Answer {
            took,
            certified_until: page.certified_until,
            retry_after,
            content: content(&self.0, &page, retry_after, request),
            lease: page.lease,
            rendering: None,
        }
    }
}

/// Gives the request what the watch's keys ask for.
fn shape(fetch: &mut Fetch<'_>, request: &Request<'_>) -> Result<()> {
    let Options { method, headers, body, .. } = request.options;
    let method = method.unwrap_or(if body.is_some() { Method::Post } else { Method::Get });
    fetch.method = method.to_string().parse()?;
    fetch.deadline = request.timeout(fetch.deadline);
    if method == Method::Get {
        let known = &request.known;
        for (name, value) in [(IF_NONE_MATCH, &known.etag), (IF_MODIFIED_SINCE, &known.modified)] {
            fetch.headers.extend(value.as_ref().and_then(|it| Some((name, it.parse().ok()?))));
        }
    }
    if let Some(body) = body {
        fetch.headers.insert(CONTENT_TYPE, HeaderValue::from_static(body.content_type()));
        fetch.body = Some(body.0.clone());
    }
    if let Some(headers) = headers {
        fetch.headers.extend(headers.to_map()?);
    }
    if !request.needs_content {
        let redirects = (300..400).filter_map(|code| StatusCode::from_u16(code).ok());
        fetch.stops_at = redirects.filter(|status| is_accepted(*status, request)).collect();
    }
    Ok(())
}

fn is_accepted(status: StatusCode, request: &Request<'_>) -> bool {
    request.options.status.as_ref().map_or(status.is_success(), |it| it.contains(status))
}

fn retry_after(page: &web::Page) -> Option<Millis> {
    let value = page.header("retry-after")?.trim();
    let wait = match value.parse::<Millis>() {
        Ok(seconds) => seconds.saturating_mul(SECOND),
        Err(_) => {
            chrono::DateTime::parse_from_rfc2822(value).ok()?.timestamp_millis() - time::now()
        }
    };
    (wait > 0).then(|| wait.min(LONGEST_WAIT))
}

fn is_login(url: &Url) -> bool {
    LOGIN.is_match(&format!("{}{}", url.host_str().unwrap_or_default(), url.path()))
}

fn content(
    asked: &Url,
    page: &web::Page,
    retry_after: Option<Millis>,
    request: &Request<'_>,
) -> Result<Content> {
    if page.status == StatusCode::NOT_MODIFIED {
        return Ok(request.nothing_new());
    }
    ensure!(page.header("cf-mitigated").is_none(), "HTTP {}, a bot challenge", page.status);
    // A site that shows its login page is up.
    let needs_content = request.needs_content;
    let needs_login = needs_content && is_login(&page.url) && !is_login(asked);
    ensure!(!needs_login, "{}", login_needed(&page.url));
    let wait = retry_after.map(|it| format!("; it asks for a wait of {}", time::show_duration(it)));
    let own = request.options.status.as_ref().map(|it| format!(", and not {it}"));
    let notes: String = [own, wait].into_iter().flatten().collect();
    ensure!(is_accepted(page.status, request), "HTTP {}{notes}", page.status);
    if !needs_content {
        return Ok(request.nothing_new());
    }
    ensure!(!page.body.trim_ascii().is_empty(), "the page is empty");
    let digest = capacity::off_thread_if_huge(page.body.len(), || xxh3_64(&page.body));
    let header = |name| page.header(name).map(|value| text::clip(value, 300));
    Ok(Content {
        found: (request.known.digest != Some(digest))
            .then(|| Found::Document(document(asked, page, request.options).into())),
        validators: CacheValidators {
            etag: header("etag"),
            modified: header("last-modified"),
            digest: Some(digest),
        },
    })
}

fn document(asked: &Url, page: &web::Page, options: &Options) -> Document {
    let text = if page.is_binary() {
        let digest = capacity::off_thread_if_large(page.body.len(), || text::digest(&page.body));
        format!("{} bytes, digest {digest:x}", page.body.len())
    } else {
        options.headers.iter().fold(page.text(), |text, headers| headers.blank_in(text))
    };
    let path = |url: &Url| url.path().trim_end_matches('/').to_owned();
    let was_redirected = path(&page.url) != path(asked);
    let url = Some(page.url.clone());
    Document { is_html: page.is_html(), url, was_redirected, ..Document::plain(text) }
}
