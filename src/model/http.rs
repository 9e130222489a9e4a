//! What all providers share: one POST, and its event stream read under deadlines and a cap.

use std::{
    ops::ControlFlow,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use futures_util::StreamExt;
use reqwest::{Client, Method, RequestBuilder, Response, header::CONTENT_TYPE};
use serde::Serialize;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::{Instant, timeout_at};

use super::{
    Fault, FaultKind,
    meter::{self, Meter},
};
use crate::{
    capacity,
    config::{Api, Config, Endpoint, Secret},
    sync::lock,
    time, web,
};

const STALL: Duration = Duration::from_secs(3 * 60);
/// A model on modest hardware is silent for minutes while it reads a long prompt.
const LOCAL_STALL: Duration = Duration::from_secs(15 * 60);
/// Keep-alive comments show that a request is still queued, and make the wait this many times as long.
const KEPT_ALIVE: u32 = 5;
const LONGEST_ANSWER: Duration = Duration::from_secs(60 * 60);
const MOST_BYTES: usize = 64 << 20;

pub struct Server {
    pub endpoint: Endpoint,
    client: Client,
    stall: Duration,
}

impl Server {
    pub fn new(config: &Config, endpoint: &Endpoint) -> Result<Self> {
        let url = &endpoint.base_url.0;
        let usual = if web::is_local(url) { LOCAL_STALL } else { STALL };
        Ok(Self {
            endpoint: endpoint.clone(),
            client: web::service_client(config, url)?.build()?,
            stall: endpoint.stall_timeout.map_or(usual, |length| time::to_std(length.0)),
        })
    }

    /// Marks the vendor fields that came from here, and so may go back here.
    pub fn source(&self) -> String {
        format!("{} {}", self.endpoint.base_url.0.authority(), self.endpoint.name)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, self.address(path))
    }

    /// A request to one of the server's own routes, which lie beside its `/v1`.
    pub fn beside_v1(&self, method: Method, path: &str) -> RequestBuilder {
        let base = self.endpoint.base_url.0.as_str().trim_end_matches('/');
        self.request(method, format!("{}/{path}", base.trim_end_matches("/v1"))).timeout(self.stall)
    }

    /// Anthropic's address is usually written without its version, and the others with theirs.
    fn address(&self, path: &str) -> String {
        let base = &self.endpoint.base_url;
        let has_version = base.0.path().trim_end_matches('/').ends_with("/v1");
        match self.endpoint.api() {
            Api::Messages if !has_version => base.join(&format!("v1/{path}")).to_string(),
            Api::Messages | Api::Chat | Api::Responses => base.join(path).to_string(),
        }
    }

    fn request(&self, method: Method, address: String) -> RequestBuilder {
        let request = self.client.request(method, address);
        let key = self.endpoint.api_key.as_ref().map(Secret::expose);
        let request = match (self.endpoint.api(), key) {
            (Api::Messages, _) => request
                .header("anthropic-version", "2023-06-01")
                .header("x-api-key", key.unwrap_or_default()),
            (Api::Chat | Api::Responses, Some(key)) => request.bearer_auth(key),
            (Api::Chat | Api::Responses, None) => request,
        };
        // A configured header replaces one of the same name.
        request.headers(self.endpoint.headers.0.clone())
    }

    /// A request with `body` and whatever the config adds to it.
    pub fn post(&self, path: &str, mut body: Value, tools: Vec<impl Serialize>) -> RequestBuilder {
        #[derive(Serialize)]
        struct Whole<T> {
            #[serde(flatten)]
            body: Value,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            tools: Vec<T>,
        }
        for (key, value) in self.endpoint.extra.iter().filter(|(key, _)| *key != "tools") {
            body[key] = value.clone();
        }
        let request = self.request(Method::POST, self.address(path));
        request.json(&Whole { body, tools }).timeout(LONGEST_ANSWER)
    }

    /// Hands each event's data to `take`, until it breaks or the stream ends. A server that
    /// answers with plain JSON instead gives one event.
    pub async fn stream(
        &self,
        request: RequestBuilder,
        begin_within: Option<Duration>,
        meter: &Meter,
        mut take: impl FnMut(&str) -> Result<ControlFlow<()>, Fault>,
    ) -> Result<(), Fault> {
        let mut take = |data: &str| {
            let flow = capacity::off_thread_if_large(data.len(), || take(data))?;
            meter.count(data).map(|()| flow)
        };
        let patience = begin_within.map_or(self.stall, |limit| limit.min(self.stall));
        let deadline = Instant::now() + patience;
        let response = timeout_at(deadline, request.send()).await.map_err(|_| stalled(patience))?;
        let response = response.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        let headers = response.headers().clone();
        let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if !status.is_success() || kind.is_some_and(|kind| kind.starts_with("application/json")) {
            let body = timeout_at(deadline, web::read_body(response, MOST_BYTES)).await;
            let body = body.map_err(|_| stalled(patience))?.unwrap_or_default();
            let body = String::from_utf8_lossy(&body);
            if status.is_success() {
                return take(&body).map(drop);
            }
            return Err(Fault::refusal(Some(status.as_u16()), &headers, &body));
        }
        let first_event_within = begin_within.map_or(self.stall * KEPT_ALIVE, |_| patience);
        self.read_events(response, first_event_within, take).await
    }

    async fn read_events(
        &self,
        response: Response,
        mut patience: Duration,
        mut take: impl FnMut(&str) -> Result<ControlFlow<()>, Fault>,
    ) -> Result<(), Fault> {
        let last_byte = Mutex::new(Instant::now());
        let received = AtomicUsize::new(0);
        let capped = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| std::io::Error::other(web::cause(&error)))?;
            *lock(&last_byte) = Instant::now();
            if received.fetch_add(chunk.len(), Relaxed) > MOST_BYTES {
                Err(std::io::Error::other("it is too long"))
            } else {
                Ok(chunk)
            }
        });
        let mut events = SseStream::from_bytes_stream(capped);
        let mut last_event = Instant::now();
        loop {
            let silent_at = *lock(&last_byte) + self.stall;
            let Ok(event) = timeout_at(silent_at.min(last_event + patience), events.next()).await
            else {
                if lock(&last_byte).elapsed() >= self.stall {
                    return Err(stalled(self.stall));
                }
                if last_event.elapsed() >= patience {
                    return Err(stalled(patience));
                }
                continue;
            };
            let Some(event) = event else { return Ok(()) };
            if received.load(Relaxed) > MOST_BYTES {
                return Err(meter::endless());
            }
            let event = event.map_err(|error| Fault::broken_off(&error.to_string()))?;
            let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
            if take(&data)?.is_break() {
                return Ok(());
            }
            patience = self.stall * KEPT_ALIVE;
            last_event = Instant::now();
            // Events that have arrived already would otherwise be read with no pause for others.
            tokio::task::consume_budget().await;
        }
    }

    fn unreachable(&self, error: &reqwest::Error) -> Fault {
        let host = self.endpoint.base_url.0.origin().ascii_serialization();
        let why = web::cause(error);
        let sentence = format!(
            "The model at {host} cannot be reached ({why}), so check that it is running and that \
             model.base_url is right."
        );
        Fault::new(FaultKind::Passing(None), sentence)
    }
}

fn stalled(patience: Duration) -> Fault {
    let sentence = format!(
        "The model sent nothing for {}, so try again, or raise model.stall_timeout if it is that slow.",
        time::show_duration(time::from_std(patience))
    );
    Fault::new(FaultKind::Stalled, sentence)
}
