//! What an inbox row asks for. Stored as JSON, so it only ever gains variants and fields.

use serde::{Deserialize, Serialize};

use super::{Callback, FileId, Image, RunId, TurnId};
use crate::time::{Millis, SECOND};

/// A client sends the parts of one question at once, but Telegram dates them in whole seconds.
const SENT_TOGETHER: Millis = 2 * SECOND;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Work {
    /// A person wrote to the bot.
    Message {
        from: String,
        text: String,
        /// What others said before it, and the message that it replies to.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        context: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<Attachment>,
        /// Those of an earlier try, whose files have been taken in already.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
        #[serde(flatten)]
        part: Part,
    },
    /// A slash command, which needs no model and waits for no turn.
    Command {
        name: String,
        rest: String,
    },
    /// Joins the history between turns, with no model call.
    Note {
        text: String,
    },
    /// News for the model to pass on. `fallback` is sent if it cannot.
    Wakeup {
        text: String,
        fallback: String,
    },
    Subagent {
        task: String,
        label: String,
        announce: bool,
    },
    /// A shell command that outlasts the call that started it.
    Process(Process),
    /// `/compact`, which has to wait its turn.
    Compact,
    /// One run of a scheduled task.
    Task {
        run: RunId,
        text: String,
        late: Option<String>,
    },
    /// A watch's news, for the model to judge. `fallback` is sent if it cannot.
    Then {
        run: RunId,
        text: String,
        fallback: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        screenshot: Option<FileId>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub command: String,
    /// The directory and variables of the shell that started it.
    pub state: String,
    pub seconds: u64,
    pub on_host: bool,
    /// An owner has allowed it to run with no sandbox.
    pub is_approved: bool,
}

impl Process {
    pub const LOGS: &str = ".logs";

    /// The workspace file that takes the output of the one in this row.
    pub fn log(row: TurnId) -> String {
        format!("{}/{row}.log", Self::LOGS)
    }
}

/// Each chat works its commands in three lanes.
#[derive(Clone, Copy, Debug, PartialEq, sqlx::Type)]
#[repr(i64)]
#[sqlx(no_pg_array)]
pub enum CommandLane {
    Ordinary = 0,
    /// It may wait for a site or a server.
    Slow = 1,
    /// It stops or answers work that is under way.
    Urgent = 2,
}

impl Work {
    /// A command if `text` looks like one, which a path such as `/etc/hosts` does not.
    /// Whatever holds a sign-in's callback address is `/login`, so that no model reads it.
    pub fn from_text(from: &str, text: &str) -> Self {
        let text = text.trim();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match word.strip_prefix('/') {
            name if name != Some("login") && Callback::find(text).is_some() => {
                Self::Command { name: "login".to_owned(), rest: text.to_owned() }
            }
            Some(name) if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic()) => {
                Self::Command { name: name.to_lowercase(), rest: rest.trim().to_owned() }
            }
            _ => Self::Message {
                from: from.to_owned(),
                text: text.to_owned(),
                context: String::new(),
                files: Vec::new(),
                images: Vec::new(),
                part: Part::default(),
            },
        }
    }

    /// Each line that starts with a command starts a new one. There are none unless the first does.
    pub fn commands_in(text: &str) -> Vec<Self> {
        let mut all: Vec<String> = Vec::new();
        for line in text.trim().lines() {
            // Telegram's menu adds the bot's name, as in `/jobs@bot`.
            let first = line.split_whitespace().next().unwrap_or_default();
            let command = first.split('@').next().unwrap_or(first);
            match (all.last_mut(), Self::from_text("", command)) {
                (_, Self::Command { .. }) => all.push(line.replacen(first, command, 1)),
                (Some(last), _) => *last += &format!("\n{line}"),
                (None, _) => break,
            }
        }
        all.iter().map(|command| Self::from_text("", command)).collect()
    }

    /// Anything but a command counts as ordinary.
    pub fn command_lane(&self) -> CommandLane {
        let Self::Command { name, rest } = self else { return CommandLane::Ordinary };
        match name.as_str() {
            "stop" | "approve" | "deny" | "always" => CommandLane::Urgent,
            "watch" | "allow" | "reload" | "login" | "logout" => CommandLane::Slow,
            "jobs" if rest.to_lowercase().starts_with("set") => CommandLane::Slow,
            "memory" if rest.to_lowercase().starts_with("search") => CommandLane::Slow,
            _ => CommandLane::Ordinary,
        }
    }

    /// Whether it has a conversation of its own, beside the chat's.
    pub fn is_background(&self) -> bool {
        matches!(self, Self::Subagent { .. } | Self::Process(_)) || self.run().is_some()
    }

    /// The run of a job that it is for.
    pub fn run(&self) -> Option<RunId> {
        match self {
            Self::Task { run, .. } | Self::Then { run, .. } => Some(*run),
            _ => None,
        }
    }

    /// `None` unless it is a person's message.
    pub fn part(&self) -> Option<&Part> {
        match self {
            Self::Message { part, .. } => Some(part),
            _ => None,
        }
    }
}

