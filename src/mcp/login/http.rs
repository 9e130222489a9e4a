//! Requests to an authorization server, with the same proxy and trust as those to the MCP server.

use std::{sync::Mutex, time::Duration};

use anyhow::{Result, anyhow, ensure};
use oauth2::{HttpRequest, HttpResponse};
use reqwest_for_mcp::{Request, StatusCode, redirect::Policy};
use rmcp::transport::auth::{
    AuthError, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy,
    OAuthHttpRequest,
};
use url::{Url, form_urlencoded};

use super::Login;
use crate::{
    config::redact,
    mcp::network::{self, ProxySettings},
    sync::lock,
    text, web,
};

pub const DEADLINE: Duration = Duration::from_secs(20);
const MOST_BYTES: usize = 1 << 20;

/// For one operation at a time.
pub struct Http {
    server: Url,
    proxy: ProxySettings,
    /// Replaces the `resource` in a token request. rmcp learns it only by discovery, and otherwise
    /// sends the server's address, which may be spelt differently.
    resource: Option<String>,
    /// How the last request ended, which rmcp's errors leave out.
    last: Mutex<Option<Result<StatusCode, String>>>,
}

impl Http {
    pub fn new(login: &Login, resource: Option<String>) -> Self {
        Self { server: login.url.clone(), proxy: login.proxy.clone(), resource, last: None.into() }
    }

    /// Whether the last request was turned down, as opposed to failing.
    pub fn was_refused(&self) -> bool {
        matches!(*lock(&self.last), Some(Ok(StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED)))
    }

    pub fn explain(&self, error: &AuthError) -> String {
        let words = match (lock(&self.last).clone(), error) {
            (Some(Err(why)), _) => why,
            (
                Some(Ok(status)),
                AuthError::TokenExchangeFailed(why) | AuthError::TokenRefreshFailed(why),
            ) => match why.strip_prefix("Server returned error response: ") {
                Some(refusal) => refusal.to_owned(),
                None => format!("HTTP {status}, with no token in the answer"),
            },
            (_, AuthError::RegistrationFailed(why)) => why.clone(),
            (_, other) => other.to_string(),
        };
        text::one_line(&redact(&words), 300)
    }

    /// The server names these addresses, and must not thereby reach further than it is itself.
    pub fn check(&self, url: &Url) -> Result<()> {
        let mut policy = OAuthAddressPolicy::new(&self.server);
        if web::is_local(&self.server) {
            policy = policy.allowing_private_addresses();
        }
        let origin = url.origin().ascii_serialization();
        ensure!(
            url.scheme() == "https" || url.scheme() == self.server.scheme(),
            "the server names {origin} for its sign-in, which is not HTTPS"
        );
        ensure!(
            url.origin() == self.server.origin() || policy.allows_url(url),
            "the server names {origin} for its sign-in, which is a private address"
        );
        Ok(())
    }

    pub async fn send(&self, request: HttpRequest, redirects: Policy) -> Result<HttpResponse> {
        let mut request = Request::try_from(request)?;
        self.check(request.url())?;
        *request.timeout_mut() = Some(DEADLINE);
        let origin = request.url().origin().ascii_serialization();
        let failed = |error| anyhow!("{origin}: {}", network::explain(&error));
        let client = network::client(request.url(), &self.proxy, redirects)?;
        let mut response = client.execute(request).await.map_err(failed)?;
        let mut answer = HttpResponse::default();
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            ensure!(
                answer.body().len() + chunk.len() <= MOST_BYTES,
                "{origin}: its answer is larger than the limit of {} MB",
                MOST_BYTES >> 20
            );
            answer.body_mut().extend_from_slice(&chunk);
        }
        Ok(answer)
    }
}

impl OAuthHttpClient for Http {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let redirects = match asked.redirect_policy {
            OAuthHttpRedirectPolicy::Follow => Policy::custom(network::follow_within_origin),
            _ => Policy::none(),
        };
        let request = match &self.resource {
            Some(resource) => asked.request.map(|form| with_resource(&form, resource)),
            None => asked.request,
        };
        Box::pin(async move {
            let answer = self.send(request, redirects).await;
            let outcome = answer.as_ref().map(HttpResponse::status);
            *lock(&self.last) = Some(outcome.map_err(|error| format!("{error:#}")));
            Ok(answer?)
        })
    }
}

fn with_resource(form: &[u8], resource: &str) -> Vec<u8> {
    let others = form_urlencoded::parse(form).filter(|(key, _)| key != "resource");
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(others).append_pair("resource", resource).finish().into_bytes()
}
