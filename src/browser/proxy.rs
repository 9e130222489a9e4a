//! The HTTP proxy through which one visit makes every connection. It applies the address guard, and
//! has a password that only that visit's tab is told.

use std::{
    collections::HashMap,
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::TryStreamExt;
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{self, HeaderMap, HeaderValue},
    server::conn::http1,
    service::service_fn,
    upgrade::OnUpgrade,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use reqwest::Body;
use subtle::ConstantTimeEq;
use tokio::{
    io::{AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_util::{io::InspectReader, sync::CancellationToken, task::AbortOnDropHandle};
use url::Url;

use crate::{
    config::Config,
    sync::lock,
    text,
    web::{self, FetchError, Reach, Web},
};

pub const USER: &str = "lapwing";
pub const MOST_BYTES: usize = 100 << 20;
/// More than Chromium opens.
const MOST_CONNECTIONS: usize = 192;
const HEADERS_WITHIN: Duration = Duration::from_secs(10);
const FAILURES_KEPT: usize = 200;
const FOR_ONE_HOP: [&str; 6] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "host",
];

/// Dropping it closes its port and its connections.
pub struct Proxy {
    pub address: SocketAddr,
    pub gate: Arc<Gate>,
    _serving: AbortOnDropHandle<()>,
}

pub struct Gate {
    web: Arc<Web>,
    config: Arc<Config>,
    reach: Reach,
    pub password: String,
    /// Why the last try to reach a host and port failed. The browser is told only that it did.
    failures: Mutex<HashMap<String, FetchError>>,
    received: AtomicUsize,
    /// Cancelled when the page has loaded more than [`MOST_BYTES`].
    pub is_spent: CancellationToken,
}

impl Proxy {
    pub async fn open(web: &Arc<Web>, config: &Arc<Config>, reach: &Reach) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let gate = Arc::new(Gate {
            web: web.clone(),
            config: config.clone(),
            reach: reach.clone(),
            password: text::random_code(32)?,
            failures: Mutex::default(),
            received: AtomicUsize::new(0),
            is_spent: CancellationToken::new(),
        });
        let address = listener.local_addr()?;
        let _serving = AbortOnDropHandle::new(tokio::spawn(serve(listener, gate.clone())));
        Ok(Self { address, gate, _serving })
    }
}

async fn serve(listener: TcpListener, gate: Arc<Gate>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MOST_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(gate.clone().converse(stream))),
            // The caller has gone, or descriptors are short for the moment.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

impl Gate {
    /// A connection's errors are for the browser to report.
    async fn converse(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let tunnel = Mutex::new(None);
        let service =
            service_fn(async |request| Ok::<_, Infallible>(self.answer(request, &tunnel).await));
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADERS_WITHIN)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await;
        let tunnel = lock(&tunnel).take();
        if let Some((browser, site)) = tunnel {
            let _ = self.carry(browser, site).await;
        }
    }

    async fn answer(
        self: &Arc<Self>,
        mut request: Request<Incoming>,
        tunnel: &Mutex<Option<(OnUpgrade, TcpStream)>>,
    ) -> Response<Body> {
        if !self.knows(request.headers()) {
            let mut challenge = empty(StatusCode::PROXY_AUTHENTICATION_REQUIRED);
            let scheme = HeaderValue::from_static("Basic realm=\"lapwing\"");
            challenge.headers_mut().insert(header::PROXY_AUTHENTICATE, scheme);
            return challenge;
        }
        let is_a_tunnel = request.method() == Method::CONNECT;
        let url = format!("{}{}", if is_a_tunnel { "https://" } else { "" }, request.uri());
        let Ok(url) = url.parse::<Url>() else { return empty(StatusCode::BAD_REQUEST) };
        let answer = if is_a_tunnel {
            let site = self.noting(&url, web::tunnel(&self.config, &url, &self.reach).await);
            site.map(|site| {
                *lock(tunnel) = Some((hyper::upgrade::on(&mut request), site));
                empty(StatusCode::OK)
            })
        } else {
            self.forward(url, request).await
        };
        answer.unwrap_or_else(|| empty(StatusCode::BAD_GATEWAY))
    }

    fn knows(&self, headers: &HeaderMap) -> bool {
        let expected =
            format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{}", self.password)));
        headers
            .get(header::PROXY_AUTHORIZATION)
            .is_some_and(|it| it.as_bytes().ct_eq(expected.as_bytes()).into())
    }

    async fn forward(
        self: &Arc<Self>,
        url: Url,
        request: Request<Incoming>,
    ) -> Option<Response<Body>> {
        let (head, body) = request.into_parts();
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        *request.body_mut() = Some(Body::wrap(body));
        let answer = self.relay(request).await?;
        let mut response = empty(answer.status());
        *response.headers_mut() = answer.headers().clone();
        let gate = self.clone();
        *response.body_mut() =
            Body::wrap_stream(answer.bytes_stream().inspect_ok(move |it| gate.count(it)));
        Some(response)
    }

    /// `None` if there is no answer, and [`Self::take_failure`] then says why.
    pub async fn relay(&self, mut request: reqwest::Request) -> Option<reqwest::Response> {
        let url = request.url().clone();
        FOR_ONE_HOP.iter().for_each(|name| drop(request.headers_mut().remove(*name)));
        let mut answer = self.web.relay(&self.config, &self.reach, request).await;
        // The browser would take it for this proxy's challenge, and answer for ever.
        if answer.as_ref().is_ok_and(|it| it.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED)
        {
            answer = Err(anyhow!("a proxy on the way wants a password; check `proxy`").into());
        }
        let mut answer = self.noting(&url, answer)?;
        FOR_ONE_HOP.iter().for_each(|name| drop(answer.headers_mut().remove(*name)));
        Some(answer)
    }

    async fn carry(&self, browser: OnUpgrade, site: TcpStream) -> Result<()> {
        site.set_nodelay(true)?;
        let (mut from_browser, mut to_browser) = tokio::io::split(TokioIo::new(browser.await?));
        let (from_site, mut to_site) = site.into_split();
        let mut from_site = InspectReader::new(from_site, |bytes| self.count(bytes));
        tokio::select! {
            sent = copy(&mut from_browser, &mut to_site) => sent?,
            received = copy(&mut from_site, &mut to_browser) => received?,
        };
        to_browser.shutdown().await.context("the browser has hung up")
    }

    pub fn count(&self, bytes: &[u8]) {
        if self.received.fetch_add(bytes.len(), Ordering::Relaxed) > MOST_BYTES {
            self.is_spent.cancel();
        }
    }

    fn noting<T>(&self, url: &Url, outcome: Result<T, FetchError>) -> Option<T> {
        let mut failures = lock(&self.failures);
        failures.remove(&host_and_port(url));
        let keep = |why| {
            if failures.len() >= FAILURES_KEPT {
                failures.clear();
            }
            failures.insert(host_and_port(url), why);
        };
        outcome.map_err(keep).ok()
    }

    pub fn has_refused(&self, url: &Url) -> bool {
        matches!(lock(&self.failures).get(&host_and_port(url)), Some(FetchError::Refused(_)))
    }

    pub fn take_failure(&self, url: &Url) -> Option<FetchError> {
        lock(&self.failures).remove(&host_and_port(url))
    }
}

fn host_and_port(url: &Url) -> String {
    format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    )
}

fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(Bytes::new().into());
    *response.status_mut() = status;
    response
}
