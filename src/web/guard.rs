//! Requests to addresses that a model or a member chose.
//!
//! Each hop is judged before anything connects, on the addresses that its name resolves to. The
//! client's own resolver applies the same rule, so a name that changes its answer gains nothing.

use std::{
    collections::HashMap,
    error::Error,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use cookie_store::CookieStore;
use reqwest::{
    Client, ClientBuilder, Method, Response, StatusCode,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{
        ACCEPT, ACCEPT_ENCODING, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HeaderMap,
        HeaderValue, LOCATION, SET_COOKIE, USER_AGENT,
    },
    tls::TlsInfo,
};
use url::{Origin, Url};

use super::{
    FetchError, Page, Trust,
    address::{is_local, is_proxy_placeholder, is_public},
    body,
    body::Deadline,
    idle,
    idle::KeptSites,
    local_fault,
    page::Redirect,
};
use crate::{
    capacity::{Lease, Workload},
    config::{Config, Headers, HostRule},
    errors::{bail, ensure},
    sync::lock,
    time::Millis,
};

const MOST_REDIRECTS: usize = 20;
pub const MOST_BYTES: usize = 10 << 20;
const DEADLINE: Duration = Duration::from_secs(30);
/// For a ping, which only a rule for a whole host covers.
pub const NO_PORT: u16 = 0;
const CLIENTS_KEPT: usize = 32;
/// How far an HTTP/2 server may send ahead of what has been read.
const WINDOW: u32 = 512 << 10;

/// What a request may do beyond reading the public internet. The default is nothing.
#[derive(Clone, Default)]
pub struct Reach {
    pub private: Vec<HostRule>,
    /// The fingerprints of self-signed certificates that an owner has accepted.
    pub pins: Vec<(Origin, String)>,
    /// It carries the tokens of `web.headers`.
    pub is_owners: bool,
}

impl Reach {
    pub(super) fn pin_for(&self, url: &Url) -> Option<String> {
        self.pins.iter().find(|(origin, _)| *origin == url.origin()).map(|(_, pin)| pin.clone())
    }
}

pub struct Fetch<'a> {
    pub url: &'a Url,
    pub reach: &'a Reach,
    pub method: Method,
    /// These stay behind when a redirect leaves the origin.
    pub headers: HeaderMap,
    /// What it accepts and who asks. These go with every hop.
    pub preferences: HeaderMap,
    pub body: Option<String>,
    /// Without it, the page is left with an empty body.
    pub reads_body: bool,
    /// The redirects that are the answer, and are not followed.
    pub stops_at: Vec<StatusCode>,
    pub connection: Connection,
    pub most_bytes: usize,
    pub deadline: Duration,
    workload: Workload,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Connection {
    Kept,
    Fresh,
}

impl<'a> Fetch<'a> {
    pub fn get(config: &Config, url: &'a Url, reach: &'a Reach, workload: Workload) -> Self {
        let mut preferences = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("text/html, */*;q=0.8")),
            (ACCEPT_ENCODING, HeaderValue::from_static(body::ENCODINGS)),
            (ACCEPT_LANGUAGE, config.web.language.0.clone()),
        ]);
        preferences
            .extend(config.web.contact.as_ref().map(|it| (USER_AGENT, it.user_agent.clone())));
        Self {
            url,
            reach,
            method: Method::GET,
            headers: HeaderMap::new(),
            preferences,
            body: None,
            reads_body: true,
            stops_at: Vec::new(),
            connection: Connection::Kept,
            most_bytes: MOST_BYTES,
            deadline: DEADLINE,
            workload,
        }
    }
}

/// How a client connects. Each has a pool of its own, so a connection that one request was
/// allowed to open is never lent to another that would not be.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Route {
    Proxy,
    Public,
    /// To exactly these addresses, which a rule allows.
    Pinned(Vec<IpAddr>),
}

/// With the fingerprint of a pinned certificate, if there is one.
type ClientKey = (Route, Option<String>, Connection);

#[derive(Default)]
pub struct Web {
    clients: Mutex<HashMap<ClientKey, Client>>,
    kept: KeptSites,
}

/// Reads an address as people give it, with or without `https://`. A calendar's `webcal://` means
/// that too.
pub fn parse_url(text: &str) -> Result<Url> {
    let text = text.trim().trim_start_matches('<').trim_end_matches('>');
    let url = match text.split_once("://") {
        Some((scheme, rest)) if matches!(&*scheme.to_lowercase(), "webcal" | "webcals") => {
            format!("https://{rest}").parse()
        }
        Some(_) => text.parse(),
        None => format!("https://{text}").parse(),
    };
    url.ok().filter(|url: &Url| matches!(url.scheme(), "http" | "https")).with_context(|| {
        format!("`{text}` is not a web address; write one like https://example.org")
    })
}

