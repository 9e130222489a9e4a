//! Who is who. Roles are looked up whenever work runs, never stored with it.

use anyhow::{Result, bail, ensure};

use super::Bus;
use crate::{
    chat::{Address, Chat, ChatId, Job, Origin, Person, Place, Role},
    config::HostRule,
    store::{Access, Db, GrantKind},
    web::Reach,
};

impl Bus {
    /// `known` is the stored chat at `place`, if there is one.
    pub async fn role(
        &self,
        db: &mut Db,
        person: Person,
        place: &Place,
        known: Option<&Chat>,
    ) -> Result<Option<Role>> {
        let config = self.config();
        if person == Person::Api {
            return Ok(config.http.listen.map(|_| Role::Member));
        }
        let channel = config.channel(person.platform());
        let Some(channel) = channel.filter(|channel| !channel.owners.0.contains(&person.id()))
        else {
            return Ok(Some(Role::Owner));
        };
        match db.access(person).await? {
            Some(Access::Owner) => return Ok(Some(Role::Owner)),
            Some(Access::Banned) => return Ok(None),
            None if !channel.members.0.contains(&person.id()) => {}
            _ => return Ok(Some(Role::Member)),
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
        &self,
        db: &mut Db,
        chat: ChatId,
        person: Person,
    ) -> Result<Option<Origin>> {
        let chat = db.chat(chat).await?;
        let role = self.role(db, person, &chat.place, Some(&chat)).await?;
        Ok(role.map(|role| Origin { chat, person, role }))
    }

    /// `None` if the job's maker no longer has the role that it needs.
    pub async fn origin_of(&self, db: &mut Db, job: &Job) -> Result<Option<Origin>> {
        let runs_commands = job.watch().is_some_and(|watch| watch.commands().next().is_some());
        let origin = self.origin(db, job.chat, job.person).await?;
        Ok(origin.filter(|origin| origin.is_owner() || (job.to == job.chat && !runs_commands)))
    }

    /// How far `origin`'s web requests may go.
    pub async fn reach(&self, origin: &Origin) -> Result<Reach> {
        if !origin.is_owner() {
            return Ok(Reach::default());
        }
        let private = self.config().web.allow_private.clone();
        let mut reach = Reach { private, pins: Vec::new(), is_owners: true };
        for grant in self.store.read().await?.grants(GrantKind::Host).await? {
            let rule: HostRule = grant.subject.parse()?;
            let pinned = rule.https_url().filter(|_| !grant.detail.is_empty());
            reach.pins.extend(pinned.map(|url| (url.origin(), grant.detail)));
            reach.private.push(rule);
        }
        Ok(reach)
    }

    /// The chat that `to` names, by address or by name, if `origin` may write there.
    pub async fn destination(&self, origin: &Origin, to: &str) -> Result<Place> {
        let here = &origin.chat.place;
        let to = to.trim();
        if to.parse().is_ok_and(|address: Address| address == here.address) || is_named(here, to) {
            return Ok(here.clone());
        }
        ensure!(origin.is_owner(), "only an owner can write to another chat; leave out `to`");
        self.find_chat(to).await
    }

    pub async fn find_chat(&self, name: &str) -> Result<Place> {
        if let Ok(address) = name.parse::<Address>() {
            let platform = address.platform();
            ensure!(
                self.config().reaches(platform),
                "{platform} is not set up; add a token under [{}] in the config",
                platform.key()
            );
            let known = self.store.read().await?.chat_at(address).await?;
            return Ok(known.map_or_else(|| Place::at(address), |chat| chat.place));
        }
        let known = self.store.read().await?.chats().await?;
        let all: Vec<&Place> = known.iter().map(|chat| &chat.place).collect();
        let named: Vec<&Place> =
            all.iter().copied().filter(|place| is_named(place, name)).collect();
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
}

fn is_named(place: &Place, name: &str) -> bool {
    let bare = |name: &str| name.trim_start_matches(['#', '@']).to_lowercase();
    bare(&place.name) == bare(name)
}
