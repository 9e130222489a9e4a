//! Guarded requests and connections that are made for the browser.

use std::{future::poll_fn, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use hyper::Uri;
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV4, SocksV5, Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use reqwest::{Request, Response, header::HeaderMap};
use tokio::{net::TcpStream, time::timeout};
use tower_service::Service;
use url::Url;

use super::{
    Connection, FetchError, Reach, Web,
    guard::{Route, blame, permitted, route, unanswered},
};
use crate::config::Config;

const CONNECTS_WITHIN: Duration = Duration::from_secs(10);

impl Web {
    /// Sends one request as it is. It follows no redirect, and the caller sets the deadline.
    pub async fn relay(
        &self,
        config: &Config,
        reach: &Reach,
        request: Request,
    ) -> Result<Response, FetchError> {
        let url = request.url().clone();
        let route = route(config, &url, reach).await?;
        let client = self.client(config, route, reach.pin_for(&url), Connection::Fresh)?;
        client.execute(request).await.map_err(|error| unanswered(&error, &url, reach))
    }
}

/// The headers of `web.headers` that may go to `url`. It fails if the guard refuses that address.
pub async fn sendable_tokens(
    config: &Config,
    url: &Url,
    reach: &Reach,
) -> Result<HeaderMap, FetchError> {
    let tokens = route(config, url, reach).await?.tokens_for(config, url, reach);
    Ok(tokens.map(|it| it.0.clone()).unwrap_or_default())
}

/// A connection to the host and port of `url`.
pub async fn tunnel(config: &Config, url: &Url, reach: &Reach) -> Result<TcpStream, FetchError> {
    let host = url.host_str().context("the address has no host")?;
    let port = url.port_or_known_default().context("the address has no port")?;
    let connect = async {
        if route(config, url, reach).await? == Route::Proxy {
            let target: Uri =
                format!("https://{host}:{port}").parse().context("it is not an address")?;
            if let Some(proxy) = proxy_for(config, &target) {
                return Ok(through(&proxy, target).await.context("the proxy failed")?);
            }
        }
        let found = permitted(host.trim_matches(['[', ']']), port, reach).await?;
        let found: Vec<_> = found.into_iter().map(|at| SocketAddr::new(at, port)).collect();
        TcpStream::connect(&found[..]).await.map_err(|error| blame(&error, anyhow!("{error}")))
    };
    timeout(CONNECTS_WITHIN, connect).await.map_err(|_| anyhow!("no answer in time"))?
}

fn proxy_for(config: &Config, target: &Uri) -> Option<Intercept> {
    let proxy = config.proxy.as_ref()?.0.to_string();
    Matcher::builder().all(proxy).no(config.no_proxy.clone()).build().intercept(target)
}

async fn through(proxy: &Intercept, target: Uri) -> Result<TcpStream> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    let at = proxy.uri().clone();
    match (proxy.uri().scheme_str(), proxy.basic_auth(), proxy.raw_auth()) {
        (Some("http"), None, _) => open(Tunnel::new(at, connector), target).await,
        (Some("http"), Some(auth), _) => {
            open(Tunnel::new(at, connector).with_auth(auth.clone()), target).await
        }
        (Some("socks5h"), _, None) => open(SocksV5::new(at, connector), target).await,
        (Some("socks5h"), _, Some((user, password))) => {
            open(SocksV5::new(at, connector).with_auth(user.into(), password.into()), target).await
        }
        (Some(kind @ ("socks4" | "socks4a")), ..) => {
            open(SocksV4::new(at, connector).local_dns(kind == "socks4"), target).await
        }
        _ => bail!("the browser needs `proxy` to start with http:// or socks5://"),
    }
}

async fn open<S>(mut proxy: S, target: Uri) -> Result<TcpStream>
where
    S: Service<
            Uri,
            Response = TokioIo<TcpStream>,
            Error: std::error::Error + Send + Sync + 'static,
        >,
{
    poll_fn(|cx| proxy.poll_ready(cx)).await?;
    Ok(proxy.call(target).await?.into_inner())
}
