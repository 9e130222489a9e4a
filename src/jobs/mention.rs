//! The `mention` key: whom an owner means, in the chat that a job delivers to.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::{
    domain::{Job, Mention, Mentions, Person, Place, Platform},
    store::{Db, ListingKind},
    text,
};

const MOST: usize = 10;
const ON_DISCORD: &str = "write a role's or a person's name, <@&ROLE_ID>, <@USER_ID> or me";
const ON_TELEGRAM: &str = "write @username, a person's name or id, or me";

/// A tag, or else a name, which ends at a comma or at the next mention. A list comes as JSON.
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<[^>]*>|@?[^,@<"\[\]]+"#).expect("a valid regex"));
static USERNAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@([A-Za-z][A-Za-z0-9_]{3,31})$").expect("a valid regex"));

pub async fn resolve(db: &mut Db, written: &str, by: Person, to: &Place) -> Result<Mentions> {
    let items = ITEM.find_iter(written).map(|it| it.as_str().trim().trim_end_matches(" and"));
    let items: Vec<&str> = items.filter(|item| !["", "and"].contains(item)).collect();
    ensure!(!items.is_empty(), "it names no one; write mention=none to ping no one");
    ensure!(items.len() <= MOST, "a job can ping {MOST} people or roles");
    ensure!(
        to.is_shared(),
        "it has no effect in a direct chat, where every message notifies; leave it out, or give \
         `to` a group"
    );
    let mut mentions = Vec::new();
    for item in items {
        mentions.push(one(db, item, by, to).await?);
    }
    Ok(Mentions::from_iter(mentions))
}

/// A person, with the name by which they last wrote.
async fn of_person(db: &mut Db, person: Person) -> Result<Option<Mention>> {
    let Some(id) = person.id() else { return Ok(None) };
    Ok(Some(Mention::Person { id, name: db.shown_name(person).await? }))
}

async fn one(db: &mut Db, item: &str, by: Person, to: &Place) -> Result<Mention> {
    let platform = to.address.platform();
    let usage = if platform == Platform::Discord { ON_DISCORD } else { ON_TELEGRAM };
    let name = item.trim_start_matches('@').to_lowercase();
    ensure!(!["everyone", "here", "all"].contains(&&*name), "I never ping a whole chat; {usage}");
    let mut roles = db.directory().await?;
    roles.retain(|it| it.kind == ListingKind::Role && Some(it.server) == to.server());
    let tagged =
        |start| item.strip_prefix(start)?.strip_suffix('>')?.parse().ok().filter(|id| *id > 0);
    let number = name.parse().ok().filter(|id: &i64| *id > 0);
    if let Some(id) = tagged("<@&").or(number.filter(|id| roles.iter().any(|it| it.id == *id))) {
        ensure!(platform == Platform::Discord, "{platform} has no roles; {usage}");
        // `@everyone` is a role with its server's id.
        ensure!(Some(id) != to.server(), "I never ping a whole chat; {usage}");
        let known = roles.iter().find(|role| role.id == id);
        ensure!(known.is_some() || roles.is_empty(), "that server has no role {id}; {usage}");
        return Ok(Mention::Role {
            id,
            name: known.map_or(id.to_string(), |role| role.name.clone()),
        });
    }
    let here = if platform == Platform::Discord { Person::Discord } else { Person::Telegram };
    let person = (tagged("<@").or(tagged("<@!")).map(Person::Discord))
        .or(number.map(here))
        .or(item.parse().ok())
        .or((name == "me").then_some(by));
    if let Some(person) = person {
        let mention = of_person(db, person).await?.filter(|_| person.platform() == platform);
        return mention.with_context(|| format!("`{item}` is not on {platform}; {usage}"));
    }
    if let Some(found) = USERNAME.captures(item).filter(|_| platform == Platform::Telegram) {
        return Ok(Mention::Username(found[1].to_owned()));
    }
    // The model is shown a person who has a nickname as `@nickname (name)`.
    let name = name.strip_suffix(')').and_then(|it| Some(it.rsplit_once(" (")?.1)).unwrap_or(&name);
    let people = db.people().await?.into_iter().filter(|it| it.0.platform() == platform);
    let people = people.filter(|it| it.1.to_lowercase() == name);
    let mut named: Vec<Mention> =
        people.filter_map(|(who, name, _)| Some(Mention::Person { id: who.id()?, name })).collect();
    let fitting = roles.iter().filter(|role| role.name.to_lowercase() == name);
    named.extend(fitting.map(|role| Mention::Role { id: role.id, name: role.name.clone() }));
    ensure!(named.len() < 2, "`{item}` could be {}; use an id", Mentions::from_iter(named));
    match (named.pop(), text::nearest(name, roles.iter().map(|role| role.name.as_str()))) {
        (Some(mention), _) => Ok(mention),
        (None, Some(meant)) => bail!("I know no `{item}` there; did you mean the role {meant}?"),
        (None, None) => bail!("I know no `{item}` there; {usage}"),
    }
}

/// Whom a reminder pings: those whom an owner has named, or else its maker in a shared chat.
pub async fn of_reminder(db: &mut Db, job: &Job) -> Result<Mentions> {
    let to = db.chat(job.to).await?.place;
    if !job.mentions.is_empty() || !to.is_shared() || to.address.platform() != job.person.platform()
    {
        return Ok(job.mentions.clone());
    }
    Ok(Mentions::from_iter(of_person(db, job.person).await?))
}