/// How a message relates to its neighbours. An album, a forward with a comment and a long paste are
/// each one question to the person who sends them, but arrive as several messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    /// By the platform's clock, which still shows the gaps between messages that waited for us.
    pub sent_at: Millis,
    pub form: Form,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub album: Option<String>,
    /// The row of the question's first part, unless this is the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<TurnId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    #[default]
    Ordinary,
    /// So long that the client may have cut it from a longer text.
    Long,
    Forward,
    /// A forward whose comment came before it, so that later words are a new question.
    CommentedForward,
}

impl Part {
    /// Whether it shows by itself that more parts may be on their way.
    pub fn expects_more(&self) -> bool {
        self.album.is_some() || self.form != Form::Ordinary
    }

    pub fn shares_album_with(&self, other: &Self) -> bool {
        self.album.is_some() && self.album == other.album
    }

    /// Whether it belongs to the same question as the same person's message before it.
    pub fn continues(&self, previous: &Self) -> bool {
        let is_prompt = (0..=SENT_TOGETHER).contains(&(self.sent_at - previous.sent_at));
        let fits =
            self.form == Form::Forward || matches!(previous.form, Form::Long | Form::Forward);
        self.shares_album_with(previous) || (is_prompt && fits)
    }

    /// Makes it a further part of the question that `previous`, stored as `row`, belongs to.
    pub fn join(&mut self, row: TurnId, previous: &Self) {
        self.first = previous.first.or(Some(row));
        if self.form == Form::Forward && previous.form != Form::Forward {
            self.form = Form::CommentedForward;
        }
    }
}

/// A file that is still with its platform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: Media,
    /// As the sender named it, so not to be trusted.
    pub name: String,
    pub bytes: u64,
    pub reference: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    Picture,
    Voice,
    /// A voice note that is forwarded or replied to, whose words are not the sender's own.
    QuotedVoice,
    File,
}

impl Media {
    /// A picture if its name says that it is one that models and platforms can show.
    pub fn by_name(name: &str) -> Self {
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        if ["jpg", "jpeg", "png", "gif", "webp"].contains(&&*extension) {
            Self::Picture
        } else {
            Self::File
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_sent_as_one_thing_continues() {
        let part = |form, sent_at| Part { form, sent_at, ..Part::default() };
        for (previous, next, gap, expected) in [
            (Form::Ordinary, Form::Ordinary, 0, false),
            (Form::Ordinary, Form::Long, 0, false),
            (Form::Ordinary, Form::Forward, 1000, true),
            (Form::Ordinary, Form::Forward, 3000, false),
            (Form::Forward, Form::Ordinary, 1000, true),
            (Form::CommentedForward, Form::Forward, 0, true),
            (Form::CommentedForward, Form::Ordinary, 0, false),
            (Form::Long, Form::Ordinary, 2000, true),
            (Form::Long, Form::Ordinary, 3000, false),
        ] {
            let continues = part(next, gap).continues(&part(previous, 0));
            assert_eq!(continues, expected, "{next:?} {gap} ms after {previous:?}");
        }
    }

    #[test]
    fn a_message_stored_by_an_earlier_version_keeps_its_album() {
        let stored = r#"{"kind": "message", "from": "Ann", "text": "look", "album": "9"}"#;
        let work: Work = serde_json::from_str(stored).expect("a stored message");
        assert_eq!(work.part(), Some(&Part { album: Some("9".to_owned()), ..Part::default() }));
    }
}
