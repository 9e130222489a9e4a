//! Discord's HTTP API, with its errors sorted.

use std::time::Duration;

use anyhow::Result;
use reqwest::{Client, Method, RequestBuilder, StatusCode, header::AUTHORIZATION};
use serde::{Deserialize, de::DeserializeOwned};

use super::limits::{self, Limits, Route};
use crate::{
    channels::SendError,
    config::{Config, Secret, WebUrl},
    text, web,
};

pub const BAD_TOKEN: &str = "Discord refused the bot's token. Reset it on the Bot page of the \
    Developer Portal, set it as discord.token or DISCORD_BOT_TOKEN, and restart";
pub const USER_AGENT: &str = concat!("DiscordBot (lapwing, ", env!("CARGO_PKG_VERSION"), ")");
const API: &str = "api/v10/";

pub struct Rest {
    pub token: Secret,
    base: WebUrl,
    client: Client,
    pub limits: Limits,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    code: u32,
    message: String,
    retry_after: Option<f64>,
    global: bool,
}

impl Rest {
    pub fn new(config: &Config, token: &Secret) -> Result<Self> {
        let base = config.discord_url();
        let client = web::service_client(config, &base.0)?.user_agent(USER_AGENT);
        let client = client.timeout(Duration::from_secs(20)).build()?;
        Ok(Self { token: token.clone(), base, client, limits: Limits::default() })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, self.base.join(&format!("{API}{path}")));
        request.header(AUTHORIZATION, format!("Bot {}", self.token.expose()))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, SendError> {
        self.call(self.request(Method::GET, path)).await
    }

    pub async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, SendError> {
        let lost = |why: String| SendError::Retry(format!("cannot reach Discord: {why}"));
        let request = request.build().map_err(|error| lost(web::cause(&error)))?;
        let path = request.url().path().rsplit(API).next().unwrap_or_default();
        let route = Route::new(request.method().clone(), path);
        if let Some(wait) = self.limits.wait(&route) {
            return Err(SendError::Wait(wait));
        }
        let response =
            self.client.execute(request).await.map_err(|error| lost(web::cause(&error)))?;
        let status = response.status();
        // The wait of a 429 is left to its caller, so that a refused preview holds back no answer.
        if status != StatusCode::TOO_MANY_REQUESTS {
            self.limits.learn(route, response.headers());
        }
        let header_wait = limits::header(response.headers(), "retry-after");
        let is_global = limits::header(response.headers(), "x-ratelimit-global") == Some(true);
        let body =
            web::read_body(response, 16 << 20).await.map_err(|error| lost(error.to_string()))?;
        if status.is_success() {
            let body = if body.is_empty() { b"null" } else { &body[..] };
            return serde_json::from_slice(body)
                .map_err(|_| lost("its answer was not understood".into()));
        }
        let refusal: Option<Refusal> = serde_json::from_slice(&body).ok();
        Err(match (status, refusal) {
            (StatusCode::UNAUTHORIZED, _) => SendError::BadToken(BAD_TOKEN.to_owned()),
            (StatusCode::TOO_MANY_REQUESTS, refusal) => {
                let named = refusal.as_ref().and_then(|it| it.retry_after);
                let wait = limits::seconds(named.or(header_wait).unwrap_or(5.0));
                // One that is not Discord's own JSON is Cloudflare's, and covers the whole address.
                if is_global || refusal.is_none_or(|it| it.global) {
                    self.limits.pause_all(wait);
                }
                SendError::Wait(wait)
            }
            // An error page that is not Discord's own JSON comes from something in between.
            (status, Some(refusal))
                if status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT =>
            {
                SendError::Permanent(explained(&refusal))
            }
            (status, _) => SendError::Retry(format!("Discord answered HTTP {status}")),
        })
    }
}

/// Whether Discord refused a request with this code of its own.
pub fn is_refused_with(error: &SendError, code: u32) -> bool {
    matches!(error, SendError::Permanent(why) if why.contains(&code_in_words(code)))
}

fn code_in_words(code: u32) -> String {
    format!("(Discord's code {code})")
}

fn explained(refusal: &Refusal) -> String {
    let remedy = match refusal.code {
        50001 | 50013 => "; let the bot's role view that channel and send messages in it",
        50007 | 50278 => "; they must share a server with the bot and allow its direct messages",
        10003 => "; check the channel's id",
        160005 => "; unlock the thread",
        _ => "",
    };
    format!("{} {}{remedy}", text::one_line(&refusal.message, 200), code_in_words(refusal.code))
}
