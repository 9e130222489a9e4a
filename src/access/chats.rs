//! Finding the chat that someone names, and whether they may write there.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

use crate::{
    app::App,
    config::Config,
    domain::{Address, Origin, Place},
    store::{Db, Listing, ListingKind},
};

/// A channel as Discord's picker writes it, or as the model is shown that.
static CHANNEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:<#([0-9]+)>|#.* \(discord:([0-9]+)\))$").expect("a valid regex")
});

/// The chat that `to` names, by address or by name, if `origin` may write there.
pub async fn destination(config: &Config, db: &mut Db, origin: &Origin, to: &str) -> Result<Place> {
    let here = &origin.chat.place;
    let to = to.trim();
    if address_in(to) == Some(here.address) || is_named(here, to) {
        return Ok(here.clone());
    }
    ensure!(origin.is_owner(), "only an owner can write to another chat; leave out `to`");
    find(config, db, to, Some(here)).await
}

pub async fn find_chat(app: &App, name: &str) -> Result<Place> {
    chat_called(&app.config(), &mut app.store.read().await?, name).await
}

pub async fn chat_called(config: &Config, db: &mut Db, name: &str) -> Result<Place> {
    find(config, db, name, None).await
}

/// `here` is where the name was given, and so where an error will be read.
async fn find(config: &Config, db: &mut Db, name: &str, here: Option<&Place>) -> Result<Place> {
    let directory = db.directory().await?;
    let place = match address_in(name) {
        Some(address) => match db.chat_at(address).await? {
            Some(chat) => chat.place,
            None => {
                let listed = channels(&directory).find(|it| it.address == address);
                ensure!(
                    listed.is_some() || directory.is_empty() || !CHANNEL.is_match(name.trim()),
                    "I see no channel {name}; pick it from Discord's # menu, or write {address} \
                     for an archived thread"
                );
                listed.unwrap_or(Place::at(address))
            }
        },
        None => {
            let mut all: Vec<Place> = channels(&directory).collect();
            let mut known: Vec<Place> = db.chats().await?.into_iter().map(|it| it.place).collect();
            known.retain(|place| all.iter().all(|listed| listed.address != place.address));
            known.append(&mut all);
            named(&known, name, here)?
        }
    };
    let platform = place.address.platform();
    ensure!(
        config.reaches(platform),
        "{platform} is not set up; add a token under [{}] in the config",
        platform.key()
    );
    let is_hidden = |it: &Listing| {
        it.kind == ListingKind::HiddenChannel
            && place.address == Address::Discord { channel: it.id }
    };
    ensure!(
        !directory.iter().any(is_hidden),
        "I am not allowed to see {name}; let the bot's role view that channel"
    );
    Ok(place)
}

fn named(all: &[Place], name: &str, here: Option<&Place>) -> Result<Place> {
    let mut named: Vec<&Place> = all.iter().filter(|place| is_named(place, name)).collect();
    let server = here.and_then(Place::server);
    if server.is_some() && named.iter().any(|place| place.server() == server) {
        named.retain(|place| place.server() == server);
    }
    // The others in a group are not to learn which chats there are.
    let list = |places: Vec<&Place>| -> String {
        let shown = if here.is_some_and(Place::is_shared) { 0 } else { 50 };
        places.iter().take(shown).map(|at| format!("\n{} ({})", at.address, at.name)).collect()
    };
    match named[..] {
        [place] => Ok(place.clone()),
        [] => bail!(
            "no chat is called `{name}`; use a known name, or the address that /status shows \
             there.{}",
            list(all.iter().collect())
        ),
        _ => bail!(
            "several chats are called `{name}`; use the address that /status shows there.{}",
            list(named)
        ),
    }
}

fn address_in(text: &str) -> Option<Address> {
    match CHANNEL.captures(text.trim()) {
        Some(found) => format!("discord:{}", found.extract::<1>().1[0]).parse().ok(),
        None => text.parse().ok(),
    }
}

fn channels(directory: &[Listing]) -> impl Iterator<Item = Place> {
    directory.iter().filter(|it| it.kind != ListingKind::Role).map(|it| Place {
        name: format!("#{}", it.name),
        within: vec![it.server],
        ..Place::at(Address::Discord { channel: it.id })
    })
}

fn is_named(place: &Place, name: &str) -> bool {
    let bare = |name: &str| name.trim_start_matches(['#', '@']).to_lowercase();
    bare(&place.name) == bare(name)
}
