//! What passes between a turn and its channel besides messages: progress out, attachments in.

use std::{convert::Infallible, sync::Mutex, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use tokio::time::sleep;

use super::Bus;
use crate::{
    chat::{Address, Chat, ChatId, TurnId},
    config::redact,
    model,
    sync::lock,
    text,
};

/// Sooner than this, "typing" could arrive after the answer, and linger.
const BEFORE_TYPING: Duration = Duration::from_millis(150);
const TICK: Duration = Duration::from_secs(1);
const TERMINAL_TICK: Duration = Duration::from_millis(100);
/// Fits every platform, and one notification between nodes.
const PREVIEW_CHARS: usize = 1700;
/// Opens a preview's last line while a tool runs.
const TOOL_MARK: &str = "⚙️ `";

#[async_trait]
pub trait Downloads: Send + Sync {
    /// The content of an attachment, by its platform's reference.
    async fn download(&self, reference: &str) -> Result<Vec<u8>>;

    fn most_bytes(&self) -> u64;
}

/// A sign of life from a turn that someone is waiting for.
#[derive(Clone, Debug)]
pub struct Live {
    pub turn: TurnId,
    pub chat: ChatId,
    /// Markdown; empty while there is only "typing" to show.
    pub preview: String,
    /// It came from another node.
    pub is_relayed: bool,
}

impl Live {
    /// Whether a tool is running. It is read from the preview, which is all that nodes pass on.
    pub fn is_at_a_tool(&self) -> bool {
        self.preview.lines().last().is_some_and(|line| line.starts_with(TOOL_MARK))
    }
}

#[derive(Default)]
pub struct Progress(Mutex<Activity>);

#[derive(Default)]
struct Activity {
    /// The model's words in this step, think tags and all.
    written: String,
    tool: Option<String>,
    is_waiting: bool,
}

impl Progress {
    /// A new request has begun, and with it a new answer.
    pub fn restart(&self) {
        *lock(&self.0) = Activity::default();
    }

    pub fn write(&self, more: &str) {
        lock(&self.0).written += more;
    }

    pub fn working_on(&self, tool: String) {
        let mut activity = lock(&self.0);
        (activity.tool, activity.is_waiting) = (Some(tool), false);
    }

    /// It is now the turn that waits for a person.
    pub fn waiting(&self) {
        lock(&self.0).is_waiting = true;
    }

    fn preview(&self) -> Option<String> {
        let activity = lock(&self.0);
        let words = redact(&model::preview_of(&activity.written));
        let words = match words.chars().count().saturating_sub(PREVIEW_CHARS) {
            0 if text::is_silence(&words) => String::new(),
            0 => words,
            extra => format!("…{}", words.chars().skip(extra).collect::<String>()),
        };
        let tool = activity
            .tool
            .as_ref()
            .map(|tool| format!("{TOOL_MARK}{}`", redact(tool).replace('`', "'")));
        let preview = format!("{words}\n\n{}", tool.unwrap_or_default());
        (!activity.is_waiting).then(|| preview.trim().to_owned())
    }

    /// Tells the channel how the turn is going, until it is dropped. A quick turn shows nothing.
    pub async fn show(&self, bus: &Bus, turn: TurnId, chat: &Chat) -> Infallible {
        let tell =
            |preview| drop(bus.live.send(Live { turn, chat: chat.id, preview, is_relayed: false }));
        sleep(BEFORE_TYPING).await;
        tell(String::new());
        loop {
            sleep(if chat.place.address == Address::Terminal { TERMINAL_TICK } else { TICK }).await;
            self.preview().into_iter().for_each(tell);
        }
    }
}
