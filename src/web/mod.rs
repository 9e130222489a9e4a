//! HTTP: clients for the configured services, and guarded requests for everything else.

mod address;
mod article;
mod body;
mod fetch_error;
mod guard;
mod idle;
mod local_fault;
mod page;
mod probes;
mod relay;
mod scripts;
mod search;
mod target;
mod tls;

use std::{error::Error, time::Duration};

pub use address::is_local;
use anyhow::{Result, anyhow, ensure};
pub use article::{Article, ArticleOf};
pub use fetch_error::FetchError;
pub use guard::{Connection, Fetch, MOST_BYTES, NO_PORT, Reach, Web, parse_url, tokens_for};
pub use page::Page;
pub use probes::{connect, ping, records};
pub use relay::{sendable_tokens, tunnel};
use reqwest::{ClientBuilder, NoProxy, Proxy, Response, redirect};
pub use scripts::{HIDDEN, MOUNTS, PLACEHOLDER, Scripting, has_scripts, is_placeholder};
pub use search::{Hit, Query, Results, Search};
pub use target::Target;
pub use tls::Trust;
use url::Url;

use crate::config::{Config, USER_AGENT};

/// A client that follows no redirect, so that it talks only to where it was pointed.
fn direct() -> Result<ClientBuilder> {
    Ok(ClientBuilder::new()
        .use_preconfigured_tls(Trust::Authorities.client_config()?)
        .no_proxy()
        .redirect(redirect::Policy::none())
        // Each idle connection keeps its buffers, so those of a burst are not all kept.
        .pool_max_idle_per_host(32)
        .connect_timeout(Duration::from_secs(10))
        .user_agent(format!("{USER_AGENT})")))
}

fn proxied(config: &Config) -> Result<ClientBuilder> {
    let Some(proxy) = &config.proxy else { return direct() };
    Ok(direct()?
        .proxy(Proxy::all(proxy.0.clone())?.no_proxy(NoProxy::from_string(&config.no_proxy))))
}

/// A client for a service that the config names. One on this network is reached directly.
pub fn service_client(config: &Config, url: &Url) -> Result<ClientBuilder> {
    if is_local(url) { direct() } else { proxied(config) }
}

/// The whole body, or an error once it passes `limit` bytes after decompression.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| anyhow!(cause(&error)))? {
        check_size(body.len() + chunk.len(), limit)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn check_size(size: usize, limit: usize) -> Result<()> {
    ensure!(
        size <= limit,
        "the response is larger than the limit of {} MB",
        limit.div_ceil(1 << 20)
    );
    Ok(())
}

/// Why a request failed, without its address, which may hold a token.
pub fn cause(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".to_owned();
    }
    error.source().map_or_else(|| "the request failed".to_owned(), root_cause)
}

/// The innermost error, with the remedy if it is a certificate that nobody vouches for.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let cause = causes.last().unwrap_or(error).to_string();
    if cause.contains("InvalidContentType") {
        return "it does not answer in HTTPS; if it is a plain server, start its address with http://".to_owned();
    }
    if cause.contains("UnknownIssuer") {
        return "its certificate is from an unknown authority; to trust that one, add it to the \
            system's or name it in SSL_CERT_FILE, and restart Lapwing"
            .to_owned();
    }
    cause
}
