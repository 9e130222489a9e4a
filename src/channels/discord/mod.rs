//! Discord. serenity supplies the gateway, the ids and the builders. Requests go through reqwest,
//! because serenity cannot both use another address and report a 429's wait.

mod backlog;
mod directory;
mod interactions;
mod limits;
mod relay;
mod rest;
mod sending;
mod session;
mod threads;
mod wire;
mod words;

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use reqwest::{Method, header::CONTENT_LENGTH};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use serenity::all::{CreateAllowedMentions, MessageFlags};
use tokio::sync::mpsc::unbounded_channel;

use self::{directory::Directory, limits::Route, rest::Rest};
use super::{
    Channel, ChannelError, Envelope, Identity, Part, Private, SendError,
    pace::{Limit, Pacer},
};
use crate::{
    app::App,
    bus::Downloader,
    config::{Config, Secret},
    domain::{Address, Platform, PreviewMessage},
    text::{Dialect, Piece},
    web,
};

const FILE_DEADLINE: Duration = Duration::from_secs(300);
const LARGEST_DOWNLOAD: usize = 25 << 20;

pub struct Discord {
    app: Arc<App>,
    rest: Rest,
    pacer: Pacer,
}

impl Discord {
    pub fn new(app: Arc<App>, token: &Secret) -> Result<Self> {
        Ok(Self { rest: Rest::new(&app.config(), token)?, app, pacer: Pacer::new(45) })
    }
}

fn sending(to: Address) -> Route {
    Route::new(Method::POST, &format!("channels/{}/messages", to.id()))
}

fn editing(to: Address) -> Route {
    Route::new(Method::PATCH, &format!("channels/{}/messages/", to.id()))
}

#[async_trait]
impl Channel for Discord {
    fn platform(&self) -> Platform {
        Platform::Discord
    }

    fn dialect(&self) -> Dialect {
        Dialect::Discord
    }

    async fn listen(&self) {
        let (messages, written) = unbounded_channel();
        let (interactions, made) = unbounded_channel();
        let directory = Arc::new(Directory::default());
        let events = session::Events { directory: directory.clone(), messages, interactions };
        let all = async {
            tokio::join!(
                session::stay_connected(&self.app, &self.rest, events),
                backlog::Intake::new(&self.app, &self.rest, &directory).run(written),
                interactions::serve(&self.app, &self.rest, &directory, made),
                directory.keep_listed(&self.app),
            )
        };
        self.app.shutdown.run_until_cancelled(all).await;
    }

    /// Until Discord has stated a channel's limit, the usual one is assumed.
    async fn pace(&self, to: Address) {
        let Some(bucket) = self.rest.limits.bucket(&sending(to)) else {
            return self.pacer.wait(to.id(), &[Limit(5, 5)]).await;
        };
        if bucket.remaining == 0 {
            tokio::time::sleep_until(bucket.resets_at).await;
        }
        self.pacer.wait(to.id(), &[]).await;
    }

    /// The last request of an allowance is kept for the answer.
    fn spare_room(&self, to: Address) -> bool {
        let buckets = [sending(to), editing(to)].map(|route| self.rest.limits.bucket(&route));
        match buckets.iter().flatten().map(|bucket| bucket.remaining).min() {
            Some(remaining) => remaining > 1 && self.pacer.try_take(to.id(), &[]),
            None => self.pacer.try_take(to.id(), &[Limit(4, 5)]),
        }
    }

    async fn send(
        &self,
        to: Address,
        part: Part<'_>,
        how: Envelope<'_>,
    ) -> Result<String, SendError> {
        self.post(to.id(), part, how).await
    }

    async fn send_privately(
        &self,
        to: Private<'_>,
        part: Part<'_>,
        nonce: &str,
    ) -> Result<String, SendError> {
        self.post_privately(to, part, Envelope::new(nonce)).await
    }

    async fn change(
        &self,
        to: Address,
        message: &PreviewMessage,
        new: Option<&Piece>,
    ) -> Result<(), SendError> {
        let is_placeholder = matches!(message, PreviewMessage::Placeholder(_));
        let path = match message {
            PreviewMessage::Placeholder(path) => path.clone(),
            PreviewMessage::Ordinary(id) => format!("channels/{}/messages/{id}", to.id()),
        };
        let request = match new {
            // An edit does not inherit the message's rule on mentions.
            Some(piece) => self.rest.request(Method::PATCH, &path).json(&json!({
                "content": piece.markup,
                "allowed_mentions": CreateAllowedMentions::new(),
                "flags": MessageFlags::SUPPRESS_EMBEDS,
            })),
            None => self.rest.request(Method::DELETE, &path),
        };
        match self.rest.call::<IgnoredAny>(request).await {
            // It is the placeholder's own token that has expired.
            Err(SendError::BadToken(why)) if is_placeholder => Err(SendError::Permanent(why)),
            changed => changed.map(drop),
        }
    }

    async fn typing(&self, to: Address) -> Result<(), SendError> {
        let request = self.rest.request(Method::POST, &format!("channels/{}/typing", to.id()));
        self.rest.call::<IgnoredAny>(request.header(CONTENT_LENGTH, 0)).await.map(drop)
    }
}

#[async_trait]
impl Downloader for Discord {
    /// The address is one that Discord itself gave, and it needs no token.
    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        let url: url::Url = reference.parse()?;
        let client =
            web::service_client(&self.app.config(), &url)?.timeout(FILE_DEADLINE).build()?;
        let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
        web::read_body(response.map_err(|error| anyhow!(web::cause(&error)))?, LARGEST_DOWNLOAD)
            .await
    }

    fn most_bytes(&self) -> u64 {
        LARGEST_DOWNLOAD as u64
    }
}

/// Asks about the bot without using up one of the day's connections.
pub async fn identify(config: &Config, token: &Secret) -> Result<Identity, ChannelError> {
    #[derive(Deserialize)]
    struct Application {
        id: String,
        name: String,
        #[serde(default)]
        flags: u64,
        interactions_endpoint_url: Option<String>,
    }
    const MESSAGE_CONTENT: u64 = 1 << 18 | 1 << 19;
    /// To view channels, send messages, links and files there and in threads, open threads, and read
    /// history.
    const PERMISSIONS: u64 = 309_237_763_072;
    let Application { id, name, flags, interactions_endpoint_url } =
        Rest::new(config, token)?.get("applications/@me").await?;
    let link = format!(
        "https://discord.com/oauth2/authorize?client_id={id}&scope=bot&permissions={PERMISSIONS}"
    );
    Ok(Identity {
        name,
        link,
        reads_everything: flags & MESSAGE_CONTENT != 0,
        diverts_interactions: interactions_endpoint_url.is_some_and(|url| !url.is_empty()),
    })
}
