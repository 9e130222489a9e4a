//! In whose name and in which chat a job is made when it comes from no chat.

use anyhow::Context;

use super::{JobError, error::JobResult};
use crate::{
    access,
    config::Config,
    domain::{Address, Origin, Person, Place, Role},
    errors::AtKey,
    store::{Db, Tx},
};

/// The chat that `to` names, or else an owner's.
pub async fn audience(config: &Config, db: &mut Db, to: Option<&str>) -> JobResult<Place> {
    let found = match to {
        Some(to) => access::chat_called(config, db, to).await,
        None => access::owners_chats(config, db).await?.into_iter().next().context(
            "there is no owner's chat to deliver to; give `to` the address that /status shows in a \
             chat, such as telegram:1001",
        ),
    };
    found.map_err(JobError::from).at_key("to")
}

/// A job is at home where it delivers, so that /jobs lists it there. A member's direct chat is the
/// exception, since that member would see what an owner has set up.
pub async fn home(config: &Config, db: &mut Db, to: &Place) -> JobResult<Place> {
    let Some(person) = to.direct else { return Ok(to.clone()) };
    if access::role(config, db, person, to, None).await? == Some(Role::Owner) {
        return Ok(to.clone());
    }
    let owners = access::owners_chats(config, db).await?.into_iter().next();
    Ok(owners.unwrap_or(Place::at(Address::Terminal)))
}

pub async fn origin(tx: &mut Tx, home: &Place) -> JobResult<Origin> {
    let chat = tx.upsert_chat(home).await?;
    Ok(Origin { chat, person: Person::Terminal, role: Role::Owner, own_zone: None })
}