impl Web {
    pub async fn fetch(&self, config: &Config, mut fetch: Fetch<'_>) -> Result<Page, FetchError> {
        let deadline = Deadline::after(fetch.deadline);
        let (url, redirects, response) =
            deadline.bound(Duration::ZERO, self.follow(config, &mut fetch)).await??;
        let status = response.status();
        let headers = response.headers().clone();
        let certified_until = expiry(&response);
        let mut lease = Lease::new(fetch.workload);
        let body = if fetch.reads_body {
            body::read(response, fetch.most_bytes, deadline, &mut lease).await?
        } else {
            Vec::new()
        };
        Ok(Page { url, redirects, status, headers, body, lease: Some(lease), certified_until })
    }

    /// The fingerprint of the certificate at `url`, if it has one that no authority vouches for.
    pub async fn untrusted_certificate(
        &self,
        config: &Config,
        url: &Url,
        reach: &Reach,
    ) -> Option<String> {
        let ask = async |trust: Trust| {
            let builder = route(config, url, reach).await.ok()?.builder(config).ok()?;
            let builder = builder.use_preconfigured_tls(trust.client_config().ok()?);
            let client = builder.tls_info(true).build().ok()?;
            client.head(url.clone()).timeout(Duration::from_secs(3)).send().await.ok()
        };
        let response = ask(Trust::Anything).await?;
        let certificate = response.extensions().get::<TlsInfo>()?.peer_certificate()?;
        ask(Trust::Authorities).await.is_none().then(|| crate::text::long_digest(certificate))
    }

    /// Returns the last address, the way there, and the head of its response.
    async fn follow(
        &self,
        config: &Config,
        fetch: &mut Fetch<'_>,
    ) -> Result<(Url, Vec<Redirect>, Response), FetchError> {
        let mut url = fetch.url.clone();
        let mut redirects = Vec::new();
        let mut cookies = CookieStore::default();
        for _ in 0..=MOST_REDIRECTS {
            let route = route(config, &url, fetch.reach).await?;
            let tokens = route.tokens_for(config, &url, fetch.reach);
            let is_kept = fetch.connection == Connection::Kept && self.kept.admits(&url);
            let connection = if is_kept { Connection::Kept } else { Connection::Fresh };
            let client = self.client(config, route, fetch.reach.pin_for(&url), connection)?;
            let mut request = client.request(fetch.method.clone(), url.clone());
            request = request.headers(fetch.preferences.clone());
            if url.origin() == fetch.url.origin() {
                request = request.headers(fetch.headers.clone());
            }
            if let Some(tokens) = tokens {
                request = request.headers(tokens.0.clone());
            }
            let pairs =
                cookies.get_request_values(&url).map(|(name, value)| format!("{name}={value}"));
            let pairs: Vec<String> = pairs.collect();
            if !pairs.is_empty() {
                request = request.header(COOKIE, pairs.join("; "));
            }
            if let Some(body) = &fetch.body {
                request = request.body(body.clone());
            }
            let response =
                request.send().await.map_err(|error| unanswered(&error, &url, fetch.reach))?;
            let status = response.status();
            let headers = response.headers();
            let goes_on = status.is_redirection() && !fetch.stops_at.contains(&status);
            let Some(target) = headers.get(LOCATION).filter(|_| goes_on) else {
                return Ok((url, redirects, response));
            };
            for cookie in headers.get_all(SET_COOKIE) {
                // Browsers pass over a cookie that is malformed, expired or for another site.
                let _ = cookies.parse(&String::from_utf8_lossy(cookie.as_bytes()), &url);
            }
            let target = url.join(&String::from_utf8_lossy(target.as_bytes()));
            url = target.context("it redirects to an invalid address")?;
            ensure!(matches!(url.scheme(), "http" | "https"), "it redirects away from the web");
            if continues_as_get(status, &fetch.method) {
                fetch.method = Method::GET;
                fetch.body = None;
                fetch.headers.remove(CONTENT_TYPE);
                fetch.headers.remove(CONTENT_LENGTH);
            }
            redirects.push(Redirect { status, method: fetch.method.clone(), url: url.clone() });
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    pub(super) fn client(
        &self,
        config: &Config,
        route: Route,
        pin: Option<String>,
        connection: Connection,
    ) -> Result<Client> {
        let key = (route, pin, connection);
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let mut tls = key.1.clone().map_or(Trust::Authorities, Trust::Pinned).client_config()?;
        tls.alpn_protocols.insert(0, b"h2".to_vec());
        let idle = if connection == Connection::Kept { idle::FOR_EACH_SITE } else { 0 };
        let builder = (key.0.builder(config)?.use_preconfigured_tls(tls).no_gzip())
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http2_initial_stream_window_size(WINDOW)
            .pool_max_idle_per_host(idle)
            .pool_idle_timeout(idle::KEPT_FOR);
        if clients.len() >= CLIENTS_KEPT {
            clients.clear();
        }
        Ok(clients.entry(key).insert_entry(builder.tls_info(true).build()?).get().clone())
    }
}

impl Route {
    /// A token never crosses the internet in the clear.
    pub(super) fn tokens_for<'a>(
        &self,
        config: &'a Config,
        url: &Url,
        reach: &Reach,
    ) -> Option<&'a Headers> {
        let may_sign =
            reach.is_owners && (url.scheme() == "https" || matches!(self, Self::Pinned(_)));
        tokens_for(config, url).filter(|_| may_sign)
    }

