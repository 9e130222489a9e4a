//! nanobot's `cron/jobs.json`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{at, words};
use crate::{
    config::Config,
    domain::{Action, Address, Job, Person, Place},
    import::plan::written,
    jobs::{Definition, Kind},
    text,
    time::{self, Millis, Schedule, Zone},
};

pub struct Task {
    pub place: Place,
    pub person: Person,
    pub is_paused: bool,
    name: String,
    message: String,
    /// The key that gives its schedule, with its value.
    timing: (&'static str, String),
    schedule: Schedule,
    zone: Zone,
}

impl Task {
    pub fn when(&self, now: Millis) -> String {
        self.schedule.describe(now, self.zone)
    }

    /// Earlier releases kept no record of what they imported, so their jobs are known by this.
    pub fn is_stored_as(&self, job: &Job, now: Millis) -> bool {
        job.name == self.name
            && job.action == Action::Task(self.message.clone())
            && job.schedule.describe(now, job.zone) == self.when(now)
            && job.zone == self.zone
    }

    /// With the key that names it from one import to the next.
    pub fn definition(&self) -> (String, Definition) {
        let keys = [
            ("name", self.name.clone()),
            ("task", self.message.clone()),
            ("to", self.place.address.to_string()),
            ("timezone", self.zone.to_string()),
            self.timing.clone(),
        ];
        let key = text::long_digest(keys.each_ref().map(|it| it.1.as_str()).join("\n"));
        let keys = keys.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
        let definition = Definition {
            is_paused: Some(self.is_paused),
            maker: Some(self.person),
            ..Definition::new(Kind::Schedule, keys)
        };
        (key, definition)
    }
}

pub fn read(theirs: &Value, name: &str, config: &Config, now: Millis) -> Result<Task> {
    let payload = &theirs["payload"];
    let timing = &theirs["schedule"];
    ensure!(
        !["heartbeat", "dream"].contains(&name) && payload["kind"] != "system_event",
        "it is nanobot's own upkeep"
    );
    let zone = words(&timing["tz"]).map_or(Ok(config.zone()), |name| name.parse())?;
    let (schedule, timing) = match (
        timing["kind"].as_str(),
        at(timing, "atMs").as_i64(),
        at(timing, "everyMs").as_i64(),
    ) {
        (Some("at"), Some(at), _) if at > now => (Schedule::Once(at), ("at", time::iso(at))),
        (Some("at"), ..) => bail!("its time has passed"),
        (Some("every"), _, Some(length @ 1..=0xff_ffff_ffff)) => {
            let length = length.max(config.schedule.min_interval.0);
            (Schedule::Every { length, from: now }, ("every", written(length)))
        }
        (Some("cron"), ..) => {
            let line = words(&timing["expr"]).unwrap_or_default();
            (Schedule::cron(&line, now, zone)?, ("cron", line))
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
    Ok(Task {
        name: name.to_owned(),
        person: place
            .direct
            .or(owner)
            .context("there is no owner for it to act for; pair one, and import again")?,
        place,
        message: words(&payload["message"]).context("it has no message")?,
        timing,
        schedule,
        zone,
        is_paused: theirs["enabled"] == false,
    })
}
