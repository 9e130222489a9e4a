//! The menu of commands. Everyone has the members', and owners have all wherever they write.
//! Commands work without it, so a failure only means another try.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use teloxide::{
    Bot, RequestError,
    payloads::{DeleteMyCommandsSetters, SetMyCommandsSetters},
    requests::Requester,
    types::{BotCommand, BotCommandScope, ChatId, UserId},
};

use crate::{
    app::App,
    commands::COMMANDS,
    domain::{Address, Person},
    store::Access,
};

/// How soon a new owner or a new group gets its menu.
const REFRESH: Duration = Duration::from_secs(30);

/// One owner in one chat.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Seat {
    chat: i64,
    owner: i64,
    /// Telegram refuses a chat that has never written, so its menu is set again once it has.
    has_written: bool,
}

impl Seat {
    fn scope(self) -> BotCommandScope {
        let chat_id = ChatId(self.chat).into();
        if self.chat == self.owner {
            BotCommandScope::Chat { chat_id }
        } else {
            BotCommandScope::ChatMember { chat_id, user_id: UserId(self.owner.unsigned_abs()) }
        }
    }
}

pub async fn keep_filled(app: &App, bot: &Bot) {
    while bot.set_my_commands(menu(false)).await.is_err() {
        tokio::time::sleep(2 * REFRESH).await;
    }
    let mut filled = HashSet::new();
    loop {
        if let Err(error) = update(app, bot, &mut filled).await {
            tracing::debug!("the owners' menus on Telegram will be set later: {error:#}");
        }
        tokio::time::sleep(REFRESH).await;
    }
}

fn menu(is_for_an_owner: bool) -> impl Iterator<Item = BotCommand> {
    let shown = COMMANDS.iter().filter(move |command| is_for_an_owner || !command.is_owners);
    shown.map(|command| BotCommand::new(command.name, command.about))
}

async fn update(app: &App, bot: &Bot, filled: &mut HashSet<Seat>) -> Result<()> {
    // Such as for an owner who is not in that group. Asking again would not help.
    let unless_refused = |result| match result {
        Err(RequestError::Api(_)) | Ok(_) => Ok(()),
        Err(error) => Err(super::errors::sort(&error)),
    };
    let wanted = seats(app).await?;
    for seat in &*filled - &wanted {
        unless_refused(bot.delete_my_commands().scope(seat.scope()).await)?;
        filled.remove(&seat);
    }
    for seat in &wanted - &*filled {
        unless_refused(bot.set_my_commands(menu(true)).scope(seat.scope()).await)?;
        filled.insert(seat);
    }
    Ok(())
}

async fn seats(app: &App) -> Result<HashSet<Seat>> {
    let mut db = app.store.read_at_length().await?;
    let paired = db.people().await?.into_iter().filter_map(|person| match person {
        (Person::Telegram(id), _, Some(Access::Owner)) => Some(id),
        _ => None,
    });
    let owners: Vec<i64> = paired.chain(app.config().telegram.owners.0.iter().copied()).collect();
    let known = db.chats().await?.into_iter().filter_map(|chat| match chat.place.address {
        Address::Telegram { chat, .. } => Some(chat),
        _ => None,
    });
    let known: HashSet<i64> = known.collect();
    let mut seats = HashSet::new();
    for owner in owners {
        let chats = known.iter().copied().filter(|chat| *chat < 0).chain([owner]);
        seats.extend(chats.map(|chat| Seat { chat, owner, has_written: known.contains(&chat) }));
    }
    Ok(seats)
}
