//! Slash commands. They need no model and wait for no turn.

mod clauses;
pub mod complete;
mod help;
mod history;
mod jobs;
mod login;
mod model;
mod owners;
mod settings;
mod status;
mod stop;
mod undo;
mod watch;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::{
    access,
    access::{Consent, Requester},
    app::App,
    browser, bus,
    bus::Lanes,
    crash,
    domain::{ChatId, FileId, MessageBody, Origin, Person, TurnId, Work},
    jobs::JobError,
    store,
    store::{Claim, FinalState, Outgoing, Queued, Topic, Tx},
    text,
};

pub struct Command {
    pub name: &'static str,
    pub about: &'static str,
    /// What may follow it.
    pub takes: Option<&'static str>,
    pub is_owners: bool,
}

const fn anyones(name: &'static str, about: &'static str, takes: Option<&'static str>) -> Command {
    Command { name, about, takes, is_owners: false }
}

const fn owners(name: &'static str, about: &'static str, takes: Option<&'static str>) -> Command {
    Command { name, about, takes, is_owners: true }
}

pub const COMMANDS: &[Command] = &[
    anyones("remind", "Set a reminder: /remind in 20m tea", Some("in 20m take the bread out")),
    anyones(
        "watch",
        "Watch a page: /watch URL when down",
        Some("URL every 5m select .price when below 40"),
    ),
    anyones(
        "jobs",
        "List or change reminders and watches",
        Some("explain, chart, set, pause, resume, run or remove, and an id"),
    ),
    anyones("uptime", "Show uptime and incidents", Some("an id or a tag, and 30d")),
    anyones("tasks", "List or cancel background work", Some("cancel ID")),
    anyones("stop", "Stop what I am doing here", None),
    anyones("retry", "Answer the last message again", None),
    anyones("undo", "Set the last exchange aside", None),
    anyones("new", "Start a fresh conversation", None),
    anyones("compact", "Summarise the conversation so far", None),
    anyones(
        "memory",
        "Show, save or forget what I remember",
        Some("save FACT, forget WORDS or search WORDS"),
    ),
    anyones("model", "Show or switch this chat's model", Some("a name or number")),
    anyones("usage", "Show tokens and money spent", None),
    anyones("quiet", "Hold watch notices at night", Some("23:00-07:00, or off")),
    anyones("timezone", "Show or set the time zone", Some("Europe/Berlin")),
    anyones("status", "Show the model, channels and queues", None),
    anyones("help", "Show the commands, or examples for one", Some("a topic, such as watch")),
    anyones("start", "Say what I can do", None),
    owners("listen", "In a group, answer all or only mentions", Some("all, mentions or threads")),
    owners("reload", "Read the config, skills and MCP servers again", None),
    owners("login", "Sign in to an MCP server", Some("a server, or the address after signing in")),
    owners("logout", "Sign out of an MCP server", Some("a server")),
    owners("pair", "Let a person or a group in", Some("CODE, CODE owner, here, or revoke ID")),
    owners("ban", "Shut a person out", Some("ID or name")),
    owners("allow", "Open a private address to owners", Some("nas.lan")),
    owners("grants", "List or revoke standing permissions", Some("revoke NUMBER")),
];

/// What the buttons under a question stand for.
pub const ANSWERS: [&str; 3] = ["approve", "deny", "always"];

/// In a Discord server, only whoever asks sees their answers.
pub const PRIVATE: [&str; 4] = ["pair", "grants", "memory", "usage"];

/// One use of a command.
struct Invocation<'a> {
    app: &'a App,
    id: TurnId,
    origin: Origin,
    /// What follows the command's name.
    rest: &'a str,
    /// No one else will see the answer.
    is_private: bool,
}

/// An answer, with the open transaction that holds whatever the command changed.
struct Answer {
    tx: Tx,
    body: MessageBody,
    /// One for each file that `body` names.
    files: Vec<FileId>,
}

impl Answer {
    fn new(tx: Tx, text: impl Into<String>) -> Self {
        Self { tx, body: MessageBody::plain(text), files: Vec::new() }
    }
}

impl Invocation<'_> {
    async fn says(&self, text: impl Into<String>) -> Result<Answer> {
        Ok(Answer::new(self.app.store.write().await?, text))
    }

    fn requester(&self) -> Requester<'_> {
        Requester { origin: &self.origin, consent: Consent::Typed }
    }

    /// A member can change the settings of their own direct chat, but not of a shared one.
    fn may_change_settings(&self) -> Result<()> {
        ensure!(
            self.origin.is_owner() || !self.origin.chat.place.is_shared(),
            "only an owner can change a shared chat's settings"
        );
        Ok(())
    }
}

/// Works the commands until shutdown, for all chats or `only` one.
pub async fn serve(app: Arc<App>, only: Option<ChatId>) {
    let list = || bus::command_lanes(&app, only);
    let work = |id| {
        let app = app.clone();
        async move { bus::or_set_aside(&app, id, || crash::blaming(id, carry_out(&app, id))).await }
    };
    Lanes::of(Topic::Commands, Claim::Command).run(&app, list, work).await;
}

