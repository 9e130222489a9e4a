//! Adapters for Telegram, Discord and the terminal. Only they know a platform's own types, and they
//! classify its errors as a [`SendError`].

mod courier;
mod discord;
mod intake;
mod pace;

mod telegram;
mod terminal;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
pub use courier::Courier;
pub use terminal::Terminal;

use crate::{
    app::App,
    bus::Downloaders,
    config::Config,
    domain::{Address, Button, Mention, Platform, PreviewMessage, TurnId},
    store::StoredFile,
    text::{Dialect, Piece},
};

#[async_trait]
pub trait Channel: Send + Sync {
    fn platform(&self) -> Platform;

    fn dialect(&self) -> Dialect;

    /// Stores what people write, until shutdown or a fault that only a person can mend.
    async fn listen(&self);

    /// Waits until the platform's limits have room for one more message to `to`.
    async fn pace(&self, _to: Address) {}

    /// Takes room for a preview, if there is some to spare right now.
    fn spare_room(&self, _to: Address) -> bool {
        true
    }

    /// Returns the platform's id for the message.
    async fn send(
        &self,
        to: Address,
        part: Part<'_>,
        how: Envelope<'_>,
    ) -> Result<String, SendError>;

    /// Sends a part to one person of a shared chat.
    async fn send_privately(
        &self,
        _to: Private<'_>,
        _part: Part<'_>,
        _nonce: &str,
    ) -> Result<String, SendError> {
        Err(SendError::Permanent(format!("{} has no private answers", self.platform())))
    }

    /// Gives a message another text, or removes it. Doing either twice does no harm.
    async fn change(
        &self,
        _to: Address,
        _message: &PreviewMessage,
        _new: Option<&Piece>,
    ) -> Result<(), SendError> {
        Ok(())
    }

    async fn typing(&self, _to: Address) -> Result<(), SendError> {
        Ok(())
    }

    /// Shows a preview that vanishes by itself. Returns false if that cannot be done here.
    async fn draft(&self, _to: Address, _turn: TurnId, _piece: &Piece) -> Result<bool, SendError> {
        Ok(false)
    }

    /// Whether a draft here may keep the person from writing. If so, none is shown for a tool.
    fn drafts_block_input(&self, _to: Address) -> bool {
        false
    }
}

/// What one request to a platform carries.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Text(&'a Piece, &'a [Button]),
    File { name: &'a str, file: &'a StoredFile },
}

/// The one person whom an answer is for.
#[derive(Clone, Copy)]
pub struct Private<'a> {
    pub person: i64,
    /// That of their slash command, by its API path.
    pub placeholder: Option<&'a str>,
    /// The first part takes the placeholder's place.
    pub is_first: bool,
}

/// How a part is sent.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    /// The same for each try of one part.
    pub nonce: &'a str,
    /// The platform's id for the message that it replies to.
    pub reply_to: Option<i64>,
    /// The only ones whom it may ping.
    pub mentions: &'a [Mention],
}

impl<'a> Envelope<'a> {
    fn new(nonce: &'a str) -> Self {
        Self { nonce, reply_to: None, mentions: &[] }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SendError {
    #[error("rate limited for {} s", .0.as_secs_f32().ceil())]
    Wait(Duration),
    /// Trying again is safe: nothing was sent, or the platform will recognise the nonce.
    #[error("{0}")]
    Retry(String),
    /// The platform is up, but its answer was lost, so the message may have arrived.
    #[error("{0}")]
    Unsure(String),
    #[error("{0}")]
    Permanent(String),
    #[error("the chat has moved to {0}")]
    Moved(Address),
    /// Nothing can be sent until the token is replaced.
    #[error("{0}")]
    BadToken(String),
}

/// A failure of work that uses both a platform and the store.
#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error(transparent)]
    Platform(#[from] SendError),
    #[error(transparent)]
    Other(#[from] anyhow::Error),
}

impl SendError {
    /// Whether the platform could not be reached, or is itself down.
    fn is_outage(&self) -> bool {
        matches!(self, Self::Retry(_) | Self::Unsure(_))
    }
}

/// A bot, as its platform describes it.
pub struct Identity {
    pub name: String,
    /// Where to write to it, or to invite it.
    pub link: String,
    /// Telegram's privacy mode is off, or Discord's Message Content intent is on.
    pub reads_everything: bool,
    /// Discord sends its slash commands and buttons to a web address, and not over the gateway.
    pub diverts_interactions: bool,
}

/// `None` if the platform has no token.
pub async fn identify(
    config: &Config,
    platform: Platform,
) -> Option<Result<Identity, ChannelError>> {
    let token = config.channel(platform)?.token.as_ref()?;
    Some(match platform {
        Platform::Telegram => telegram::identify(config, token).await,
        Platform::Discord => discord::identify(config, token).await,
        Platform::Terminal => return None,
    })
}

/// The platforms that have a token, and how to fetch the attachments of each.
pub fn configured(app: &Arc<App>) -> Result<(Vec<Arc<dyn Channel>>, Downloaders)> {
    let config = app.config();
    let mut channels = Vec::<Arc<dyn Channel>>::new();
    let mut downloaders = Downloaders::new();
    if let Some(token) = &config.telegram.token {
        let telegram = Arc::new(telegram::Telegram::new(app.clone(), token)?);
        downloaders.insert(Platform::Telegram, telegram.clone());
        channels.push(telegram);
    }
    if let Some(token) = &config.discord.token {
        let discord = Arc::new(discord::Discord::new(app.clone(), token)?);
        downloaders.insert(Platform::Discord, discord.clone());
        channels.push(discord);
    }
    Ok((channels, downloaders))
}

/// Whether pressing this answers a question, after which its buttons have no more use.
fn is_an_answer(command: &str) -> bool {
    crate::commands::ANSWERS.iter().any(|verb| command.starts_with(&format!("/{verb} ")))
}
