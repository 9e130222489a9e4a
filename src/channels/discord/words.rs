//! Puts what a person sees in a message into words, and says what could not be read.

use std::{num::NonZeroU64, sync::LazyLock};

use regex::{Captures, Regex};
use serenity::all::{ChannelId, RoleId, UserId};

use super::{
    directory::Directory,
    wire::{Body, Component, Embed, File, Label, Lenient, Link, Message, Poll},
};
use crate::{
    channels::intake::{Incoming, Quote, Via},
    domain::{Attachment, Media, Person, Place, Work},
    text,
};

const VOICE_MESSAGE: u64 = 1 << 13;
const BUTTON: u32 = 2;
const SEPARATOR: u32 = 14;

/// A mention of a person, a role or a channel, or a time.
static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(@!?|@&|#|t:)([0-9]+)(?::[a-zA-Z])?>").expect("a valid regex"));

pub fn incoming(message: &Message, place: Place, directory: &Directory) -> Incoming {
    let body = &message.body;
    let reader = Reader { directory, message };
    let parent = message.referenced_message.first();
    let typed = reader.without_our_name(body.content.first().map_or("", String::as_str));
    let is_forward = typed.trim().is_empty() && !body.message_snapshots.is_absent();
    let text = match Work::from_text("", &typed) {
        // A command's words are stored or parsed, and must stay as they were typed.
        Work::Command { .. } => typed,
        _ => reader.own(&typed),
    };
    let mut files = files(body, Media::Voice);
    files.extend(parent.into_iter().flat_map(|it| self::files(&it.body, Media::QuotedVoice)));
    let person = Person::Discord(message.author.id.into());
    Incoming {
        addressed: body.mentions.iter().any(|user| directory.is_me(user.id))
            || body.mention_roles.iter().any(|role| directory.is_my_role(*role))
            || parent.is_some_and(|parent| directory.is_me(parent.author.id)),
        sent_at: message.id.created_at().timestamp_millis(),
        quote: reader.quote(),
        files,
        is_forward,
        is_edit: message.is_edit,
        ..Incoming::new(place, Via::Message(message.id.into()), person, message.author.name(), text)
    }
}

/// Those of a message and of what it forwards. `voice` is the kind for a voice note of its own.
fn files(body: &Body, voice: Media) -> Vec<Attachment> {
    let own = body.attachments.iter().map(|file| Attachment {
        kind: if is_voice(file, body) { voice } else { Media::by_name(&file.filename) },
        name: file.filename.clone(),
        bytes: file.size.unwrap_or(0),
        reference: file.url.clone(),
    });
    let forwarded =
        body.message_snapshots.iter().flat_map(|it| files(it.body(), Media::QuotedVoice));
    own.chain(forwarded).collect()
}

/// A duration proves nothing, since videos and music have one too.
fn is_voice(file: &File, body: &Body) -> bool {
    let is_video = file.content_type.as_ref().is_some_and(|kind| kind.starts_with("video/"));
    let is_flagged = body.flags.first().is_some_and(|flags| flags & VOICE_MESSAGE != 0);
    !is_video && (is_flagged || file.waveform.is_some() || file.filename == "voice-message.ogg")
}

struct Reader<'a> {
    directory: &'a Directory,
    message: &'a Message,
}

