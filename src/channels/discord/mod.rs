//! Discord. serenity supplies the gateway, the types and the builders. Requests go through
//! reqwest, because serenity cannot both use another address and report a 429's wait.

mod intake;
mod rest;
mod session;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serenity::all::{CreateAllowedMentions, CreateMessage, MessageFlags, Nonce};

use self::rest::Rest;
use super::{
    Channel, SendError,
    pace::{Limit, Pacer},
};
use crate::{
    bus::Bus,
    chat::{Address, Platform},
    config::Secret,
    text::{Dialect, Piece},
};

pub struct Discord {
    bus: Arc<Bus>,
    rest: Rest,
    pacer: Pacer,
}

#[derive(Deserialize)]
struct Created {
    id: String,
}

impl Discord {
    pub fn new(bus: Arc<Bus>, token: &Secret) -> Result<Self> {
        Ok(Self { rest: Rest::new(&bus.config(), token)?, bus, pacer: Pacer::new(45) })
    }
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
        let (events, received) = tokio::sync::mpsc::unbounded_channel();
        let connection = session::stay_connected(&self.bus, &self.rest, events);
        let intake = intake::Intake::new(&self.bus, &self.rest).run(received);
        self.bus.shutdown.run_until_cancelled(async { tokio::join!(connection, intake) }).await;
    }

    async fn pace(&self, to: Address) {
        self.pacer.wait(to.id(), &[Limit(5, 5)]).await;
    }

    async fn send(&self, to: Address, piece: &Piece, nonce: &str) -> Result<String, SendError> {
        let message = CreateMessage::new()
            .content(&piece.markup)
            .allowed_mentions(CreateAllowedMentions::new())
            // An embed makes Discord fetch the link, with whatever a misled model put in it.
            .flags(MessageFlags::SUPPRESS_EMBEDS)
            .nonce(Nonce::String(nonce.to_owned()))
            .enforce_nonce(true);
        let request = self.rest.request(Method::POST, &format!("channels/{}/messages", to.id()));
        Ok(self.rest.call::<Created>(request.json(&message)).await?.id)
    }
}
