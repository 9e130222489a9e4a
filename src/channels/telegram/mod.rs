//! Telegram, on teloxide's `Bot` but not its dispatcher, which confirms updates before they are
//! handled and so loses them in a crash.

mod errors;
mod poll;
mod updates;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use teloxide::{
    ApiError, Bot, RequestError,
    payloads::SendMessageSetters,
    requests::Requester,
    types::{ChatId, LinkPreviewOptions, MessageId, ParseMode, ThreadId},
};

use super::{
    Channel, SendError,
    pace::{Limit, Pacer},
};
use crate::{
    bus::Bus,
    chat::{Address, Platform},
    config::Secret,
    text::{Dialect, Piece},
    web,
};

const SEND_DEADLINE: Duration = Duration::from_secs(20);
const DIRECT: &[Limit] = &[Limit(5, 5)];
const GROUP: &[Limit] = &[Limit(5, 5), Limit(20, 60)];

pub struct Telegram {
    bus: Arc<Bus>,
    token: Secret,
    bot: Bot,
    pacer: Pacer,
}

impl Telegram {
    pub fn new(bus: Arc<Bus>, token: &Secret) -> Result<Self> {
        let pacer = Pacer::new(bus.config().telegram.messages_per_second.map_or(30, usize::from));
        Ok(Self { bot: connect(&bus, token, SEND_DEADLINE)?, bus, token: token.clone(), pacer })
    }

    async fn post(&self, to: Address, text: &str, html: bool) -> Result<MessageId, RequestError> {
        let mut request =
            self.bot.send_message(ChatId(to.id()), text).link_preview_options(NO_PREVIEW);
        request.parse_mode = html.then_some(ParseMode::Html);
        if let Address::Telegram { topic: Some(topic), .. } = to {
            request.message_thread_id = Some(ThreadId(MessageId(topic)));
        }
        Ok(request.await?.id)
    }
}

/// A preview makes Telegram fetch the link, which would hand it whatever a misled model put there.
const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

/// A bot with connections of its own. teloxide's default client would cut long polls short.
fn connect(bus: &Bus, token: &Secret, deadline: Duration) -> Result<Bot> {
    let mut url = bus.config().telegram_url().0;
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty();
    }
    let client = web::service_client(&bus.config(), &url)?.timeout(deadline).build()?;
    Ok(Bot::with_client(token.expose(), client).set_api_url(url))
}

#[async_trait]
impl Channel for Telegram {
    fn platform(&self) -> Platform {
        Platform::Telegram
    }

    fn dialect(&self) -> Dialect {
        Dialect::Telegram
    }

    async fn listen(&self) {
        self.bus.shutdown.run_until_cancelled(poll::poll(&self.bus, &self.token)).await;
    }

    async fn pace(&self, to: Address) {
        self.pacer.wait(to.id(), if to.id() > 0 { DIRECT } else { GROUP }).await;
    }

    async fn send(&self, to: Address, piece: &Piece, _nonce: &str) -> Result<String, SendError> {
        let sent = match self.post(to, &piece.markup, true).await {
            Err(RequestError::Api(refusal)) if is_about_markup(&refusal) => {
                self.post(to, &piece.plain, false).await
            }
            sent => sent,
        };
        match sent.map_err(|error| errors::sort(&error)) {
            Ok(id) => Ok(id.to_string()),
            // If nothing else gets through either, it is an outage, which has no limit on tries.
            Err(SendError::Unsure(why)) if !self.is_reachable().await => Err(SendError::Retry(why)),
            Err(error) => Err(error),
        }
    }
}

impl Telegram {
    async fn is_reachable(&self) -> bool {
        let asked = tokio::time::timeout(Duration::from_secs(3), self.bot.get_me().into_future());
        matches!(asked.await, Ok(Ok(_)))
    }
}

fn is_about_markup(refusal: &ApiError) -> bool {
    refusal.to_string().to_lowercase().contains("entities")
}
