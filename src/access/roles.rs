//! Who is an owner, a member or a stranger. Roles are looked up whenever work runs, never stored with it.

use anyhow::Result;

use crate::{
    app::App,
    config::{Config, HostRule},
    domain::{Chat, ChatId, Job, Origin, Person, Place, Role},
    store::{Access, Db, GrantKind},
    web::Reach,
};

/// `known` is the stored chat at `place`, if there is one.
pub async fn role(
    config: &Config,
    db: &mut Db,
    person: Person,
    place: &Place,
    known: Option<&Chat>,
) -> Result<Option<Role>> {
    let (channel, id) = match person {
        Person::Terminal => return Ok(Some(Role::Owner)),
        Person::Api => return Ok(config.http.listen.map(|_| Role::Member)),
        Person::System => return Ok(None),
        Person::Telegram(id) => (&config.telegram, id),
        Person::Discord(id) => (&config.discord, id),
    };
    if channel.has_owner(person) {
        return Ok(Some(Role::Owner));
    }
    match db.access(person).await? {
        Some(Access::Owner) => return Ok(Some(Role::Owner)),
        Some(Access::Banned) => return Ok(None),
        None if !channel.members.0.contains(&id) => {}
        Some(Access::Member) | None => return Ok(Some(Role::Member)),
    }
    let former = known.map(|chat| chat.first_address.id());
    let ids = place.within.iter().copied().chain([place.address.id()]).chain(former);
    for id in ids.filter(|_| place.is_shared()).collect::<Vec<_>>() {
        let group = format!("{}:{id}", person.platform().key());
        if channel.groups.0.contains(&id) || db.is_granted(GrantKind::Group, &group).await? {
            return Ok(Some(Role::Member));
        }
    }
    Ok(None)
}

/// `None` if the person is no longer admitted there.
pub async fn origin(
    config: &Config,
    db: &mut Db,
    chat: ChatId,
    person: Person,
) -> Result<Option<Origin>> {
    let chat = db.chat(chat).await?;
    let role = role(config, db, person, &chat.place, Some(&chat)).await?;
    let own_zone = if chat.place.is_shared() { db.own_zone(person).await? } else { None };
    Ok(role.map(|role| Origin { chat, person, role, own_zone }))
}

/// `None` if the job's maker no longer has the role that it needs.
pub async fn origin_of_job(config: &Config, db: &mut Db, job: &Job) -> Result<Option<Origin>> {
    let origin = origin(config, db, job.chat, job.person).await?;
    Ok(origin.filter(|origin| origin.is_owner() || job.to == job.chat))
}

/// How far `origin`'s web requests may go.
pub async fn reach(app: &App, origin: &Origin) -> Result<Reach> {
    if !origin.is_owner() {
        return Ok(Reach::default());
    }
    let private = app.config().web.allow_private.clone();
    let mut reach = Reach { private, pins: Vec::new(), is_owners: true };
    for grant in app.store.read().await?.grants(GrantKind::Host).await? {
        let rule: HostRule = grant.subject.parse()?;
        let pinned = rule.https_url().filter(|_| !grant.detail.is_empty());
        reach.pins.extend(pinned.map(|url| (url.origin(), grant.detail)));
        reach.private.push(rule);
    }
    Ok(reach)
}
