//! Requests to addresses that a model or a member chose.
//!
//! Each hop is judged before anything connects, on the addresses that its name resolves to. The
//! client's own resolver applies the same rule, so a name that changes its answer gains nothing.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{
    Client, ClientBuilder, StatusCode,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, LOCATION},
};
use url::Url;

use super::address::{is_local, is_proxy_placeholder, is_public};
use crate::{
    config::{Config, HostRule},
    text,
};

const MOST_REDIRECTS: usize = 5;
const MOST_BYTES: usize = 10 << 20;
const DEADLINE: Duration = Duration::from_secs(30);
const CLIENTS_KEPT: usize = 32;

pub struct Fetch<'a> {
    pub url: &'a Url,
    /// The private addresses that this request may reach.
    pub allowed: &'a [HostRule],
}

pub struct Page {
    /// After redirects.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Page {
    pub fn content_type(&self) -> &str {
        self.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        text::decode_page(&self.body, self.content_type())
    }

    pub fn is_html(&self) -> bool {
        let start = String::from_utf8_lossy(self.body.get(..200).unwrap_or(&self.body));
        let start = start.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).to_lowercase();
        match self.content_type().to_lowercase() {
            kind if kind.contains("html") => true,
            kind if kind.is_empty() => {
                start.starts_with("<!doctype html") || start.starts_with("<html")
            }
            _ => false,
        }
    }

    pub fn is_binary(&self) -> bool {
        let start = self.body.get(..2048).unwrap_or(&self.body);
        start.starts_with(b"%PDF") || text::decode_page(start, self.content_type()).contains('\0')
    }
}

/// How a client connects. Each has a pool of its own, so a connection that one request was
/// allowed to open is never lent to another that would not be.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Route {
    Proxy,
    Public,
    /// To exactly these addresses, which a rule allows.
    Pinned(Vec<IpAddr>),
}

#[derive(Default)]
pub struct Web {
    clients: Mutex<HashMap<Route, Client>>,
}

/// Reads an address as people give it, with or without `https://`.
pub fn parse_url(text: &str) -> Result<Url> {
    let text = text.trim().trim_start_matches('<').trim_end_matches('>');
    let url = if text.contains("://") { text.parse() } else { format!("https://{text}").parse() };
    url.ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https")).with_context(|| {
        format!("`{text}` is not a web address; write one like https://example.org")
    })
}

impl Web {
    pub async fn fetch(&self, config: &Config, fetch: Fetch<'_>) -> Result<Page> {
        let late = |_| anyhow!("no complete answer within {} s", DEADLINE.as_secs());
        tokio::time::timeout(DEADLINE, self.follow(config, fetch)).await.map_err(late)?
    }

    async fn follow(&self, config: &Config, fetch: Fetch<'_>) -> Result<Page> {
        let mut url = fetch.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let client = self.client(config, route(config, &url, fetch.allowed).await?)?;
            let request = client.get(url.clone()).header(ACCEPT, "text/html, */*;q=0.8");
            let response = request.send().await.map_err(|error| anyhow!(super::cause(&error)))?;
            let (status, headers) = (response.status(), response.headers().clone());
            let Some(target) = headers.get(LOCATION).filter(|_| status.is_redirection()) else {
                let body = super::read_body(response, MOST_BYTES).await?;
                return Ok(Page { url, status, headers, body });
            };
            let target = url.join(&String::from_utf8_lossy(target.as_bytes()));
            url = target.context("it redirects to an invalid address")?;
            ensure!(matches!(url.scheme(), "http" | "https"), "it redirects away from the web");
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    fn client(&self, config: &Config, route: Route) -> Result<Client> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let builder: ClientBuilder = match route {
            Route::Proxy => super::proxied(config)?,
            _ => super::direct().dns_resolver(Arc::new(route.clone())),
        };
        if clients.len() >= CLIENTS_KEPT {
            clients.clear();
        }
        Ok(clients.entry(route).insert_entry(builder.build()?).get().clone())
    }
}

async fn route(config: &Config, url: &Url, allowed: &[HostRule]) -> Result<Route> {
    let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let port = url.port_or_known_default().unwrap_or_default();
    let may_use_proxy = config.proxy.is_some() && !is_local(url);
    let addresses = match lookup(name).await {
        Ok(addresses) => addresses,
        // Behind a proxy, public names often cannot be looked up at all.
        Err(_) if may_use_proxy => return Ok(Route::Proxy),
        Err(error) => return Err(error),
    };
    let is_outside =
        |address: &IpAddr| is_public(*address) || (may_use_proxy && is_proxy_placeholder(*address));
    if addresses.iter().all(is_outside) {
        return Ok(if may_use_proxy { Route::Proxy } else { Route::Public });
    }
    let covered = |address: &IpAddr| allowed.iter().any(|rule| rule.covers(name, *address, port));
    let usable: Vec<IpAddr> = addresses.into_iter().filter(covered).collect();
    ensure!(
        !usable.is_empty(),
        "{name} is a private address, which only owners can reach, once it is listed in \
         web.allow_private"
    );
    Ok(Route::Pinned(usable))
}

async fn lookup(name: &str) -> Result<Vec<IpAddr>> {
    let found = tokio::net::lookup_host((name, 0)).await;
    let found = found.map_err(|_| anyhow!("the name {name} could not be looked up"))?;
    Ok(found.map(|address| address.ip()).collect())
}

impl Resolve for Route {
    fn resolve(&self, name: Name) -> Resolving {
        let route = self.clone();
        Box::pin(async move {
            let addresses = match route {
                Self::Pinned(addresses) => addresses,
                _ => lookup(name.as_str()).await?.into_iter().filter(|at| is_public(*at)).collect(),
            };
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
