//! Drafts, which are newer than teloxide. One leaves nothing to clean up, and the answer that
//! follows it still notifies.

use std::sync::atomic::Ordering::Relaxed;

use teloxide::{
    ApiError, RequestError,
    requests::{JsonRequest, Payload},
    types::{ParseMode, ThreadId},
};

use super::{Telegram, errors, or_plain, thread};
use crate::{
    channels::SendError,
    domain::{Address, TurnId},
    text::Piece,
};

#[derive(serde::Serialize)]
struct SendMessageDraft {
    chat_id: i64,
    draft_id: TurnId,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parse_mode: Option<ParseMode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_thread_id: Option<ThreadId>,
    /// Shows a Stop button. A phone may hide its send button, and so `/stop`, during a draft.
    can_stop: bool,
}

impl Payload for SendMessageDraft {
    type Output = bool;
    const NAME: &str = "SendMessageDraft";
}

impl Telegram {
    pub(super) fn uses_drafts(&self, to: Address) -> bool {
        let is_wanted = self.app.config().telegram.drafts != Some(false);
        to.id() > 0 && is_wanted && self.has_drafts.load(Relaxed)
    }

    /// Returns false if the server turns out to have no drafts.
    pub(super) async fn send_draft(
        &self,
        to: Address,
        turn: TurnId,
        piece: &Piece,
    ) -> Result<bool, SendError> {
        let request = |text: &str, parse_mode| {
            let draft = SendMessageDraft {
                chat_id: to.id(),
                draft_id: turn,
                text: text.to_owned(),
                parse_mode,
                message_thread_id: thread(to),
                can_stop: true,
            };
            JsonRequest::new(self.bot.clone(), draft).into_future()
        };
        match or_plain(piece, request).await {
            // teloxide reads a bare "Not Found" as a bad token.
            Err(RequestError::Api(refusal))
                if refusal == ApiError::InvalidToken
                    || refusal.to_string().contains("Not Found") =>
            {
                self.has_drafts.store(false, Relaxed);
                Ok(false)
            }
            drafted => drafted.map_err(|error| errors::sort(&error)),
        }
    }
}
