//! Posting one part of a message.

use std::num::NonZeroU64;

use reqwest::{Method, multipart};
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::all::{
    ButtonStyle, ChannelId, CreateActionRow, CreateAllowedMentions, CreateButton, CreateMessage,
    MessageFlags, Nonce,
};

use super::{
    Discord, FILE_DEADLINE, interactions::ORIGINAL, rest::is_refused_with, wire::Identified,
};
use crate::{
    channels::{Envelope, Part, Private, SendError},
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
        match self.post_at(Method::POST, &path, payload(part, how), part).await {
            Err(error) if is_refused_with(&error, CANNOT_REPLY) => {
                self.post_at(
                    Method::POST,
                    &path,
                    payload(part, Envelope { reply_to: None, ..how }),
                    part,
                )
                .await
            }
            posted => posted,
        }
    }

    /// Under their slash command while its token lasts, and otherwise as a direct message.
    pub(super) async fn post_privately(
        &self,
        to: Private<'_>,
        part: Part<'_>,
        how: Envelope<'_>,
    ) -> Result<String, SendError> {
        if let Some(placeholder) = to.placeholder {
            let mut payload = payload(part, how);
            let (method, path) = if to.is_first {
                (Method::PATCH, placeholder)
            } else {
                payload["flags"] = json!(MessageFlags::EPHEMERAL | MessageFlags::SUPPRESS_EMBEDS);
                (Method::POST, placeholder.trim_end_matches(ORIGINAL))
            };
            match self.post_at(method, path, payload, part).await {
                Err(SendError::BadToken(_) | SendError::Permanent(_)) => {}
                posted => return posted,
            }
        }
        let request = self.rest.request(Method::POST, "users/@me/channels");
        let request = request.json(&json!({ "recipient_id": to.person.to_string() }));
        let direct: Identified<ChannelId> = self.rest.call(request).await?;
        self.post(direct.id.into(), part, how).await
    }

    async fn post_at(
        &self,
        method: Method,
        path: &str,
        payload: Value,
        part: Part<'_>,
    ) -> Result<String, SendError> {
        let request = self.rest.request(method, path);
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
