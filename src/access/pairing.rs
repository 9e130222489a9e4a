//! Letting people in and out while the gateway runs, the same from a chat and the command line.

use anyhow::{Context, Result, bail, ensure};

use super::has_owner;
use crate::{
    config::Config,
    domain::{ChatId, MessageBody, Origin, Person, Place, Platform, Role},
    store::{Access, Db, GrantKind, Outgoing, Pairing, Store, Tx},
    text::{self, random_code},
    time::{self, HOUR},
};

/// With one reply for each code, this is also the most that strangers can be sent in an hour.
const MOST_PENDING: usize = 20;

const SPENT_INVITATION: &str = "The code in that link is wrong, used up or more than a day old.";

fn bare(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).take(20).collect::<String>().to_uppercase()
}

async fn admit(
    tx: &mut Tx,
    person: Person,
    name: &str,
    chat: ChatId,
    role: Role,
) -> Result<String> {
    let (access, role) = match role {
        Role::Owner => (Access::Owner, "an owner"),
        Role::Member => (Access::Member, "a member"),
    };
    tx.upsert_person(person, name).await?;
    tx.set_access(person, Some(access)).await?;
    let welcome = MessageBody::plain(format!("You are in, as {role}. /help shows what I can do."));
    tx.enqueue_message(Outgoing::answer(chat, welcome)).await?;
    Ok(format!("{name} ({person}) is now {role}."))
}

/// A code that makes an owner of the first to send it to the bot within a day.
pub async fn invite_an_owner(store: &Store) -> Result<String> {
    let code = format!("{}-{}", random_code(4)?, random_code(4)?);
    let mut tx = store.write().await?;
    tx.add_invitation(&bare(&code), time::now() + 24 * HOUR).await?;
    tx.commit().await.map(|()| code)
}

/// Takes `/start CODE` from someone who is admitted already, and returns any news for them.
pub async fn accept_invitation(
    tx: &mut Tx,
    by: &Origin,
    code: &str,
) -> Result<Option<&'static str>> {
    let is_on_a_platform = matches!(by.person, Person::Telegram(_) | Person::Discord(_));
    if code.is_empty() || !is_on_a_platform || by.chat.place.is_shared() {
        return Ok(None);
    }
    // An owner uses the code up too, so that it is not left open to others.
    let is_valid = tx.take_invitation(&bare(code)).await?;
    if by.is_owner() {
        return Ok(None);
    }
    if !is_valid {
        return Ok(Some(SPENT_INVITATION));
    }
    tx.set_access(by.person, Some(Access::Owner)).await?;
    Ok(Some("You are now an owner."))
}

/// Answers a stranger who wrote `said` in their direct chat, at `place`.
pub async fn offer_pairing(
    config: &Config,
    tx: &mut Tx,
    person: Person,
    name: &str,
    place: &Place,
    said: &str,
) -> Result<()> {
    let pending = tx.pairings().await?;
    // Telegram sends the code in a `t.me/BOT?start=CODE` link as `/start CODE`.
    let linked = said.trim().strip_prefix("/start ");
    if tx.take_invitation(&bare(linked.unwrap_or(said))).await? {
        let chat = tx.upsert_chat(place).await?.id;
        return admit(tx, person, name, chat, Role::Owner).await.map(drop);
    }
    if pending.len() >= MOST_PENDING
        || pending.iter().any(|pairing| pairing.person == person)
        || tx.access(person).await? == Some(Access::Banned)
    {
        return Ok(());
    }
    // A stranger does not get to name a chat that the owner's model may list.
    let place = Place { name: place.address.to_string(), ..place.clone() };
    let chat = tx.upsert_chat(&place).await?.id;
    let code = format!("{}-{}", random_code(4)?, random_code(4)?);
    let offer = if has_owner(config, tx).await? {
        format!(
            "I answer only people whom my owner has let in. Your pairing code is {code}, good \
             for an hour.\nThe owner can send me /pair {code} or run: lapwing pair {code}"
        )
    } else {
        // On Telegram everyone's first message is `/start`, so this is most likely the person who
        // is setting the bot up.
        format!(
            "Hello! I have no owner yet. To become it, send me the code that `lapwing init` \
             printed, or open its link.\nOr use your pairing code, good for an hour, by \
             running: lapwing pair {code}"
        )
    };
    let text = match linked {
        Some(_) => format!("{offer}\n\n{SPENT_INVITATION}"),
        None => offer,
    };
    let name = text::one_line(name, 60);
    let expires_at = time::now() + HOUR;
    tx.add_pairing(&Pairing { code, person, name, chat, expires_at }).await?;
    tx.enqueue_message(Outgoing::answer(chat, MessageBody::plain(text))).await
}

