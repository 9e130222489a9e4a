//! The kinds of content other than text: files, places, polls and so on.

pub mod rich;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use self::rich::RichMessage;
use super::{Content, Formatted, Found, joined};
use crate::{
    channels::telegram::{lenient::Lenient, names::Names},
    domain::{Attachment, Media},
};

/// Each variant is named after the field that holds it, in a message or in a rich block.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    RichMessage(RichMessage),
    Photo(Vec<File>),
    #[serde(alias = "voice_note")]
    Voice(File),
    Audio(File),
    #[serde(alias = "video_note", alias = "animation")]
    Video(File),
    Document(File),
    Sticker {
        emoji: Option<String>,
    },
    Location(Location),
    Venue {
        location: Option<Location>,
        title: String,
        address: Option<String>,
    },
    Contact(Contact),
    Dice {
        emoji: String,
        value: i64,
    },
    Poll(Poll),
    Checklist(Checklist),
}

#[derive(Deserialize)]
pub struct File {
    file_id: String,
    file_name: Option<String>,
    #[serde(default)]
    file_size: u64,
    #[serde(default)]
    width: u64,
    performer: Option<String>,
    title: Option<String>,
}

#[derive(Deserialize)]
pub struct Location {
    latitude: f64,
    longitude: f64,
    live_period: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Contact {
    #[serde(flatten)]
    names: Names,
    phone_number: String,
    vcard: Option<String>,
}

#[derive(Deserialize)]
pub struct Poll {
    #[serde(flatten)]
    question: Formatted,
    description: Option<String>,
    explanation: Option<String>,
    media: Option<Lenient<Box<Content>>>,
    #[serde(default)]
    options: Vec<PollOption>,
    #[serde(default)]
    is_closed: bool,
    correct_option_id: Option<usize>,
    #[serde(default)]
    correct_option_ids: Vec<usize>,
}

#[derive(Deserialize)]
struct PollOption {
    #[serde(flatten)]
    label: Formatted,
    persistent_id: Option<String>,
    media: Option<Lenient<Content>>,
    #[serde(default)]
    voter_count: u64,
}

#[derive(Deserialize)]
pub struct Checklist {
    #[serde(flatten)]
    title: Formatted,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    id: Option<i64>,
    #[serde(flatten)]
    label: Formatted,
    #[serde(alias = "completed_by_chat")]
    completed_by_user: Option<Names>,
    #[serde(default)]
    completion_date: i64,
}

/// Those of `fields` that are of a known kind and shape.
pub fn known(fields: &Map<String, Value>) -> Vec<Part> {
    let parsed = fields.iter().filter_map(|(name, value)| Part::parse(name, value));
    let mut parts: Vec<Part> = parsed.collect();
    // For older bots, a venue's place is repeated beside it.
    if parts.iter().any(|part| matches!(part, Part::Venue { location: Some(_), .. })) {
        parts.retain(|part| !matches!(part, Part::Location(_)));
    }
    parts
}

impl Part {
    pub fn parse(name: &str, value: &Value) -> Option<Self> {
        Self::deserialize(json!({ name: value })).ok()
    }

    pub fn read(&self, found: &mut Found) -> String {
        match self {
            Self::RichMessage(message) => message.read(found),
            Self::Photo(sizes) => {
                let largest = sizes.iter().max_by_key(|size| size.width);
                largest.map(|photo| photo.attach("photo.jpg", found)).unwrap_or_default()
            }
            Self::Voice(file) => {
                let voice = Attachment { kind: Media::Voice, ..file.attachment("voice.ogg") };
                found.files.push(voice);
                String::new()
            }
            Self::Audio(file) => file.attach("audio.mp3", found),
            Self::Video(file) => file.attach("video.mp4", found),
            Self::Document(file) => file.attach("file", found),
            Self::Sticker { emoji: Some(emoji) } => format!("[sticker {emoji}]"),
            Self::Sticker { emoji: None } => "[a sticker that you cannot see]".to_owned(),
            Self::Location(location) => format!("[location: {}]", location.read()),
            Self::Venue { location, title, address } => {
                let all = [location.as_ref().map(Location::read), Some(title.clone())];
                let all = all.into_iter().flatten().chain(address.clone());
                format!("[location: {}]", joined(all, ", "))
            }
            Self::Contact(Contact { names, phone_number, vcard }) => {
                let contact = format!("[contact: {} {phone_number}]", names.full());
                joined([contact].into_iter().chain(vcard.clone()), "\n")
            }
            Self::Dice { emoji, value } => format!("[dice {emoji}: {value}]"),
            Self::Poll(poll) => poll.read(found),
            Self::Checklist(list) => list.read(found),
        }
    }

    pub fn entry(&self, id: &str) -> Option<String> {
        let label = match self {
            Self::Checklist(Checklist { tasks, .. }) => {
                &tasks.iter().find(|task| task.id.is_some_and(|it| it.to_string() == id))?.label
            }
            Self::Poll(Poll { options, .. }) => {
                &options.iter().find(|option| option.persistent_id.as_deref() == Some(id))?.label
            }
            _ => return None,
        };
        Some(label.text.clone())
    }
}

impl File {
    fn attachment(&self, usual_name: &str) -> Attachment {
        let name = self.file_name.as_deref().unwrap_or(usual_name).to_owned();
        let reference = self.file_id.clone();
        Attachment { kind: Media::by_name(&name), name, bytes: self.file_size, reference }
    }

    /// Returns the words that a player shows for the file, if it has any.
    fn attach(&self, usual_name: &str, found: &mut Found) -> String {
        // For older bots, an animation is repeated as a document.
        if found.files.iter().all(|file| file.reference != self.file_id) {
            found.files.push(self.attachment(usual_name));
        }
        let track = joined([&self.performer, &self.title].into_iter().flatten().cloned(), " – ");
        if track.is_empty() { track } else { format!("[track: {track}]") }
    }
}

impl Location {
    fn read(&self) -> String {
        let note = if self.live_period.is_some() { " (live; you see only this fix)" } else { "" };
        format!("{}, {}{note}", self.latitude, self.longitude)
    }
}

impl Poll {
    fn read(&self, found: &mut Found) -> String {
        let state = if self.is_closed { "closed poll" } else { "poll" };
        let mut lines = vec![format!("[{state}: {}]", self.question.read(found))];
        lines.extend(self.description.clone());
        lines.extend(self.media.as_ref().and_then(Lenient::known).map(|it| it.read(found)));
        for (place, option) in self.options.iter().enumerate() {
            let is_correct =
                self.correct_option_id == Some(place) || self.correct_option_ids.contains(&place);
            let verdict = if is_correct { ", correct" } else { "" };
            let label = option.label.read(found);
            lines.push(format!("- {label} (votes: {}{verdict})", option.voter_count));
            lines.extend(option.media.as_ref().and_then(Lenient::known).map(|it| it.read(found)));
        }
        lines.extend(self.explanation.clone());
        joined(lines, "\n")
    }
}

impl Checklist {
    fn read(&self, found: &mut Found) -> String {
        let mut lines = vec![format!("[checklist: {}]", self.title.read(found))];
        for task in &self.tasks {
            let label = task.label.read(found);
            lines.push(match (&task.completed_by_user, task.completion_date) {
                (Some(by), _) => format!("- [x] {label} (done by {})", by.full()),
                (None, 0) => format!("- [ ] {label}"),
                (None, _) => format!("- [x] {label}"),
            });
        }
        lines.join("\n")
    }
}
