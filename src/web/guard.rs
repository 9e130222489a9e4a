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
    Client, ClientBuilder, Method, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{ACCEPT, HeaderMap, LOCATION},
    tls::TlsInfo,
};
use url::Url;

use super::{
    Page,
    address::{is_local, is_proxy_placeholder, is_public},
};
use crate::{
    config::{Config, HostRule},
    time::Millis,
};

const MOST_REDIRECTS: usize = 5;
const MOST_BYTES: usize = 10 << 20;
const DEADLINE: Duration = Duration::from_secs(30);
const CLIENTS_KEPT: usize = 32;

/// What a request may do beyond reading the public internet. The default is nothing.
#[derive(Default)]
pub struct Reach {
    pub private: Vec<HostRule>,
}

/// The guard's own refusal, as opposed to a failure of the site.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

pub struct Fetch<'a> {
    pub url: &'a Url,
    pub reach: &'a Reach,
    pub method: Method,
    /// These stay behind when a redirect leaves the origin.
    pub headers: HeaderMap,
    pub body: Option<String>,
    pub most_bytes: usize,
}

impl<'a> Fetch<'a> {
    pub fn get(url: &'a Url, reach: &'a Reach) -> Self {
        let (method, headers) = (Method::GET, HeaderMap::new());
        Self { url, reach, method, headers, body: None, most_bytes: MOST_BYTES }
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

    /// Opens a TCP connection and closes it again.
    pub async fn knock(&self, host: &str, port: u16, reach: &Reach) -> Result<()> {
        let knock = async {
            let found = lookup(host).await?;
            let usable = match found.iter().all(|address| is_public(*address)) {
                true => found,
                false => allowed(host, port, found, reach)?,
            };
            let usable: Vec<_> = usable.into_iter().map(|at| SocketAddr::new(at, port)).collect();
            tokio::net::TcpStream::connect(&usable[..]).await?;
            Ok(())
        };
        tokio::time::timeout(Duration::from_secs(10), knock).await.context("no answer in 10 s")?
    }

    async fn follow(&self, config: &Config, mut fetch: Fetch<'_>) -> Result<Page> {
        let mut url = fetch.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let client = self.client(config, route(config, &url, fetch.reach).await?)?;
            let mut request = client.request(fetch.method.clone(), url.clone());
            request = request.header(ACCEPT, "text/html, */*;q=0.8");
            if url.origin() == fetch.url.origin() {
                request = request.headers(fetch.headers.clone());
            }
            if let Some(body) = &fetch.body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(|error| anyhow!(super::cause(&error)))?;
            let (status, headers) = (response.status(), response.headers().clone());
            let Some(target) = headers.get(LOCATION).filter(|_| status.is_redirection()) else {
                let certified_until = expiry(&response);
                let body = super::read_body(response, fetch.most_bytes).await?;
                return Ok(Page { url, status, headers, body, certified_until });
            };
            let target = url.join(&String::from_utf8_lossy(target.as_bytes()));
            url = target.context("it redirects to an invalid address")?;
            ensure!(matches!(url.scheme(), "http" | "https"), "it redirects away from the web");
            if !matches!(status.as_u16(), 307 | 308) && fetch.method != Method::HEAD {
                (fetch.method, fetch.body) = (Method::GET, None);
            }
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
        Ok(clients.entry(route).insert_entry(builder.tls_info(true).build()?).get().clone())
    }
}

async fn route(config: &Config, url: &Url, reach: &Reach) -> Result<Route> {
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
    allowed(name, port, addresses, reach).map(Route::Pinned)
}

/// Those of a private host's addresses that a rule covers.
fn allowed(name: &str, port: u16, mut found: Vec<IpAddr>, reach: &Reach) -> Result<Vec<IpAddr>> {
    found.retain(|address| reach.private.iter().any(|rule| rule.covers(name, *address, port)));
    ensure!(
        !found.is_empty(),
        Refused(format!(
            "{name} is a private address, which only owners can reach, once it is listed in \
             web.allow_private"
        ))
    );
    Ok(found)
}

fn expiry(response: &Response) -> Option<Millis> {
    let certificate = response.extensions().get::<TlsInfo>()?.peer_certificate()?;
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    parsed.validity().not_after.timestamp().checked_mul(1000)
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
