//! Telegram, on teloxide's `Bot` but not its dispatcher, which confirms updates before they are
//! handled and so loses them in a crash.

mod drafts;
mod errors;
mod lenient;
mod media;
mod menus;
mod names;
mod poll;
mod reading;
mod updates;
mod wire;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use teloxide::{
    ApiError, Bot, RequestError,
    payloads::{EditMessageTextSetters, SendMessageSetters},
    requests::Requester,
    types::{
        ChatAction, ChatId, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions,
        MessageId, ParseMode, ReplyParameters, ThreadId,
    },
};

use super::{
    Channel, ChannelError, Envelope, Identity, Part, SendError,
    pace::{Limit, Pacer},
};
use crate::{
    app::App,
    config::{Config, Secret},
    domain::{Address, Button, Platform, PreviewMessage, TurnId},
    text::{Dialect, Piece},
    web,
};

const SEND_DEADLINE: Duration = Duration::from_secs(20);
const DIRECT: &[Limit] = &[Limit(5, 5)];
const GROUP: &[Limit] = &[Limit(5, 5), Limit(20, 60)];
/// Previews leave room for the answer.
const GROUP_PREVIEWS: &[Limit] = &[Limit(4, 5), Limit(8, 20), Limit(15, 60)];
/// Drafts and typing, for all of a chat's topics together.
const SIGNS: &[Limit] = &[Limit(10, 5)];

/// A preview makes Telegram fetch the link, which would hand it whatever a misled model put there.
const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

pub struct Telegram {
    app: Arc<App>,
    token: Secret,
    bot: Bot,
    pacer: Pacer,
    /// Drafts and typing are counted apart from messages, so that they take no room from one.
    signs: Pacer,
    /// An older Bot API server has none.
    has_drafts: AtomicBool,
}

impl Telegram {
    pub fn new(app: Arc<App>, token: &Secret) -> Result<Self> {
        let config = app.config();
        let per_second = config.telegram.messages_per_second.map_or(30, usize::from);
        Ok(Self {
            bot: connect(&config, token, SEND_DEADLINE)?,
            app,
            token: token.clone(),
            pacer: Pacer::new(per_second),
            signs: Pacer::new(per_second),
            has_drafts: true.into(),
        })
    }

    fn take_room_for_a_sign(&self, to: Address) -> Result<(), SendError> {
        let has_room = self.signs.try_take(to.id(), SIGNS);
        has_room.then_some(()).ok_or(SendError::Wait(Duration::from_millis(500)))
    }

    async fn post(
        &self,
        to: Address,
        piece: &Piece,
        buttons: &[Button],
        how: Envelope<'_>,
    ) -> Result<MessageId, RequestError> {
        let row = buttons.iter().map(|it| InlineKeyboardButton::callback(&it.label, &it.command));
        let keyboard = (!buttons.is_empty()).then(|| InlineKeyboardMarkup::new([row]));
        or_plain(piece, |text, mode| {
            let mut request =
                self.bot.send_message(ChatId(to.id()), text).link_preview_options(NO_PREVIEW);
            request.parse_mode = mode;
            request.message_thread_id = thread(to);
            request.reply_parameters = reply(how);
            request.reply_markup = keyboard.clone().map(Into::into);
            request.into_future()
        })
        .await
        .map(|message| message.id)
    }

    async fn is_reachable(&self) -> bool {
        let asked = tokio::time::timeout(Duration::from_secs(3), self.bot.get_me().into_future());
        matches!(asked.await, Ok(Ok(_)))
    }
}

/// A bot with connections of its own. teloxide's default client would cut long polls short.
fn connect(config: &Config, token: &Secret, deadline: Duration) -> Result<Bot> {
    let mut url = config.telegram_url().0;
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty();
    }
    let client = web::service_client(config, &url)?.timeout(deadline).build()?;
    Ok(Bot::with_client(token.expose(), client).set_api_url(url))
}

fn thread(to: Address) -> Option<ThreadId> {
    match to {
        Address::Telegram { topic, .. } => topic.map(|topic| ThreadId(MessageId(topic))),
        Address::Discord { .. } | Address::Terminal => None,
    }
}

