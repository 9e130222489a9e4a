//! The registry: which tools a turn is offered, and the one place where a call is checked and run.

use serde_json::Value;

use super::*;
use crate::{
    access,
    config::redact,
    domain::{Call, Entry, Role, StoredEntry, ToolSpec},
    errors::{bail, ensure},
    failpoints, text,
};

const RESULT_CHARS: usize = 16_000;
/// How many long results a workspace keeps whole.
const RESULTS_KEPT: usize = 50;
/// OpenAI takes no more.
const MOST_OFFERED: usize = 128;

pub struct Toolbox(Vec<Arc<Registered>>);

impl Toolbox {
    pub fn new(added: Vec<Registered>) -> Result<Self> {
        let mut all = vec![
            Registered::of(read_file::ReadFile),
            Registered::of(write_file::WriteFile),
            Registered::of(edit_file::EditFile),
            Registered::of(list_dir::ListDir),
            Registered::of(exec::Exec),
            Registered::of(web_search::WebSearch),
            Registered::of(web_fetch::WebFetch),
            Registered::of(message::Message),
            Registered::of(spawn::Spawn),
            Registered::of(subagents::Subagents),
            Registered::of(schedule::ScheduleTool),
            Registered::of(watch::WatchTool),
            Registered::of(watch::WatchReports),
            Registered::of(memory::MemoryTool),
            Registered::of(notes::Notes),
            Registered::of(skill::Skill),
            Registered::of(load_tools::LoadTools),
            Registered::of(glob::Glob),
            Registered::of(grep::Grep),
            Registered::of(read_document::ReadDocument),
            Registered::of(read_image::ReadImage),
            Registered::of(http_request::HttpRequest),
            Registered::of(diagnose::ToolFailures),
            Registered::of(diagnose::DescribeTool),
            Registered::of(diagnose::Reload),
        ];
        all.retain(|own| {
            let name = own.spec.name.as_str();
            !ToolSpec::SHARED_NAMES.contains(&name) || added.iter().all(|it| it.spec.name != name)
        });
        for tool in added {
            let name = &tool.spec.name;
            let is_legal = (1..=64).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            ensure!(
                is_legal && all.iter().all(|known| known.spec.name != *name),
                "the added tool `{name}` needs a name of its own, of up to 64 letters, digits, _ and -"
            );
            all.push(tool);
        }
        Ok(Self(all.into_iter().map(Arc::new).collect()))
    }

