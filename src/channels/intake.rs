//! The one way in for a platform's messages: admit, then store.

mod edits;
mod parts;

use anyhow::{Context, Result};

use crate::{
    access,
    app::App,
    domain::{
        Address, Attachment, Callback, Chat, Listening, MessageBody, Part, Person, Place, Preview,
        PreviewMessage, Role, Work,
    },
    store::{NewWork, Outgoing, Overheard, Store, Tx, Unaddressed},
    text,
    time::{self, MINUTE, Millis},
};

const MEMBER_MESSAGES: i64 = 30;
/// More than the longest ordinary message on any platform, embeds included.
const QUOTED_CHARS: usize = 12_000;

#[derive(Clone, Debug)]
pub struct Incoming {
    pub place: Place,
    pub via: Via,
    pub person: Person,
    pub name: String,
    pub text: String,
    /// It mentions the bot or replies to it.
    pub addressed: bool,
    pub sent_at: Millis,
    pub quote: Option<Quote>,
    pub files: Vec<Attachment>,
    pub album: Option<String>,
    /// It passes on another message, and has no words of the sender's own.
    pub is_forward: bool,
    /// These are new words for a message that was sent before.
    pub is_edit: bool,
    /// The chat that it was written in, if `place` is a thread that has been opened for it.
    pub moved_from: Option<Chat>,
}

#[derive(Clone, Debug)]
pub enum Via {
    Message(i64),
    /// A button or a native command, by its id. Its answer replaces `placeholder`, if there is one.
    Gesture {
        id: String,
        placeholder: Option<String>,
    },
}

/// The message that another replies to.
#[derive(Clone, Debug)]
pub struct Quote {
    pub person: Option<Person>,
    pub name: String,
    pub text: String,
}

impl Incoming {
    pub fn new(place: Place, via: Via, person: Person, name: String, text: String) -> Self {
        let name = text::one_line(&name, 60);
        Self {
            place,
            via,
            person,
            name,
            text,
            addressed: false,
            sent_at: time::now(),
            quote: None,
            files: Vec::new(),
            album: None,
            is_forward: false,
            is_edit: false,
            moved_from: None,
        }
    }

    fn key(&self) -> String {
        let written_in = self.moved_from.as_ref().map_or(&self.place, |chat| &chat.place);
        let chat = format!("{}:{}", self.person.platform().key(), written_in.address.id());
        match &self.via {
            Via::Message(id) => format!("{chat}:{id}"),
            Via::Gesture { id, .. } => format!("{chat}:gesture:{id}"),
        }
    }

    /// The message that an answer replies to. In a direct chat it is plain whom an answer is for.
    fn question(&self) -> Option<i64> {
        match self.via {
            Via::Message(id) if self.place.is_shared() && self.moved_from.is_none() => Some(id),
            _ => None,
        }
    }

    fn new_work<'a>(&self, chat: &'a Chat, key: &'a str, work: &'a Work) -> NewWork<'a> {
        NewWork {
            key: Some(key),
            question: self.question(),
            ..NewWork::new(chat, self.person, work)
        }
    }

    fn work(&self) -> Work {
        let mut work = Work::from_text(&self.name, &self.text);
        match &mut work {
            Work::Message { context, files, part, .. } => {
                if let Some(Quote { name, text, person }) = &self.quote {
                    let text = if person.is_none() { &text::without_receipts(text) } else { text };
                    let quoted =
                        text::as_data(&text::head_and_tail(&Callback::mask(text), QUOTED_CHARS));
                    *context = format!("In reply to {:?}:\n{quoted}\n", text::one_line(name, 60));
                }
                files.clone_from(&self.files);
                *part = parts::of(self);
            }
            Work::Command { name, rest } if name == "ban" && rest.is_empty() => {
                rest.extend(self.quote.as_ref().and_then(|quote| Some(quote.person?.to_string())));
            }
            _ => {}
        }
        work
    }
}

/// Once this returns `Ok`, the messages survive a crash and may be confirmed to the platform.
pub async fn accept(app: &App, messages: &[Incoming]) -> Result<()> {
    if messages.is_empty() {
        return Ok(());
    }
    let store = async {
        let mut tx = app.store.write().await?;
        for message in messages {
            take(app, &mut tx, message).await?;
        }
        tx.commit().await
    };
    store.await.context("cannot store new messages (is the disk full?), so they wait unconfirmed")
}

/// Follows a chat to the new id that its platform gave it.
pub async fn follow_chat(store: &Store, from: Address, to: Address) -> Result<()> {
    let mut tx = store.write().await?;
    // Even a chat that never spoke to the bot may be admitted under its old id.
    tx.upsert_chat(&Place::at(from)).await?;
    tx.move_chat(from, to).await?;
    tx.commit().await?;
    tracing::info!("{from} has become {to}");
    Ok(())
}

pub async fn role_of(app: &App, message: &Incoming) -> Result<Option<Role>> {
    let mut db = app.store.read().await?;
    let known = db.chat_at(message.place.address).await?;
    access::role(&app.config(), &mut db, message.person, &message.place, known.as_ref()).await
}

