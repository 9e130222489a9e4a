//! The registry: which tools a turn is offered, and the one place where a call is checked and run.

use anyhow::{Result, bail, ensure};
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Context, Effect, Output, Scope, Tool, arguments};
use crate::{
    chat::{Call, ToolSpec},
    config::redact,
    crash, text,
};

const RESULT_CHARS: usize = 16_000;
/// Long results are kept whole in this many files, which are reused in turn.
const SPILL_FILES: u32 = 50;

type Run = Box<dyn for<'a> Fn(Value, &'a Context) -> BoxFuture<'a, Result<Output>> + Send + Sync>;

struct Registered {
    spec: ToolSpec,
    effect: Effect,
    scopes: &'static [Scope],
    owners_only: bool,
    run: Run,
}

pub struct Toolbox(Vec<Registered>);

impl Toolbox {
    pub fn standard() -> Self {
        Self(vec![
            register(super::read_file::ReadFile),
            register(super::write_file::WriteFile),
            register(super::edit_file::EditFile),
            register(super::list_dir::ListDir),
            register(super::exec::Exec),
            register(super::web_search::WebSearch),
            register(super::web_fetch::WebFetch),
            register(super::message::Message),
            register(super::spawn::Spawn),
            register(super::schedule::Schedule),
            register(super::watch::Watch),
        ])
    }

    /// A shared chat has one list for everyone, so that its requests keep one prefix.
    pub fn offered(&self, cx: &Context) -> Vec<ToolSpec> {
        let with_owners =
            cx.origin.is_owner() || (cx.scope == Scope::Chat && cx.origin.chat.place.is_shared());
        let offered = self.0.iter().filter(|tool| tool.scopes.contains(&cx.scope));
        offered
            .filter(|tool| with_owners || !tool.owners_only)
            .map(|tool| tool.spec.clone())
            .collect()
    }

    fn find(&self, name: &str) -> Option<&Registered> {
        self.0.iter().find(|tool| tool.spec.name == name)
    }

    pub fn effect(&self, call: &Call) -> Effect {
        self.find(&call.name).map_or(Effect::Reads, |tool| tool.effect)
    }

    pub async fn run(&self, call: &Call, cx: &Context) -> Result<Output> {
        let name = &call.name;
        let Some(tool) = self.find(name).filter(|tool| tool.scopes.contains(&cx.scope)) else {
            let names: Vec<String> = self.offered(cx).into_iter().map(|tool| tool.name).collect();
            bail!("there is no tool `{name}` here; use one of {}", names.join(", "));
        };
        ensure!(
            cx.origin.is_owner() || !tool.owners_only,
            "only an owner can use {name}, and this person is a member"
        );
        let arguments = arguments::read(&call.arguments, &tool.spec.parameters)?;
        let run = async {
            crash::staged_failure(&call.arguments);
            (tool.run)(arguments, cx).await
        };
        match crash::caught(run).await.flatten()? {
            Output::Text(text) => Ok(Output::Text(capped(redact(&text), cx).await)),
            change => Ok(change),
        }
    }
}

fn register<T: Tool>(tool: T) -> Registered {
    let spec = ToolSpec {
        name: T::NAME.to_owned(),
        description: tool.description(),
        parameters: arguments::schema::<T::Args>(),
    };
    let tool = std::sync::Arc::new(tool);
    let run: Run = Box::new(move |arguments, cx| {
        let tool = tool.clone();
        Box::pin(async move { tool.run(arguments::typed(arguments)?, cx).await })
    });
    Registered { spec, effect: T::EFFECT, scopes: T::SCOPES, owners_only: T::OWNERS_ONLY, run }
}

async fn capped(whole: String, cx: &Context) -> String {
    use std::sync::atomic::{AtomicU32, Ordering};
    static SPILLED: AtomicU32 = AtomicU32::new(0);
    if whole.chars().nth(RESULT_CHARS).is_none() {
        return whole;
    }
    let shown = text::head_and_tail(&whole, RESULT_CHARS - 200);
    let path = format!(".results/{}.txt", SPILLED.fetch_add(1, Ordering::Relaxed) % SPILL_FILES);
    let save = move |files: &crate::sandbox::Workspace| {
        files.write(&path, whole.as_bytes()).map(|()| path)
    };
    match cx.with_files(save).await {
        Ok(path) => format!("{shown}\n[The whole result is in {path}]"),
        Err(_) => shown,
    }
}
