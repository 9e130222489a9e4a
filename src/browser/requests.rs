//! What becomes of each request that a page makes: it is left out, let through, or made for it.

use std::{collections::HashMap, sync::Mutex};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};
use url::{Origin, Url};

use super::{Visit, proxy, proxy::Gate, tab::Tab};
use crate::{sync::lock, web};

pub struct Requests<'a> {
    pub tab: &'a Tab,
    pub gate: &'a Gate,
    pub visit: &'a Visit<'a>,
    /// Where the browser does not trust the certificate. It knows neither the system's authorities
    /// nor what an owner has allowed, so Lapwing makes these requests and does its own checking.
    pub distrusted: Mutex<Vec<Origin>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Paused {
    request_id: String,
    request: Request,
    resource_type: String,
    auth_challenge: Option<Challenge>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    url: String,
    method: String,
    headers: HashMap<String, String>,
    post_data: Option<String>,
}

#[derive(Deserialize)]
struct Challenge {
    source: Option<String>,
}

impl Requests<'_> {
    pub async fn decide(&self, paused: Paused) {
        let (method, mut params) = match self.answer(&paused).await {
            Ok(answer) => answer,
            Err(_) => ("Fetch.failRequest", json!({ "errorReason": "ConnectionFailed" })),
        };
        params["requestId"] = paused.request_id.into();
        self.tab.tell(method, params);
    }

    async fn answer(&self, paused: &Paused) -> Result<(&'static str, Value)> {
        if let Some(challenge) = &paused.auth_challenge {
            let answer = match challenge.source.as_deref() {
                Some("Proxy") => {
                    json!({ "response": "ProvideCredentials", "username": proxy::USER, "password": self.gate.password })
                }
                _ => json!({ "response": "CancelAuth" }),
            };
            return Ok(("Fetch.continueWithAuth", json!({ "authChallengeResponse": answer })));
        }
        let url: Url = paused.request.url.parse()?;
        let is_needless = match paused.resource_type.as_str() {
            "Image" | "Font" | "Media" => !self.visit.takes_screenshot,
            "Ping" | "Prefetch" | "CSPViolationReport" => true,
            _ => url.path() == "/favicon.ico",
        };
        if is_needless || !url.scheme().starts_with("http") {
            return Ok(("Fetch.failRequest", json!({ "errorReason": "BlockedByClient" })));
        }
        let adds_headers =
            url.origin() == self.visit.url.origin() && !self.visit.headers.is_empty();
        let headers = || {
            let mut all = HeaderMap::try_from(&paused.request.headers)?;
            all.extend(if adds_headers { self.visit.headers.clone() } else { HeaderMap::new() });
            anyhow::Ok(all)
        };
        if lock(&self.distrusted).contains(&url.origin()) {
            return Ok((
                "Fetch.fulfillRequest",
                self.make(url, headers()?, &paused.request).await?,
            ));
        }
        let changes =
            if adds_headers { json!({ "headers": listed(&headers()?) }) } else { json!({}) };
        Ok(("Fetch.continueRequest", changes))
    }

    async fn make(&self, url: Url, headers: HeaderMap, asked: &Request) -> Result<Value> {
        let mut request = reqwest::Request::new(asked.method.parse()?, url);
        *request.headers_mut() = headers;
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        *request.body_mut() = asked.post_data.clone().map(Into::into);
        let response = self.gate.relay(request).await.context("there is no answer")?;
        let (status, headers) = (response.status().as_u16(), listed(response.headers()));
        let body = web::read_body(response, web::MOST_BYTES).await?;
        self.gate.count(&body);
        Ok(
            json!({ "responseCode": status, "responseHeaders": headers, "body": BASE64_STANDARD.encode(body) }),
        )
    }
}

fn listed(headers: &HeaderMap) -> Vec<Value> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    headers
        .iter()
        .map(|(name, value)| json!({ "name": name.as_str(), "value": text(value) }))
        .collect()
}