async fn carry_out(app: &App, id: TurnId) -> Result<()> {
    let Some(row) = app.store.read().await?.queued(id).await? else { return Ok(()) };
    let (state, answer) = match crash::caught(answer(app, &row)).await.flatten() {
        Ok(answer) => (FinalState::Done, answer),
        Err(error) if store::is_outage(&error) => return Err(error),
        Err(error) => {
            let why = if store::is_failure(&error) && app.store.has_met_damage() {
                "my database is damaged. The owner can run `lapwing doctor`, and restore a backup"
                    .to_owned()
            } else {
                format!("{error:#}")
            };
            let text = format!("That did not work: {why}");
            let mut files = Vec::new();
            if let Some(picture) = error.downcast_ref().and_then(JobError::screenshot) {
                files.push(app.store.add_file(picture, picture.len() as u64).await?);
            }
            let mut answer = Answer::new(app.store.write().await?, text);
            answer.body.files = vec![browser::SCREENSHOT.to_owned(); files.len()];
            (FinalState::Failed, Answer { files, ..answer })
        }
    };
    let Answer { mut tx, mut body, files } = answer;
    if !tx.finish(&row, state).await? {
        return Ok(());
    }
    if let Some(person) = asks_privately(&row).filter(|_| !body.text.is_empty()) {
        body.only_for = tx.chat(row.chat).await?.place.is_shared().then_some(person);
    }
    if body.only_for.is_some() && row.question.is_some() {
        let text = "I have answered in a direct message. If none comes, pick the command from the \
                    slash menu, and only you will see its answer here.";
        tx.enqueue_message(Outgoing::reply(row.chat, id, MessageBody::plain(text))).await?;
    }
    if !body.text.is_empty() {
        tx.enqueue_message(Outgoing { files, ..Outgoing::reply(row.chat, id, body) }).await?;
    }
    tx.commit().await
}

/// The Discord id of whoever asks, if only they are to see the answer. A change that is typed for
/// all to see is confirmed for all to see.
fn asks_privately(row: &Queued) -> Option<i64> {
    let (Work::Command { name, rest }, Person::Discord(id)) = (&row.work, row.person) else {
        return None;
    };
    let verb = rest.split_whitespace().next().unwrap_or("list").to_lowercase();
    let only_shows = name == "usage" || ["list", "show", "search"].contains(&&*verb);
    (PRIVATE.contains(&&**name) && (only_shows || row.question.is_none())).then_some(id)
}

async fn answer(app: &App, row: &Queued) -> Result<Answer> {
    let origin =
        access::origin(&app.config(), &mut app.store.read().await?, row.chat, row.person).await?;
    let (Work::Command { name, rest }, Some(origin)) = (&row.work, origin) else {
        return Ok(Answer::new(app.store.write().await?, ""));
    };
    ensure!(!row.is_set_aside(), "this crashed Lapwing {} times, so it is set aside", row.crashes);
    let is_owners =
        COMMANDS.iter().any(|it| it.name == name && it.is_owners) || ANSWERS.contains(&&**name);
    ensure!(origin.is_owner() || !is_owners, "only an owner can do this");
    let is_private = !origin.chat.place.is_shared() || asks_privately(row).is_some();
    let call = Invocation { app, id: row.id, origin, rest, is_private };
    let takes_nothing =
        COMMANDS.iter().any(|it| it.name == name && it.takes.is_none() && name != "start");
    if rest.is_empty() || !takes_nothing {
        return run(&call, name).await;
    }
    let stray = text::one_line(rest, 60);
    ensure!(
        name != "stop" || !stray.split(' ').any(crate::tasks::is_a_number),
        "/stop ends everything, so I stopped nothing; write /stop alone, or name one with /tasks \
         cancel ID or /jobs pause ID"
    );
    // These change nothing that stray words could have been meant to limit, and a stop cannot wait.
    let is_harmless = ["stop", "status", "usage"].contains(&&**name);
    ensure!(
        is_harmless,
        "/{name} takes nothing after it, so `{stray}` has no effect; write /{name} alone"
    );
    let mut answer = run(&call, name).await?;
    answer.body.text += &format!("\n\nI ignored `{stray}`, since /{name} takes nothing after it.");
    Ok(answer)
}

async fn run(call: &Invocation<'_>, name: &str) -> Result<Answer> {
    match name {
        "start" => help::start(call).await,
        "help" => help::help(call).await,
        "listen" => settings::listen(call).await,
        "tasks" => stop::tasks(call).await,
        "remind" => jobs::remind(call).await,
        "watch" => watch::watch(call).await,
        "quiet" => watch::quiet(call).await,
        "jobs" => jobs::manage(call).await,
        "uptime" => history::uptime(call).await,
        "timezone" => settings::timezone(call).await,
        "pair" => owners::pair(call).await,
        "ban" => owners::ban(call).await,
        "allow" => owners::allow(call).await,
        "grants" => owners::grants(call).await,
        verb if ANSWERS.contains(&verb) => owners::decide(call, verb).await,
        "model" => model::model(call).await,
        "usage" => model::usage(call).await,
        "compact" => model::compact(call).await,
        "memory" => model::memory(call).await,
        "reload" => call.says(call.app.reload().await?).await,
        "login" => login::login(call).await,
        "logout" => login::logout(call).await,
        "stop" => stop::stop(call).await,
        "retry" => undo::retry(call).await,
        "undo" => undo::undo(call).await,
        "new" => stop::reset_conversation(call).await,
        "status" => status::status(call).await,
        // In a group it is probably meant for another bot.
        _ if call.origin.chat.place.is_shared() => call.says("").await,
        _ => match text::nearest(name, COMMANDS.iter().map(|command| command.name)) {
            Some(meant) => bail!("there is no /{name}; did you mean /{meant}?"),
            None => bail!("there is no /{name}; /help lists the commands"),
        },
    }
}
