//! Whether there is an owner, and how news of a failure reaches one.

use anyhow::Result;

use super::role;
use crate::{
    app::App,
    config::Config,
    domain::{Address, ChatId, MessageBody, Place, Role},
    store::{Access, Db, Outgoing, Priority, Tx},
    text, time,
    time::DAY,
};

pub async fn has_owner(config: &Config, db: &mut Db) -> Result<bool> {
    Ok(!(config.telegram.owners.0.is_empty() && config.discord.owners.0.is_empty())
        || db.people().await?.iter().any(|(.., access)| *access == Some(Access::Owner)))
}

/// Writes to an owner's direct chat, if possible not `avoid`. Each `topic` is told once a day,
/// so that neither a crash loop nor a failing job floods them.
pub async fn notify_owner(
    app: &App,
    tx: &mut Tx,
    topic: &str,
    text: &str,
    avoid: Option<ChatId>,
) -> Result<()> {
    let key = format!("{}:{:x}", time::now() / DAY, text::digest(topic));
    if tx.has_message(&key).await? {
        return Ok(());
    }
    let place = owners_chat(app, tx, avoid).await?;
    let chat = tx.upsert_chat(&place).await?;
    let notice = Outgoing::notice(chat.id, MessageBody::plain(text), Priority::Alert);
    tx.enqueue_message(Outgoing { key: Some(key), ..notice }).await
}

/// The terminal, if no owner can be reached on a platform.
pub async fn owners_chat(app: &App, db: &mut Db, avoid: Option<ChatId>) -> Result<Place> {
    let avoided = match avoid {
        Some(chat) => Some(db.chat(chat).await?.place.address),
        None => None,
    };
    let all = owners_chats(&app.config(), db).await?.into_iter();
    let working = all.filter(|place| !app.health.is_stopped(place.address.platform()));
    let best = working.min_by_key(|place| Some(place.address) == avoided);
    Ok(best.unwrap_or_else(|| Place::at(Address::Terminal)))
}

/// The owners' direct chats on the platforms that are set up.
pub async fn owners_chats(config: &Config, db: &mut Db) -> Result<Vec<Place>> {
    let mut places: Vec<Place> = db.chats().await?.into_iter().map(|chat| chat.place).collect();
    // On Telegram a person's id is also the address of their direct chat.
    let unmet = config.telegram.owners.0.iter();
    places.extend(unmet.map(|id| Place::at(Address::Telegram { chat: *id, topic: None })));
    let mut owners = Vec::new();
    for place in places {
        if let Some(person) = place.direct
            && place.address != Address::Terminal
            && config.reaches(place.address.platform())
            && role(config, db, person, &place, None).await? == Some(Role::Owner)
        {
            owners.push(place);
        }
    }
    Ok(owners)
}