async fn take(app: &App, tx: &mut Tx, message: &Incoming) -> Result<()> {
    let Incoming { place, person, .. } = message;
    let mut known = tx.chat_at(place.address).await?;
    let work = message.work();
    if message.is_edit && !edits::is_a_new_question(tx, message, &work).await? {
        return edits::apply(tx, message, work).await;
    }
    let is_command = matches!(work, Work::Command { .. });
    let is_for_us = message.addressed || is_command || !place.is_shared();
    match (access::role(&app.config(), tx, *person, place, known.as_ref()).await?, &message.via) {
        // A button's data comes from the client, and only a command is ever put in one.
        (_, Via::Gesture { .. }) if !is_command => {}
        (Some(role), via) => {
            let mut chat = match known.take() {
                Some(chat) => chat,
                None => tx.upsert_chat(place).await?,
            };
            // A gesture may say less of its chat than is known already.
            let is_described = matches!(via, Via::Message(_))
                || (place.thread_of.is_some() && chat.place.thread_of.is_none());
            if is_described && chat.place != *place {
                tx.describe_chat(chat.id, place).await?;
                chat = tx.chat(chat.id).await?;
            }
            if message.moved_from.is_some() && chat.listening == Listening::Threads {
                tx.set_listening(chat.id, Listening::All).await?;
            }
            tx.upsert_person(*person, &message.name).await?;
            match via {
                Via::Message(id)
                    if !is_for_us
                        && !chat.listens()
                        && parts::previous(tx, &chat, *person, &work).await?.is_none() =>
                {
                    tx.overhear(chat.id, *id, &overheard(message, work)).await?;
                }
                _ => queue(tx, &chat, role, message, work).await?,
            }
            known = Some(chat);
        }
        (None, _) if is_for_us => {
            log_stranger(app, message);
            if place.direct == Some(*person) {
                access::offer_pairing(
                    &app.config(),
                    tx,
                    *person,
                    &message.name,
                    place,
                    &message.text,
                )
                .await?;
            }
        }
        (None, _) => {}
    }
    if let (Some(chat), Person::Discord(_), Via::Message(id)) = (known, person, &message.via) {
        for chat in message.moved_from.iter().chain([&chat]) {
            tx.advance_cursor(chat.id, *id).await?;
        }
    }
    Ok(())
}

fn log_stranger(app: &App, message: &Incoming) {
    let section = message.person.platform().key();
    let Some(id) = message.person.id() else { return };
    let group = if message.place.is_shared() {
        format!(", or `groups = [{}]` for everyone there", message.place.address.id())
    } else {
        String::new()
    };
    tracing::warn!(
        "ignored a message from {:?} ({}). To admit them, run `lapwing pair`, or put \
         `owners = [{id}]` or `members = [{id}]`{group} under [{section}] in {} and restart",
        text::one_line(&message.name, 40),
        message.person,
        app.home.config().display()
    );
}

async fn queue(tx: &mut Tx, chat: &Chat, role: Role, message: &Incoming, work: Work) -> Result<()> {
    let key = message.key();
    let now = time::now();
    // The rate limit does not apply to `/stop`, or to messages that piled up while the gateway was
    // down.
    if role == Role::Member
        && message.sent_at > now - MINUTE
        && message.text.trim() != "/stop"
        && tx.messages_from(message.person, now - MINUTE).await? >= MEMBER_MESSAGES
        && !tx.has_seen(&key).await?
    {
        let text = format!(
            "A member can send {MEMBER_MESSAGES} messages a minute, so I have not read the last. \
             Please wait a minute and send it again."
        );
        return tell_limit(tx, chat, &format!("{}:{}", message.person, now / MINUTE), text).await;
    }
    if let (Work::Message { .. }, Via::Message(id)) = (&work, &message.via) {
        return parts::queue(tx, chat, message, *id, work).await;
    }
    let mut typed = Work::commands_in(&message.text).into_iter();
    let first = typed.next().filter(|_| typed.len() > 0).unwrap_or(work);
    let turn = tx.enqueue_work(message.new_work(chat, &key, &first)).await?;
    for (work, number) in typed.zip(2..) {
        if role == Role::Member && number > MEMBER_MESSAGES {
            let text = format!(
                "A member can send {MEMBER_MESSAGES} commands at once, so I have not read the rest."
            );
            tell_limit(tx, chat, &key, text).await?;
            break;
        }
        let key = format!("{key}:{number}");
        tx.enqueue_work(message.new_work(chat, &key, &work)).await?;
    }
    if let (Some(turn), Via::Gesture { placeholder: Some(placeholder), .. }) = (turn, &message.via)
    {
        tx.set_preview(
            turn,
            chat.id,
            &Preview::Sent(PreviewMessage::Placeholder(placeholder.clone())),
        )
        .await?;
    }
    Ok(())
}

/// Tells a member of a limit, once for each `key`.
async fn tell_limit(tx: &mut Tx, chat: &Chat, key: &str, text: String) -> Result<()> {
    let notice = Outgoing::answer(chat.id, MessageBody::plain(text));
    tx.enqueue_message(Outgoing { key: Some(format!("flood:{key}")), ..notice }).await
}

fn overheard(message: &Incoming, work: Work) -> Overheard {
    let files =
        message.files.iter().map(|file| format!(" [sent {}]", text::one_line(&file.name, 60)));
    let words = text::one_line(&message.text, 600);
    let line = format!("{}: {words}{}", message.name, files.collect::<String>());
    let whole = work.part().is_some_and(Part::expects_more).then(|| Unaddressed {
        key: message.key(),
        person: message.person.to_string(),
        work,
    });
    Overheard { line, whole }
}
