//! Files to and from Telegram, over connections that allow them the time.

use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use teloxide::{
    Bot, RequestError,
    requests::Requester,
    types::{ChatId, FileId, InputFile, MessageId},
};

use super::{Telegram, errors, thread};
use crate::{
    bus::Downloads,
    chat::{Address, Media},
    web,
};

const DEADLINE: Duration = Duration::from_secs(300);
const LARGEST_PHOTO: usize = 10 << 20;
const LARGEST_DOWNLOAD: usize = 20 << 20;

impl Telegram {
    fn patient_bot(&self) -> Result<Bot, RequestError> {
        let bot = super::connect(&self.bus.config(), &self.token, DEADLINE);
        bot.map_err(|error| RequestError::Io(std::io::Error::other(error).into()))
    }

    pub(super) async fn upload(
        &self,
        to: Address,
        name: &str,
        content: &[u8],
    ) -> Result<MessageId, RequestError> {
        let (bot, chat) = (self.patient_bot()?, ChatId(to.id()));
        let file = InputFile::memory(content.to_vec()).file_name(name.to_owned());
        if Media::by_name(name) == Media::Picture && content.len() <= LARGEST_PHOTO {
            let mut request = bot.send_photo(chat, file.clone());
            request.message_thread_id = thread(to);
            match request.await {
                // Such as for its proportions. It can still go as a document.
                Err(RequestError::Api(_)) => {}
                sent => return Ok(sent?.id),
            }
        }
        let mut request = bot.send_document(chat, file);
        request.message_thread_id = thread(to);
        Ok(request.await?.id)
    }
}

#[async_trait]
impl Downloads for Telegram {
    async fn download(&self, reference: &str) -> Result<Vec<u8>> {
        let bot = self.patient_bot()?;
        let file = bot
            .get_file(FileId(reference.to_owned()))
            .await
            .map_err(|error| errors::sort(&error))?;
        let url = self.bus.config().telegram_url().join(&format!(
            "file/bot{}/{}",
            bot.token(),
            file.path
        ));
        let response =
            bot.client().get(url).send().await.and_then(reqwest::Response::error_for_status);
        web::read_body(response.map_err(|error| anyhow!(web::cause(&error)))?, LARGEST_DOWNLOAD)
            .await
    }

    fn most_bytes(&self) -> u64 {
        LARGEST_DOWNLOAD as u64
    }
}
