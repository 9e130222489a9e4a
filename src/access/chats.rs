//! Finding the chat that someone names, and whether they may write there.

use anyhow::{Result, bail, ensure};

use crate::{
    app::App,
    domain::{Address, Origin, Place},
};

/// The chat that `to` names, by address or by name, if `origin` may write there.
pub async fn destination(app: &App, origin: &Origin, to: &str) -> Result<Place> {
    let here = &origin.chat.place;
    let to = to.trim();
    if to.parse().is_ok_and(|address: Address| address == here.address) || is_named(here, to) {
        return Ok(here.clone());
    }
    ensure!(origin.is_owner(), "only an owner can write to another chat; leave out `to`");
    find_chat(app, to).await
}

pub async fn find_chat(app: &App, name: &str) -> Result<Place> {
    if let Ok(address) = name.parse::<Address>() {
        let platform = address.platform();
        ensure!(
            app.config().reaches(platform),
            "{platform} is not set up; add a token under [{}] in the config",
            platform.key()
        );
        let known = app.store.read().await?.chat_at(address).await?;
        return Ok(known.map_or_else(|| Place::at(address), |chat| chat.place));
    }
    let known = app.store.read().await?.chats().await?;
    let all: Vec<&Place> = known.iter().map(|chat| &chat.place).collect();
    let named: Vec<&Place> = all.iter().copied().filter(|place| is_named(place, name)).collect();
    let list = |places: &[&Place]| -> String {
        places.iter().take(50).map(|at| format!("\n{} ({})", at.address, at.name)).collect()
    };
    match named[..] {
        [place] => Ok(place.clone()),
        [] => {
            bail!("no chat is called `{name}`; use an address or a known name:{}", list(&all))
        }
        _ => bail!("several chats are called `{name}`; use an address:{}", list(&named)),
    }
}

fn is_named(place: &Place, name: &str) -> bool {
    let bare = |name: &str| name.trim_start_matches(['#', '@']).to_lowercase();
    bare(&place.name) == bare(name)
}
