//! The edges. Only the adapters here know a platform's types, and they sort its errors once.

mod courier;
mod discord;
mod pace;
mod telegram;
mod terminal;

pub use courier::Courier;
pub use terminal::Terminal;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;

use crate::{
    bus::Bus,
    chat::{Address, Platform},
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

    /// Returns the platform's id for the message. `nonce` is the same for each try of one piece.
    async fn send(&self, to: Address, piece: &Piece, nonce: &str) -> Result<String, SendError>;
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

/// The platforms that have a token.
pub fn configured(bus: &Arc<Bus>) -> Result<Vec<Arc<dyn Channel>>> {
    let (config, mut channels) = (bus.config(), Vec::<Arc<dyn Channel>>::new());
    if let Some(token) = &config.telegram.token {
        channels.push(Arc::new(telegram::Telegram::new(bus.clone(), token)?));
    }
    if let Some(token) = &config.discord.token {
        channels.push(Arc::new(discord::Discord::new(bus.clone(), token)?));
    }
    Ok(channels)
}