/// The question may have been deleted meanwhile.
fn reply(how: Envelope<'_>) -> Option<ReplyParameters> {
    let id = MessageId(how.reply_to?.try_into().ok()?);
    Some(ReplyParameters::new(id).allow_sending_without_reply())
}

/// Makes a request with the piece's markup and, if Telegram refuses that, with its bare words.
async fn or_plain<T, F: Future<Output = Result<T, RequestError>>>(
    piece: &Piece,
    request: impl Fn(&str, Option<ParseMode>) -> F,
) -> Result<T, RequestError> {
    match request(&piece.markup, Some(ParseMode::Html)).await {
        Err(RequestError::Api(refusal))
            if refusal.to_string().to_lowercase().contains("entities") =>
        {
            request(&piece.plain, None).await
        }
        done => done,
    }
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
        let both = async {
            tokio::join!(
                poll::poll(&self.app, &self.token, &self.bot),
                menus::keep_filled(&self.app, &self.bot)
            )
        };
        self.app.shutdown.run_until_cancelled(both).await;
    }

    async fn pace(&self, to: Address) {
        self.pacer.wait(to.id(), if to.id() > 0 { DIRECT } else { GROUP }).await;
    }

    fn spare_room(&self, to: Address) -> bool {
        self.pacer.try_take(to.id(), if to.id() > 0 { &[Limit(4, 5)] } else { GROUP_PREVIEWS })
    }

    async fn send(
        &self,
        to: Address,
        part: Part<'_>,
        how: Envelope<'_>,
    ) -> Result<String, SendError> {
        let sent = match part {
            Part::Text(piece, buttons) => self.post(to, piece, buttons, how).await,
            Part::File { name, file } => self.upload(to, name, file, how).await,
        };
        match sent.map_err(|error| errors::sort(&error)) {
            Ok(id) => Ok(id.to_string()),
            // If nothing else gets through either, it is an outage, which has no limit on tries.
            Err(SendError::Unsure(why)) if !self.is_reachable().await => Err(SendError::Retry(why)),
            Err(error) => Err(error),
        }
    }

    async fn change(
        &self,
        to: Address,
        message: &PreviewMessage,
        new: Option<&Piece>,
    ) -> Result<(), SendError> {
        let PreviewMessage::Ordinary(id) = message else { return Ok(()) };
        let chat = ChatId(to.id());
        let id = MessageId(id.parse().unwrap_or_default());
        let edit = |text: &str, mode| {
            let mut request =
                self.bot.edit_message_text(chat, id, text).link_preview_options(NO_PREVIEW);
            request.parse_mode = mode;
            request.into_future()
        };
        let changed = match new {
            Some(piece) => or_plain(piece, edit).await.map(drop),
            None => self.bot.delete_message(chat, id).await.map(drop),
        };
        match changed {
            Ok(()) | Err(RequestError::Api(ApiError::MessageNotModified)) => Ok(()),
            Err(error) => Err(match errors::sort(&error) {
                SendError::Unsure(why) => SendError::Retry(why),
                sorted => sorted,
            }),
        }
    }

    async fn typing(&self, to: Address) -> Result<(), SendError> {
        self.take_room_for_a_sign(to)?;
        let mut request = self.bot.send_chat_action(ChatId(to.id()), ChatAction::Typing);
        request.message_thread_id = thread(to);
        request.await.map(drop).map_err(|error| errors::sort(&error))
    }

    async fn draft(&self, to: Address, turn: TurnId, piece: &Piece) -> Result<bool, SendError> {
        if !self.uses_drafts(to) {
            return Ok(false);
        }
        self.take_room_for_a_sign(to)?;
        self.send_draft(to, turn, piece).await
    }

    fn drafts_block_input(&self, to: Address) -> bool {
        self.uses_drafts(to)
    }
}

/// Asks about the bot without polling, so it is safe beside a running gateway.
pub async fn identify(config: &Config, token: &Secret) -> Result<Identity, ChannelError> {
    let bot = connect(config, token, Duration::from_secs(10))?;
    let me = bot.get_me().await.map_err(|error| errors::sort(&error))?;
    let name = me.user.username.clone().unwrap_or_default();
    Ok(Identity {
        link: format!("https://t.me/{name}"),
        name: format!("@{name}"),
        reads_everything: me.can_read_all_group_messages,
        diverts_interactions: false,
    })
}
