//! What passes between a turn and its channel besides messages: progress out, attachments in.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use tokio::time::sleep;

use crate::{
    app::App,
    capacity,
    config::redact,
    domain::{Address, Chat, Live, Platform, TOOL_MARK, TurnId},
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
#[async_trait]
pub trait Downloader: Send + Sync {
    /// The content of an attachment, by its platform's reference.
    async fn download(&self, reference: &str) -> Result<Vec<u8>>;

    fn most_bytes(&self) -> u64;
}

pub type Downloaders = HashMap<Platform, Arc<dyn Downloader>>;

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
        activity.tool = Some(tool);
        activity.is_waiting = false;
    }

    /// Notes that the turn is waiting for a person's approval.
    pub fn waiting(&self) {
        lock(&self.0).is_waiting = true;
    }

    fn preview(&self) -> Option<String> {
        let activity = lock(&self.0);
        let visible = || redact(&model::preview_of(&activity.written));
        let words = capacity::off_thread_if_large(activity.written.len(), visible);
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
    pub async fn show(&self, app: &App, turn: TurnId, chat: &Chat) -> Infallible {
        let tell =
            |preview| drop(app.live.send(Live { turn, chat: chat.id, preview, is_relayed: false }));
        sleep(BEFORE_TYPING).await;
        tell(String::new());
        loop {
            sleep(if chat.place.address == Address::Terminal { TERMINAL_TICK } else { TICK }).await;
            self.preview().into_iter().for_each(tell);
        }
    }
}
