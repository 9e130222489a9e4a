//! nanobot's `cron/jobs.json`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Report, at, words};
use crate::{
    config::{Config, Home},
    domain::{Action, Address, ChatId, Job, JobState, Person, Place},
    store::Store,
    text,
    time::{self, Schedule, Zone},
};

pub async fn bring(
    source: &Value,
    home: &Home,
    config: &Config,
    dry_run: bool,
    report: &mut Report,
) -> Result<()> {
    // A dry run makes no database, and in one that exists its transaction is never committed.
    let store = if dry_run && config.database.is_none() && !home.database().exists() {
        None
    } else {
        Some(Store::open(home, config.database.as_ref()).await?)
    };
    for theirs in source["jobs"].as_array().into_iter().flatten() {
        let name = text::one_line(&words(&theirs["name"]).unwrap_or("imported".to_owned()), 60);
        let (place, imported) = match read(theirs, &name, config) {
            Ok(read) => read,
            Err(error) => {
                report.left.push(format!("the job {name}: {error:#}"));
                continue;
            }
        };
        let schedule = imported.schedule.describe(time::now(), imported.zone);
        if let Some(store) = &store {
            let mut tx = store.write().await?;
            let chat = tx.upsert_chat(&place).await?.id;
            let job = imported.into_job(chat, &name);
            let is_same = |known: &Job| {
                known.name == job.name
                    && known.action == job.action
                    && known.schedule.describe(time::now(), known.zone) == schedule
                    && known.zone == job.zone
            };
            if tx.jobs(Some(chat)).await?.iter().any(is_same) {
                continue;
            }
            tx.insert_job(job).await?;
            if !dry_run {
                tx.commit().await?;
            }
        }
        report.brought.push(format!("the job {name} ({schedule}) for {}", place.address));
    }
    Ok(())
}

struct Imported {
    person: Person,
    action: Action,
    schedule: Schedule,
    zone: Zone,
    state: JobState,
}

impl Imported {
    fn into_job(self, chat: ChatId, name: &str) -> Job<()> {
        let Self { person, action, schedule, zone, state } = self;
        let mut job = Job {
            id: (),
            chat,
            to: chat,
            person,
            name: name.to_owned(),
            mentions: <_>::default(),
            action,
            schedule,
            zone,
            until: None,
            state,
            next_at: None,
            resume_at: None,
            snoozed_until: None,
            acknowledged_at: None,
            failures: 0,
        };
        job.advance(time::now());
        job
    }
}

fn read(theirs: &Value, name: &str, config: &Config) -> Result<(Place, Imported)> {
    let payload = &theirs["payload"];
    let timing = &theirs["schedule"];
    let now = time::now();
    ensure!(
        !["heartbeat", "dream"].contains(&name) && payload["kind"] != "system_event",
        "it is nanobot's own upkeep"
    );
    let zone = words(&timing["tz"]).map_or(Ok(config.zone()), |name| name.parse())?;
    let schedule = match (
        timing["kind"].as_str(),
        at(timing, "atMs").as_i64(),
        at(timing, "everyMs").as_i64(),
    ) {
        (Some("at"), Some(at), _) if at > now => Schedule::Once(at),
        (Some("at"), ..) => bail!("its time has passed"),
        (Some("every"), _, Some(length @ 1..=0xff_ffff_ffff)) => {
            Schedule::Every { length: length.max(config.schedule.min_interval.0), from: now }
        }
        (Some("cron"), ..) => {
            Schedule::cron(&words(&timing["expr"]).unwrap_or_default(), now, zone)?
        }
        _ => bail!("its schedule is not understood"),
    };
    let pair = |channel, chat| {
        Some(format!("{}:{}", words(at(payload, channel))?, words(at(payload, chat))?))
    };
    let thread = words(at(payload, "originMetadata.messageThreadId"));
    let origin = pair("originChannel", "originChatId")
        .map(|chat| thread.map_or(chat.clone(), |topic| format!("{chat}:{topic}")));
    let addresses = [origin, pair("channel", "to"), words(at(payload, "sessionKey"))];
    let address: Address = addresses
        .iter()
        .flatten()
        .find_map(|it| it.parse().ok())
        .context("it delivers to no Telegram or Discord chat")?;
    let place = Place::at(address);
    let owner = config.channel(address.platform()).and_then(|channel| channel.owners.0.first());
    let owner =
        owner.and_then(|id| format!("{}:{id}", address.platform().key()).parse::<Person>().ok());
    let imported = Imported {
        person: place
            .direct
            .or(owner)
            .context("there is no owner for it to act for; pair one, and import again")?,
        action: Action::Task(words(&payload["message"]).context("it has no message")?),
        schedule,
        zone,
        state: if theirs["enabled"] == false { JobState::Paused } else { JobState::Active },
    };
    Ok((place, imported))
}