impl Reader<'_> {
    fn without_our_name(&self, typed: &str) -> String {
        let replace = |tag: &Captures| {
            let is_ours = tag[2].parse().is_ok_and(|id: NonZeroU64| match &tag[1] {
                "@" | "@!" => self.directory.is_me(id.into()),
                "@&" => self.directory.is_my_role(id.into()),
                _ => false,
            });
            if is_ours { String::new() } else { tag[0].to_owned() }
        };
        TAG.replace_all(typed, replace).into_owned()
    }

    /// The sender's own words are given as they are, and whatever others wrote is marked as data.
    fn own(&self, typed: &str) -> String {
        let body = &self.message.body;
        let mut lines = vec![self.with_names(typed, body)];
        lines.extend(extras(body).iter().map(|line| self.with_names(line, body)));
        let cards = cards(body);
        if !cards.is_empty() {
            lines.push(text::as_data(&self.with_names(&cards.join("\n"), body)));
        }
        lines.extend(each(&body.message_snapshots, "a forwarded message", |it| {
            vec![format!("Forwarded:\n{}", text::as_data(&self.quoted(it.body())))]
        }));
        let is_blank = body.content.iter().chain(&lines).all(String::is_empty);
        if is_blank && body.attachments.is_absent() {
            return unreadable("a message");
        }
        lines.join("\n")
    }

    fn quote(&self) -> Option<Quote> {
        let Some(parent) = self.message.referenced_message.first() else {
            return self.message.is_reply().then(|| Quote {
                person: None,
                name: "someone".to_owned(),
                text: "[a message that was deleted or could not be read]".to_owned(),
            });
        };
        Some(Quote {
            person: parent.is_from_a_person().then_some(Person::Discord(parent.author.id.into())),
            name: parent.author.name(),
            text: self.quoted(&parent.body),
        })
    }

    /// All of a message that is forwarded or replied to.
    fn quoted(&self, body: &Body) -> String {
        let mut lines = body.content.items.clone();
        lines.extend(extras(body));
        lines.extend(cards(body));
        lines.extend(body.attachments.iter().map(|file| format!("[sent {}]", file.filename)));
        lines.extend(each(&body.message_snapshots, "a forwarded message", |it| {
            vec![format!("Forwarded:\n{}", self.quoted(it.body()))]
        }));
        lines.retain(|line| !line.is_empty());
        if lines.is_empty() {
            return unreadable("a message");
        }
        self.with_names(&lines.join("\n"), body)
    }

    /// Writes mentions and times as a client shows them.
    fn with_names(&self, words: &str, body: &Body) -> String {
        let replace = |tag: &Captures| {
            let shown = tag[2].parse().ok().and_then(|id: NonZeroU64| match &tag[1] {
                "@&" => Some(self.role(id.into())),
                "#" => Some(self.channel(id.into(), body)),
                "t:" => time(id.get()),
                _ => Some(self.person(id.into(), body)),
            });
            shown.unwrap_or_else(|| tag[0].to_owned())
        };
        TAG.replace_all(words, replace).into_owned()
    }

    fn person(&self, id: UserId, body: &Body) -> String {
        let messages = [self.message].into_iter().chain(self.message.referenced_message.iter());
        let others = messages.flat_map(|it| it.body.mentions.iter().chain([&it.author]));
        let Some(user) = body.mentions.iter().chain(others).find(|user| user.id == id) else {
            return format!("@(unknown person {id})");
        };
        match user.member.first().and_then(|member| member.nick.as_ref()) {
            Some(nick) => format!("@{} ({})", name(nick), name(&user.name())),
            None => format!("@{}", name(&user.name())),
        }
    }

    fn role(&self, id: RoleId) -> String {
        let known = self.directory.role_name(id);
        known.map_or_else(|| format!("@(unknown role {id})"), |it| format!("@{}", name(&it)))
    }

    /// With its address, which the `message` tool needs for a channel that it has not seen.
    fn channel(&self, id: ChannelId, body: &Body) -> String {
        let listed = || body.mention_channels.iter().find(|it| it.id == id)?.name.clone();
        let known = self.directory.channel_name(id).or_else(listed);
        format!("#{} (discord:{id})", known.as_deref().map_or("unknown".to_owned(), name))
    }
}

fn name(name: &str) -> String {
    text::one_line(name, 100)
}

fn time(seconds: u64) -> Option<String> {
    let time = chrono::DateTime::from_timestamp(seconds.try_into().ok()?, 0)?;
    Some(time.format("%Y-%m-%d %H:%M UTC").to_string())
}