    fn builder(&self, config: &Config) -> Result<ClientBuilder> {
        match self {
            Self::Proxy => super::proxied(config),
            _ => Ok(super::direct()?.dns_resolver(Arc::new(self.clone()))),
        }
    }
}

pub(super) fn unanswered(error: &reqwest::Error, url: &Url, reach: &Reach) -> FetchError {
    let mut why = super::cause(error);
    if why.contains("certificate") && reach.is_owners {
        why += &format!("; if it is self-signed, the owner can type /allow {}", url.authority());
    }
    blame(error, anyhow!(why))
}

/// `why` is what to say if the fault is not this machine's.
pub(super) fn blame(error: &(dyn Error + 'static), why: anyhow::Error) -> FetchError {
    local_fault::behind(error).map_or(FetchError::Failed(why), |shortage| {
        FetchError::Local(format!("this machine cannot open a connection: {shortage}"))
    })
}

/// As in browsers, a 301 or 302 changes only a POST, so a DELETE stays a DELETE.
fn continues_as_get(status: StatusCode, method: &Method) -> bool {
    match status {
        StatusCode::SEE_OTHER => method != Method::HEAD,
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => method == Method::POST,
        _ => false,
    }
}

/// The headers that the config has for this address.
pub fn tokens_for<'a>(config: &'a Config, url: &Url) -> Option<&'a Headers> {
    tokens_for_host(config, url.host_str()?, url.port_or_known_default()?)
}

pub fn tokens_for_host<'a>(config: &'a Config, host: &str, port: u16) -> Option<&'a Headers> {
    let find =
        |name: &str| config.web.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    find(&format!("{host}:{port}")).or_else(|| find(host)).map(|(_, headers)| headers)
}

/// Whether the host is one that only an owner's rule could open.
pub async fn is_private(host: &str) -> bool {
    let found = lookup(host.trim_matches(['[', ']'])).await;
    found.is_ok_and(|all| all.into_iter().any(|at| !is_public(at) && !is_proxy_placeholder(at)))
}

/// The addresses of `host` that a connection other than a web request may go to.
pub(super) async fn permitted(
    host: &str,
    port: u16,
    reach: &Reach,
) -> Result<Vec<IpAddr>, FetchError> {
    let found = lookup(host).await?;
    let are_public = found.iter().all(|address| is_public(*address));
    if are_public { Ok(found) } else { allowed(host, port, found, reach) }
}

pub(super) async fn route(config: &Config, url: &Url, reach: &Reach) -> Result<Route, FetchError> {
    let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let port = url.port_or_known_default().unwrap_or_default();
    let may_use_proxy = config.proxy.is_some() && !is_local(url);
    let addresses = match lookup(name).await {
        Ok(addresses) => addresses,
        // Behind a proxy, public names often cannot be looked up at all.
        Err(FetchError::Failed(_)) if may_use_proxy => return Ok(Route::Proxy),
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
fn allowed(
    name: &str,
    port: u16,
    mut found: Vec<IpAddr>,
    reach: &Reach,
) -> Result<Vec<IpAddr>, FetchError> {
    let host = if name.contains(':') { format!("[{name}]") } else { name.to_owned() };
    let host = if matches!(port, NO_PORT | 80 | 443) { host } else { format!("{host}:{port}") };
    found.retain(|address| reach.private.iter().any(|rule| rule.covers(name, *address, port)));
    if found.is_empty() {
        return Err(FetchError::Refused(format!(
            "{name} is a private address, which only owners can reach, and only once one of them \
             has typed /allow {host} or listed it in web.allow_private"
        )));
    }
    Ok(found)
}

fn expiry(response: &Response) -> Option<Millis> {
    let certificate = response.extensions().get::<TlsInfo>()?.peer_certificate()?;
    let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
    parsed.validity().not_after.timestamp().checked_mul(1000)
}

async fn lookup(name: &str) -> Result<Vec<IpAddr>, FetchError> {
    let found = tokio::net::lookup_host((name, 0)).await;
    let found =
        found.map_err(|error| blame(&error, anyhow!("the name {name} could not be looked up")))?;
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
