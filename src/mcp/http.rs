//! The streamable HTTP transport, on the newer reqwest that rmcp is built on.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use futures_util::stream::BoxStream;
use reqwest_for_mcp::{
    Client, NoProxy,
    header::{HeaderName, HeaderValue},
    redirect::{Action, Attempt, Policy},
};
use rmcp::{
    model::{ClientJsonRpcMessage, JsonRpcMessage},
    transport::{
        StreamableHttpClientTransport,
        streamable_http_client::{
            SseError, StreamableHttpClient, StreamableHttpClientTransportConfig,
            StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};
use sse_stream::Sse;
use url::Url;

use crate::{
    config::{Config, Headers, Proxy},
    web::{self, Trust},
};

const MOST_REDIRECTS: usize = 5;

pub type HttpError = StreamableHttpError<reqwest_for_mcp::Error>;
type HeaderTable = HashMap<HeaderName, HeaderValue>;

/// The config's proxy, and the hosts that bypass it.
pub struct ProxySettings {
    proxy: Option<Proxy>,
    no_proxy: String,
}

impl From<&Config> for ProxySettings {
    fn from(config: &Config) -> Self {
        Self { proxy: config.proxy.clone(), no_proxy: config.no_proxy.clone() }
    }
}

pub fn transport(
    url: &Url,
    headers: &Headers,
    settings: &ProxySettings,
) -> Result<StreamableHttpClientTransport<SessionClient>> {
    let mut builder = Client::builder()
        .tls_backend_preconfigured(Trust::Authorities.client_config()?)
        .user_agent(concat!("Lapwing/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .redirect(Policy::custom(follow_within_origin))
        .pool_max_idle_per_host(0)
        .connect_timeout(Duration::from_secs(10));
    if let Some(proxy) = settings.proxy.as_ref().filter(|_| !web::is_local(url)) {
        let proxy = reqwest_for_mcp::Proxy::all(proxy.0.as_str())?;
        builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&settings.no_proxy)));
    }
    let headers = headers.0.iter().map(|(name, value)| (name.clone(), value.clone()));
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.collect())
        .reinit_on_expired_session(true);
    Ok(StreamableHttpClientTransport::with_client(SessionClient(builder.build()?), config))
}

/// Another origin must not get the server's token, and other statuses would turn a POST into a GET.
fn follow_within_origin(attempt: Attempt<'_>) -> Action {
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

/// rmcp's client, which also recognises a lost session on servers that do not answer it with 404.
#[derive(Clone)]
pub struct SessionClient(Client);

impl StreamableHttpClient for SessionClient {
    type Error = reqwest_for_mcp::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: HeaderTable,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let has_session = session.is_some();
        let is_request = matches!(message, JsonRpcMessage::Request(_));
        let response = self.0.post_message(uri, message, session, token, headers).await;
        match &response {
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _)) => {
                let reason = &refusal.error.message;
                if has_session && is_unknown_session(reason) {
                    return Err(HttpError::SessionExpired);
                }
                // rmcp matches answers by id, so the request would wait for its whole deadline.
                if is_request && refusal.id.is_none() {
                    return Err(HttpError::UnexpectedServerResponse(reason.clone()));
                }
            }
            Err(HttpError::UnexpectedServerResponse(answer))
                if has_session
                    && answer.strip_prefix("HTTP 400 ").is_some_and(is_unknown_session) =>
            {
                return Err(HttpError::SessionExpired);
            }
            _ => {}
        }
        response
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: HeaderTable,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: HeaderTable,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, HttpError> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }
}

/// Whether the SDKs' transports turned the request away before any tool saw it. Only then may it
/// be sent again, so a tool's own complaint about some session must not match.
fn is_unknown_session(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    reason.starts_with("bad request")
        && ["session id", "session-id", "server not initialized"]
            .iter()
            .any(|it| reason.contains(it))
}
