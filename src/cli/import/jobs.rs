//! nanobot's `cron/jobs.json`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Report, at, words};
use crate::{
    config::{Config, Home},
    domain::{Action, Address, Job, JobState, Person, Place},
    store::Store,
    text,
    time::{self, Schedule},
};

pub async fn bring(
    source: &Value,
    home: &Home,
    config: &Config,
    dry_run: bool,
    report: &mut Report,
) -> Result<()> {
    // A dry run makes no database, and in one that exists its transaction is never committed.
    let store = match dry_run && config.database.is_none() && !home.database().exists() {
        true => None,
        false => Some(Store::open(home, config.database.as_ref()).await?),
    };
    for theirs in source["jobs"].as_array().into_iter().flatten() {
        let name = text::one_line(&words(&theirs["name"]).unwrap_or("imported".to_owned()), 60);
        let (place, mut job) = match read(theirs, &name, config) {
            Ok(read) => read,
            Err(error) => {
                report.left.push(format!("the job {name}: {error:#}"));
                continue;
            }
        };
        if let Some(store) = &store {
            let mut tx = store.write().await?;
            job.chat = tx.known_chat(&place).await?.id;
            job.to = job.chat;
            let timing = |job: &Job| (job.schedule.to_string(), job.zone);
            let known = tx.jobs(Some(job.chat)).await?;
            if known.iter().any(|it| {
                (&it.name, &it.action, timing(it)) == (&job.name, &job.action, timing(&job))
            }) {
                continue;
            }
            tx.save_job(&job).await?;
            if !dry_run {
                tx.commit().await?;
            }
        }
        report.brought.push(format!("the job {name} ({}) for {}", job.schedule, place.address));
    }
    Ok(())
}

fn read(theirs: &Value, name: &str, config: &Config) -> Result<(Place, Job)> {
    let (payload, timing, now) = (&theirs["payload"], &theirs["schedule"], time::now());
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
    let mut job = Job {
        id: 0,
        chat: 0,
        to: 0,
        person: place
            .direct
            .or(owner)
            .context("there is no owner for it to act for; pair one, and import again")?,
        name: name.to_owned(),
        action: Action::Task(words(&payload["message"]).context("it has no message")?),
        schedule,
        zone,
        until: None,
        state: if theirs["enabled"] == false { JobState::Paused } else { JobState::Active },
        next_at: None,
        failures: 0,
    };
    job.advance(now);
    Ok((place, job))
}
