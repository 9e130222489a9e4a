//! What the model can do. Each tool is one file, with typed arguments and a declared effect.

mod arguments;
mod change;
mod deeds;
mod diagnose;
mod edit_file;
mod error;
mod exec;
mod fetch;
mod glob;
mod grep;
mod http_request;
mod job_action;
mod list_dir;
mod load_tools;
mod mcp;
mod memory;
mod message;
mod notes;
mod read_document;
mod read_file;
mod read_image;
mod registered;
mod schedule;
mod skill;
mod spawn;
mod subagents;
mod toolbox;
mod watch;
mod web_fetch;
mod web_search;
mod write_file;

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
pub use arguments::typed;
pub use change::StoreChange;
pub use deeds::deeds;
pub use error::{ToolError, ToolResult};
pub use registered::Registered;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
pub use toolbox::Toolbox;

use crate::{
    access,
    access::{Consent, Requester},
    app::App,
    bus::{Downloaders, Progress},
    capacity::{Class, Workload},
    config::Config,
    crash,
    domain::{ConversationId, FileId, Image, JobId, Origin, Place, Platform, TurnId, Usage},
    sandbox::Workspace,
};

pub trait BuiltInTool: Send + Sync + 'static {
    const NAME: &str;
    const EFFECT: Effect;
    const SCOPES: &[Scope] = &[Scope::Chat, Scope::Task, Scope::Subagent];
    const OWNERS_ONLY: bool = false;
    /// An argument that it does not know stops the call, where other tools run and name it.
    const IS_STRICT: bool = false;
    /// A tool in a group is offered only once that is loaded.
    const GROUP: Option<&str> = None;
    /// Doc comments on its fields are what the model reads about them.
    type Args: DeserializeOwned + JsonSchema + Send;

    fn description(&self) -> String;

    /// A tool that could only fail is not offered, so that it tempts no model.
    fn is_set_up(_config: &Config) -> bool {
        true
    }

    /// A group, and the arguments that are shown only once it is loaded. They are always accepted.
    fn further_arguments() -> Option<(&'static str, Vec<&'static str>)> {
        None
    }

    /// The `action` of a call that names none, if only one fits the arguments that it does name.
    fn implied_action(_given: &[&str]) -> Option<&'static str> {
        None
    }

    /// Whether an argument that it knows has no effect with this `action`.
    fn unused(_action: &str, _key: &str) -> bool {
        false
    }

    /// An error becomes the call's result, so it should say what to do differently.
    fn run(&self, args: Self::Args, cx: &Context) -> impl Future<Output = ToolResult> + Send;
}

/// Decides what happens to a call that a crash cut short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It is run again. Neighbouring reads run at once.
    Reads,
    /// It changes nothing itself: its [`StoreChange`] is committed with its result, so exactly
    /// once.
    Stores,
    /// It is not run again, and the model is told that it was interrupted.
    World,
}

/// The kind of turn that a tool is called in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Chat,
    Task,
    Subagent,
    /// Judging a watch's news. The turn reads hostile text, so it gets no history, memory or files.
    Watch,
}

pub enum Output {
    Text(String),
    Pictures(String, Vec<Image>),
    Change(Box<StoreChange>),
}

impl Scope {
    pub const ALL: &[Self] = &[Self::Chat, Self::Task, Self::Subagent, Self::Watch];
}

impl From<StoreChange> for Output {
    fn from(change: StoreChange) -> Self {
        Self::Change(Box::new(change))
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// All that a call knows about its turn, including which chat it came from and answers to.
#[derive(Clone)]
pub struct Context {
    pub app: Arc<App>,
    pub origin: Origin,
    pub scope: Scope,
    pub turn: TurnId,
    /// Where the turn's words go unless it says otherwise.
    pub audience: Place,
    pub conversation: ConversationId,
    pub job: Option<JobId>,
    pub consent: Consent,
    pub tools: Arc<Toolbox>,
    pub downloaders: Arc<Downloaders>,
    pub shared: Arc<Shared>,
}

/// What a turn's steps and calls have in common. None of it outlives the turn.
#[derive(Default)]
pub struct Shared {
    pub progress: Progress,
    /// Model calls that are to be recorded with the next commit.
    pub unbilled: Mutex<Vec<Usage>>,
    pages: Mutex<Vec<Arc<web_fetch::Read>>>,
}

impl Context {
    pub fn requester(&self) -> Requester<'_> {
        Requester { origin: &self.origin, consent: self.consent }
    }

    pub fn workload(&self) -> Workload {
        let class = if self.scope == Scope::Chat { Class::Person } else { Class::Background };
        Workload::new(class, self.origin.chat.id)
    }

    pub fn workspace(&self) -> Result<Workspace> {
        access::workspace(&self.app, &self.origin)
    }

    /// Whether the turn answers in the chat that it came from. Only then may it use that chat's
    /// memory.
    pub fn speaks_at_home(&self) -> bool {
        self.audience.address == self.origin.chat.place.address
    }

    /// Copies a workspace file into the store, from where it is sent.
    pub async fn store_file(&self, path: &str, to: Platform) -> Result<FileId> {
        let most = to.largest_file();
        let path = path.to_owned();
        let open = move |files: &Workspace| {
            let file = files.open_file(&path)?;
            ensure!(file.metadata()?.len() <= most, "{path} is larger than {} MB", most >> 20);
            Ok(tokio::fs::File::from_std(file.into_std()))
        };
        self.app.store.add_file(self.with_files(open).await?, most).await
    }

    /// Does file work in the workspace, off the async threads.
    pub async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.workspace()?;
        crash::blocking(move || work(&workspace)).await
    }
}
