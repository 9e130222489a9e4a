//! What follows from a delivery, and how news of a failure finds an owner.

use anyhow::Result;

use super::Bus;
use crate::{
    chat::{Address, ChatId, Person, Place, Role, Speech, Work},
    store::{Delivery, NewWork, Outgoing, Tx},
    text,
    time::{self, DAY},
};

const REMEMBERED_CHARS: usize = 4000;

/// Records that the platform took a piece. With the last, a proactive message joins the chat's
/// history, so that "what was that about?" works.
pub async fn record_piece(tx: &mut Tx, row: &Delivery, message_id: &str, last: bool) -> Result<()> {
    let is_whole = tx.piece_sent(row.id, message_id, last).await? && last;
    if is_whole && !row.speech.files.is_empty() {
        tx.drop_files(row.id).await?;
    }
    if is_whole && row.proactive {
        let chat = tx.chat(row.chat).await?;
        let sent = text::as_data(&text::head_and_tail(&row.speech.text, REMEMBERED_CHARS));
        let note = Work::Note { text: format!("You sent this to the chat:\n{sent}") };
        tx.ask(NewWork::new(&chat, Person::Terminal, &note)).await?;
    }
    Ok(())
}

impl Bus {
    /// Queues another program's message.
    pub async fn send_for(
        &self,
        to: &Place,
        speech: Speech,
        contents: Vec<Vec<u8>>,
        key: Option<String>,
    ) -> Result<()> {
        let mut tx = self.store.write().await?;
        let chat = tx.known_chat(to).await?.id;
        tx.say(Outgoing { key, contents, ..Outgoing::notice(chat, speech) }).await?;
        tx.commit().await
    }

    /// Writes to an owner's direct chat, if possible not `avoid`. Each `topic` is told once a day,
    /// so that neither a crash loop nor a failing job floods them.
    pub async fn tell_an_owner(
        &self,
        tx: &mut Tx,
        topic: &str,
        text: &str,
        avoid: Option<ChatId>,
    ) -> Result<()> {
        let known = tx.chats().await?;
        let avoided =
            known.iter().find(|chat| Some(chat.id) == avoid).map(|chat| chat.place.address);
        // On Telegram a person's id is also the address of their direct chat.
        let config = self.config();
        let unmet = config.telegram.owners.0.iter();
        let unmet = unmet.map(|id| Place::at(Address::Telegram { chat: *id, topic: None }));
        let mut owners = Vec::new();
        for place in known.into_iter().map(|chat| chat.place).chain(unmet).collect::<Vec<_>>() {
            let platform = place.address.platform();
            if let Some(person) = place.direct
                && config.reaches(platform)
                && !self.health.is_stopped(platform)
                && self.role(tx, person, &place, None).await? == Some(Role::Owner)
            {
                owners.push(place);
            }
        }
        let best = owners.into_iter().min_by_key(|place| {
            (place.address == Address::Terminal, Some(place.address) == avoided)
        });
        let chat = tx.known_chat(&best.unwrap_or_else(|| Place::at(Address::Terminal))).await?;
        let key = Some(format!("{}:{:x}", time::now() / DAY, text::digest(topic)));
        tx.say(Outgoing { key, ..Outgoing::notice(chat.id, Speech::plain(text)) }).await
    }
}
