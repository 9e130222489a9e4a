//! The streamable HTTP transport.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use futures_util::stream::BoxStream;
use reqwest_for_mcp::{
    Client,
    header::{HeaderName, HeaderValue},
    redirect::Policy,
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

use super::{
    login::{Login, LoginError, Reason, Tokens},
    network::{self, ProxySettings},
};
use crate::config::Headers;

pub type HttpError = StreamableHttpError<reqwest_for_mcp::Error>;
type HeaderTable = HashMap<HeaderName, HeaderValue>;

pub fn transport(
    url: &Url,
    headers: &Headers,
    settings: &ProxySettings,
    login: Option<Arc<Login>>,
) -> Result<StreamableHttpClientTransport<SessionClient>> {
    let client = network::client(url, settings, Policy::custom(network::follow_within_origin))?;
    let headers = headers.0.iter().map(|(name, value)| (name.clone(), value.clone()));
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.collect())
        .reinit_on_expired_session(true);
    Ok(StreamableHttpClientTransport::with_client(SessionClient { client, login }, config))
}

/// rmcp's client, which also sends a sign-in's token, and recognises a lost session on servers that
/// do not answer it with 404.
#[derive(Clone)]
pub struct SessionClient {
    client: Client,
    login: Option<Arc<Login>>,
}

impl SessionClient {
    async fn token(&self) -> Result<Option<String>, HttpError> {
        let Some(login) = &self.login else { return Ok(None) };
        Ok(bearer(login.tokens().await.map_err(carrying)?.as_ref()))
    }

    /// A request that got a 401 has reached no tool, so it is sent once more after a refresh.
    async fn signed_in<T, Answer>(
        &self,
        send: impl Fn(Option<String>) -> Answer,
    ) -> Result<T, HttpError>
    where
        Answer: Future<Output = Result<T, HttpError>>,
    {
        let Some(login) = &self.login else { return send(None).await };
        let mut tokens = login.tokens().await.map_err(carrying)?;
        let mut answer = send(bearer(tokens.as_ref())).await;
        if answer.as_ref().is_err_and(is_unauthorized) {
            let newer = match tokens {
                Some(stale) => login.refresh(stale).await,
                // An owner may have signed in meanwhile.
                None => login.tokens().await,
            };
            tokens = newer.map_err(carrying)?;
            if tokens.is_some() {
                answer = send(bearer(tokens.as_ref())).await;
            }
        }
        let error = match answer {
            Err(error) => error,
            answer => return answer,
        };
        let reason = match &error {
            HttpError::InsufficientScope(it) if it.required_scope.is_some() => Reason::Scope,
            other if !is_unauthorized(other) => return Err(error),
            _ if tokens.is_some() => Reason::Refused,
            _ => Reason::SignedOut,
        };
        Err(carrying(login.require(reason, tokens.as_ref(), error.auth_challenge()).await))
    }
}

/// rmcp's transport has no other place for an error of ours.
fn carrying(error: impl Into<LoginError>) -> HttpError {
    HttpError::Io(std::io::Error::other(error.into()))
}

fn bearer(tokens: Option<&Tokens>) -> Option<String> {
    tokens?.access().map(str::to_owned)
}

fn is_unauthorized(error: &HttpError) -> bool {
    match error {
        HttpError::AuthRequired(_) => true,
        // Without a `WWW-Authenticate` header, rmcp gives the status only as text.
        HttpError::UnexpectedServerResponse(answer) => answer.starts_with("HTTP 401"),
        _ => false,
    }
}

impl StreamableHttpClient for SessionClient {
    type Error = reqwest_for_mcp::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: HeaderTable,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let has_session = session.is_some();
        let is_request = matches!(message, JsonRpcMessage::Request(_));
        let post = |token| {
            self.client.post_message(
                uri.clone(),
                message.clone(),
                session.clone(),
                token,
                headers.clone(),
            )
        };
        let response = self.signed_in(post).await;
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
        _: Option<String>,
        headers: HeaderTable,
    ) -> Result<(), HttpError> {
        self.client.delete_session(uri, session, self.token().await?, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: HeaderTable,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, HttpError> {
        self.client.get_stream(uri, session, last_event, self.token().await?, headers).await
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
