//! Sorts teloxide's errors. It drops the HTTP status, so only the description is left to go by.

use teloxide::{ApiError, RequestError};

use crate::{
    channels::{ChannelError, SendError},
    domain::Address,
    text, web,
};

const BAD_TOKEN: &str = "Telegram refused the bot's token. Get the current one from @BotFather, \
    set it as telegram.token or TELEGRAM_BOT_TOKEN, and restart";

pub fn sort(error: &RequestError) -> SendError {
    match error {
        RequestError::RetryAfter(wait) => SendError::Wait(wait.duration()),
        RequestError::MigrateToChatId(id) => {
            SendError::Moved(Address::Telegram { chat: id.0, topic: None })
        }
        RequestError::Api(ApiError::InvalidToken) => SendError::BadToken(BAD_TOKEN.to_owned()),
        RequestError::Api(ApiError::Unknown(description)) => {
            let said = text::one_line(description, 300);
            match description.split(':').next().unwrap_or_default() {
                "Unauthorized" => SendError::BadToken(BAD_TOKEN.to_owned()),
                "Bad Request" | "Forbidden" | "Request Entity Too Large" => {
                    SendError::Permanent(said)
                }
                _ => SendError::Retry(said),
            }
        }
        RequestError::Api(known) => SendError::Permanent(known.to_string()),
        RequestError::Network(error) if error.is_connect() => {
            SendError::Retry(format!("cannot reach Telegram: {}", web::cause(error)))
        }
        RequestError::Network(error) => {
            SendError::Unsure(format!("no answer from Telegram: {}", web::cause(error)))
        }
        RequestError::InvalidJson { .. } => SendError::Unsure(
            "Telegram, or a proxy before it, answered with an error page".to_owned(),
        ),
        RequestError::Io(error) => SendError::Retry(error.to_string()),
    }
}

impl From<RequestError> for ChannelError {
    fn from(error: RequestError) -> Self {
        Self::Platform(sort(&error))
    }
}
