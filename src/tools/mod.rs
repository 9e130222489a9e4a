//! What the model can do. Each tool is one file, with typed arguments and a declared effect.

mod arguments;
mod change;
mod edit_file;
mod exec;
mod job_action;
mod list_dir;
mod message;
mod read_file;
mod schedule;
mod spawn;
mod toolbox;
mod watch;
mod web_fetch;
mod web_search;
mod write_file;

pub use change::Change;
pub use toolbox::Toolbox;

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    bus::Bus,
    chat::{Origin, Place, TurnId},
    crash,
    sandbox::Workspace,
    web::Reach,
};

pub trait Tool: Send + Sync + 'static {
    const NAME: &str;
    const EFFECT: Effect;
    const SCOPES: &[Scope] = &[Scope::Chat, Scope::Task, Scope::Subagent];
    const OWNERS_ONLY: bool = false;
    /// Doc comments on its fields are what the model reads about them.
    type Args: DeserializeOwned + JsonSchema + Send;

    fn description(&self) -> String;

    /// An error becomes the call's result, so it should say what to do differently.
    fn run(&self, args: Self::Args, cx: &Context) -> impl Future<Output = Result<Output>> + Send;
}

/// Decides what happens to a call that a crash cut short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It is run again. Neighbouring reads run at once.
    Reads,
    /// It changes nothing itself: its [`Change`] is committed with its result, so exactly once.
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
    /// Judging a watch's news. It reads hostile text, so it is given nothing to leak.
    Watch,
}

pub enum Output {
    Text(String),
    Change(Change),
}

impl Scope {
    pub const ALL: &[Self] = &[Self::Chat, Self::Task, Self::Subagent, Self::Watch];
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// All that a call knows about its turn. Tools keep no routing state of their own.
pub struct Context {
    pub bus: Arc<Bus>,
    pub origin: Origin,
    pub scope: Scope,
    pub turn: TurnId,
    /// Where the turn's words go unless it says otherwise.
    pub audience: Place,
}

impl Context {
    pub fn workspace(&self) -> Result<Workspace> {
        Workspace::open(&self.bus.home, &Workspace::name(&self.origin))
    }

    pub async fn reach(&self) -> Result<Reach> {
        match self.scope {
            Scope::Watch => Ok(Reach::default()),
            _ => self.bus.reach(&self.origin).await,
        }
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
