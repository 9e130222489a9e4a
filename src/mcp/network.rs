//! The HTTP client for a server and its sign-in, on the newer reqwest that rmcp is built on.

use std::time::Duration;

use anyhow::Result;
use reqwest_for_mcp::{
    Client, NoProxy,
    redirect::{Action, Attempt, Policy},
};
use url::Url;

use crate::{
    config::{Config, Proxy},
    web::{self, Trust},
};

const MOST_REDIRECTS: usize = 5;

/// The config's proxy, and the hosts that bypass it.
#[derive(Clone)]
pub struct ProxySettings {
    proxy: Option<Proxy>,
    no_proxy: String,
}

impl From<&Config> for ProxySettings {
    fn from(config: &Config) -> Self {
        Self { proxy: config.proxy.clone(), no_proxy: config.no_proxy.clone() }
    }
}

/// A client for requests to `url`.
pub fn client(url: &Url, settings: &ProxySettings, redirects: Policy) -> Result<Client> {
    let mut builder = Client::builder()
        .tls_backend_preconfigured(Trust::Authorities.client_config()?)
        .user_agent(concat!("Lapwing/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .redirect(redirects)
        .pool_max_idle_per_host(0)
        .connect_timeout(Duration::from_secs(10));
    if let Some(proxy) = settings.proxy.as_ref().filter(|_| !web::is_local(url)) {
        let proxy = reqwest_for_mcp::Proxy::all(proxy.0.as_str())?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&settings.no_proxy)));
    }
    Ok(builder.build()?)
}

/// Another origin must not get the server's token, and other statuses would turn a POST into a GET.
pub fn follow_within_origin(attempt: Attempt<'_>) -> Action {
    let status = attempt.status();
    let target = attempt.url().origin();
    let is_same_origin = attempt.previous().iter().all(|url| url.origin() == target);
    if attempt.previous().len() > MOST_REDIRECTS {
        attempt.error(format!("it redirects more than {MOST_REDIRECTS} times"))
    } else if is_same_origin && matches!(status.as_u16(), 307 | 308) {
        attempt.follow()
    } else {
        let target = target.ascii_serialization();
        attempt
            .error(format!("it redirects ({status}) to {target}; set its url to the new address"))
    }
}

/// Why a request got no answer.
pub fn explain(error: &reqwest_for_mcp::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".to_owned();
    }
    // The error itself would show the address, which may hold a token.
    std::error::Error::source(error)
        .map_or_else(|| "the request failed".to_owned(), web::root_cause)
}