    /// Of the tools and their groups.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().flat_map(|tool| tool.group.iter().chain([&tool.spec.name])).cloned().collect()
    }

    /// What an owner's new chat is offered once everything is set up, for trying out a model.
    pub fn first_block(&self, config: &Config) -> Vec<ToolSpec> {
        let first =
            self.0.iter().filter(|tool| tool.group.is_none() && !config.disables(&tool.spec.name));
        let first = first.filter(|tool| tool.scopes.contains(&Scope::Chat));
        first.map(|tool| tool.spec_with(&[]).clone()).collect()
    }

    /// A shared chat has one list for everyone, so that its requests keep one prefix.
    pub(super) fn available(&self, cx: &Context) -> Vec<Arc<Registered>> {
        let with_owners = mcp::is_offered(cx);
        let remote = cx.app.mcp.all().into_iter().filter(|_| with_owners).flat_map(mcp::registered);
        let all = self.0.iter().cloned().chain(remote);
        all.filter(|tool| tool.is_there(cx) && (with_owners || !tool.owners_only)).collect()
    }

    /// The first block of tools, and the groups that were offered `before` or are loaded in `lines`.
    pub fn offered(
        &self,
        cx: &Context,
        before: &[ToolSpec],
        lines: &[StoredEntry],
    ) -> Vec<ToolSpec> {
        let all = self.available(cx);
        let calls = lines.iter().flat_map(|line| match &line.entry {
            Entry::Reply(reply) => &reply.calls[..],
            _ => &[],
        });
        let kept = all.iter().filter(|tool| before.iter().any(|spec| spec.name == tool.spec.name));
        let loaded: Vec<String> = calls
            .filter_map(load_tools::group_of)
            .chain(kept.filter_map(|tool| match &tool.further {
                Some(further) => before.contains(&tool.spec).then(|| further.group.to_owned()),
                None => tool.group.clone(),
            }))
            .collect();
        let config = cx.app.config();
        let offered = all.iter().filter(|tool| match &tool.group {
            Some(group) => loaded.contains(group),
            None => (tool.is_set_up)(&config),
        });
        let spec = |tool: &Arc<Registered>| {
            if tool.spec.name == load_tools::LoadTools::NAME {
                ToolSpec { description: load_tools::describe(cx, &all), ..tool.spec.clone() }
            } else {
                tool.spec_with(&loaded).clone()
            }
        };
        offered.take(MOST_OFFERED).map(spec).collect()
    }

    /// A tool may have another form in another scope.
    fn named(&self, name: &str, scope: Scope) -> Option<&Arc<Registered>> {
        let forms = self.0.iter().filter(|tool| tool.spec.name == name);
        forms.min_by_key(|tool| !tool.scopes.contains(&scope))
    }

    pub(super) async fn find(&self, name: &str, cx: &Context) -> Result<Arc<Registered>> {
        let mut found = self.named(name, cx.scope).cloned();
        if let (None, Some(server)) = (&found, cx.app.mcp.owning(name)) {
            ensure!(
                cx.origin.is_owner(),
                "only an owner can use MCP tools, and this person is a member"
            );
            server.connected().await?;
            found = mcp::registered(server).into_iter().find(|tool| tool.spec.name == name);
        }
        if let Some(tool) = found.filter(|tool| tool.is_there(cx)) {
            return Ok(tool);
        }
        let names: Vec<String> =
            self.available(cx).iter().take(40).map(|tool| tool.spec.name.clone()).collect();
        bail!("there is no tool `{name}` here; use one of {}", names.join(", "))
    }

    pub fn effect(&self, call: &Call, cx: &Context) -> Effect {
        match self.named(&call.name, cx.scope) {
            Some(tool) => tool.effect,
            None if cx.app.mcp.owning(&call.name).is_some() => Effect::World,
            None => Effect::Reads,
        }
    }

    /// A call's arguments as its tool would be given them.
    pub async fn arguments_of(&self, call: &Call, cx: &Context) -> Result<Value> {
        self.find(&call.name, cx).await?.arguments(call)
    }

    pub async fn run(&self, call: &Call, cx: &Context) -> ToolResult {
        let name = &call.name;
        let Origin { chat, person, role, .. } = &cx.origin;
        let now = access::role(
            &cx.app.config(),
            &mut cx.app.store.read().await?,
            *person,
            &chat.place,
            Some(chat),
        )
        .await?;
        if now != Some(*role) && now != Some(Role::Owner) {
            return Err(ToolError::Revoked);
        }
        let tool = self.find(name, cx).await?;
        ensure!(
            cx.origin.is_owner() || !tool.owners_only,
            "only an owner can use {name}, and this person is a member"
        );
        let arguments = tool.arguments(call)?;
        let note = tool.idle_arguments(&arguments)?.unwrap_or_default();
        let as_read = Call { arguments: arguments.to_string(), ..call.clone() };
        cx.shared.progress.working_on(as_read.summary(redact));
        let run = async {
            failpoints::crash_if_named(&call.arguments);
            (tool.run)(arguments, cx).await
        };
        Ok(match crash::caught(run).await?.map_err(|error| error.noted(&note))? {
            Output::Text(text) => Output::Text(capped(redact(&text), cx).await + &note),
            Output::Pictures(text, images) => {
                Output::Pictures(capped(redact(&text), cx).await + &note, images)
            }
            Output::Change(change) if note.is_empty() => Output::Change(change),
            Output::Change(change) => Output::from(StoreChange::Noted(change, note)),
        })
    }
}

async fn capped(whole: String, cx: &Context) -> String {
    if whole.chars().nth(RESULT_CHARS).is_none() {
        return whole;
    }
    let shown = text::head_and_tail(&whole, RESULT_CHARS - 200);
    let path = format!(".results/{:08x}.txt", fastrand::u32(..));
    let save = move |files: &Workspace| {
        files.write(&path, whole.as_bytes())?;
        files.keep_newest(".results", RESULTS_KEPT)?;
        Ok(path)
    };
    match cx.with_files(save).await {
        Ok(path) => format!("{shown}\n[The whole result is in {path}]"),
        Err(_) => shown,
    }
}