fn unreadable(what: &str) -> String {
    format!("[{what} that could not be read]")
}

/// The lines of every item, and one more if any item could not be read.
fn each<T>(all: &Lenient<T>, what: &str, lines: impl Fn(&T) -> Vec<String>) -> Vec<String> {
    all.iter().flat_map(lines).chain((all.unreadable > 0).then(|| unreadable(what))).collect()
}

/// What a person can add to their words.
fn extras(body: &Body) -> Vec<String> {
    let sticker = |name: Option<&str>| vec![format!("[sticker {}]", name.unwrap_or_default())];
    [
        each(&body.content, "a text", |_| Vec::new()),
        each(&body.attachments, "an attachment", |_| Vec::new()),
        each(&body.sticker_items, "a sticker", |it| sticker(it.name.as_deref())),
        each(&body.poll, "a poll", poll),
    ]
    .concat()
}

/// What an app or a link's preview adds.
fn cards(body: &Body) -> Vec<String> {
    [each(&body.embeds, "an embed", embed), components(&body.components)].concat()
}

fn spaced<'a>(parts: impl IntoIterator<Item = Option<&'a String>>) -> String {
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ")
}

fn label(label: &Label) -> String {
    let emoji = label.emoji.as_ref().and_then(|emoji| emoji.name.as_ref());
    spaced([emoji, label.text.as_ref(), label.url.as_ref()])
}

fn poll(poll: &Poll) -> Vec<String> {
    let answers = each(&poll.answers, "an answer", |answer| {
        let votes = poll.results.as_ref().map(|results| {
            let votes = results.answer_counts.iter().find(|it| Some(it.id) == answer.answer_id);
            format!(" (votes: {})", votes.map_or(0, |votes| votes.count))
        });
        vec![format!("- {}{}", label(&answer.poll_media), votes.unwrap_or_default())]
    });
    [vec![format!("[poll: {}]", label(&poll.question))], answers].concat()
}

fn embed(embed: &Embed) -> Vec<String> {
    const PART: &str = "part of an embed";
    let words = |field| each(field, PART, |it: &String| vec![it.clone()]);
    let labels = |field| each(field, PART, |it| vec![label(it)]);
    let links = |field: &Lenient<Link>, what: &str| {
        each(field, PART, |it| vec![format!("[{what} {}]", it.url)])
    };
    let mut lines = [
        labels(&embed.provider),
        labels(&embed.author),
        words(&embed.title),
        words(&embed.url),
        words(&embed.description),
        each(&embed.fields, PART, |field| vec![format!("{}: {}", field.name, field.value)]),
        links(&embed.image, "picture"),
        links(&embed.thumbnail, "picture"),
        links(&embed.video, "video"),
        labels(&embed.footer),
        words(&embed.timestamp),
    ]
    .concat();
    lines.retain(|line| !line.is_empty());
    if lines.is_empty() { vec![unreadable("an embed")] } else { lines }
}

fn components(all: &Lenient<Component>) -> Vec<String> {
    each(all, "a component", component)
}

fn component(it: &Component) -> Vec<String> {
    let words = spaced([
        it.emoji.as_ref().and_then(|emoji| emoji.name.as_ref()),
        it.content.as_ref(),
        it.label.as_ref(),
        it.placeholder.as_ref(),
        it.description.as_ref(),
        it.url.as_ref(),
    ]);
    let mut lines = vec![match it.kind {
        Some(SEPARATOR) => return Vec::new(),
        Some(BUTTON) => format!("[button {words}]"),
        _ => words,
    }];
    lines.extend(it.media.iter().map(|media| format!("[media {}]", media.url)));
    lines.extend(components(&it.components));
    lines.extend(components(&it.accessory));
    lines.retain(|line| !line.is_empty());
    if lines.is_empty() { vec![unreadable("a component")] } else { lines }
}
