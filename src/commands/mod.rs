//! Slash commands. They need no model and wait for no turn.

mod jobs;
mod status;
mod stop;
mod watch;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::{
    bus::{Bus, Lanes},
    chat::{ChatId, Origin, Speech, TurnId, Work},
    crash,
    store::{self, Bell, Ending, Outgoing, Queued, Tx},
    text, time,
};

pub struct Command {
    pub name: &'static str,
    pub about: &'static str,
}

pub const COMMANDS: &[Command] = &[
    Command { name: "remind", about: "Set a reminder: /remind in 20m take the bread out" },
    Command { name: "watch", about: "Watch a page: /watch URL select .price when below 40" },
    Command { name: "jobs", about: "List, pause, resume, run, remove or explain jobs" },
    Command { name: "quiet", about: "Hold watch notices at night: /quiet 23:00-07:00" },
    Command { name: "timezone", about: "Show or set this chat's time zone" },
    Command { name: "stop", about: "Stop what I am doing here" },
    Command { name: "new", about: "Start a fresh conversation" },
    Command { name: "status", about: "Show the model, channels and queues" },
    Command { name: "help", about: "Show this list" },
];

/// One use of a command.
struct Invocation<'a> {
    bus: &'a Bus,
    id: TurnId,
    origin: Origin,
    /// What follows the command's name.
    rest: &'a str,
}

/// An answer, with the open transaction that holds whatever the command changed.
struct Answer {
    tx: Tx,
    text: String,
    /// Turns that the transaction ends, whose workers are told once it is committed.
    stopped: Vec<TurnId>,
}

impl Answer {
    fn new(tx: Tx, text: impl Into<String>) -> Self {
        Self { tx, text: text.into(), stopped: Vec::new() }
    }
}

impl Invocation<'_> {
    async fn says(&self, text: impl Into<String>) -> Result<Answer> {
        Ok(Answer::new(self.bus.store.write().await?, text))
    }

    /// Members have the run of their own direct chat, but not of a shared one.
    fn may_change_settings(&self) -> Result<()> {
        ensure!(
            self.origin.is_owner() || !self.origin.chat.place.is_shared(),
            "only an owner can change a shared chat's settings"
        );
        Ok(())
    }
}

/// Works the commands until shutdown, for all chats or `only` one.
pub async fn serve(bus: Arc<Bus>, only: Option<ChatId>) {
    let list = || async { bus.store.read().await?.command_lanes(only).await };
    let work = |id| crash::blaming(id, carry_out(bus.clone(), id));
    Lanes::of(Bell::Commands).run(&bus, list, work).await;
}

async fn carry_out(bus: Arc<Bus>, id: TurnId) -> Result<()> {
    let Some(row) = bus.store.read().await?.queued(id).await? else { return Ok(()) };
    let (ending, answer) = match crash::caught(answer(&bus, &row)).await.flatten() {
        Ok(answer) => (Ending::Done, answer),
        Err(error) if store::is_outage(&error) => return Err(error),
        Err(error) => (
            Ending::Failed,
            Answer::new(bus.store.write().await?, format!("That did not work: {error:#}")),
        ),
    };
    let Answer { mut tx, text, stopped } = answer;
    if !tx.finish(&row, ending).await? {
        return Ok(());
    }
    if !text.is_empty() {
        tx.say(Outgoing::reply(row.chat, id, Speech::plain(text))).await?;
    }
    tx.commit().await?;
    stopped.into_iter().for_each(|turn| bus.turns.cancel(turn));
    Ok(())
}

async fn answer(bus: &Bus, row: &Queued) -> Result<Answer> {
    let origin = bus.origin(&mut bus.store.read().await?, row.chat, row.person).await?;
    let (Work::Command { name, rest }, Some(origin)) = (&row.work, origin) else {
        return Ok(Answer::new(bus.store.write().await?, ""));
    };
    ensure!(!row.is_set_aside(), "this crashed Lapwing {} times, so it is set aside", row.crashes);
    let call = Invocation { bus, id: row.id, origin, rest };
    match name.as_str() {
        "start" | "help" => call.says(help(bus)).await,
        "remind" => jobs::remind(&call).await,
        "watch" => watch::watch(&call).await,
        "quiet" => watch::quiet(&call).await,
        "jobs" => jobs::manage(&call).await,
        "timezone" => timezone(&call).await,
        "stop" => stop::stop(&call).await,
        "new" => stop::start_afresh(&call).await,
        "status" => status::status(&call).await,
        // In a group it is probably meant for another bot.
        _ if call.origin.chat.place.is_shared() => call.says("").await,
        _ => match text::nearest(name, COMMANDS.iter().map(|command| command.name)) {
            Some(meant) => bail!("there is no /{name}; did you mean /{meant}?"),
            None => bail!("there is no /{name}; /help lists the commands"),
        },
    }
}

fn help(bus: &Bus) -> String {
    let intro = match bus.config().models.is_empty() {
        true => crate::model::HOW_TO_ADD_ONE,
        false => {
            "I am Lapwing. Ask me anything, or have me check on something and write to you \
                  when there is news."
        }
    };
    let lines = COMMANDS.iter().map(|command| format!("\n/{} – {}", command.name, command.about));
    format!("{intro}\n{}", lines.collect::<String>())
}

async fn timezone(call: &Invocation<'_>) -> Result<Answer> {
    let chat = &call.origin.chat;
    let clock = |zone| time::local(time::now(), zone).format("%H:%M").to_string();
    if call.rest.is_empty() {
        let zone = call.bus.zone(chat);
        let hint = "Change it with, say, /timezone Europe/Berlin";
        return call
            .says(format!("This chat uses {zone}, where it is {}. {hint}", clock(zone)))
            .await;
    }
    call.may_change_settings()?;
    let zone = time::parse_zone(call.rest)?;
    let mut tx = call.bus.store.write().await?;
    tx.set_zone(chat.id, zone).await?;
    let kept = if tx.jobs(Some(chat.id)).await?.is_empty() {
        ""
    } else {
        " Existing jobs keep their own."
    };
    Ok(Answer::new(tx, format!("This chat now uses {zone}, where it is {}.{kept}", clock(zone))))
}
