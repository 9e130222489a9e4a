//! The one way in for a platform's messages: admit, then store.

use anyhow::{Context, Result};

use super::Bus;
use crate::{
    chat::{Address, Person, Place, Work},
    store::{NewWork, Tx},
    text,
};

#[derive(Clone, Debug)]
pub struct Incoming {
    pub place: Place,
    pub message_id: i64,
    pub person: Person,
    pub name: String,
    pub text: String,
    /// Meant for the bot: in a direct chat, or by mention, reply or command.
    pub addressed: bool,
}

impl Bus {
    /// Once this returns `Ok`, the messages survive a crash and may be confirmed to the platform.
    pub async fn accept(&self, messages: &[Incoming]) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let store = async {
            let mut tx = self.store.write().await?;
            for message in messages {
                self.take(&mut tx, message).await?;
            }
            tx.commit().await
        };
        store
            .await
            .context("cannot store new messages (is the disk full?), so they wait unconfirmed")
    }

    /// Follows a chat to the new id that its platform gave it.
    pub async fn follow(&self, from: Address, to: Address) -> Result<()> {
        let mut tx = self.store.write().await?;
        // Even a chat that never spoke to the bot may be admitted under its old id.
        tx.known_chat(&Place::at(from)).await?;
        tx.move_chat(from, to).await?;
        tx.commit().await?;
        tracing::info!("{from} has become {to}");
        Ok(())
    }

    async fn take(&self, tx: &mut Tx, message: &Incoming) -> Result<()> {
        let Incoming { place, person, .. } = message;
        let mut known = tx.chat_at(place.address).await?;
        let admitted = self.role(*person, place, known.as_ref()).is_some();
        if message.addressed && admitted {
            let chat = match known.take() {
                Some(chat) => chat,
                None => tx.known_chat(place).await?,
            };
            if chat.place != *place {
                tx.describe_chat(chat.id, place).await?;
            }
            let work = read_work(&message.name, &message.text);
            let key = format!(
                "{}:{}:{}",
                person.platform().key(),
                place.address.id(),
                message.message_id
            );
            tx.ask(NewWork { key: Some(&key), ..NewWork::new(&chat, *person, &work) }).await?;
            known = Some(chat);
        } else if message.addressed {
            self.log_stranger(message);
        }
        if let (Some(chat), Person::Discord(_)) = (known, person) {
            tx.advance_cursor(chat.id, message.message_id).await?;
        }
        Ok(())
    }

    fn log_stranger(&self, message: &Incoming) {
        let (section, id) = (message.person.platform().key(), message.person.id());
        let group = match message.place.is_shared() {
            true => format!(", or `groups = [{}]` for everyone there", message.place.address.id()),
            false => String::new(),
        };
        tracing::warn!(
            "ignored a message from {:?} ({}). To admit them, put `owners = [{id}]` or \
             `members = [{id}]`{group} under [{section}] in {} and restart",
            text::one_line(&message.name, 40),
            message.person,
            self.home.config().display()
        );
    }
}

/// A command if it looks like one, which a path such as `/etc/hosts` does not.
pub fn read_work(from: &str, text: &str) -> Work {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    match word.strip_prefix('/') {
        Some(name) if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic()) => {
            Work::Command { name: name.to_lowercase(), rest: rest.trim().to_owned() }
        }
        _ => Work::Message { from: text::one_line(from, 60), text: text.to_owned() },
    }
}
