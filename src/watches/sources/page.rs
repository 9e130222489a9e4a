//! A web page, a feed or a JSON API.

use std::{fmt, time::Instant};

use anyhow::Result;
use async_trait::async_trait;
use reqwest::{
    StatusCode,
    header::{IF_MODIFIED_SINCE, IF_NONE_MATCH},
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Answer, CacheValidators, Content, Cost, Kind, NoAnswer, Request, Traits};
use crate::{
    errors::ensure,
    text,
    watches::{conditions::Rule, reading::Document},
    web,
    web::{Fetch, Target},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page(pub Url);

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
            noun: "a page",
            target: Target::of(&self.0),
            has_content: true,
            cost: Cost::Request,
            default_rule: Rule::Changes,
            link: Some(self.to_string()),
            command: None,
            hook: None,
        }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let reach = request.reach().await?;
        let mut fetch = Fetch::get(&request.app.config(), &self.0, &reach);
        let known = &request.known;
        for (name, value) in [(IF_NONE_MATCH, &known.etag), (IF_MODIFIED_SINCE, &known.modified)] {
            fetch
                .headers
                .extend(value.as_ref().and_then(|value| Some((name, value.parse().ok()?))));
        }
        let began = Instant::now();
        let page = request.app.web.fetch(&request.app.config(), fetch).await?;
        Ok(Answer {
            took: began.elapsed(),
            certified_until: page.certified_until,
            content: content(&page, request),
        })
    }
}

fn content(page: &web::Page, request: &Request<'_>) -> Result<Content> {
    if page.status == StatusCode::NOT_MODIFIED {
        return Ok(request.nothing_new());
    }
    ensure!(page.header("cf-mitigated").is_none(), "HTTP {}, a bot challenge", page.status);
    ensure!(page.status.is_success(), "HTTP {}", page.status);
    if !request.input.is_content() && request.options.select.is_none() {
        return Ok(request.nothing_new());
    }
    ensure!(!page.body.trim_ascii().is_empty(), "the page is empty");
    let digest = text::digest(&page.body);
    let header = |name| page.header(name).map(|value| text::clip(value, 300));
    Ok(Content {
        document: (request.known.digest != Some(digest)).then(|| document(page, digest)),
        validators: CacheValidators {
            etag: header("etag"),
            modified: header("last-modified"),
            digest: Some(digest),
        },
    })
}

fn document(page: &web::Page, digest: u64) -> Document {
    let bytes = match page.body.trim_ascii_start() {
        _ if page.is_binary() => format!("{} bytes, digest {digest:x}", page.body.len()).into(),
        // XML names its own encoding, which the feed parser wants to apply itself.
        xml if xml.starts_with(b"<?xml") => xml.to_vec(),
        _ => page.text().into_bytes(),
    };
    Document { bytes, is_html: page.is_html(), url: Some(page.url.to_string()) }
}
