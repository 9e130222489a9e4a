//! Posting one part of a message.

use std::num::NonZeroU64;

use reqwest::{Method, multipart};
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::all::{
    ButtonStyle, CreateActionRow, CreateAllowedMentions, CreateButton, CreateMessage, MessageFlags,
    Nonce,
};

use super::{Discord, FILE_DEADLINE, rest::is_refused_with};
use crate::{
    channels::{Envelope, Part, SendError},
    domain::Mention,
};

/// A reply needs the permission to read the channel's history.
const CANNOT_REPLY: u32 = 160_002;

#[derive(Deserialize)]
struct Created {
    id: String,
}

impl Discord {
    pub(super) async fn post(
        &self,
        channel: i64,
        part: Part<'_>,
        how: Envelope<'_>,
    ) -> Result<String, SendError> {
        let path = format!("channels/{channel}/messages");
        match self.post_at(&path, payload(part, how), part).await {
            Err(error) if is_refused_with(&error, CANNOT_REPLY) => {
                self.post_at(&path, payload(part, Envelope { reply_to: None, ..how }), part).await
            }
            posted => posted,
        }
    }

    async fn post_at(
        &self,
        path: &str,
        payload: Value,
        part: Part<'_>,
    ) -> Result<String, SendError> {
        let request = self.rest.request(Method::POST, path);
        let request = match part {
            Part::Text(..) => request.json(&payload),
            Part::File { name, file } => {
                let content = reqwest::Body::wrap_stream(file.content());
                let file = multipart::Part::stream_with_length(content, file.size);
                let file = file.file_name(name.to_owned());
                let form = multipart::Form::new().text("payload_json", payload.to_string());
                request.multipart(form.part("files[0]", file)).timeout(FILE_DEADLINE)
            }
        };
        Ok(self.rest.call::<Created>(request).await?.id)
    }
}

fn payload(part: Part<'_>, how: Envelope<'_>) -> Value {
    let mut message = CreateMessage::new()
        .allowed_mentions(allowed_mentions(how))
        .nonce(Nonce::String(how.nonce.to_owned()))
        .enforce_nonce(true);
    if let Part::Text(piece, buttons) = part {
        let row = buttons.iter().map(|it| {
            CreateButton::new(&it.command).label(&it.label).style(ButtonStyle::Secondary)
        });
        let rows = (!buttons.is_empty()).then(|| CreateActionRow::Buttons(row.collect()));
        // An embed makes Discord fetch the link, with whatever a misled model put in it.
        message = message.content(&piece.markup).flags(MessageFlags::SUPPRESS_EMBEDS);
        message = message.components(rows.into_iter().collect());
    }
    let mut payload = json!(message);
    if let Part::File { name, .. } = part {
        payload["attachments"] = json!([{ "id": 0, "filename": name }]);
    }
    if let Some(question) = how.reply_to {
        payload["message_reference"] =
            json!({ "message_id": question.to_string(), "fail_if_not_exists": false });
    }
    payload
}

fn allowed_mentions(how: Envelope<'_>) -> CreateAllowedMentions {
    let mut users = Vec::new();
    let mut roles = Vec::new();
    for mention in how.mentions {
        match mention {
            Mention::Person { id, .. } => users.extend(NonZeroU64::new(id.unsigned_abs())),
            Mention::Role { id, .. } => roles.extend(NonZeroU64::new(id.unsigned_abs())),
            Mention::Username(_) => {}
        }
    }
    let allowed = CreateAllowedMentions::new().users(users).roles(roles);
    if how.reply_to.is_some() { allowed.replied_user(true) } else { allowed }
}