/// Admits whoever was given `code`. The first person on a gateway with no owner becomes one.
pub async fn pair(config: &Config, tx: &mut Tx, code: &str, role: Role) -> Result<String> {
    let pairing = tx.pairings().await?.into_iter().find(|it| bare(&it.code) == bare(code));
    let Pairing { person, name, chat, .. } = pairing.with_context(|| {
        format!("no one is waiting with the code {code}; a code lasts an hour, after which a new message gets a new one")
    })?;
    let role = if has_owner(config, tx).await? { role } else { Role::Owner };
    admit(tx, person, &name, chat, role).await
}

/// Takes back what pairing gave to a person or a group, or lifts a ban.
pub async fn unpair(tx: &mut Tx, who: &str) -> Result<String> {
    let groups = tx.grants(GrantKind::Group).await?;
    let is_meant = |subject: &str| subject == who || subject.split(':').nth(1) == Some(who);
    if let Some(group) = groups.iter().find(|it| is_meant(&it.subject) || it.detail == who) {
        tx.revoke(group.id).await?;
        return Ok(format!("{} is no longer admitted.", group.detail));
    }
    let person = find_person(tx, who, None).await?;
    let had = tx.access(person).await?.with_context(|| {
        format!("{person} was not paired; remove them from the config, or /ban them")
    })?;
    tx.set_access(person, None).await?;
    Ok(match had {
        Access::Banned => format!("{person} is no longer banned."),
        _ => format!("{person} is no longer paired, and their jobs stop."),
    })
}

/// Shuts a person out everywhere, whatever admitted them.
pub async fn ban(config: &Config, tx: &mut Tx, who: &str, by: Person) -> Result<String> {
    let person = find_person(tx, who, Some(by.platform())).await?;
    ensure!(
        person != by && config.channel(person.platform()).is_some_and(|it| !it.has_owner(person)),
        "you cannot ban yourself or an owner whom the config names"
    );
    tx.set_access(person, Some(Access::Banned)).await?;
    Ok(format!("{person} is banned, and their jobs stop. /pair revoke {person} lifts the ban."))
}

/// Everyone who has access or asks for it.
pub async fn roster(config: &Config, db: &mut Db) -> Result<String> {
    let mut lines = Vec::new();
    for (name, channel) in [("telegram", &config.telegram), ("discord", &config.discord)] {
        for (role, ids) in [
            ("owners", &channel.owners),
            ("members", &channel.members),
            ("groups", &channel.groups),
        ] {
            let ids: Vec<String> = ids.0.iter().map(i64::to_string).collect();
            lines.extend(
                (!ids.is_empty())
                    .then(|| format!("{name} {role} in the config: {}", ids.join(", "))),
            );
        }
    }
    for group in db.grants(GrantKind::Group).await? {
        lines.push(format!("{} ({}): paired group", group.detail, group.subject));
    }
    for (person, name, access) in db.people().await? {
        let how = match access {
            Some(Access::Owner) => "paired owner",
            Some(Access::Member) => "paired member",
            Some(Access::Banned) => "banned",
            None => "has written",
        };
        lines.push(format!("{name} ({person}): {how}"));
    }
    for Pairing { code, person, name, .. } in db.pairings().await? {
        lines.push(format!("{name} ({person}): waiting with code {code}"));
    }
    Ok(if lines.is_empty() { "No one has written yet.".to_owned() } else { lines.join("\n") })
}

/// Names only help an owner to find an id: they never authorise anything.
async fn find_person(db: &mut Db, who: &str, here: Option<Platform>) -> Result<Person> {
    let who = who.trim().trim_start_matches(['<', '@', '!']).trim_end_matches('>');
    if let Ok(person) = who.parse() {
        return Ok(person);
    }
    let mut known = db.people().await?;
    known.retain(|(person, name, _)| match who.parse::<i64>() {
        Ok(id) => person.id() == Some(id),
        Err(_) => name.to_lowercase() == who.to_lowercase(),
    });
    known.sort_by_key(|(person, ..)| Some(person.platform()) != here);
    match (&known[..], here, who.parse::<i64>()) {
        ([(person, ..)], ..) | ([(person, ..), ..], Some(_), Ok(_)) => Ok(*person),
        ([], Some(platform), Ok(id)) => format!("{}:{id}", platform.key()).parse(),
        _ => bail!(
            "`{who}` is not exactly one person; write telegram:ID or discord:ID, as /pair lists them"
        ),
    }
}
